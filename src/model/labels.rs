//! A repository's labels, and what has become of those that it once had.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

/// In characters, as GitHub has it.
pub const LONGEST_LABEL: usize = 50;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Label {
    /// It stays the same when the label is renamed.
    pub id: Option<i64>,
    pub name: String,
    pub archived_at: Option<Timestamp>,
}

/// Every name that a label of the repository has been seen to have, in lower case, with that label's id.
pub type SeenLabels = BTreeMap<String, Option<i64>>;

#[derive(Clone, Default)]
pub struct RepositoryLabels {
    present: Vec<Label>,
    seen: SeenLabels,
}

/// What the repository has under a label's name.
#[derive(Debug, PartialEq)]
pub enum LabelState<'a> {
    /// With the repository's own spelling.
    Present(&'a str),
    RenamedTo(&'a str),
    Archived,
    Deleted,
    NeverSeen,
}

impl RepositoryLabels {
    pub fn new(present: Vec<Label>, seen: SeenLabels) -> Self {
        let mut labels = Self {
            present: Vec::new(),
            seen,
        };
        for label in present {
            labels.add(label);
        }
        labels
    }

    pub fn add(&mut self, label: Label) {
        self.seen.insert(label.name.to_lowercase(), label.id);
        self.present.push(label);
    }

    pub fn seen(&self) -> &SeenLabels {
        &self.seen
    }

    /// What a label of the rules is called now. `None` if it has been deleted or archived.
    pub fn current_name<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        match self.state(name) {
            LabelState::Present(_) | LabelState::NeverSeen => Some(name),
            LabelState::RenamedTo(new_name) => Some(new_name),
            LabelState::Archived | LabelState::Deleted => None,
        }
    }

    pub fn state(&self, name: &str) -> LabelState<'_> {
        let name = name.to_lowercase();
        let Some(id) = self.seen.get(&name) else {
            return LabelState::NeverSeen;
        };
        let by_name = self
            .present
            .iter()
            .find(|label| label.name.to_lowercase() == name);
        let by_id = self
            .present
            .iter()
            .find(|label| id.is_some() && label.id == *id);
        match by_name.or(by_id) {
            None => LabelState::Deleted,
            Some(label) if label.archived_at.is_some() => LabelState::Archived,
            Some(label) if by_name.is_some() => LabelState::Present(&label.name),
            Some(label) => LabelState::RenamedTo(&label.name),
        }
    }
}
