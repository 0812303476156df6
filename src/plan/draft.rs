//! A plan while it is being made, and the changes to an issue that its parts have in common.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::{
    acknowledgement::Acknowledgement,
    action::{Action, Receipt},
    memory::Memory,
    situation::{Situation, Storage},
};
use crate::{
    model::{
        CloseReason, Comment, Issue, Named, PostId, Thread, User,
        labels::LabelState,
        marker::{self, PostKey},
    },
    rules::{Rules, policy::Mode},
    text::has_name,
};

const DEFAULT_COLOUR: &str = "ededed";
pub const DAY: SignedDuration = SignedDuration::from_hours(24);

/// How long a delivery may take.
pub const DELIVERY_DELAY: SignedDuration = SignedDuration::from_mins(5);

pub(super) enum Step {
    Write(Action),
    /// Ends one post's commands.
    Acknowledge(Acknowledgement),
    /// Ends the commands of a post that is acknowledged later.
    Defer(PostId),
}

pub(super) struct Draft<'a> {
    pub situation: &'a Situation<'a>,
    /// The thread as it is now.
    pub thread: &'a Thread,
    pub rules: &'a Rules,
    /// The issue as the steps so far will leave it.
    pub issue: Issue,
    pub memory: Memory,
    pub steps: Vec<Step>,
}

impl<'a> Draft<'a> {
    pub fn new(situation: &'a Situation) -> Self {
        let mut memory = situation.memory.clone();
        memory.recall_off(&situation.thread);
        Self {
            situation,
            thread: &situation.thread,
            rules: situation.rules,
            issue: situation.thread.issue.clone(),
            memory,
            steps: Vec::new(),
        }
    }

    pub fn write(&mut self, action: Action) {
        let mut receipt = None;
        if let Action::Post { key, .. } = &action
            && self.situation.storage == Storage::Cache
        {
            receipt = Receipt::of(key);
        }
        self.steps.push(Step::Write(action));
        if let Some(Receipt { post, reaction }) = receipt {
            self.steps
                .push(Step::Write(Action::React { post, reaction }));
        }
    }

    pub fn acknowledge(&mut self, acknowledgement: Acknowledgement) {
        self.steps.push(Step::Acknowledge(acknowledgement));
    }

    /// The memory as the steps so far will leave it.
    pub fn expected_memory(&self) -> Memory {
        let mut memory = self.memory.clone();
        for step in &self.steps {
            if let Step::Write(action) = step {
                memory.note(action);
            }
        }
        memory
    }

    pub fn is_off(&self) -> bool {
        self.memory.decisions.off
    }

    /// Notes that someone has asked for a diagnosis.
    pub fn note_request(&mut self) {
        self.memory.enrolled = true;
        self.memory.decisions.off = false;
        self.memory.decisions.requested_after = Some(self.thread.last_reply_id());
    }

    /// Whether the repository's rules leave this issue alone.
    pub fn is_skipped(&self) -> bool {
        let triage = &self.rules.triage;
        let title = self.issue.title.to_lowercase();
        let is_named = triage
            .skip_labels
            .iter()
            .any(|label| self.issue.has_label(label))
            || has_name(&triage.skip_authors, &self.issue.user.login)
            || triage
                .skip_titles
                .iter()
                .any(|part| title.contains(&part.to_lowercase()));
        is_named && !self.memory.decisions.was_ever_requested()
    }

    /// Whether a comment was posted since firstlook came. The comment whose delivery first told us of the
    /// repository is a little older than that.
    pub fn is_recent(&self, comment: &Comment) -> bool {
        const CLOCK_PRECISION: SignedDuration = SignedDuration::from_secs(1);
        let slack = if comment.id == self.thread.last_reply_id() {
            DELIVERY_DELAY
        } else {
            CLOCK_PRECISION
        };
        comment.created_at > self.situation.watched_since - slack
    }

    pub fn may_comment(&self) -> bool {
        self.rules.triage.mode != Mode::Labels && !self.issue.locked
    }

    /// Posts under this key, unless that was ever done before.
    pub fn post_once(&mut self, key: PostKey, text: &str) {
        if self.may_comment() && !self.memory.posted.contains(&key) {
            self.write(Action::post(key, text));
        }
    }

