//! firstlook triages GitHub issues. `docs/architecture.md` is the tour.
//!
//! The modules are listed from the bottom up, and each imports only those before it.

// These only decide. They touch neither the network nor the database.
pub mod text;

pub mod model;

pub mod matching;

pub mod rules;

pub mod commands;

pub mod report;

pub mod diagnosis;

pub mod duplicates;

pub mod lessons;
pub mod plan;

pub mod history;

pub mod tools;

// These reach the world.
pub mod settings;

pub mod metrics;

pub mod github;

pub mod trackers;

pub mod store;

// These join the two.
pub mod engine;

pub mod jobs;

pub mod web;

pub mod server;

pub mod cli;
