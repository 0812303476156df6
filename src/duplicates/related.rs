//! What a search gives: earlier issues and bugs, each with the reason for which it is shown.

use serde::Serialize;

use super::features::Candidate;
use crate::model::Ending;

pub const MOST_SUGGESTED: usize = 3;
pub const MOST_LISTED: usize = 10;
/// Likenesses that a reader would recognise as such.
const SAME_ERROR: f32 = 0.35;
const SIMILAR_TITLE: f32 = 0.25;
const SIMILAR_TEXT: f32 = 0.15;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    SameCause,
    SameErrorLine,
    SimilarTitle,
    SimilarText,
    Faint,
}

impl Reason {
    pub(super) fn of(candidate: &Candidate) -> Self {
        if candidate.text_likeness() < SIMILAR_TEXT {
            Self::Faint
        } else if candidate.error_likeness() >= SAME_ERROR {
            Self::SameErrorLine
        } else {
            Self::apart_from_errors(candidate)
        }
    }

    pub(super) fn apart_from_errors(candidate: &Candidate) -> Self {
        if candidate.title_likeness() >= SIMILAR_TITLE {
            Self::SimilarTitle
        } else {
            Self::SimilarText
        }
    }

    /// Whether it is reason enough for a link. Text alone may be a template's or a checklist's.
    pub(super) fn is_enough(self) -> bool {
        !matches!(self, Self::SimilarText | Self::Faint)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::SameCause => "same cause",
            Self::SameErrorLine => "similar error",
            Self::SimilarTitle => "similar title",
            Self::SimilarText | Self::Faint => "similar text",
        }
    }
}

/// An earlier issue, or a tracker's bug.
#[derive(Clone, Serialize)]
pub struct Related {
    pub number: i64,
    pub score: f32,
    /// It passed the gate, so a comment shows it unasked.
    pub suggested: bool,
    pub reason: Reason,
    /// `#12`, `owner/repo#12` or `Bugzilla 12`.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The report's error line that the other has too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_line: Option<String>,
    /// The reporter has cited it, or it is part of the same task.
    #[serde(skip)]
    pub is_known: bool,
    /// For a closed issue of the report's own repository.
    #[serde(skip)]
    pub ending: Option<Ending>,
    /// Only a bug has these two; GitHub links and titles its own issues.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip)]
    pub title: String,
}

impl Related {
    pub(super) fn new(number: i64, score: f32, reason: Reason) -> Self {
        Self {
            number,
            score,
            suggested: false,
            reason,
            name: format!("#{number}"),
            state: None,
            shared_line: None,
            is_known: false,
            ending: None,
            url: None,
            title: String::new(),
        }
    }

    pub fn describe_reason(&self) -> &'static str {
        if self.shared_line.is_some() {
            "same error line"
        } else {
            self.reason.describe()
        }
    }

    /// The same issue, as it is named from another repository.
    pub fn in_repository(mut self, repository: &str) -> Self {
        self.name.insert_str(0, repository);
        self.state = self
            .state
            .map(|state| state.replace('#', &format!("{repository}#")));
        self.ending = None;
        self
    }
}

/// One list, best first, from the searches of several repositories and trackers.
pub fn merged(mut issues: Vec<Related>, bugs: Vec<Related>) -> Vec<Related> {
    sort_best_first(&mut issues);
    // One issue is linked for a shared cause, and none besides for mere likeness.
    if issues
        .first()
        .is_some_and(|best| best.reason == Reason::SameCause)
    {
        let best = issues.remove(0);
        issues.retain(|other| other.reason != Reason::SameCause);
        for other in &mut issues {
            other.suggested = false;
        }
        issues.insert(0, best);
    }
    issues.extend(bugs);
    sort_best_first(&mut issues);
    issues.truncate(MOST_LISTED);
    issues
}

fn sort_best_first(related: &mut [Related]) {
    related.sort_by(|a, b| {
        b.suggested
            .cmp(&a.suggested)
            .then(b.score.total_cmp(&a.score))
    });
}
