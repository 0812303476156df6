//! One report's search in one index.

use itertools::Itertools;

use super::{
    features::{self, Candidate},
    index::{Entry, Index},
    model::Model,
    related::{MOST_LISTED, MOST_SUGGESTED, Reason, Related},
    terms::Terms,
};
use crate::{diagnosis::Diagnosis, rules::policy::Duplicates};

/// The gate was fitted to long histories. In a shorter one than this, what is plainly alike is shown too.
const YOUNG_HISTORY: usize = 500;
const PLAINLY_ALIKE: f32 = 0.6;
/// Once a comment is worth posting, another link costs little, and needs only this share of the threshold.
const RUNNER_UP_SHARE: f32 = 0.1;
/// How many duplicates in a row are followed to their original.
const MOST_HOPS: usize = 9;

pub struct Query<'a> {
    pub entry: Entry,
    pub terms: &'a Terms,
    /// The issue in which the rules gather this report's cause.
    pub gathering_issue: Option<i64>,
    /// The time at which states are read.
    pub now: i64,
    pub settings: &'a Duplicates,
    pub model: &'a Model,
}

/// The issue that the rule for a report's cause names, if it came before the report.
pub fn gathering_issue(diagnosis: &Diagnosis, own_number: i64) -> Option<i64> {
    let number = diagnosis.cause()?.signature.spec.issue?;
    if number < own_number {
        Some(number)
    } else {
        None
    }
}

impl Query<'_> {
    /// The best matches among the issues that `is_earlier` admits, best first.
    pub fn search(&self, index: &Index, is_earlier: impl Fn(&Entry) -> bool) -> Vec<Related> {
        let search = Search {
            query: self,
            index,
            is_earlier,
        };
        let mut found = Vec::new();
        if self.settings.textual {
            found = search.alike();
        }
        // With a known cause, one issue is linked, and none for mere likeness.
        if let Some(number) = self
            .gathering_issue
            .or_else(|| search.issue_with_same_cause())
        {
            for other in &mut found {
                other.suggested = false;
            }
            let mut same_cause = search.related(number, 1.0, Reason::SameCause);
            same_cause.suggested = true;
            found.insert(0, same_cause);
        }
        found
            .into_iter()
            .unique_by(|related| related.number)
            .take(MOST_LISTED)
            .collect()
    }
}

struct Search<'a, F> {
    query: &'a Query<'a>,
    index: &'a Index,
    is_earlier: F,
}

impl<'a, F: Fn(&Entry) -> bool> Search<'a, F> {
    fn related(&self, number: i64, score: f32, reason: Reason) -> Related {
        let mut related = Related::new(number, score, reason);
        if let Some(entry) = self.index.get(number) {
            let state = if entry.is_open_at(self.query.now) {
                "open"
            } else {
                "closed"
            };
            related.state = Some(state.into());
        }
        related
    }

    /// The issues whose text is like the report's, in the model's order.
    fn alike(&self) -> Vec<Related> {
        let Query {
            entry,
            terms,
            model,
            settings,
            ..
        } = self.query;
        // Two known causes that differ are not alike, whatever their words.
        let may_be_alike = |other: &Entry| {
            (self.is_earlier)(other)
                && (other.cause.is_none() || entry.cause.is_none() || other.cause == entry.cause)
        };
        let candidates = features::candidates(self.index, entry, terms, may_be_alike);
        let mut found: Vec<Related> = Vec::new();
        let mut score = 1.0_f32;
        for (rank, ranked) in model.rank(&candidates, terms.all().len()).enumerate() {
            // The gate is another model than the ranking, and must not turn its order around.
            score = score.min(model.score(&ranked.gate_features));
            let passes_gate = match found.first() {
                None => score >= model.threshold || self.is_plainly_alike(ranked.candidate),
                Some(best) => {
                    best.suggested
                        && rank < MOST_SUGGESTED
                        && score >= model.threshold * RUNNER_UP_SHARE
                }
            };
            let reason = Reason::of(ranked.candidate);
            let mut related = self.related(self.original(&ranked.candidate.entry), score, reason);
            related.suggested = passes_gate && score >= settings.min_score && reason.is_enough();
            found.push(related);
        }
        found
    }

    fn is_plainly_alike(&self, candidate: &Candidate) -> bool {
        let in_title_or_error = candidate.title_likeness().max(candidate.error_likeness());
        self.index.size() < YOUNG_HISTORY
            && candidate.text_likeness() >= PLAINLY_ALIKE
            && in_title_or_error >= PLAINLY_ALIKE
    }

    /// The number of the issue that one leads to: its original if it was closed as a duplicate, else its own.
    fn original(&self, entry: &Entry) -> i64 {
        let mut entry = entry;
        for _ in 0..MOST_HOPS {
            match entry.duplicate_of.and_then(|number| self.index.get(number)) {
                Some(original)
                    if !entry.is_open_at(self.query.now) && (self.is_earlier)(original) =>
                {
                    entry = original
                }
                _ => break,
            }
        }
        entry.number
    }

    /// Where this cause is gathered: the original of a duplicate, else the oldest open issue, else the newest.
    fn issue_with_same_cause(&self) -> Option<i64> {
        let cause = self.query.entry.cause.as_ref()?;
        let earlier = self
            .index
            .with_cause(cause)
            .filter(|entry| (self.is_earlier)(entry));
        let oldest_first = earlier
            .sorted_by_key(|entry| (entry.created, entry.number))
            .collect_vec();
        for entry in oldest_first.iter().rev() {
            let original = self.original(entry);
            if original != entry.number {
                return Some(original);
            }
        }
        let oldest_open = oldest_first
            .iter()
            .find(|entry| entry.is_open_at(self.query.now));
        Some(oldest_open.or(oldest_first.last())?.number)
    }
}
