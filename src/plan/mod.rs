//! From a thread and what was found in it to a list of actions. Nothing here reads or writes anything.
//!
//! The service, the CLI, the Action and the sweep all plan through one `Planner`: commands first,
//! since they may ask for a diagnosis or withdraw one, then the diagnosis, then the lifecycle.

pub mod action;
pub mod commands;
pub mod comment;
mod labels;
pub mod lifecycle;
pub mod marker;
mod replies;
mod secrets;
mod triage;

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::secrets::AttachedProbes;
use self::{
    action::{Action, Answer},
    marker::{DIAGNOSIS, Marker, Record},
};
use crate::{
    labels::RepositoryLabels,
    rules::{Rules, policy::Mode},
    thread::{Comment, Issue, Thread},
};

/// What is kept about an issue from one look to the next.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub record: Record,
    /// The issue gets a diagnosis. Those from before firstlook came do not, until someone asks.
    pub enrolled: bool,
    /// Labels that we set out to add; the write may not have landed.
    pub adding: Vec<String>,
    /// The keys of our posts, so that one which a person deleted stays deleted.
    pub said: BTreeSet<String>,
    /// The comments whose commands have run.
    pub done: BTreeSet<i64>,
    /// The last day's orders from people without a role: the comment, its sender, and when it was obeyed.
    pub heard: Vec<(i64, String, Timestamp)>,
    /// The last comment that withdrew a finding, which must not withdraw the next one on a retry.
    pub withdrawn_by: Option<i64>,
    /// The reporter's last reply that has had its effect.
    pub last_reply: i64,
}

impl Memory {
    /// Brings the memory up to date with an action that was carried out.
    pub fn note(&mut self, action: &Action) {
        match action {
            Action::AddLabels { labels } => {
                let landed: Vec<_> = self
                    .adding
                    .extract_if(.., |label| labels.contains(label))
                    .collect();
                self.record.labels.extend(landed);
            }
            Action::RemoveLabel { label } => self
                .record
                .labels
                .retain(|ours| !ours.eq_ignore_ascii_case(label)),
            Action::Post { key, .. } => drop(self.said.insert(key.clone())),
            Action::Answer(answer) => drop(self.done.insert(answer.comment)),
            _ => {}
        }
    }

    /// Takes in what the thread itself tells, which is all there is after a database is lost.
    pub fn recall(mut self, thread: &Thread) -> Self {
        self.said.extend(
            thread
                .comments
                .iter()
                .filter_map(|comment| thread.our_key(comment))
                .map(String::from),
        );
        let Some(comment) = thread.our_post(DIAGNOSIS) else {
            return self;
        };
        let marked = Marker::of(&comment.body).unwrap_or_default().record;
        let Record {
            labels,
            yielded,
            withdrawn,
            told,
            asked,
            asked_after,
            requested_after,
            off,
        } = &mut self.record;
        let still_there = marked
            .labels
            .into_iter()
            .filter(|label| !self.enrolled || thread.issue.has_label(label))
            .collect();
        let lists = [
            (labels, still_there),
            (yielded, marked.yielded),
            (withdrawn, marked.withdrawn),
            (told, marked.told),
            (asked, marked.asked),
        ];
        for (kept, marked) in lists {
            marked.into_iter().for_each(|item| remember(kept, item));
        }
        *asked_after = marked.asked_after.max(*asked_after);
        *requested_after = marked.requested_after.max(*requested_after);
        *off |= marked.off;
        Self {
            enrolled: true,
            ..self
        }
    }
}

fn remember(list: &mut Vec<String>, item: String) {
    if !crate::text::has_name(&*list, &item) {
        list.push(item);
    }
}

#[derive(Default)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// To be stored before the first action, and updated after each with `Memory::note`.
    pub memory: Memory,
    /// What the diagnosis calls for, whether or not it is there already.
    pub labels: Vec<String>,
    pub comment: Option<String>,
    /// The number of the issue that this one was just closed in favour of.
    pub duplicate_of: Option<i64>,
    /// The reporter's reply that has had its effect once all the actions are done.
    pub handled_reply: Option<i64>,
}

