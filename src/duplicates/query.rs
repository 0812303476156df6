//! One report's search in one history.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    entry::Entry,
    features::{self, Candidate},
    gate::Gate,
    index::Index,
    lines::DistinctLine,
    model::Model,
    related::{MOST_LISTED, MOST_SUGGESTED, Reason, Related},
    terms::{Terms, word_hash},
};
use crate::{diagnosis::Diagnosis, rules::policy::Duplicates};

/// The gate was fitted to long histories. In a shorter one than this, what is plainly alike is shown too.
const YOUNG_HISTORY: usize = 500;
const PLAINLY_ALIKE: f32 = 0.6;
/// Once a comment is worth posting, another link costs little, and needs only this share of the threshold.
const RUNNER_UP_SHARE: f32 = 0.1;
/// How many duplicates in a row are followed to their original.
const MOST_HOPS: usize = 9;
/// An error line is rare if it leads to at most so many issues, and a word if it is in at most so many.
const MOST_ISSUES_OF_RARE_LINE: usize = 3;
const MOST_ISSUES_OF_RARE_WORD: usize = 3;
/// A line with so many telling words that only one issue has is specific, even if it names nothing.
const TELLING_WORDS_OF_LONG_LINE: usize = 3;
/// A report with at most so many words has little to go by but its error.
const WORDS_OF_BRIEF_REPORT: usize = 45;

/// A source's issues, as the search holds them.
#[derive(Default)]
pub struct History {
    pub index: Index,
    gate: Gate,
}

/// Whether the report is one of the history's own issues.
#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Own,
    /// Another repository's or a tracker's, where the report's numbers mean nothing.
    Foreign,
}

pub struct Query<'a> {
    pub entry: Entry,
    pub terms: &'a Terms,
    pub lines: &'a [DistinctLine],
    /// The issues that the reporter has pointed to.
    pub cited: &'a BTreeSet<i64>,
    /// The issue in which the rules gather this report's cause.
    pub gathering_issue: Option<i64>,
    /// The time at which states are read.
    pub now: i64,
    pub settings: &'a Duplicates,
    pub model: &'a Model,
}

/// The issue that the rule for a report's cause names, if it came before the report.
pub fn gathering_issue(diagnosis: &Diagnosis, own_number: i64) -> Option<i64> {
    let spec = &diagnosis.cause()?.signature.spec;
    let number = spec.issue.or(spec.answered_in)?;
    if number < own_number {
        Some(number)
    } else {
        None
    }
}

