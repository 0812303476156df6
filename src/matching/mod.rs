//! Finding patterns in logs, however a terminal, JSON or an editor has mangled them.
//!
//! Text is first *squeezed*: letter case, white space, quotes and escapes are dropped. Each pattern has an
//! *anchor*, a piece of squeezed text that all of its matches hold. The *sieve* finds every anchor in one
//! pass, and a pattern is then tried only where its anchor stands.

mod anchors;
mod grams;
mod noise;
pub mod normal;
pub mod pattern;
pub mod sieve;
pub mod squeezed;
pub mod squeezer;