    /// A write whose answer was lost may have landed beside its retry. The later of the two goes.
    pub fn delete_repeated_posts(&mut self) {
        let mut keys = HashSet::new();
        for comment in &self.thread.comments {
            if let Some(key) = self.thread.our_key(comment)
                && !keys.insert(key)
            {
                self.write(Action::Delete {
                    comment: comment.id,
                });
            }
        }
    }

    /// How many posts of ours, in the last day or in this draft, are addressed to someone.
    pub fn replies_to(&self, user: &User) -> usize {
        let is_addressed =
            |body: &str| marker::visible_text(body).starts_with(&format!("@{} ", user.login));
        let posted = self.thread.comments.iter().filter(|comment| {
            let is_todays = self.situation.now.duration_since(comment.created_at) < DAY;
            is_todays && self.thread.our_key(comment).is_some() && is_addressed(&comment.body)
        });
        let planned = self.steps.iter().filter(|step| match step {
            Step::Defer(_) => false,
            Step::Write(action) => action.body().is_some_and(is_addressed),
            Step::Acknowledge(acknowledgement) => {
                acknowledgement.sender == user.login && acknowledgement.reply().is_some()
            }
        });
        posted.count() + planned.count()
    }

    /// `original` is an issue's id, not its number.
    pub fn close(&mut self, reason: CloseReason, original: Option<i64>) {
        if self.issue.is_open() {
            self.issue.state = "closed".into();
            self.issue.state_reason = Some(reason.as_str().into());
            self.write(Action::Close { reason, original });
        }
    }

    fn label_state<'l>(&'l self, label: &'l str) -> LabelState<'l> {
        match &self.situation.labels {
            Some(labels) => labels.state(label),
            None => LabelState::Present(label),
        }
    }

    /// The label as the repository spells it.
    pub fn existing_label(&self, label: &str) -> Option<String> {
        match self.label_state(label) {
            LabelState::Present(name) => Some(name.into()),
            _ => None,
        }
    }

    /// The name under which a label of the rules is used now. `None` if a person has deleted or archived it.
    pub fn current_name(&self, label: &str) -> Option<String> {
        match &self.situation.labels {
            Some(labels) => labels.current_name(label).map(String::from),
            None => Some(label.into()),
        }
    }

    /// Whether the label is there under this name, or may be created.
    pub fn can_add(&self, label: &str) -> bool {
        match self.label_state(label) {
            LabelState::Present(_) => true,
            LabelState::NeverSeen | LabelState::Deleted => self.rules.triage.create_labels,
            LabelState::RenamedTo(_) | LabelState::Archived => false,
        }
    }

    /// Adds those that are not there yet, creating them where that is allowed, and returns them.
    pub fn add_labels<S: AsRef<str>>(&mut self, wanted: &[S]) -> Vec<String> {
        let wanted = wanted.iter().map(AsRef::as_ref);
        let allowed: Vec<_> = wanted.filter(|label| self.can_add(label)).collect();
        self.add_or_create(&allowed)
    }

    /// A label that firstlook needs in order to work is created whatever the rules say of other labels.
    pub fn add_own_label(&mut self, label: &str) {
        if !matches!(
            self.label_state(label),
            LabelState::RenamedTo(_) | LabelState::Archived
        ) {
            self.add_or_create(&[label]);
        }
    }

    fn add_or_create(&mut self, labels: &[&str]) -> Vec<String> {
        let mut added = Vec::new();
        for &label in labels {
            if self.issue.has_label(label) {
                continue;
            }
            let name = match self.existing_label(label) {
                Some(name) => name,
                None => self.create_label(label),
            };
            self.issue.labels.push(Named { name: name.clone() });
            added.push(name);
        }
        if !added.is_empty() {
            self.write(Action::AddLabels {
                labels: added.clone(),
            });
        }
        added
    }

    fn create_label(&mut self, name: &str) -> String {
        let style = self.rules.label_style(name);
        self.write(Action::CreateLabel {
            name: name.into(),
            color: style.color.unwrap_or_else(|| DEFAULT_COLOUR.into()),
            description: style.description,
        });
        name.into()
    }

    pub fn remove_label(&mut self, label: &str) {
        if let Some(index) = self
            .issue
            .labels
            .iter()
            .position(|present| present.name.eq_ignore_ascii_case(label))
        {
            let removed = self.issue.labels.remove(index);
            self.write(Action::RemoveLabel {
                label: removed.name,
            });
        }
    }
}
