//! A history in the lists that maintainers look at: what is breaking, what is rising, and who waits.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::{
    history::Record,
    rules::Rules,
    thread::{Issue, is_insider},
};

pub const WEEKS: usize = 26;
/// What is rising is told by these last weeks against as many before them.
pub const RECENT_WEEKS: usize = 4;
const WEEK: i64 = 7 * 24 * 60 * 60;
const MOST_FAILURES: usize = 10;

pub struct Week {
    pub start: Timestamp,
    pub explained: usize,
    pub unexplained: usize,
}

#[derive(Clone)]
pub struct Failure {
    pub id: String,
    pub title: String,
    pub count: usize,
    pub recent: usize,
    pub before: usize,
    /// For each of the overview's fields, its commonest values with their counts.
    pub values: Vec<String>,
}

pub struct Overview {
    pub weeks: Vec<Week>,
    pub fields: Vec<String>,
    pub failures: Vec<Failure>,
    pub rising: Vec<Failure>,
    /// Each signature that was called wrong, with the issues.
    pub withdrawn: Vec<(String, Vec<i64>)>,
}

impl Overview {
    pub fn of(records: &[Record], rules: &Rules, now: Timestamp) -> Self {
        let weeks_ago = |record: &Record| weeks_ago(record, now);
        let shown = records
            .iter()
            .filter(|record| weeks_ago(record) < WEEKS)
            .collect_vec();
        let counts = shown
            .iter()
            .counts_by(|record| (weeks_ago(record), record.outcome.is_cause));
        let week = |ago: usize| Week {
            start: now
                .checked_sub(SignedDuration::from_secs(WEEK * (ago as i64 + 1)))
                .unwrap_or(now),
            explained: counts.get(&(ago, true)).copied().unwrap_or(0),
            unexplained: counts.get(&(ago, false)).copied().unwrap_or(0),
        };
        let fields = rules
            .fields
            .iter()
            .map(|field| field.name.clone())
            .collect_vec();
        let failure = |(id, records): (&String, Vec<&Record>)| Failure {
            title: rules
                .signature(id)
                .map_or(id, |signature| &signature.spec.title)
                .clone(),
            id: id.clone(),
            count: records.len(),
            recent: records
                .iter()
                .filter(|record| weeks_ago(record) / RECENT_WEEKS == 0)
                .count(),
            before: records
                .iter()
                .filter(|record| weeks_ago(record) / RECENT_WEEKS == 1)
                .count(),
            values: fields
                .iter()
                .map(|field| commonest(&records, field))
                .collect(),
        };
        let by_signature = shown
            .iter()
            .filter_map(|record| Some((record.outcome.signature.as_ref()?, *record)))
            .into_group_map();
        let mut failures = by_signature
            .into_iter()
            .map(failure)
            .sorted_by_key(|failure| (Reverse(failure.count), failure.id.clone()))
            .collect_vec();
        let rising = failures
            .iter()
            .filter(|failure| failure.recent >= 2 && failure.recent >= 2 * failure.before)
            .cloned();
        let rising = rising
            .sorted_by_key(|failure| Reverse(failure.recent - failure.before))
            .take(MOST_FAILURES)
            .collect();
        failures.truncate(MOST_FAILURES);
        let withdrawals = records.iter().flat_map(|record| {
            record
                .outcome
                .withdrawn
                .iter()
                .map(|id| (id.clone(), record.issue.number))
        });
        let withdrawn = withdrawals
            .filter(|(id, _)| rules.signature(id).is_some())
            .into_group_map();
        let withdrawn = withdrawn
            .into_iter()
            .sorted_by_key(|(id, issues)| (Reverse(issues.len()), id.clone()))
            .collect();
        Self {
            weeks: (0..WEEKS).rev().map(week).collect(),
            fields,
            failures,
            rising,
            withdrawn,
        }
    }
}

fn commonest(records: &[&Record], field: &str) -> String {
    let release = |value: &String| match crate::rules::version::numbers(value)[..] {
        [major, minor, ..] => format!("{major}.{minor}"),
        _ => crate::text::clip(value, 17),
    };
    let counts = records
        .iter()
        .filter_map(|record| record.outcome.fields.get(field))
        .counts_by(release);
    let best = counts
        .into_iter()
        .sorted_by_key(|(value, count)| (Reverse(*count), value.clone()))
        .take(3);
    best.map(|(value, count)| format!("{value}\u{A0}({count})"))
        .join(", ")
}

fn weeks_ago(record: &Record, now: Timestamp) -> usize {
    ((now.as_second() - record.issue.created_at.as_second()).max(0) / WEEK) as usize
}

fn waits(record: &Record) -> bool {
    let Record { issue, talk, .. } = record;
    record.entry().closed.is_none()
        && !talk.answered
        && !is_insider(&issue.author_association)
        && !issue.user.is_bot(&[])
}

/// Whether any of these lists has a use for the issue.
pub fn is_shown(record: &Record, now: Timestamp) -> bool {
    weeks_ago(record, now) < WEEKS || !record.outcome.withdrawn.is_empty() || waits(record)
}

/// The open issues from outsiders that no maintainer has answered, oldest first.
pub fn waiting(records: &[Record]) -> Vec<&Issue> {
    records
        .iter()
        .filter(|record| waits(record))
        .map(|record| &record.issue)
        .sorted_by_key(|issue| (issue.created_at, issue.number))
        .collect()
}
