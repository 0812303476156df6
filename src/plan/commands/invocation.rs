//! What a command is given when it runs, and what it can leave for the rest of the plan.

use jiff::Timestamp;

use crate::{
    commands::{parse::CommandLine, table::Rank},
    plan::acknowledgement::Acknowledgement,
};

/// How strongly commands call for a diagnosis, least first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::plan) enum Demand {
    /// They do not, so the usual manners decide.
    #[default]
    Routine,
    /// A finding was withdrawn, so the comment must change, even on an issue that is closed or off.
    Revised,
    /// Someone wants a diagnosis now, and a reply about it.
    Requested,
}

/// What the commands of all posts leave for the rest of the plan.
#[derive(Default)]
pub(in crate::plan) struct CommandResults {
    pub demand: Demand,
    pub turned_off: bool,
    /// The number of the issue that this one is closed in favour of.
    pub duplicate_of: Option<i64>,
    pub deferred: Vec<Deferred>,
}

/// An acknowledgement that must wait until the diagnosis has been written.
pub(in crate::plan) struct Deferred {
    pub acknowledgement: Acknowledgement,
    pub demand: Demand,
}

/// One post, while its commands run.
pub(super) struct PostRun {
    pub rank: Rank,
    pub posted_at: Timestamp,
    pub acknowledgement: Acknowledgement,
    pub demand: Demand,
    /// As in Prow, only a post's first `/retitle` counts.
    pub has_retitled: bool,
}

/// One command being run.
pub(super) struct Invocation<'a> {
    pub line: &'a CommandLine,
    pub post: &'a mut PostRun,
    pub results: &'a mut CommandResults,
}

impl Invocation<'_> {
    pub fn sender(&self) -> &str {
        &self.post.acknowledgement.sender
    }
}

/// Why a command was not run, as the end of a sentence.
pub(super) struct Refusal(pub String);

impl Refusal {
    pub fn needs(rank: Rank) -> Self {
        Self(format!("only {} can do that here", rank.describe()))
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}
