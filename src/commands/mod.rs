//! The grammar of slash commands: where they are in a post, and which there are. `plan::commands` runs them.

pub mod parse;
pub mod table;
