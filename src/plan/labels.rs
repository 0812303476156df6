//! Labels: those that a diagnosis calls for, and whose they are. A person's change is final.

use itertools::Itertools;

use super::{Planner, action::Action, remember};
use crate::{
    diagnosis::{Diagnosis, reading::Reading},
    labels::LabelState,
    rules::{Field, version::numbers},
    text::has_name,
    thread::Named,
};

const DEFAULT_COLOR: &str = "ededed";
const LONGEST_LABEL: usize = 50;

fn field_label(field: &Field, value: &str) -> Option<String> {
    let mut label = field.spec.label.as_ref()?.replace("{value}", value);
    for (index, part) in ["{major}", "{minor}"].into_iter().enumerate() {
        if label.contains(part) {
            label = label.replace(part, &numbers(value).get(index)?.to_string());
        }
    }
    (label.chars().count() <= LONGEST_LABEL).then_some(label)
}

/// Whether a label gives some value of this field.
fn belongs_to(field: &Field, label: &str) -> bool {
    let prefix = field
        .spec
        .label
        .as_deref()
        .and_then(|template| template.split('{').next())
        .unwrap_or_default();
    let by_prefix = !prefix.is_empty() && label.to_lowercase().starts_with(&prefix.to_lowercase());
    by_prefix
        || has_name(
            field
                .spec
                .values
                .keys()
                .filter_map(|value| field_label(field, value)),
            label,
        )
}

impl Planner<'_> {
    /// The labels for the fields' values and for the leading finding.
    pub(super) fn labels_for(&self, diagnosis: &Diagnosis) -> Vec<String> {
        let mut labels = Vec::new();
        for field in diagnosis.postable_fields() {
            if let Some(reading) = diagnosis.reading(&field.name) {
                labels.extend(self.field_labels(field, reading));
            }
        }
        if let Some(lead) = diagnosis.lead() {
            labels.extend(lead.signature.spec.labels.iter().cloned());
        }
        let labels = labels.iter().filter_map(|label| self.current_name(label));
        labels.unique().collect()
    }

    /// Once a person has given a field a label, we add no other.
    fn field_labels(&self, field: &Field, reading: &Reading) -> Vec<String> {
        let mut labels = reading
            .values()
            .filter_map(|value| field_label(field, value))
            .collect_vec();
        let is_persons_choice = |label: &Named| {
            belongs_to(field, &label.name)
                && !has_name(&self.record().labels, &label.name)
                && !has_name(&labels, &label.name)
        };
        if self.issue.labels.iter().any(is_persons_choice) {
            labels.retain(|label| self.issue.has_label(label));
        }
        labels
    }

    /// The name under which a label of the rules is used now. `None` if a person has deleted or archived it.
    pub(super) fn current_name(&self, label: &str) -> Option<String> {
        match self.label_state(label) {
            LabelState::Present(_) | LabelState::NeverSeen => Some(label.into()),
            LabelState::RenamedTo(name) => Some(name.into()),
            LabelState::Archived | LabelState::Deleted => None,
        }
    }

    /// Without a repository, every label is taken to exist.
    fn label_state<'l>(&'l self, label: &'l str) -> LabelState<'l> {
        match self.known_labels {
            Some(known) => known.state(label),
            None => LabelState::Present(label),
        }
    }

    /// Whether the label is there under this name, or may be created.
    pub(super) fn can_add(&self, label: &str) -> bool {
        match self.label_state(label) {
            LabelState::Present(_) => true,
            LabelState::NeverSeen | LabelState::Deleted => self.rules.triage.create_labels,
            LabelState::RenamedTo(_) | LabelState::Archived => false,
        }
    }

    pub(super) fn by_person(&self, label: &str, event: &str) -> bool {
        self.thread
            .label_event(label)
            .is_some_and(|last| last.event == event && !last.actor.is(&self.thread.me))
    }

    /// Claims the labels whose writes landed unseen, and gives up those that a person has changed.
    pub(super) fn review_ownership(&mut self) {
        let renamed = |labels: &[String]| {
            let current = labels
                .iter()
                .map(|label| self.current_name(label).unwrap_or_else(|| label.clone()));
            current.collect_vec()
        };
        let labels = renamed(&self.record().labels);
        let yielded = renamed(&self.record().yielded);
        self.plan.memory.record.labels = labels;
        self.plan.memory.record.yielded = yielded;
        let adding = std::mem::take(&mut self.plan.memory.adding);
        let landed = adding
            .into_iter()
            .filter(|label| self.thread.issue.has_label(label));
        let ours = self.record().labels.iter().cloned().chain(landed).unique();
        let (kept, yielded): (Vec<_>, Vec<_>) = ours
            .partition(|label| self.issue.has_label(label) && !self.by_person(label, "labeled"));
        let record = &mut self.plan.memory.record;
        record.labels = kept;
        yielded
            .into_iter()
            .for_each(|label| remember(&mut record.yielded, label));
    }

    /// Makes our labels the wanted ones.
    pub(super) fn settle_labels(&mut self, wanted: &[String]) {
        let is_due = |label: &&String| {
            !has_name(&self.record().yielded, label) && !self.by_person(label, "unlabeled")
        };
        let due = wanted.iter().filter(is_due).cloned().collect_vec();
        let outdated = self
            .record()
            .labels
            .iter()
            .filter(|label| !has_name(wanted, label))
            .cloned()
            .collect_vec();
        self.plan.memory.adding = self.add_labels(due);
        outdated.iter().for_each(|label| self.remove_label(label));
    }

    /// The label as the repository spells it.
    pub(super) fn existing_label(&self, label: &str) -> Option<String> {
        match self.label_state(label) {
            LabelState::Present(name) => Some(name.into()),
            _ => None,
        }
    }

    /// Adds those that are not there yet, creating them where that is allowed, and returns them.
    pub(super) fn add_labels(&mut self, wanted: Vec<String>) -> Vec<String> {
        let mut labels = Vec::new();
        for name in wanted {
            if self.issue.has_label(&name) {
                continue;
            }
            if let Some(existing) = self.existing_label(&name) {
                labels.push(existing);
            } else if self.can_add(&name) {
                let style = self.rules.label_style(&name);
                let color = style.color.unwrap_or_else(|| DEFAULT_COLOR.into());
                self.plan.actions.push(Action::CreateLabel {
                    name: name.clone(),
                    color,
                    description: style.description,
                });
                labels.push(name);
            }
        }
        if !labels.is_empty() {
            self.issue
                .labels
                .extend(labels.iter().cloned().map(|name| Named { name }));
            self.plan.actions.push(Action::AddLabels {
                labels: labels.clone(),
            });
        }
        labels
    }

    pub(super) fn remove_label(&mut self, label: &str) {
        let removed = self
            .issue
            .labels
            .extract_if(.., |present| present.name.eq_ignore_ascii_case(label));
        self.plan
            .actions
            .extend(removed.map(|present| Action::RemoveLabel {
                label: present.name,
            }));
    }
}
