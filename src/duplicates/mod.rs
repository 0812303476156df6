//! Finding the earlier issue or the bug: candidates from an index, ordered by a model, shown only
//! when a gate says so. A shared cause needs no gate.

pub mod features;
pub mod fit;
pub mod index;
pub mod model;
pub mod terms;

use itertools::Itertools;
use serde::Serialize;

use self::{
    features::Candidate,
    index::{Entry, Index},
    model::Model,
    terms::Terms,
};
use crate::rules::policy::Duplicates;

pub const MOST_SUGGESTED: usize = 3;
pub const MOST_LISTED: usize = 10;
/// Likenesses that a reader would recognise as such.
const SAME_ERROR: f32 = 0.35;
const SIMILAR_TITLE: f32 = 0.25;
const SIMILAR_TEXT: f32 = 0.15;
/// The gate was fitted to long histories. In a shorter one than this, what is plainly alike is shown too.
const YOUNG_HISTORY: usize = 500;
const PLAINLY_ALIKE: f32 = 0.6;
/// Once a comment is worth posting, another link costs little, and needs only this share of the threshold.
const RUNNER_UP_SHARE: f32 = 0.1;
const MOST_HOPS: usize = 10;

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
    fn of(candidate: &Candidate) -> Self {
        match candidate {
            _ if candidate.text_likeness() < SIMILAR_TEXT => Self::Faint,
            _ if candidate.error_likeness() >= SAME_ERROR => Self::SameErrorLine,
            _ if candidate.title_likeness() >= SIMILAR_TITLE => Self::SimilarTitle,
            _ => Self::SimilarText,
        }
    }

    /// Text alone may be a template's or a checklist's.
    fn is_enough(self) -> bool {
        !matches!(self, Self::SimilarText | Self::Faint)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::SameCause => "same cause",
            Self::SameErrorLine => "same error line",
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
    pub suggested: bool,
    pub reason: Reason,
    /// `#12`, `owner/repo#12` or `Bugzilla 12`.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Only a bug has these two; GitHub links and titles its own issues.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip)]
    pub title: String,
}

/// One list, best first, from the searches of several repositories and trackers.
pub fn merged(mut issues: Vec<Related>, bugs: impl Iterator<Item = Related>) -> Vec<Related> {
    let best_first = |a: &Related, b: &Related| {
        b.suggested
            .cmp(&a.suggested)
            .then(b.score.total_cmp(&a.score))
    };
    issues.sort_by(best_first);
    // One issue is linked for a shared cause, and none besides for mere likeness.
    if issues
        .first()
        .is_some_and(|best| best.reason == Reason::SameCause)
    {
        issues = issues
            .into_iter()
            .enumerate()
            .filter(|(rank, other)| *rank == 0 || other.reason != Reason::SameCause)
            .map(|(rank, other)| Related {
                suggested: rank == 0,
                ..other
            })
            .collect();
    }
    issues
        .into_iter()
        .chain(bugs)
        .sorted_by(best_first)
        .take(MOST_LISTED)
        .collect()
}

pub struct Query<'a> {
    pub entry: Entry,
    pub terms: &'a Terms,
    /// The issue that the cause's rule names.
    pub gathering: Option<i64>,
    /// The time at which states are read.
    pub now: i64,
    pub settings: &'a Duplicates,
    pub model: &'a Model,
}

impl Query<'_> {
    /// The best matches among the issues that `is_earlier` admits, best first.
    pub fn search(&self, index: &Index, is_earlier: impl Fn(&Entry) -> bool) -> Vec<Related> {
        let related = |entry: &Entry, score: f32, suggested, reason| Related {
            number: entry.number,
            score,
            suggested,
            reason,
            name: format!("#{}", entry.number),
            state: Some(
                if entry.closed_for(self.now).is_some() {
                    "closed"
                } else {
                    "open"
                }
                .into(),
            ),
            url: None,
            title: String::new(),
        };
        let original = |entry| self.original(index, entry, &is_earlier);
        let named = self.gathering.map(|number| match index.get(number) {
            Some(entry) => related(entry, 1.0, true, Reason::SameCause),
            None => Related {
                state: None,
                ..related(
                    &Entry {
                        number,
                        ..Entry::default()
                    },
                    1.0,
                    true,
                    Reason::SameCause,
                )
            },
        });
        let same_cause = named.or_else(|| {
            Some(related(
                self.same_cause(index, &is_earlier)?,
                1.0,
                true,
                Reason::SameCause,
            ))
        });

        // With a known cause, one issue is linked; and two known causes that differ are not alike.
        let may_be_alike = |other: &Entry| {
            is_earlier(other)
                && (other.cause.is_none()
                    || self.entry.cause.is_none()
                    || other.cause == self.entry.cause)
        };
        let candidates = if self.settings.textual {
            features::candidates(index, &self.entry, self.terms, may_be_alike)
        } else {
            Vec::new()
        };
        let (mut score, mut speaks) = (1.0_f32, false);
        let alike = self
            .model
            .order(&candidates, self.terms.0.len())
            .enumerate()
            .map(|(rank, (candidate, gate))| {
                let reason = Reason::of(candidate);
                score = score.min(self.model.score(&gate));
                let likeness = candidate
                    .text_likeness()
                    .min(candidate.title_likeness().max(candidate.error_likeness()));
                let is_plain = index.size() < YOUNG_HISTORY && likeness >= PLAINLY_ALIKE;
                let passes = match rank {
                    0 => (score >= self.model.threshold || is_plain) && same_cause.is_none(),
                    _ => {
                        speaks
                            && rank < MOST_SUGGESTED
                            && score >= self.model.threshold * RUNNER_UP_SHARE
                    }
                };
                let suggested = passes && score >= self.settings.min_score && reason.is_enough();
                speaks |= suggested;
                related(original(&candidate.entry), score, suggested, reason)
            });
        let found = same_cause.clone().into_iter().chain(alike);
        found
            .unique_by(|related| related.number)
            .take(MOST_LISTED)
            .collect()
    }

    /// Where an issue that was closed as a duplicate leads.
    fn original<'a>(
        &self,
        index: &'a Index,
        entry: &'a Entry,
        is_earlier: impl Fn(&Entry) -> bool,
    ) -> &'a Entry {
        let next = |entry: &&'a Entry| {
            index
                .get(entry.closed_for(self.now).and(entry.duplicate_of)?)
                .filter(|next| is_earlier(next))
        };
        std::iter::successors(Some(entry), next)
            .take(MOST_HOPS)
            .last()
            .unwrap_or(entry)
    }

    /// Where this cause is gathered: the original of a duplicate, else the oldest open issue, else the last one closed.
    fn same_cause<'a>(
        &'a self,
        index: &'a Index,
        is_earlier: impl Fn(&Entry) -> bool,
    ) -> Option<&'a Entry> {
        let earlier = index
            .with_cause(self.entry.cause.as_ref()?)
            .filter(|entry| is_earlier(entry))
            .sorted_by_key(|entry| (entry.created, entry.number));
        let earlier = earlier.collect_vec();
        let target = |entry: &&'a Entry| {
            Some(self.original(index, entry, &is_earlier))
                .filter(|original| original.number != entry.number)
        };
        let oldest_open = || {
            earlier
                .iter()
                .copied()
                .find(|entry| entry.closed_for(self.now).is_none())
        };
        earlier
            .iter()
            .rev()
            .find_map(target)
            .or_else(oldest_open)
            .or(earlier.last().copied())
    }
}