impl Query<'_> {
    fn clear_lines(&self) -> impl Iterator<Item = &DistinctLine> {
        self.lines.iter().filter(|line| line.is_clear)
    }

    /// The most telling of the lines that a program surely wrote.
    fn decisive_line(&self) -> Option<&DistinctLine> {
        self.clear_lines().next()
    }

    /// The best matches among the issues that `is_earlier` admits, best first.
    pub fn search(
        &self,
        history: &mut History,
        relation: Relation,
        is_earlier: impl Fn(&Entry) -> bool,
    ) -> Vec<Related> {
        let History { index, gate } = history;
        let search = Search {
            query: self,
            index,
            is_earlier,
        };
        let mut found = Vec::new();
        if self.settings.textual {
            let candidates = features::candidates(index, &self.entry, self.terms, |other| {
                search.may_be_alike(other)
            });
            let mut threshold = self.model.threshold;
            if relation == Relation::Own {
                gate.note(
                    self.entry.number,
                    self.model.best_score(&candidates, self.terms.all().len()),
                );
                threshold = gate.threshold(index, self.model);
            }
            found = search.alike(&candidates, self.settings.min_score.unwrap_or(threshold));
            search.add_same_line(&mut found, &candidates);
        }
        // With a known cause, one issue is linked, and none for mere likeness.
        let gathering_issue = self.gathering_issue.filter(|_| relation == Relation::Own);
        if let Some(number) = gathering_issue.or_else(|| search.issue_with_same_cause()) {
            for other in &mut found {
                other.suggested = false;
            }
            let mut same_cause = search.related(number, 1.0, Reason::SameCause);
            same_cause.suggested = true;
            found.insert(0, same_cause);
        }
        let mut found = found
            .into_iter()
            .unique_by(|related| related.number)
            .take(MOST_LISTED)
            .collect_vec();
        if relation == Relation::Own {
            search.mark_known(&mut found);
        }
        found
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
            if entry.is_open_at(self.query.now) {
                related.state = Some("open".into());
            } else {
                related.state = Some(entry.ending.describe());
                related.ending = Some(entry.ending.clone());
            }
        }
        related
    }

    /// Two known causes that differ are not alike, whatever their words.
    fn may_be_alike(&self, other: &Entry) -> bool {
        let cause = &self.query.entry.cause;
        (self.is_earlier)(other)
            && (other.cause.is_none() || cause.is_none() || other.cause == *cause)
    }

    /// The issues whose text is like the report's, in the model's order.
    fn alike(&self, candidates: &[Candidate], threshold: f32) -> Vec<Related> {
        let Query { terms, model, .. } = self.query;
        let mut found: Vec<Related> = Vec::new();
        let mut score = 1.0_f32;
        for (rank, ranked) in model.rank(candidates, terms.all().len()).enumerate() {
            // The gate is another model than the ranking, and must not turn its order around.
            score = score.min(model.score(&ranked.gate_features));
            let passes_gate = match found.first() {
                None => score >= threshold || self.is_plainly_alike(ranked.candidate),
                Some(best) => {
                    best.suggested
                        && rank < MOST_SUGGESTED
                        && score >= self.runner_up_threshold(threshold)
                }
            };
            let entry = &ranked.candidate.entry;
            let mut reason = Reason::of(ranked.candidate);
            // Errors that are all general are alike in unrelated reports too.
            if reason == Reason::SameErrorLine && self.query.decisive_line().is_none() {
                reason = Reason::apart_from_errors(ranked.candidate);
            }
            let mut related = self.related(self.original(entry), score, reason);
            related.suggested = passes_gate && related.reason.is_enough();
            if passes_gate {
                let holds = |line: &&DistinctLine| {
                    self.holders(line).any(|other| other.number == entry.number)
                };
                let shared = self.query.clear_lines().find(holds);
                related.shared_line = shared.map(|line| line.text.clone());
            }
            if found.iter().all(|other| other.number != related.number) {
                found.push(related);
            }
            // The scores further down matter only for an issue that shares the report's error.
            if found.len() == MOST_LISTED && !self.is_error_shared() {
                break;
            }
        }
        found
    }

    fn runner_up_threshold(&self, threshold: f32) -> f32 {
        self.query
            .settings
            .min_score
            .unwrap_or(threshold * RUNNER_UP_SHARE)
    }

    fn is_plainly_alike(&self, candidate: &Candidate) -> bool {
        let in_title_or_error = candidate.title_likeness().max(candidate.error_likeness());
        self.index.size() < YOUNG_HISTORY
            && self.query.settings.min_score.is_none()
            && candidate.text_likeness() >= PLAINLY_ALIKE
            && in_title_or_error >= PLAINLY_ALIKE
    }

    /// The earlier issues that have a line.
    fn holders(&self, line: &DistinctLine) -> impl Iterator<Item = &'a Entry> {
        self.index
            .with_line(line.pattern.fingerprint())
            .filter(|other| self.may_be_alike(other))
    }

    fn is_error_shared(&self) -> bool {
        let Some(line) = self.query.decisive_line() else {
            return false;
        };
        self.holders(line).next().is_some()
    }

    /// Suggests the first issue that has the report's decisive error, whatever the model makes of its age and state.
    fn add_same_line(&self, found: &mut Vec<Related>, candidates: &[Candidate]) {
        let Some(line) = self.query.decisive_line() else {
            return;
        };
        let holders = self
            .holders(line)
            .sorted_by_key(|other| (other.created, other.number))
            .collect_vec();
        let originals = holders
            .iter()
            .map(|other| self.original(other))
            .unique()
            .collect_vec();
        let Some(&first) = originals.first() else {
            return;
        };
        // In a long report, the rest must not point elsewhere. The first candidate is the closest regardless of age.
        let is_closest = |holder: &&Entry| {
            candidates
                .first()
                .is_some_and(|closest| closest.entry.number == holder.number)
        };
        let is_supported = self.query.terms.words().count() <= WORDS_OF_BRIEF_REPORT
            || line.is_from_thread
            || holders.iter().any(is_closest);
        let is_suggested_already = found
            .iter()
            .any(|other| other.suggested && originals.contains(&other.number));
        if !is_supported || is_suggested_already || !self.is_specific(line, originals.len()) {
            return;
        }
        let score = found
            .iter()
            .find(|other| other.number == first)
            .map_or(0.0, |other| other.score);
        if self
            .query
            .settings
            .min_score
            .is_some_and(|least| score < least)
        {
            return;
        }
        let mut same_line = self.related(first, score, Reason::SameErrorLine);
        same_line.suggested = true;
        same_line.shared_line = Some(line.text.clone());
        let suggested = found.iter().take_while(|other| other.suggested).count();
        found.insert(suggested.min(MOST_SUGGESTED - 1), same_line);
    }

    /// Whether a line that leads to so many issues stands for one failure.
    fn is_specific(&self, line: &DistinctLine, issues: usize) -> bool {
        let is_rare =
            |word: &String| self.index.frequency(word_hash(word)) <= MOST_ISSUES_OF_RARE_WORD;
        // In a young history every word is rare.
        let has_rare_word =
            self.index.size() >= YOUNG_HISTORY && line.telling_words.iter().any(is_rare);
        let is_long_and_unique =
            issues == 1 && line.telling_words.len() >= TELLING_WORDS_OF_LONG_LINE;
        issues <= MOST_ISSUES_OF_RARE_LINE
            && (line.pattern.names_something() || has_rare_word || is_long_and_unique)
    }

    /// A link to what the reporter has cited, or to another part of the same task, tells them nothing.
    fn mark_known(&self, found: &mut [Related]) {
        let parent = self.query.entry.parent;
        let cited = self
            .query
            .cited
            .iter()
            .filter_map(|&number| self.index.get(number));
        let cited_originals = cited.map(|entry| self.original(entry)).collect_vec();
        for other in &mut *found {
            let others_parent = self.index.get(other.number).and_then(|entry| entry.parent);
            let is_family =
                parent.is_some() && (others_parent == parent || Some(other.number) == parent);
            other.is_known = is_family
                || cited_originals.contains(&other.number)
                || self.query.cited.contains(&other.number);
        }
        // The runners-up were let through only beside the best.
        let best_is_known = found.first().is_some_and(|best| best.is_known);
        for other in found {
            if other.is_known || (best_is_known && other.shared_line.is_none()) {
                other.suggested = false;
            }
        }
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
