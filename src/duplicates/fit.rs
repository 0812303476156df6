//! Fits the model to histories whose duplicates are marked.

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::{
    features::{self, Candidate},
    model::{Model, Ranked, dot, gate_names, softmax},
    related::MOST_SUGGESTED,
};

/// The gate is set to speak on this share of the issues that it was fitted to.
const SPEAKING_SHARE: f32 = 0.033;
const ROUNDS: i32 = 400;
const FIRST_STEP: f32 = 0.05;
/// These keep the weights small, so that they hold on other trackers.
const RANK_PENALTY: f32 = 0.02;
const GATE_PENALTY: f32 = 0.003;
/// A feature that hardly varies is not scaled up without bound.
const LEAST_SPREAD: f32 = 0.05;
const DECISIONS_PER_TASK: usize = 256;

/// One issue's candidates, and the numbers of those that are in its group of duplicates.
pub struct Example {
    pub candidates: Vec<Candidate>,
    pub right: Vec<i64>,
    pub term_count: usize,
}

impl Example {
    fn is_right(&self, candidate: &Candidate) -> bool {
        self.right.contains(&candidate.entry.number)
    }

    /// Which of the candidates is the original?
    fn ranking_decision(&self) -> Decision {
        let alternative = |candidate: &Candidate| Alternative {
            features: candidate.features.to_vec(),
            is_right: self.is_right(candidate),
        };
        self.candidates.iter().map(alternative).collect()
    }

    /// Should this candidate be shown, or nothing? That is a logistic regression.
    fn gate_decision(&self, ranked: Ranked) -> Decision {
        let is_right = self.is_right(ranked.candidate);
        let nothing = Alternative {
            features: vec![0.0; ranked.gate_features.len()],
            is_right: !is_right,
        };
        vec![
            Alternative {
                features: ranked.gate_features,
                is_right,
            },
            nothing,
        ]
    }
}

struct Alternative {
    features: Vec<f32>,
    is_right: bool,
}

/// Alternatives of which one is to be picked.
type Decision = Vec<Alternative>;

/// `None` when no example has a right candidate.
pub fn fit(examples: &[Example]) -> Option<Model> {
    let marked = examples.iter().filter(|example| !example.right.is_empty());
    let rank_weights = learn(
        &marked.map(Example::ranking_decision).collect_vec(),
        RANK_PENALTY,
    )?;
    let mut model = Model {
        threshold: 0.0,
        rank: features::names().into_iter().zip(rank_weights).collect(),
        gate: IndexMap::new(),
    };

    let mut decisions = Vec::new();
    for example in examples {
        for ranked in model
            .rank(&example.candidates, example.term_count)
            .take(MOST_SUGGESTED)
        {
            decisions.push(example.gate_decision(ranked));
        }
    }
    model.gate = gate_names()
        .into_iter()
        .zip(learn(&decisions, GATE_PENALTY)?)
        .collect();

    let scores = examples
        .iter()
        .map(|example| model.best_score(&example.candidates, example.term_count));
    let best_first = scores.sorted_by(|a, b| b.total_cmp(a)).collect_vec();
    model.threshold = best_first[(best_first.len() as f32 * SPEAKING_SHARE) as usize];
    Some(model)
}

/// The state of the Adam optimiser for one weight.
#[derive(Clone, Default)]
struct Adam {
    mean: f32,
    variance: f32,
}

impl Adam {
    const MEAN_DECAY: f32 = 0.9;
    const VARIANCE_DECAY: f32 = 0.99;
    const EPSILON: f32 = 1e-8;

    /// How far to move against the slope. The steps shrink to nothing by the last round.
    fn step(&mut self, slope: f32, round: i32) -> f32 {
        self.mean = Self::MEAN_DECAY * self.mean + (1.0 - Self::MEAN_DECAY) * slope;
        self.variance =
            Self::VARIANCE_DECAY * self.variance + (1.0 - Self::VARIANCE_DECAY) * slope * slope;
        let mean = self.mean / (1.0 - Self::MEAN_DECAY.powi(round));
        let variance = self.variance / (1.0 - Self::VARIANCE_DECAY.powi(round));
        let size = FIRST_STEP * (1.0 - round as f32 / ROUNDS as f32);
        size * mean / (variance.sqrt() + Self::EPSILON)
    }
}

/// The weights that make the right alternatives likeliest. Features are scaled to a like spread on the way.
fn learn(decisions: &[Decision], penalty: f32) -> Option<Vec<f32>> {
    let width = decisions.first()?[0].features.len();
    let spreads = (0..width)
        .map(|feature| spread(decisions, feature))
        .collect_vec();
    let mut weights = vec![0.0; width];
    let mut optimisers = vec![Adam::default(); width];
    for round in 1..=ROUNDS {
        // The parts are summed in order, so that a fit can be repeated exactly.
        let parts: Vec<_> = decisions
            .par_chunks(DECISIONS_PER_TASK)
            .map(|part| gradient(part, &weights))
            .collect();
        for feature in 0..width {
            let mean_slope =
                parts.iter().map(|part| part[feature]).sum::<f32>() / decisions.len() as f32;
            let slope =
                mean_slope / spreads[feature] + penalty * weights[feature] * spreads[feature];
            weights[feature] -= optimisers[feature].step(slope, round) / spreads[feature];
        }
    }
    Some(weights)
}

/// A feature's standard deviation.
fn spread(decisions: &[Decision], feature: usize) -> f32 {
    let values = decisions
        .iter()
        .flatten()
        .map(|alternative| f64::from(alternative.features[feature]))
        .collect_vec();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let mean_square = values.iter().map(|value| value * value).sum::<f64>() / count;
    ((mean_square - mean * mean).sqrt() as f32).max(LEAST_SPREAD)
}

/// The slope of the negative log likelihood of the right alternatives, for each weight.
fn gradient(decisions: &[Decision], weights: &[f32]) -> Vec<f32> {
    let mut slopes = vec![0.0; weights.len()];
    for alternatives in decisions {
        let scores = alternatives
            .iter()
            .map(|alternative| dot(weights, &alternative.features))
            .collect_vec();
        let shares = softmax(&scores);
        let mut right_share = 0.0_f32;
        for (alternative, share) in alternatives.iter().zip(&shares) {
            if alternative.is_right {
                right_share += share;
            }
        }
        for (alternative, share) in alternatives.iter().zip(&shares) {
            let wanted_share = if alternative.is_right {
                share / right_share.max(f32::MIN_POSITIVE)
            } else {
                0.0
            };
            for (slope, feature) in slopes.iter_mut().zip(&alternative.features) {
                *slope += (share - wanted_share) * feature;
            }
        }
    }
    slopes
}
