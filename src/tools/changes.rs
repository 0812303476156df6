//! What a change to the rules would gain and lose on a history.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    diagnosis::Diagnosis,
    history::DiagnosisSummary,
    model::Issue,
    report::{Report, template::Templates},
    rules::{Rules, responses::ResponseSpec},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChangeKind {
    Gained,
    Lost,
    /// Another signature leads.
    Changed,
    /// The signature stays, and a field's value does not.
    Fields,
    /// The signature stays, and the responses do not.
    Responses,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gained => "gained",
            Self::Lost => "lost",
            Self::Changed => "changed",
            Self::Fields => "fields",
            Self::Responses => "responses",
        }
    }
}

pub struct IssueChange<'a> {
    pub issue: &'a Issue,
    pub kind: ChangeKind,
    pub before: String,
    pub after: String,
}

/// The issues that the two sets of rules diagnose differently.
pub fn between<'a>(
    before: &Rules,
    after: &Rules,
    templates: &Templates,
    issues: &'a [Issue],
) -> Vec<IssueChange<'a>> {
    issues
        .par_iter()
        .filter_map(|issue| {
            compare(
                issue,
                Verdict::of(issue, before, templates),
                Verdict::of(issue, after, templates),
            )
        })
        .collect()
}

/// The changes that are alike together: by kind, and of one kind the commonest first.
pub fn grouped<'c, 'a>(changes: &'c [IssueChange<'a>]) -> Vec<Vec<&'c IssueChange<'a>>> {
    let groups = changes
        .iter()
        .into_group_map_by(|change| (change.kind, &change.before, &change.after));
    groups
        .into_values()
        .sorted_by_key(|group| (group[0].kind, Reverse(group.len()), group[0].issue.number))
        .collect()
}

/// What one set of rules makes of an issue.
struct Verdict<'r> {
    summary: DiagnosisSummary,
    responses: Vec<&'r ResponseSpec>,
}

impl<'r> Verdict<'r> {
    fn of(issue: &Issue, rules: &'r Rules, templates: &Templates) -> Self {
        let diagnosis = Diagnosis::of(&Report::of(issue, rules, templates), rules, &[]);
        Self {
            summary: DiagnosisSummary::of(&diagnosis),
            responses: diagnosis.responses_to_report().collect(),
        }
    }

    /// The names of the fields that it reads, and the other does not read alike.
    fn fields_unlike(&self, other: &Self) -> String {
        let fields = self.summary.fields.iter();
        let unlike = fields.filter(|(name, value)| other.summary.fields.get(*name) != Some(value));
        unlike.map(|(name, _)| name).join(" ")
    }

    /// The ids of the responses that do something which the other's do not.
    fn responses_unlike(&self, other: &Self) -> String {
        let has_match = |own: &ResponseSpec| {
            other
                .responses
                .iter()
                .any(|theirs| own.has_same_effects_as(theirs))
        };
        let unlike = self.responses.iter().filter(|own| !has_match(own));
        unlike.map(|response| &response.id).join(" ")
    }
}

fn compare<'a>(issue: &'a Issue, old: Verdict, new: Verdict) -> Option<IssueChange<'a>> {
    let old_responses = old.responses_unlike(&new);
    let new_responses = new.responses_unlike(&old);
    let change = |kind, before, after| {
        Some(IssueChange {
            issue,
            kind,
            before,
            after,
        })
    };
    if old.summary.signature != new.summary.signature {
        let kind = match (&old.summary.signature, &new.summary.signature) {
            (None, _) => ChangeKind::Gained,
            (_, None) => ChangeKind::Lost,
            _ => ChangeKind::Changed,
        };
        change(
            kind,
            old.summary.signature.unwrap_or_default(),
            new.summary.signature.unwrap_or_default(),
        )
    } else if !old_responses.is_empty() || !new_responses.is_empty() {
        change(ChangeKind::Responses, old_responses, new_responses)
    } else if old.summary.fields != new.summary.fields {
        change(
            ChangeKind::Fields,
            old.fields_unlike(&new),
            new.fields_unlike(&old),
        )
    } else {
        None
    }
}
