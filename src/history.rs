//! What is kept of each issue or bug: enough to find duplicates, sweep and chart, and no secret.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    commands::parse,
    diagnosis::Diagnosis,
    duplicates::{
        entry::Entry,
        lines::{DistinctLine, distinct_lines},
        model::Model,
        query::{Query, gathering_issue},
        terms::Terms,
    },
    model::{
        Activity, Answer, Comment, Comments, Ending, Issue, Thread, is_insider,
        marker::{PostKey, SweepStep},
    },
    plan::lifecycle::schedule,
    report::{Report, links, post::PostKind, secrets, template::Templates},
    rules::{FieldKind, Rules},
    text::{clip, stable_hash},
};

/// Longer than GitHub lets a body be, and than any search needs.
const LONGEST_BODY: usize = 65_536;
const MOST_THREAD_LINES: usize = 50;
/// A maintainer's comment goes with an issue's closing if it comes at most so long before it, or so long after.
const ANSWER_BEFORE_CLOSING: SignedDuration = SignedDuration::from_hours(7 * 24);
const ANSWER_AFTER_CLOSING: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Default)]
pub struct IssueRecord {
    pub issue: Issue,
    pub terms: Terms,
    pub summary: DiagnosisSummary,
    pub activity: Activity,
    /// These two are only for its own search, and are not stored.
    pub lines: Vec<DistinctLine>,
    pub cited: BTreeSet<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiagnosisSummary {
    pub fields: BTreeMap<String, String>,
    /// The leading signature's id.
    pub signature: Option<String>,
    pub is_cause: bool,
    pub withdrawn: Vec<String>,
    /// The fingerprints of its error lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<u32>,
}

impl DiagnosisSummary {
    /// From the title and body alone.
    pub fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        let report = Report::of(issue, rules, templates);
        Self::of(&Diagnosis::of(&report, rules, &[]))
    }

    pub fn of(diagnosis: &Diagnosis) -> Self {
        let mut fields = BTreeMap::new();
        for field in diagnosis.postable_fields() {
            if let Some(value) = diagnosis.value(&field.name)
                && !matches!(field.kind, FieldKind::Text)
            {
                fields.insert(field.name.clone(), value.into());
            }
        }
        Self {
            fields,
            signature: diagnosis.lead().map(|lead| lead.signature.spec.id.clone()),
            is_cause: diagnosis.cause().is_some(),
            ..Self::default()
        }
    }

    pub fn cause(&self) -> Option<&str> {
        if self.is_cause {
            self.signature.as_deref()
        } else {
            None
        }
    }
}

impl IssueRecord {
    /// From the title and body alone.
    pub fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        let report = Report::of(issue, rules, templates);
        Self::new(issue, &report, &Diagnosis::of(&report, rules, &[]))
    }

    pub fn new(issue: &Issue, report: &Report, diagnosis: &Diagnosis) -> Self {
        let storable = |text: &str| {
            let masked = report
                .secret_values
                .mask(&secrets::scrubbed(text, diagnosis.rules));
            // PostgreSQL's text cannot hold a NUL.
            clip(&masked, LONGEST_BODY).replace('\0', " ")
        };
        let lines = distinct_lines(report, diagnosis.rules);
        let mut cited = BTreeSet::new();
        for line in report.posts.iter().flat_map(|post| &post.lines) {
            cited.extend(links::cited_issues(&line.text, issue.html_url.as_deref()));
        }
        Self {
            issue: Issue {
                title: storable(&issue.title),
                body: storable(&issue.body),
                comments: Comments {
                    count: issue.comments.count,
                    listed: Vec::new(),
                },
                ..issue.clone()
            },
            terms: Terms::of(report, diagnosis.rules),
            summary: DiagnosisSummary {
                lines: lines
                    .iter()
                    .map(|line| line.pattern.fingerprint())
                    .collect(),
                ..DiagnosisSummary::of(diagnosis)
            },
            activity: listed_activity(issue, diagnosis.rules),
            lines,
            cited,
        }
    }

    /// The search for what came before it, with states read at `now`.
    pub fn query<'a>(&'a self, diagnosis: &Diagnosis<'a>, model: &'a Model, now: i64) -> Query<'a> {
        Query {
            entry: self.index_entry(),
            terms: &self.terms,
            lines: &self.lines,
            cited: &self.cited,
            gathering_issue: gathering_issue(diagnosis, self.issue.number),
            now,
            settings: &diagnosis.rules.duplicates,
            model,
        }
    }

    /// The issue, with what its thread tells in the keys that a history in a file has for that.
    pub fn exported(&self) -> Issue {
        let ending = self.ending();
        Issue {
            answered: Some(self.activity.answered),
            closed_by_pull: ending.pull,
            closing_answer: ending.answer,
            ..self.issue.clone()
        }
    }

    pub fn ending(&self) -> Ending {
        let closed_at = self.closed_at();
        // What was looked up about an earlier closing no longer holds.
        let closing = self
            .activity
            .closing
            .as_ref()
            .filter(|closing| closing.closed_at == closed_at);
        let goes_with_closing = |answer: &Answer| {
            closed_at.is_some_and(|closed| answer.at + ANSWER_BEFORE_CLOSING >= closed)
        };
        Ending {
            reason: self.issue.close_reason(),
            pull: closing
                .and_then(|closing| closing.pull)
                .or(self.issue.closed_by_pull),
            answer: self
                .activity
                .last_answer
                .filter(goes_with_closing)
                .map(|answer| answer.comment)
                .or(self.issue.closing_answer),
            was_looked_up: closing.is_some(),
        }
    }

    /// A file may give only the state, or only the time; and a reopened issue may keep its time.
    pub fn closed_at(&self) -> Option<Timestamp> {
        let issue = &self.issue;
        if issue.state == "open" {
            None
        } else if issue.is_open() {
            issue.closed_at
        } else {
            Some(issue.closed_at.unwrap_or(issue.updated_at))
        }
    }

    pub fn index_entry(&self) -> Entry {
        let login = &self.issue.user.login;
        Entry {
            number: self.issue.number,
            created: self.issue.created_at.as_second(),
            closed: self.closed_at().map(Timestamp::as_second),
            author: if login.is_empty() {
                None
            } else {
                Some(stable_hash(&[login.as_bytes()]))
            },
            duplicate_of: self.issue.duplicate_of,
            parent: self.issue.parent(),
            cause: self.summary.cause().map(Into::into),
            lines: self
                .summary
                .lines
                .iter()
                .chain(&self.activity.error_lines)
                .copied()
                .unique()
                .collect(),
            ending: self.ending(),
        }
    }
}

