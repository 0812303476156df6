//! Finding the earlier issue or the bug: candidates from an index, ordered by a model, shown only
//! when a gate says so. A shared cause needs no gate.

pub mod entry;
pub mod features;
pub mod fit;
mod gate;
pub mod index;
pub mod lines;
pub mod model;
pub mod query;
pub mod related;
mod shortlist;
pub mod terms;
