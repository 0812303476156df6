//! The labels that a diagnosis calls for, and whose they are. A person's change is final.

use itertools::Itertools;

use super::draft::Draft;
use crate::{
    diagnosis::{Diagnosis, reading::Reading},
    model::{Named, labels::LONGEST_LABEL},
    rules::{Field, version::numbers},
    text::{add_name, has_name},
};

/// Claims the labels whose writes landed unseen, and gives up those that a person has changed.
pub(super) fn review_ownership(draft: &mut Draft) {
    let thread = draft.thread;
    let mut ours = with_current_names(draft, &draft.memory.decisions.labels);
    for label in std::mem::take(&mut draft.memory.adding) {
        if thread.issue.has_label(&label) {
            add_name(&mut ours, &label);
        }
    }
    draft.memory.decisions.yielded = with_current_names(draft, &draft.memory.decisions.yielded);
    let decisions = &mut draft.memory.decisions;
    decisions.labels.clear();
    for label in ours {
        if draft.issue.has_label(&label) && !thread.was_added_by_person(&label) {
            add_name(&mut decisions.labels, &label);
        } else {
            add_name(&mut decisions.yielded, &label);
        }
    }
}

fn with_current_names(draft: &Draft, labels: &[String]) -> Vec<String> {
    labels
        .iter()
        .map(|label| draft.current_name(label).unwrap_or_else(|| label.clone()))
        .collect()
}

/// The labels for the fields' values and for the leading finding.
pub(super) fn called_for(draft: &Draft, diagnosis: &Diagnosis) -> Vec<String> {
    let mut labels = Vec::new();
    for field in diagnosis.postable_fields() {
        if let Some(reading) = diagnosis.reading(&field.name) {
            labels.extend(for_field(draft, field, reading));
        }
    }
    if let Some(lead) = diagnosis.lead() {
        labels.extend(lead.signature.spec.labels.iter().cloned());
    }
    labels
        .iter()
        .filter_map(|label| draft.current_name(label))
        .unique()
        .collect()
}

/// Once a person has given a field a label, we add no other.
fn for_field(draft: &Draft, field: &Field, reading: &Reading) -> Vec<String> {
    let mut labels = reading
        .values()
        .filter_map(|value| for_value(field, value))
        .collect_vec();
    let is_persons_choice = |label: &Named| {
        belongs_to(field, &label.name)
            && !has_name(&draft.memory.decisions.labels, &label.name)
            && !has_name(&labels, &label.name)
    };
    if draft.issue.labels.iter().any(is_persons_choice) {
        labels.retain(|label| draft.issue.has_label(label));
    }
    labels
}

fn for_value(field: &Field, value: &str) -> Option<String> {
    let mut label = field.spec.label.as_ref()?.replace("{value}", value);
    for (index, placeholder) in ["{major}", "{minor}"].into_iter().enumerate() {
        if label.contains(placeholder) {
            label = label.replace(placeholder, &numbers(value).get(index)?.to_string());
        }
    }
    if label.chars().count() <= LONGEST_LABEL {
        Some(label)
    } else {
        None
    }
}

/// Whether a label gives some value of this field.
fn belongs_to(field: &Field, label: &str) -> bool {
    let template = field.spec.label.as_deref().unwrap_or_default();
    let prefix = template
        .split('{')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let has_prefix = !prefix.is_empty() && label.to_lowercase().starts_with(&prefix);
    has_prefix
        || has_name(
            field
                .spec
                .values
                .keys()
                .filter_map(|value| for_value(field, value)),
            label,
        )
}

/// Makes our labels the wanted ones.
pub(super) fn set_ours(draft: &mut Draft, wanted: &[String]) {
    let decisions = &draft.memory.decisions;
    let is_allowed = |label: &&String| {
        !has_name(&decisions.yielded, label) && !draft.thread.was_removed_by_person(label)
    };
    let allowed = wanted.iter().filter(is_allowed).collect_vec();
    let outdated = decisions
        .labels
        .iter()
        .filter(|label| !has_name(wanted, label))
        .cloned()
        .collect_vec();
    draft.memory.adding = draft.add_labels(&allowed);
    for label in &outdated {
        draft.remove_label(label);
    }
}