/// What the comments tell that came with an issue from a file or a tracker.
fn listed_activity(issue: &Issue, rules: &Rules) -> Activity {
    let mut activity = Activity::default();
    if !issue.comments.listed.is_empty() {
        let thread = Thread {
            issue: issue.clone(),
            comments: issue.comments.listed.clone(),
            robots: rules.commands.robots.clone(),
            ..Thread::default()
        };
        add_activity(&mut activity, &thread);
        add_replies_lines(&mut activity, &thread, rules);
    }
    activity
}

/// Adds the error lines of the reporter's replies. A bug names no authors, so all of its comments count.
pub fn add_replies_lines(activity: &mut Activity, thread: &Thread, rules: &Rules) {
    for reply in &thread.comments {
        if reply.user.login == thread.issue.user.login && PostKey::of(&reply.body).is_none() {
            // A quoted line is someone else's.
            let own_lines = reply
                .body
                .lines()
                .filter(|line| !line.starts_with('>'))
                .join("\n");
            let mut report = Report::default();
            report.add_post(
                PostKind::Comment(reply.id),
                &own_lines,
                rules,
                &Templates::default(),
            );
            add_lines(activity, &distinct_lines(&report, rules));
        }
    }
}

pub fn add_lines(activity: &mut Activity, lines: &[DistinctLine]) {
    let room = MOST_THREAD_LINES.saturating_sub(activity.error_lines.len());
    let from_thread = lines.iter().filter(|line| line.is_from_thread).take(room);
    activity
        .error_lines
        .extend(from_thread.map(|line| line.pattern.fingerprint()));
}

/// Adds a thread's comments to what is known of its activity. They may come in any order, and more than once.
pub fn add_activity(activity: &mut Activity, thread: &Thread) {
    for comment in &thread.comments {
        let at = Some(comment.created_at);
        let key = PostKey::of(&comment.body);
        let is_notice = matches!(
            key.as_ref().and_then(PostKey::sweep_step),
            Some(SweepStep::Stale | SweepStep::Rotten)
        );
        if is_notice || parse::sets_lifecycle(&comment.body) {
            activity.noticed_at = activity.noticed_at.max(at);
        }
        if key.is_some() || thread.is_bot(&comment.user) {
            continue;
        }
        if schedule::is_activity(&comment.body) {
            activity.active_at = activity.active_at.max(at);
        }
        if thread.is_reporter(&comment.user) {
            activity.reporter_at = activity.reporter_at.max(at);
        } else if schedule::addresses_reporter(&comment.body) {
            let last = activity
                .others
                .entry(comment.user.login.clone())
                .or_default();
            *last = comment.created_at.max(*last);
            activity.answered |= is_by_maintainer(comment, thread);
        }
        if is_by_maintainer(comment, thread) && may_be_answer(comment, &thread.issue) {
            let answer = Answer {
                at: comment.created_at,
                comment: comment.id,
            };
            activity.last_answer = activity.last_answer.max(Some(answer));
        }
    }
    activity
        .others
        .retain(|_, spoke_at| Some(*spoke_at) >= activity.reporter_at);
}

/// Whether a comment says something before the issue was closed, or in closing it.
pub fn may_be_answer(comment: &Comment, issue: &Issue) -> bool {
    let is_in_time = issue.is_open()
        || issue
            .closed_at
            .is_none_or(|closed| comment.created_at <= closed + ANSWER_AFTER_CLOSING);
    is_in_time && parse::has_prose(&comment.body)
}

/// The original that a maintainer last named for a closed issue.
pub fn named_original(thread: &Thread) -> Option<i64> {
    if thread.issue.is_open() {
        return None;
    }
    let by_maintainers = thread
        .comments
        .iter()
        .filter(|comment| is_by_maintainer(comment, thread));
    let mut named = by_maintainers.filter_map(|comment| parse::named_original(&comment.body));
    named.rfind(|&number| number != thread.issue.number)
}

/// A sync looks up no roles, so the comment's association counts too.
fn is_by_maintainer(comment: &Comment, thread: &Thread) -> bool {
    thread.is_maintainer(&comment.user) || is_insider(&comment.author_association)
}
