//! What is kept of each issue or bug: enough to find duplicates, sweep and chart, and no secret.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    commands::parse,
    diagnosis::Diagnosis,
    duplicates::{index::Entry, terms::Terms},
    model::{
        Activity, Comment, Issue, Thread, is_insider,
        marker::{PostKey, SweepStep},
    },
    plan::lifecycle::schedule,
    report::{Report, secrets, template::Templates},
    rules::{FieldKind, Rules},
    text::{clip, stable_hash},
};

/// Longer than GitHub lets a body be, and than any search needs.
const LONGEST_BODY: usize = 65_536;

#[derive(Clone, Default)]
pub struct IssueRecord {
    pub issue: Issue,
    pub terms: Terms,
    pub summary: DiagnosisSummary,
    pub activity: Activity,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiagnosisSummary {
    pub fields: BTreeMap<String, String>,
    /// The leading signature's id.
    pub signature: Option<String>,
    pub is_cause: bool,
    pub withdrawn: Vec<String>,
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
            withdrawn: Vec::new(),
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
        Self {
            issue: Issue {
                title: storable(&issue.title),
                body: storable(&issue.body),
                ..issue.clone()
            },
            terms: Terms::of(report, diagnosis.rules),
            summary: DiagnosisSummary::of(diagnosis),
            activity: Activity::default(),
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
            cause: self.summary.cause().map(Into::into),
        }
    }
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
    }
    activity
        .others
        .retain(|_, spoke_at| Some(*spoke_at) >= activity.reporter_at);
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
