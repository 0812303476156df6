//! firstlook triages GitHub issues. `docs/architecture.md` is the tour.
//!
//! These modules only decide: `text`, `rules`, `report`, `diagnosis`, `duplicates`, `thread`, `plan`,
//! `history` and `insights`. These reach the world: `github`, `trackers` and `store`. `engine` joins the
//! two, for `service`, `web` and `cli`.

pub mod cli;
pub mod diagnosis;
pub mod duplicates;
pub mod engine;
pub mod github;
pub mod history;
pub mod insights;
pub mod labels;
pub mod matching;
pub mod plan;
pub mod report;
pub mod rules;
pub mod service;
pub mod settings;
pub mod store;
pub mod text;
pub mod thread;
pub mod trackers;
pub mod web;
