//! What firstlook would have done about each issue of a history, kept for the summary and the pages.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use itertools::Itertools;

use super::backtest::{self, Reader, Replayed};
use crate::{
    duplicates::{model::Model, query::History, related::Related},
    history::{IssueRecord, may_be_answer},
    model::{
        Issue, is_insider,
        marker::{self, Marker},
    },
    plan::preview::Preview,
    report::secrets,
    rules::Rules,
    text::clip,
};

/// A match that was not posted is still a likely duplicate with this share of the model's threshold.
const LIKELY_SHARE: f32 = 0.5;
/// How much of a stored history is replayed.
pub const NEWEST_REPLAYED: usize = 3000;
const MOST_KEPT_MATCHES: usize = 5;
const LONGEST_ANSWER: usize = 1000;

/// What a comment is mainly there for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommentKind {
    Cause,
    Symptom,
    Reply,
    Question,
    Links,
}

impl CommentKind {
    pub const ALL: [Self; 5] = [
        Self::Cause,
        Self::Symptom,
        Self::Reply,
        Self::Question,
        Self::Links,
    ];

    fn of(marker: &Marker, record: &IssueRecord) -> Self {
        if marker.lead.is_some() && record.summary.is_cause {
            Self::Cause
        } else if marker.lead.is_some() {
            Self::Symptom
        } else if !marker.decisions.replied.is_empty() {
            Self::Reply
        } else if !marker.decisions.asked.is_empty() {
            Self::Question
        } else {
            Self::Links
        }
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Cause => "cause",
            Self::Symptom => "symptom",
            Self::Reply => "reply",
            Self::Question => "question",
            Self::Links => "links",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Cause => "a known cause",
            Self::Symptom => "only a symptom",
            Self::Reply => "a response's reply",
            Self::Question => "a request for more",
            Self::Links => "links to earlier issues",
        }
    }
}

pub struct WouldBeComment {
    pub kind: CommentKind,
    /// Without its marker.
    pub text: String,
}

pub struct Outcome {
    pub labels: Vec<String>,
    pub comment: Option<WouldBeComment>,
    /// Best first.
    pub related: Vec<Related>,
    /// The number of an issue that it may well repeat, though the match was too weak to post.
    pub likely_original: Option<i64>,
    /// What a maintainer really said first, where the history has the comments.
    pub first_answer: Option<String>,
}

impl Outcome {
    fn of(replayed: Replayed, issue: &Issue, model: &Model) -> Self {
        let Replayed {
            filed,
            mut related,
            plan,
        } = replayed;
        let comment = plan.comment.map(|body| WouldBeComment {
            kind: CommentKind::of(&Marker::of(&body).unwrap_or_default(), &filed.record),
            text: marker::visible_text(&body).into(),
        });
        related.truncate(MOST_KEPT_MATCHES);
        related.shrink_to_fit();
        let is_likely = |best: &&Related| {
            !best.suggested && !best.is_known && best.score >= LIKELY_SHARE * model.threshold
        };
        Self {
            labels: plan.labels,
            comment,
            likely_original: related.first().filter(is_likely).map(|best| best.number),
            related,
            first_answer: first_answer(issue, filed.preview.diagnosis.rules),
        }
    }
}

fn first_answer(issue: &Issue, rules: &Rules) -> Option<String> {
    let answer = issue.comments.listed.iter().find(|comment| {
        is_insider(&comment.author_association)
            && !comment.user.is(&issue.user)
            && may_be_answer(comment, issue)
    })?;
    Some(clip(
        &secrets::scrubbed(&answer.body, rules),
        LONGEST_ANSWER,
    ))
}

/// A history with the outcome of each issue, in the same order.
pub struct Replay {
    pub records: Arc<[IssueRecord]>,
    pub outcomes: Vec<Outcome>,
    history: Mutex<History>,
    model: Model,
}

impl Replay {
    pub fn of(issues: &[Issue], reader: Reader, model: &Model) -> Self {
        let mut records = Vec::new();
        let mut outcomes = Vec::new();
        let Ok(history) = backtest::replay::<Infallible>(issues, reader, model, |replayed| {
            let issue = &issues[records.len()];
            records.push(IssueRecord {
                terms: Default::default(),
                ..replayed.filed.record.clone()
            });
            outcomes.push(Outcome::of(replayed, issue, model));
            Ok(())
        });
        Self {
            records: records.into(),
            outcomes,
            history: Mutex::new(history),
            model: model.clone(),
        }
    }

    /// The same for the newest of a stored history's issues.
    pub fn of_stored(records: &[IssueRecord], reader: Reader, model: &Model) -> Self {
        let oldest_first = records
            .iter()
            .sorted_by_key(|record| (record.issue.created_at, record.issue.number));
        let issues = oldest_first
            .tail(NEWEST_REPLAYED)
            .map(IssueRecord::exported)
            .collect_vec();
        Self::of(&issues, reader, model)
    }

    pub fn place_of(&self, number: i64) -> Option<usize> {
        self.records
            .iter()
            .position(|record| record.issue.number == number)
    }

    /// The earlier issues for a report from elsewhere.
    pub fn search(&self, issue: &Issue, preview: &Preview) -> Vec<Related> {
        let mut history = self.history.lock().expect("never poisoned");
        backtest::search(&mut history, issue, preview, &self.model)
    }
}
