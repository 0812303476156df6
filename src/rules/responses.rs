//! Responses: what a project does about an issue that is not a known failure.

use regex::regex;
use serde::Deserialize;

use super::{
    Field,
    mistakes::{self, Mistake},
    problem::Place,
    schema::Conditions,
};
use crate::{model::CloseReason, text::words::Words};

const MOST_ASSIGNEES: usize = 10;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResponseSpec {
    pub id: String,

    // The conditions, all of which must hold.
    pub title: Option<Words>,
    #[serde(default)]
    pub needs: Conditions,
    /// The heading of a section that the report has, and left unanswered.
    pub empty: Option<String>,
    /// The label that a collaborator has just added.
    pub labelled: Option<String>,

    // The effects.
    #[serde(default)]
    pub labels: Vec<String>,
    pub reply: Option<String>,
    #[serde(default)]
    pub assignees: Vec<String>,
    #[serde(default)]
    pub mention: Vec<String>,
    pub close: Option<CloseReason>,

    /// Reports whose first line also serves as their title.
    #[serde(default)]
    pub examples: Vec<String>,
    #[serde(default)]
    pub counter_examples: Vec<String>,
}

pub struct Response {
    pub spec: ResponseSpec,
    pub place: Place,
}

impl ResponseSpec {
    /// Whether any of its conditions is on what the report says.
    pub fn reads_report(&self) -> bool {
        self.title.is_some() || !self.needs.is_empty() || self.empty.is_some()
    }

    pub fn has_same_effects_as(&self, other: &Self) -> bool {
        self.labels == other.labels
            && self.reply == other.reply
            && self.assignees == other.assignees
            && self.mention == other.mention
    }

    pub fn has_text(&self) -> bool {
        self.reply.is_some() || !self.mention.is_empty()
    }

    pub(super) fn mistakes(&self, fields: &[Field]) -> Vec<Mistake> {
        let id = &self.id;
        let mut found = mistakes::in_conditions(&self.needs, fields);
        found.extend(mistakes::in_id(id));
        found.extend(mistakes::in_labels(
            self.labels.iter().chain(&self.labelled),
        ));
        found.extend(self.mistakes_in_people());
        let mut add =
            |near: &str, problem: &str| found.push(Mistake::new(near, format!("`{id}` {problem}")));
        if !self.reads_report() && self.labelled.is_none() {
            add(
                id,
                "has no condition; give it `title`, `needs`, `empty` or `labelled`",
            );
        }
        if !self.has_text()
            && self.labels.is_empty()
            && self.assignees.is_empty()
            && self.close.is_none()
        {
            add(
                id,
                "does nothing; give it `labels`, `reply`, `assignees` or `mention`",
            );
        }
        if self.close.is_some() && self.labelled.is_none() {
            add(
                "close",
                "may close an issue only when a collaborator adds a label; add `labelled`, or remove `close`",
            );
        }
        for name in regex!(r"@\{\w*\}|(?i-u)\{aut\w*\}")
            .find_iter(self.reply.as_deref().unwrap_or_default())
        {
            if !name.as_str().ends_with("{author}") {
                add(
                    name.as_str(),
                    &format!(
                        "has `{}` in its reply; only {{author}} is filled in",
                        name.as_str()
                    ),
                );
            }
        }
        if self.close == Some(CloseReason::Duplicate) {
            add(
                "duplicate",
                "cannot close an issue as a duplicate, because it does not know the original; close as \"not_planned\" or \"completed\"",
            );
        }
        if self.title.as_ref().is_some_and(Words::is_empty) {
            add("title", "has no word in `title`");
        }
        if self
            .reply
            .as_ref()
            .is_some_and(|reply| reply.trim().is_empty())
        {
            add(
                "reply",
                "has an empty `reply`; write one, or remove the key",
            );
        }
        found
    }

    fn mistakes_in_people(&self) -> Vec<Mistake> {
        let mut found = Vec::new();
        for login in &self.assignees {
            if !regex!("^@?[A-Za-z0-9_-]{1,39}$").is_match(login) {
                let message = format!(
                    "`{login}` is not a login; a team cannot be assigned, but `mention` can name it"
                );
                found.push(Mistake::new(login, message));
            }
        }
        if self.assignees.len() > MOST_ASSIGNEES {
            found.push(Mistake::new(
                "assignees",
                "an issue can have ten assignees at most".into(),
            ));
        }
        for name in &self.mention {
            if !regex!("^@?[A-Za-z0-9_-]{1,39}(?:/[A-Za-z0-9_.-]+)?$").is_match(name) {
                let message =
                    format!("`{name}` cannot be mentioned; write a login, or a team as org/team");
                found.push(Mistake::new(name, message));
            }
        }
        found
    }
}
