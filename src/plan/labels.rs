//! The labels that a diagnosis calls for, and whose they are. A person's change is final.

use itertools::Itertools;

use super::{draft::Draft, situation::Storage};
use crate::{
    commands::parse,
    diagnosis::{
        Diagnosis,
        reading::{Basis, Reading},
    },
    model::{Named, Thread, labels::LONGEST_LABEL},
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
        // We may have added it as the Action, before a move to the App.
        let was_added_by_workflow = thread
            .label_event(&label)
            .is_some_and(|event| event.actor.is_workflow());
        if draft.issue.has_label(&label)
            && (was_added_by_workflow || !thread.was_added_by_person(&label))
        {
            add_name(&mut decisions.labels, &label);
        } else {
            add_name(&mut decisions.yielded, &label);
        }
    }
}

/// Without a comment or a database, only the timeline shows which labels are ours. Other workflows write under
/// our login too, so only a field's label is claimed, and only while the report gives that field.
pub(super) fn claim_from_timeline(draft: &mut Draft, diagnosis: &Diagnosis) {
    let thread = draft.thread;
    if draft.situation.storage != Storage::Cache
        || thread.diagnosis_comment().is_some()
        || !thread.is_bot(&thread.me)
    {
        return;
    }
    for Named { name } in &thread.issue.labels {
        let was_added_by_us = thread
            .label_event(name)
            .is_some_and(|event| event.actor.is(&thread.me));
        let is_for_given_field = diagnosis
            .postable_fields()
            .any(|field| belongs_to(field, name) && diagnosis.reading(&field.name).is_some());
        if was_added_by_us && is_for_given_field && !is_named_by_command(thread, name) {
            add_name(&mut draft.memory.decisions.labels, name);
        }
    }
}

/// A database has this among the yielded labels. Without one, only the thread tells.
fn was_removed_by_command(draft: &Draft, label: &str) -> bool {
    let was_removed = draft
        .thread
        .label_event(label)
        .is_some_and(|event| event.event == "unlabeled");
    draft.situation.storage == Storage::Cache
        && was_removed
        && is_named_by_command(draft.thread, label)
}

fn is_named_by_command(thread: &Thread, label: &str) -> bool {
    let value = label.rsplit('/').next().unwrap_or(label).to_lowercase();
    let texts = thread
        .replies()
        .map(|reply| &reply.body)
        .chain([&thread.issue.body]);
    texts
        .flat_map(|text| parse::lines(text))
        .any(|line| line.arguments.to_lowercase().contains(&value))
}

fn with_current_names(draft: &Draft, labels: &[String]) -> Vec<String> {
    labels
        .iter()
        .map(|label| draft.current_name(label).unwrap_or_else(|| label.clone()))
        .collect()
}

/// The labels for the fields' values, the leading finding and the responses.
pub(super) fn called_for(draft: &Draft, diagnosis: &Diagnosis) -> Vec<String> {
    let mut labels = Vec::new();
    for field in diagnosis.postable_fields() {
        if let Some(reading) = diagnosis.reading(&field.name)
            && reading.basis != Basis::Default
        {
            labels.extend(for_field(draft, field, reading));
        }
    }
    if let Some(lead) = diagnosis.lead() {
        labels.extend(lead.signature.spec.labels.iter().cloned());
    }
    for response in diagnosis.responses_to_report() {
        labels.extend(response.labels.iter().cloned());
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
    if let Some(own) = field
        .spec
        .values
        .get(value)
        .and_then(|value| value.label.clone())
    {
        return Some(own);
    }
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
        !has_name(&decisions.yielded, label)
            && !draft.thread.was_removed_by_person(label)
            && !was_removed_by_command(draft, label)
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
