//! The commands that change labels, and the guards that go beyond the table's ranks.

use itertools::Itertools;

use super::invocation::{Invocation, Refusal};
use crate::{
    commands::table::Rank,
    model::{labels::LONGEST_LABEL, marker::PostKey},
    plan::{action::Action, draft::Draft},
    rules::{
        Rules,
        policy::{FROZEN, GOOD_FIRST_ISSUE, HELP_WANTED, Sweep},
    },
    text::{self, add_name, has_name, quote::code},
};

const ACTIVE: &str = "lifecycle/active";
const ACCEPTED: &str = "triage/accepted";
const MOST_LABELS: usize = 10;
const MOST_SHOWN_LOGINS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Add,
    Remove,
}

/// A stranger can neither move an issue toward closing nor take away what protects it.
fn least_rank(label: &str, change: Change, rules: &Rules) -> Rank {
    let sweep = &rules.sweep;
    let leads_to_closing = has_name(
        [
            &sweep.stale_label,
            &sweep.rotten_label,
            &rules.triage.needs_information,
        ],
        label,
    ) || has_name(&sweep.only_labels, label)
        || has_name(&sweep.any_of_labels, label);
    match change {
        _ if label.eq_ignore_ascii_case(ACCEPTED) => Rank::Collaborator,
        Change::Add if leads_to_closing => Rank::Reporter,
        Change::Remove if sweep.protects(label) => Rank::Collaborator,
        _ => Rank::Anyone,
    }
}

fn check_right(
    label: &str,
    change: Change,
    invocation: &Invocation,
    rules: &Rules,
) -> Result<(), Refusal> {
    let mut restrictions = rules.commands.restricted_labels.iter();
    if let Some((_, logins)) = restrictions.find(|(name, _)| name.eq_ignore_ascii_case(label)) {
        if has_name(logins, invocation.sender()) {
            return Ok(());
        }
        let allowed = logins
            .iter()
            .take(MOST_SHOWN_LOGINS)
            .map(|login| code(login))
            .collect_vec();
        return Err(Refusal(format!(
            "only {} can change {}",
            text::list(&allowed),
            code(label)
        )));
    }
    let rank = least_rank(label, change, rules);
    if invocation.post.rank >= rank {
        return Ok(());
    }
    let verb = if change == Change::Add {
        "add"
    } else {
        "remove"
    };
    Err(Refusal(format!(
        "only {} can {verb} {}",
        rank.describe(),
        code(label)
    )))
}

fn no_such_label(label: &str) -> Refusal {
    Refusal(format!("this repository has no label {}", code(label)))
}

/// Adds labels that firstlook itself names, which it may therefore create.
fn add_well_known(draft: &mut Draft, labels: &[&str]) -> Result<(), Refusal> {
    draft.add_labels(labels);
    match labels.iter().find(|label| !draft.issue.has_label(label)) {
        Some(absent) => Err(no_such_label(absent)),
        None => Ok(()),
    }
}

fn lifecycle_label<'a>(state: &str, sweep: &'a Sweep) -> Result<&'a str, Refusal> {
    match state {
        "active" => Ok(ACTIVE),
        "frozen" => Ok(FROZEN),
        "stale" => Ok(&sweep.stale_label),
        "rotten" => Ok(&sweep.rotten_label),
        _ => Err("the states are active, frozen, stale and rotten".into()),
    }
}

pub(super) fn set_lifecycle(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    let rules = draft.rules;
    let label = lifecycle_label(&invocation.line.first_argument(), &rules.sweep)?;
    check_right(label, Change::Add, invocation, rules)?;
    let mut replaced = vec![
        ACTIVE,
        FROZEN,
        &rules.sweep.stale_label,
        &rules.sweep.rotten_label,
    ];
    replaced.retain(|other| *other != label && draft.issue.has_label(other));
    // Freezing protects no less than any state that it replaces.
    if label != FROZEN {
        for other in &replaced {
            check_right(other, Change::Remove, invocation, rules)?;
        }
    }
    add_well_known(draft, &[label])?;
    for other in replaced {
        draft.remove_label(other);
    }
    Ok(())
}

pub(super) fn remove_lifecycle(draft: &mut Draft, invocation: &Invocation) -> Result<(), Refusal> {
    let label = lifecycle_label(&invocation.line.first_argument(), &draft.rules.sweep)?;
    check_right(label, Change::Remove, invocation, draft.rules)?;
    draft.remove_label(label);
    Ok(())
}

