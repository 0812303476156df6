//! What is kept of each issue or bug: enough to find duplicates, sweep and chart, and no secret.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    diagnosis::Diagnosis,
    duplicates::{index::Entry, terms::Terms},
    plan::{commands::parse, lifecycle, marker},
    report::{Report, secrets, template::Templates},
    rules::{FieldKind, Rules},
    thread::{Comment, Issue, User, is_insider},
};

/// Longer than GitHub lets a body be, and than any search needs.
const LONGEST_BODY: usize = 65_536;

#[derive(Clone, Default)]
pub struct Record {
    pub issue: Issue,
    pub terms: Terms,
    pub outcome: Outcome,
    pub talk: Talk,
}

/// A diagnosis in brief.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub fields: BTreeMap<String, String>,
    pub signature: Option<String>,
    pub is_cause: bool,
    pub withdrawn: Vec<String>,
}

impl Outcome {
    /// From the title and body alone.
    pub fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        Self::of(
            &Diagnosis::of(&Report::of(issue, rules, templates), rules, &[]),
            &[],
        )
    }

    pub fn of(diagnosis: &Diagnosis, withdrawn: &[String]) -> Self {
        let posted = diagnosis
            .postable_fields()
            .filter(|field| !matches!(field.kind, FieldKind::Text));
        Self {
            fields: posted
                .filter_map(|field| {
                    Some((field.name.clone(), diagnosis.value(&field.name)?.into()))
                })
                .collect(),
            signature: diagnosis.lead().map(|lead| lead.signature.spec.id.clone()),
            is_cause: diagnosis.cause().is_some(),
            withdrawn: withdrawn.to_vec(),
        }
    }

    pub fn cause(&self) -> Option<&str> {
        self.signature.as_deref().filter(|_| self.is_cause)
    }
}

impl Record {
    /// From the title and body alone.
    pub fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Self {
        let report = Report::of(issue, rules, templates);
        Self::new(
            issue,
            &report,
            Outcome::of(&Diagnosis::of(&report, rules, &[]), &[]),
            rules,
        )
    }

    pub fn new(issue: &Issue, report: &Report, outcome: Outcome, rules: &Rules) -> Self {
        // PostgreSQL's text cannot hold a NUL.
        let scrubbed = |text: &str| {
            let masked = report.secret_values.mask(&secrets::scrubbed(text, rules));
            crate::text::clip(&masked, LONGEST_BODY).replace('\0', " ")
        };
        let issue = Issue {
            title: scrubbed(&issue.title),
            body: scrubbed(&issue.body),
            ..issue.clone()
        };
        Self {
            issue,
            terms: Terms::of(report, rules),
            outcome,
            talk: Talk::default(),
        }
    }

    pub fn entry(&self) -> Entry {
        let issue = &self.issue;
        let closed = issue
            .closed_at
            .or((!issue.is_open()).then_some(issue.updated_at));
        let is_reopened = issue.state == "open";
        Entry {
            number: issue.number,
            created: issue.created_at.as_second(),
            closed: closed.filter(|_| !is_reopened).map(Timestamp::as_second),
            author: if issue.user.login.is_empty() {
                None
            } else {
                Some(crate::text::stable_hash(&[issue.user.login.as_bytes()]))
            },
            duplicate_of: issue.duplicate_of,
            cause: self.outcome.cause().map(Into::into),
        }
    }
}

/// Who has spoken on an issue, and when. It lets a sweep pass over most issues without reading them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Talk {
    /// The last comment that restarts the sweep's clock.
    pub active_at: Option<Timestamp>,
    pub reporter_at: Option<Timestamp>,
    /// The last notice of a lifecycle step, ours or Prow's.
    pub noticed_at: Option<Timestamp>,
    /// When each of the others last addressed the reporter.
    pub others: BTreeMap<String, Timestamp>,
    /// A maintainer has answered.
    pub answered: bool,
}

impl Talk {
    /// Whether someone may have spoken since the last lifecycle step.
    pub fn has_reply_to_notice(&self) -> bool {
        self.active_at.is_some() && self.active_at >= self.noticed_at
    }

    /// Takes in comments, and gives the original that a maintainer last named for a closed issue.
    /// `has_role` vouches for maintainers whom a comment's association does not show.
    pub fn hear_all(
        &mut self,
        comments: &[Comment],
        issue: &Issue,
        has_role: impl Fn(&User) -> bool,
        robots: &[String],
    ) -> Option<i64> {
        let mut original = None;
        for comment in comments {
            let is_maintainer = has_role(&comment.user) || is_insider(&comment.author_association);
            self.hear(comment, issue, is_maintainer, robots);
            if is_maintainer && !issue.is_open() {
                original = parse::named_original(&comment.body)
                    .filter(|&named| named != issue.number)
                    .or(original);
            }
        }
        original
    }

    /// Comments may come in any order, and more than once.
    fn hear(&mut self, comment: &Comment, issue: &Issue, is_maintainer: bool, robots: &[String]) {
        let (at, key) = (Some(comment.created_at), marker::key(&comment.body));
        let is_notice =
            key.is_some_and(|key| key.starts_with("stale:") || key.starts_with("rotten:"));
        if is_notice || lifecycle::sets_lifecycle(&comment.body) {
            self.noticed_at = self.noticed_at.max(at);
        }
        if key.is_some() || comment.user.is_bot(robots) {
            return;
        }
        if lifecycle::is_activity(&comment.body) {
            self.active_at = self.active_at.max(at);
        }
        if comment.user.is(&issue.user) {
            self.reporter_at = self.reporter_at.max(at);
        } else if lifecycle::addresses_reporter(&comment.body) {
            let last = self.others.entry(comment.user.login.clone()).or_default();
            *last = comment.created_at.max(*last);
            self.answered |= is_maintainer;
        }
        self.others
            .retain(|_, spoke| Some(*spoke) >= self.reporter_at);
    }
}
