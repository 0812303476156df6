//! A history in the lists that maintainers look at: what is breaking, what is rising, and who waits.
//! The pages and the Action's summary both show this.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::{
    history::IssueRecord,
    model::{Issue, is_insider},
    rules::{Rules, version},
    text::clip,
};

pub const WEEKS: usize = 26;
/// What is rising is told by these last weeks against as many before them.
pub const RECENT_WEEKS: usize = 4;
const SECONDS_IN_WEEK: i64 = 7 * 24 * 60 * 60;
const MOST_FAILURES: usize = 10;
const MOST_VALUES: usize = 3;
const LONGEST_VALUE: usize = 17;

pub struct Overview<'a> {
    /// Oldest first.
    pub weeks: Vec<Week>,
    pub fields: Vec<String>,
    pub failures: Vec<Failure>,
    pub rising: Vec<Failure>,
    pub withdrawn: Vec<Withdrawn<'a>>,
    /// The open issues from outsiders that no maintainer has answered, oldest first.
    pub waiting: Vec<&'a Issue>,
}

pub struct Week {
    pub start: Timestamp,
    pub explained: usize,
    pub unexplained: usize,
}

impl Week {
    pub fn total(&self) -> usize {
        self.explained + self.unexplained
    }
}

#[derive(Clone)]
pub struct Failure {
    pub id: String,
    pub title: String,
    pub count: usize,
    /// In the recent weeks, and in as many before them.
    pub recent: usize,
    pub before: usize,
    /// For each of the overview's fields, its commonest values with their counts.
    pub values: Vec<String>,
}

/// A signature that was called wrong, and where.
pub struct Withdrawn<'a> {
    pub id: &'a str,
    pub issues: Vec<&'a Issue>,
}

impl<'a> Overview<'a> {
    pub fn of(records: &'a [IssueRecord], rules: &Rules, now: Timestamp) -> Self {
        let mut failures = failures(records, rules, now);
        let mut rising = failures
            .iter()
            .filter(|failure| failure.has_doubled())
            .cloned()
            .collect_vec();
        rising.sort_by_key(|failure| Reverse(failure.recent - failure.before));
        rising.truncate(MOST_FAILURES);
        failures.truncate(MOST_FAILURES);
        let mut waiting = records
            .iter()
            .filter(|record| is_waiting(record))
            .map(|record| &record.issue)
            .collect_vec();
        waiting.sort_by_key(|issue| (issue.created_at, issue.number));
        Self {
            weeks: weeks(records, now),
            fields: rules
                .fields
                .iter()
                .map(|field| field.name.clone())
                .collect(),
            failures,
            rising,
            withdrawn: withdrawn(records, rules),
            waiting,
        }
    }

    pub fn total(&self) -> usize {
        self.weeks.iter().map(Week::total).sum()
    }

    pub fn explained(&self) -> usize {
        self.weeks.iter().map(|week| week.explained).sum()
    }

    pub fn busiest_week(&self) -> usize {
        self.weeks.iter().map(Week::total).max().unwrap_or(0)
    }
}

/// Whether an overview has any use for the issue.
pub fn is_shown(record: &IssueRecord, now: Timestamp) -> bool {
    weeks_ago(record, now) < WEEKS || !record.summary.withdrawn.is_empty() || is_waiting(record)
}

fn weeks_ago(record: &IssueRecord, now: Timestamp) -> usize {
    let seconds = (now.as_second() - record.issue.created_at.as_second()).max(0);
    (seconds / SECONDS_IN_WEEK) as usize
}

fn is_waiting(record: &IssueRecord) -> bool {
    let issue = &record.issue;
    let is_by_outsider = !is_insider(&issue.author_association) && !issue.user.is_bot(&[]);
    is_by_outsider && record.closed_at().is_none() && !record.activity.answered
}

fn weeks(records: &[IssueRecord], now: Timestamp) -> Vec<Week> {
    let mut newest_first = Vec::new();
    for weeks_back in 1..=WEEKS as i64 {
        let start = now
            .checked_sub(SignedDuration::from_secs(SECONDS_IN_WEEK * weeks_back))
            .unwrap_or(now);
        newest_first.push(Week {
            start,
            explained: 0,
            unexplained: 0,
        });
    }
    for record in records {
        match newest_first.get_mut(weeks_ago(record, now)) {
            Some(week) if record.summary.is_cause => week.explained += 1,
            Some(week) => week.unexplained += 1,
            None => {}
        }
    }
    newest_first.into_iter().rev().collect()
}

/// The signatures that led in the overview's weeks, the commonest first.
fn failures(records: &[IssueRecord], rules: &Rules, now: Timestamp) -> Vec<Failure> {
    let mut by_signature = BTreeMap::<&str, Vec<&IssueRecord>>::new();
    for record in records {
        if let Some(id) = &record.summary.signature
            && weeks_ago(record, now) < WEEKS
        {
            by_signature.entry(id).or_default().push(record);
        }
    }
    let mut failures = by_signature
        .iter()
        .map(|(id, records)| Failure::new(id, records, rules, now))
        .collect_vec();
    failures.sort_by_key(|failure| Reverse(failure.count));
    failures
}

impl Failure {
    fn new(id: &str, records: &[&IssueRecord], rules: &Rules, now: Timestamp) -> Self {
        let count_in = |weeks: std::ops::Range<usize>| {
            records
                .iter()
                .filter(|record| weeks.contains(&weeks_ago(record, now)))
                .count()
        };
        Self {
            id: id.into(),
            title: rules
                .signature(id)
                .map_or(id, |signature| &signature.spec.title)
                .into(),
            count: records.len(),
            recent: count_in(0..RECENT_WEEKS),
            before: count_in(RECENT_WEEKS..2 * RECENT_WEEKS),
            values: rules
                .fields
                .iter()
                .map(|field| commonest_values(records, &field.name))
                .collect(),
        }
    }

    fn has_doubled(&self) -> bool {
        self.recent >= 2 && self.recent >= 2 * self.before
    }
}

fn commonest_values(records: &[&IssueRecord], field: &str) -> String {
    let shortened = |value: &String| match version::numbers(value)[..] {
        [major, minor, ..] => format!("{major}.{minor}"),
        _ => clip(value, LONGEST_VALUE),
    };
    let counts = records
        .iter()
        .filter_map(|record| record.summary.fields.get(field))
        .counts_by(shortened);
    let commonest = counts
        .into_iter()
        .sorted_by_key(|(value, count)| (Reverse(*count), value.clone()));
    commonest
        .take(MOST_VALUES)
        .map(|(value, count)| format!("{value}\u{A0}({count})"))
        .join(", ")
}

fn withdrawn<'a>(records: &'a [IssueRecord], rules: &Rules) -> Vec<Withdrawn<'a>> {
    let mut by_signature = BTreeMap::<&str, Vec<&Issue>>::new();
    for record in records {
        for id in &record.summary.withdrawn {
            if rules.signature(id).is_some() {
                by_signature.entry(id).or_default().push(&record.issue);
            }
        }
    }
    let mut withdrawn = by_signature
        .into_iter()
        .map(|(id, issues)| Withdrawn { id, issues })
        .collect_vec();
    withdrawn.sort_by_key(|signature| Reverse(signature.issues.len()));
    withdrawn
}
