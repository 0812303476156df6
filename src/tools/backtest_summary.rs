//! A backtest in figures that a maintainer can decide from.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use itertools::Itertools;
use jiff::Timestamp;

use super::{
    backtest::Groups,
    outcome::{CommentKind, Outcome, Replay},
};
use crate::{duplicates::related::Related, history::IssueRecord};

/// Each number counts issues.
#[derive(Default)]
pub struct Summary<'a> {
    pub issues: usize,
    pub labelled: usize,
    pub commented: usize,
    labels: BTreeMap<&'a str, LabelUse<'a>>,
    /// The history tells which labels its issues ended up with.
    pub knows_labels: bool,
    pub comments: BTreeMap<CommentKind, Comments<'a>>,
    by_signature: HashMap<&'a str, usize>,
    pub marked_duplicates: usize,
    /// For each marked duplicate whose original was found, the original's rank from 0.
    ranks: Vec<usize>,
    pub linked_rightly: usize,
}

pub struct LabelUse<'a> {
    pub name: &'a str,
    pub added: usize,
    /// The issue ended up with it.
    pub agreed: usize,
    /// No issue of the history has it.
    pub is_new: bool,
}

/// The comments of one kind.
pub struct Comments<'a> {
    pub count: usize,
    pub latest_issue: i64,
    pub latest_text: &'a str,
}

impl<'a> Summary<'a> {
    /// Older issues than `since` are searched for duplicates, but not counted.
    pub fn of(replay: &'a Replay, since: Timestamp) -> Self {
        let issues = || replay.records.iter().map(|record| &record.issue);
        let groups = Groups::of(issues());
        let used_labels: BTreeSet<_> = issues()
            .flat_map(|issue| &issue.labels)
            .map(|label| label.name.to_lowercase())
            .collect();
        let mut summary = Self {
            knows_labels: !used_labels.is_empty(),
            ..Self::default()
        };
        for (record, outcome) in replay.records.iter().zip(&replay.outcomes) {
            if record.issue.created_at >= since {
                summary.issues += 1;
                summary.add_labels(record, outcome, &used_labels);
                summary.add_comment(record, outcome);
                summary.add_links(record.issue.number, &outcome.related, &groups);
            }
        }
        summary
    }

    fn add_labels(
        &mut self,
        record: &IssueRecord,
        outcome: &'a Outcome,
        used_labels: &BTreeSet<String>,
    ) {
        self.labelled += usize::from(!outcome.labels.is_empty());
        for name in &outcome.labels {
            let label = self.labels.entry(name).or_insert_with(|| LabelUse {
                name,
                added: 0,
                agreed: 0,
                is_new: !used_labels.contains(&name.to_lowercase()),
            });
            label.added += 1;
            label.agreed += usize::from(record.issue.has_label(name));
        }
    }

    fn add_comment(&mut self, record: &'a IssueRecord, outcome: &'a Outcome) {
        if let Some(id) = &record.summary.signature {
            *self.by_signature.entry(id).or_default() += 1;
        }
        let Some(comment) = &outcome.comment else {
            return;
        };
        self.commented += 1;
        let earlier = self
            .comments
            .get(&comment.kind)
            .map_or(0, |comments| comments.count);
        let comments = Comments {
            count: earlier + 1,
            latest_issue: record.issue.number,
            latest_text: &comment.text,
        };
        self.comments.insert(comment.kind, comments);
    }

    fn add_links(&mut self, number: i64, related: &[Related], groups: &Groups) {
        let is_right = |other: &Related| groups.are_together(other.number, number);
        self.marked_duplicates += usize::from(groups.is_duplicate(number));
        self.ranks.extend(related.iter().position(is_right));
        self.linked_rightly += usize::from(
            related
                .iter()
                .any(|other| other.suggested && is_right(other)),
        );
    }

    /// The commonest first.
    pub fn labels(&self) -> impl Iterator<Item = &LabelUse<'a>> {
        self.labels
            .values()
            .sorted_by_key(|label| Reverse(label.added))
    }

    /// How many marked duplicates had their original among the first so many.
    pub fn found_within(&self, count: usize) -> usize {
        self.ranks.iter().filter(|&&rank| rank < count).count()
    }

    /// Each signature's id with its count, the commonest first.
    pub fn top_signatures(&self) -> impl Iterator<Item = (&str, usize)> {
        let counts = self.by_signature.iter().map(|(id, count)| (*id, *count));
        counts.sorted_by_key(|&(id, count)| (Reverse(count), id))
    }
}
