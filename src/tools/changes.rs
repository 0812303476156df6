//! What a change to the rules would gain and lose on a history.

use itertools::Itertools;
use rayon::prelude::*;

use crate::{history::DiagnosisSummary, model::Issue, report::template::Templates, rules::Rules};

#[derive(Clone, Copy, PartialEq)]
pub enum ChangeKind {
    Gained,
    Lost,
    /// Another signature leads.
    Changed,
    /// The signature stays, and a field's value does not.
    Fields,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gained => "gained",
            Self::Lost => "lost",
            Self::Changed => "changed",
            Self::Fields => "fields",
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
pub fn between<'a>(before: &Rules, after: &Rules, issues: &'a [Issue]) -> Vec<IssueChange<'a>> {
    issues
        .par_iter()
        .filter_map(|issue| compare(issue, before, after))
        .collect()
}

fn compare<'a>(issue: &'a Issue, before: &Rules, after: &Rules) -> Option<IssueChange<'a>> {
    let old = DiagnosisSummary::read(issue, before, &Templates::default());
    let new = DiagnosisSummary::read(issue, after, &Templates::default());
    if old.signature != new.signature {
        let kind = match (&old.signature, &new.signature) {
            (None, _) => ChangeKind::Gained,
            (_, None) => ChangeKind::Lost,
            _ => ChangeKind::Changed,
        };
        return Some(IssueChange {
            issue,
            kind,
            before: old.signature.unwrap_or_default(),
            after: new.signature.unwrap_or_default(),
        });
    }
    if old.fields != new.fields {
        return Some(IssueChange {
            issue,
            kind: ChangeKind::Fields,
            before: describe_fields(&old),
            after: describe_fields(&new),
        });
    }
    None
}

fn describe_fields(summary: &DiagnosisSummary) -> String {
    summary
        .fields
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .join(" ")
}
