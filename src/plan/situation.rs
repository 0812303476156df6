//! All that planning is told.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::memory::Memory;
use crate::{
    commands::{
        parse::CommandLine,
        table::{Command, Verb},
    },
    diagnosis::Diagnosis,
    duplicates::related::Related,
    lessons::{Lesson, proposal::Proposal},
    model::{Issue, PostId, Thread, ThreadPost, User, labels::RepositoryLabels},
    rules::{ProbeId, Rules},
};

/// Why an issue is looked at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// A delivery says that it has just been opened.
    Opened,
    /// A delivery or a catch-up says that something has happened to it.
    Changed,
    /// The service's sweep has queued it. It may have changed meanwhile too.
    DueForSweep,
    /// Only the sweep's step is planned: for a survey, or for `firstlook sweep`.
    SweepOnly,
    /// `firstlook diagnose`, which is like `/diagnose`.
    Requested,
    /// `firstlook rules tell`, which diagnoses an old issue with the manners for a new one.
    NewSignature,
}

impl Occasion {
    /// Whether what people have done in the thread is acted on: commands, replies and new secrets.
    pub fn follows_thread(self) -> bool {
        matches!(self, Self::Opened | Self::Changed | Self::DueForSweep)
    }

    pub fn is_sweep_only(self) -> bool {
        self == Self::SweepOnly
    }

    pub fn sweeps(self) -> bool {
        matches!(self, Self::DueForSweep | Self::SweepOnly)
    }
}

/// How far an issue's memory can be relied on.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Database,
    /// The Action's, which may be an hour old or empty. All that matters must then show on GitHub.
    Cache,
}

pub struct Situation<'r> {
    pub occasion: Occasion,
    pub thread: Thread,
    pub rules: &'r Rules,
    pub memory: Memory,
    /// `None` without a repository. Every label is then taken to exist.
    pub labels: Option<RepositoryLabels>,
    /// Oldest first.
    pub pending_commands: Vec<PendingCommands>,
    /// The issues that `/duplicate` names, by number. One that does not exist is absent.
    pub originals: HashMap<i64, Issue>,
    /// For each comment with `/firstlook remember`, by its id, what it would teach or why it cannot.
    pub proposals: HashMap<i64, Result<Proposal, String>>,
    /// The repository's lessons.
    pub lessons: &'r [Lesson],
    /// Another issue was closed in this one's favour.
    pub is_original: bool,
    pub now: Timestamp,
    /// What was posted before this was posted before firstlook came.
    pub watched_since: Timestamp,
    /// An older command runs only if it was delivered to us.
    pub commands_since: Timestamp,
    pub storage: Storage,
}

impl<'r> Situation<'r> {
    /// A thread of which nothing else is known.
    pub fn new(occasion: Occasion, thread: Thread, rules: &'r Rules, memory: Memory) -> Self {
        Self {
            occasion,
            thread,
            rules,
            memory,
            labels: None,
            pending_commands: Vec::new(),
            originals: HashMap::new(),
            proposals: HashMap::new(),
            lessons: &[],
            is_original: false,
            now: Timestamp::UNIX_EPOCH,
            watched_since: Timestamp::UNIX_EPOCH,
            commands_since: Timestamp::UNIX_EPOCH,
            storage: Storage::Database,
        }
    }
}

/// The commands of one post, which have not run yet.
pub struct PendingCommands {
    pub post: PostId,
    pub sender: User,
    pub posted_at: Timestamp,
    /// It was found in the thread, and no delivery of it is stored.
    pub is_caught_up: bool,
    /// One of the post's reactions may be our sign that its commands have run.
    pub may_have_reactions: bool,
    /// Without those that are unknown, or off in this repository.
    pub commands: Vec<GivenCommand>,
}

pub struct GivenCommand {
    pub command: &'static Command,
    pub line: CommandLine,
}

impl PendingCommands {
    pub fn has(&self, verb: Verb) -> bool {
        self.commands.iter().any(|given| given.command.verb == verb)
    }

    pub fn named_originals(&self) -> impl Iterator<Item = i64> {
        let duplicates = self
            .commands
            .iter()
            .filter(|given| given.command.verb == Verb::Duplicate);
        duplicates.filter_map(|given| given.line.issue_number())
    }
}

/// What must be read for a plan, beyond the thread.
pub struct ReadingList<'a> {
    pub wants_diagnosis: bool,
    /// The comment would list earlier issues that did not pass the gate.
    pub shows_weak_matches: bool,
    /// The signatures that the diagnosis must leave out.
    pub withdrawn: Vec<String>,
    /// The posts whose attachments are read. The text of the reporter's is part of the report too.
    pub report_posts: Vec<ThreadPost<'a>>,
    /// The posts whose text is searched for secrets.
    pub posts_to_check: Vec<ThreadPost<'a>>,
}

/// For each post, the probes that found a secret in its text or its attachments.
pub type SecretsByPost = HashMap<PostId, BTreeSet<ProbeId>>;

/// What came of the reading list.
#[derive(Default)]
pub struct Examination<'a> {
    pub diagnosed: Option<Diagnosed<'a>>,
    pub secrets: SecretsByPost,
}

pub struct Diagnosed<'a> {
    pub diagnosis: Diagnosis<'a>,
    pub references: References,
}

/// What the comment can point to beyond the rules.
#[derive(Default)]
pub struct References {
    /// Best first.
    pub related: Vec<Related>,
    /// The present state of the bugs that rules link, by URL.
    pub bug_states: HashMap<String, String>,
}