/// `/PREFIX NAME…`. Several words are one name if the repository has such a label.
pub(super) fn change_prefixed(
    draft: &mut Draft,
    invocation: &mut Invocation,
    change: Change,
) -> Result<(), Refusal> {
    let line = invocation.line;
    let prefix = line.word.trim_start_matches("remove-");
    let label_for =
        |name: &str| text::clip(&format!("{prefix}/{name}"), LONGEST_LABEL).to_lowercase();
    let whole = label_for(&line.arguments);
    let labels = if draft.existing_label(&whole).is_some() {
        vec![whole]
    } else {
        line.names().into_iter().map(label_for).collect()
    };
    change_labels(draft, invocation, &labels, change)
}

/// `/label NAME`, which takes only the labels that the rules list.
pub(super) fn change_listed(
    draft: &mut Draft,
    invocation: &mut Invocation,
    change: Change,
) -> Result<(), Refusal> {
    let settings = &draft.rules.commands;
    let listed = settings
        .additional_labels
        .iter()
        .chain(settings.restricted_labels.keys())
        .collect_vec();
    let label = invocation
        .line
        .arguments
        .trim_matches(['"', '\'', '“', '”']);
    if listed.is_empty() {
        return Err("this repository's rules allow no labels for this command".into());
    }
    if !has_name(&listed, label) {
        return Err(Refusal(format!(
            "the label must be one of {}",
            listed.iter().map(|label| code(label)).join(", ")
        )));
    }
    change_labels(draft, invocation, &[label.into()], change)
}

/// Changes each label that may be changed, and refuses the rest together.
fn change_labels(
    draft: &mut Draft,
    invocation: &mut Invocation,
    labels: &[String],
    change: Change,
) -> Result<(), Refusal> {
    if labels.is_empty() {
        return Err("name a label".into());
    }
    let mut allowed = Vec::new();
    let mut reasons = Vec::new();
    for label in labels.iter().unique().take(MOST_LABELS) {
        match check_change(draft, invocation, label, change) {
            Ok(()) => allowed.push(label),
            Err(Refusal(reason)) => reasons.push(reason),
        }
    }
    invocation.post.acknowledgement.succeeded |= !allowed.is_empty();
    // A command's label is a person's, whichever way it goes.
    draft
        .memory
        .decisions
        .labels
        .retain(|ours| !has_name(&allowed, ours));
    if change == Change::Add {
        draft.add_labels(&allowed);
    } else {
        for label in allowed {
            add_name(&mut draft.memory.decisions.yielded, label);
            draft.remove_label(label);
        }
    }
    if reasons.is_empty() {
        Ok(())
    } else {
        Err(Refusal(reasons.join("; ")))
    }
}

fn check_change(
    draft: &Draft,
    invocation: &Invocation,
    label: &str,
    change: Change,
) -> Result<(), Refusal> {
    check_right(label, change, invocation, draft.rules)?;
    match change {
        Change::Add if draft.existing_label(label).is_none() => Err(no_such_label(label)),
        Change::Remove if !draft.issue.has_label(label) => {
            Err(Refusal(format!("{} is not on this issue", code(label))))
        }
        _ => Ok(()),
    }
}

/// A label that invites contributors, and comes with a note.
#[derive(Clone, Copy)]
pub(super) enum Invitation {
    HelpWanted,
    GoodFirstIssue,
}

impl Invitation {
    /// Its own label, then any that it implies.
    fn labels(self) -> &'static [&'static str] {
        match self {
            Self::HelpWanted => &[HELP_WANTED],
            Self::GoodFirstIssue => &[GOOD_FIRST_ISSUE, HELP_WANTED],
        }
    }

    fn key(self) -> PostKey {
        match self {
            Self::HelpWanted => PostKey::HelpWanted,
            Self::GoodFirstIssue => PostKey::GoodFirstIssue,
        }
    }

    fn note(self) -> &'static str {
        match self {
            Self::HelpWanted => {
                "Help is wanted here. It comes sooner when the issue says what to change, where, and how to test it."
            }
            Self::GoodFirstIssue => {
                "This is marked as a good first issue. A newcomer will need to know what to change, where, and whom to ask."
            }
        }
    }

    pub fn add(self, draft: &mut Draft) -> Result<(), Refusal> {
        if !draft.issue.is_open() {
            return Err("the issue is closed".into());
        }
        let is_new = !draft.issue.has_label(self.labels()[0])
            && draft.thread.our_post(&self.key()).is_none();
        if is_new && draft.may_comment() {
            draft.write(Action::post(self.key(), self.note()));
        }
        add_well_known(draft, self.labels())
    }

    pub fn remove(self, draft: &mut Draft) {
        draft.remove_label(self.labels()[0]);
        if let Some(note) = draft.thread.our_post(&self.key()) {
            draft.write(Action::Delete { comment: note.id });
        }
    }
}
