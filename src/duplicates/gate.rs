//! Sets the gate for one history, since the model's scores run higher in some trackers than in others.

use foldhash::HashMap;

use super::{features, index::Index, model::Model};

/// The gate is set by so many of the newest issues, once there are at least the second number.
const SAMPLE: usize = 1000;
const SMALLEST_SAMPLE: usize = 200;
/// The model's own threshold is kept if it speaks on a share of them between these.
const LEAST_SHARE: f32 = 0.025;
const MOST_SHARE: f32 = 0.06;
/// A history in which nothing is alike must not have links forced on it.
const LOWEST_OF_THRESHOLD: f32 = 0.6;

/// The best score that each issue had among those before it.
#[derive(Default)]
pub struct Gate {
    scores: HashMap<i64, f32>,
}

impl Gate {
    /// Spares working out the score of an issue that has just been searched for.
    pub(super) fn note(&mut self, number: i64, score: f32) {
        self.scores.insert(number, score);
    }

    /// The least score at which a link is suggested in this history.
    pub fn threshold(&mut self, index: &Index, model: &Model) -> f32 {
        if index.size() < SMALLEST_SAMPLE {
            return model.threshold;
        }
        let mut scores = Vec::new();
        for number in index.newest().take(SAMPLE) {
            let score = self
                .scores
                .entry(number)
                .or_insert_with(|| best_score(index, number, model));
            scores.push(*score);
        }
        threshold_for(scores, model.threshold)
    }
}

fn best_score(index: &Index, number: i64, model: &Model) -> f32 {
    let Some(entry) = index.get(number) else {
        return 0.0;
    };
    let terms = index.terms_of(number);
    let candidates = features::candidates(index, entry, &terms, |other| other.is_before(entry));
    model.best_score(&candidates, terms.all().len())
}

fn threshold_for(mut scores: Vec<f32>, usual: f32) -> f32 {
    let mut reached_by = |share: f32| {
        let place = (scores.len() as f32 * share) as usize;
        *scores
            .select_nth_unstable_by(place, |a, b| b.total_cmp(a))
            .1
    };
    let within_shares = usual.clamp(reached_by(MOST_SHARE), reached_by(LEAST_SHARE));
    within_shares.max(usual * LOWEST_OF_THRESHOLD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_moves_only_where_it_would_speak_too_seldom_or_too_often() {
        // The scores rise evenly from 0 to `highest`.
        for (highest, expected) in [(0.104, 0.1), (0.08, 0.078), (0.5, 0.47), (0.0, 0.06)] {
            let scores = (1..=1000)
                .map(|step| highest * step as f32 / 1000.0)
                .collect();
            assert!(
                (threshold_for(scores, 0.1) - expected).abs() < 0.001,
                "{highest}"
            );
        }
    }
}
