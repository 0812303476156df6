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

pub const USUAL_WEEKS: usize = 26;
/// What is rising is told by these last weeks against as many before them.
pub const RECENT_WEEKS: usize = 4;
const SECONDS_IN_WEEK: i64 = 7 * 24 * 60 * 60;
const MOST_FAILURES: usize = 10;
const MOST_VALUES: usize = 3;
const LONGEST_VALUE: usize = 17;

/// The time that a page is about.
#[derive(Clone, Copy)]
pub struct Period {
    pub end: Timestamp,
    /// `None` is all time.
    pub weeks: Option<usize>,
}

impl Period {
    pub fn holds(self, issue: &Issue) -> bool {
        self.weeks.is_none_or(|weeks| self.weeks_ago(issue) < weeks)
    }

    fn weeks_ago(self, issue: &Issue) -> usize {
        let seconds = (self.end.as_second() - issue.created_at.as_second()).max(0);
        (seconds / SECONDS_IN_WEEK) as usize
    }

    /// A short period is cut in halves.
    fn recent_weeks(self) -> usize {
        self.weeks
            .map_or(RECENT_WEEKS, |weeks| RECENT_WEEKS.min(weeks / 2))
    }
}

pub struct Overview<'a> {
    pub recent_weeks: usize,
    /// Oldest first.
    pub weeks: Vec<Week>,
    pub fields: Vec<String>,
    pub failures: Vec<Failure>,
    pub rising: Vec<Failure>,
    pub withdrawn: Vec<Withdrawn<'a>>,
    pub waiting: Vec<WaitingIssue>,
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
    pub fn of(records: &'a [IssueRecord], rules: &Rules, period: Period) -> Self {
        let records = &records
            .iter()
            .filter(|record| period.holds(&record.issue))
            .collect_vec();
        let mut failures = failures(records, rules, period);
        let mut rising = failures
            .iter()
            .filter(|failure| failure.has_doubled())
            .cloned()
            .collect_vec();
        rising.sort_by_key(|failure| Reverse(failure.recent - failure.before));
        rising.truncate(MOST_FAILURES);
        failures.truncate(MOST_FAILURES);
        Self {
            recent_weeks: period.recent_weeks(),
            weeks: weeks(records, period),
            fields: rules
                .fields
                .iter()
                .map(|field| field.name.clone())
                .collect(),
            failures,
            rising,
            withdrawn: withdrawn(records, rules),
            waiting: waiting(records.iter().copied()),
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

/// An open issue from an outsider that no maintainer has answered. There may be very many, so it holds only
/// what a list shows. The oldest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitingIssue {
    pub created_at: Timestamp,
    pub number: i64,
    pub title: String,
}

impl WaitingIssue {
    pub fn of(record: &IssueRecord) -> Option<Self> {
        let issue = &record.issue;
        if !is_waiting(record) {
            return None;
        }
        Some(Self {
            created_at: issue.created_at,
            number: issue.number,
            title: issue.title.clone(),
        })
    }
}

/// Oldest first.
pub fn waiting<'a>(records: impl IntoIterator<Item = &'a IssueRecord>) -> Vec<WaitingIssue> {
    records
        .into_iter()
        .filter_map(WaitingIssue::of)
        .sorted()
        .collect()
}

fn is_waiting(record: &IssueRecord) -> bool {
    let issue = &record.issue;
    let is_by_outsider = !is_insider(&issue.author_association) && !issue.user.is_bot(&[]);
    is_by_outsider && record.closed_at().is_none() && !record.activity.answered
}

fn weeks(records: &[&IssueRecord], period: Period) -> Vec<Week> {
    let now = period.end;
    let mut newest_first = Vec::new();
    for weeks_back in 1..=period.weeks.unwrap_or(USUAL_WEEKS) as i64 {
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
        match newest_first.get_mut(period.weeks_ago(&record.issue)) {
            Some(week) if record.summary.is_cause => week.explained += 1,
            Some(week) => week.unexplained += 1,
            None => {}
        }
    }
    newest_first.into_iter().rev().collect()
}

/// The signatures that led in the overview's weeks, the commonest first.
fn failures(records: &[&IssueRecord], rules: &Rules, period: Period) -> Vec<Failure> {
    let mut by_signature = BTreeMap::<&str, Vec<&IssueRecord>>::new();
    for record in records {
        if let Some(id) = &record.summary.signature {
            by_signature.entry(id).or_default().push(record);
        }
    }
    let mut failures = by_signature
        .iter()
        .map(|(id, records)| Failure::new(id, records, rules, period))
        .collect_vec();
    failures.sort_by_key(|failure| Reverse(failure.count));
    failures
}

impl Failure {
    fn new(id: &str, records: &[&IssueRecord], rules: &Rules, period: Period) -> Self {
        let recent_weeks = period.recent_weeks();
        let count_in = |weeks: std::ops::Range<usize>| {
            records
                .iter()
                .filter(|record| weeks.contains(&period.weeks_ago(&record.issue)))
                .count()
        };
        Self {
            id: id.into(),
            title: rules
                .signature(id)
                .map_or(id, |signature| &signature.spec.title)
                .into(),
            count: records.len(),
            recent: count_in(0..recent_weeks),
            before: count_in(recent_weeks..2 * recent_weeks),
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

fn withdrawn<'a>(records: &[&'a IssueRecord], rules: &Rules) -> Vec<Withdrawn<'a>> {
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