pub struct Planner<'a> {
    thread: &'a Thread,
    rules: &'a Rules,
    /// The repository's labels, where there is a repository.
    known_labels: Option<&'a RepositoryLabels>,
    now: Timestamp,
    /// What was posted before this was posted before firstlook came.
    watched_since: Timestamp,
    /// The issue as the actions so far will leave it.
    issue: Issue,
    plan: Plan,
    /// Someone wants a diagnosis now, whatever manners would otherwise say.
    requested: bool,
    /// The comment must be brought up to date even on a closed issue.
    revised: bool,
    /// `/firstlook off` has just been given, which the comment's marker must come to show.
    silenced: bool,
    /// Answers that depend on the diagnosis, with whether each asked for it.
    waiting: Vec<(Answer, bool)>,
}

impl<'a> Planner<'a> {
    pub fn new(
        thread: &'a Thread,
        rules: &'a Rules,
        mut memory: Memory,
        known_labels: Option<&'a RepositoryLabels>,
        now: Timestamp,
        watched_since: Timestamp,
    ) -> Self {
        // The thread itself shows an `off`, should there be no comment of ours to keep it and the database be lost.
        let says = |comment: &Comment, word, argument| {
            thread.is_maintainer(&comment.user)
                && commands::parse::has(&comment.body, word, &[argument])
        };
        let unedited = thread
            .replies(&rules.commands.robots)
            .filter(|comment| comment.updated_at <= comment.created_at);
        let switch = unedited
            .filter(|comment| Some(comment.id) > memory.record.requested_after)
            .rfind(|comment| says(comment, "firstlook", "off") || says(comment, "diagnose", ""));
        memory.record.off |= switch.is_some_and(|comment| says(comment, "firstlook", "off"));
        let mut keys = HashSet::new();
        let twins = thread
            .comments
            .iter()
            .filter(|comment| thread.our_key(comment).is_some_and(|key| !keys.insert(key)));
        let actions = twins
            .map(|twin| Action::Delete { comment: twin.id })
            .collect();
        let plan = Plan {
            actions,
            memory,
            ..Plan::default()
        };
        let issue = thread.issue.clone();
        Self {
            thread,
            rules,
            known_labels,
            now,
            watched_since,
            issue,
            plan,
            requested: false,
            revised: false,
            silenced: false,
            waiting: Vec::new(),
        }
    }

    /// Asks for a diagnosis, as `/diagnose` does.
    pub fn request(&mut self) {
        self.requested = true;
        self.plan.memory.enrolled = true;
        self.plan.memory.record.off = false;
        self.plan.memory.record.requested_after = Some(self.last_comment());
    }

    pub fn record(&self) -> &Record {
        &self.plan.memory.record
    }

    fn last_comment(&self) -> i64 {
        self.thread
            .replies(&[])
            .next_back()
            .map_or(0, |comment| comment.id)
    }

    /// Whether a comment was posted since firstlook came. The comment whose delivery first told us of the
    /// repository is a little older than that.
    fn is_recent(&self, comment: &Comment) -> bool {
        const DELIVERY_DELAY: SignedDuration = SignedDuration::from_mins(5);
        let delay = if comment.id == self.last_comment() {
            DELIVERY_DELAY
        } else {
            SignedDuration::from_secs(1)
        };
        comment.created_at > self.watched_since - delay
    }

    fn may_comment(&self) -> bool {
        self.rules.triage.mode != Mode::Labels && !self.issue.locked
    }

    /// Posts under this key unless that was done before.
    fn say_once(&mut self, key: String, text: &str) {
        if self.may_comment() && !self.plan.memory.said.contains(&key) {
            self.plan.actions.push(Action::post(key, text));
        }
    }

    pub fn finish(mut self) -> Plan {
        self.record_silence();
        self.plan.actions.extend(
            self.waiting
                .into_iter()
                .map(|(answer, _)| Action::Answer(answer)),
        );
        self.plan
    }
}
