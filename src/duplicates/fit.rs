//! Fits the model to histories whose duplicates are marked.

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    MOST_SUGGESTED, Reason,
    features::{self, Candidate},
    model::{Model, dot, gate_names, softmax},
};

/// The gate is set to speak on this share of the issues that it was fitted to.
const SPEAKING_SHARE: f32 = 0.033;
const ROUNDS: i32 = 400;
const STEP: f32 = 0.05;
/// Keeps the weights small, so that they hold on other trackers.
const RANK_PENALTY: f32 = 0.02;
const GATE_PENALTY: f32 = 0.003;

/// One issue's candidates, and the numbers of those that are in its group of duplicates.
pub struct Example {
    pub candidates: Vec<Candidate>,
    pub right: Vec<i64>,
    pub own_length: usize,
}

/// Options of which one is to be picked: their features, and which are right.
struct Choice {
    options: Vec<Vec<f32>>,
    right: Vec<bool>,
}

pub fn fit(examples: &[Example]) -> Option<Model> {
    let marked = examples
        .iter()
        .filter(|example| !example.right.is_empty())
        .map(|example| Choice {
            options: example
                .candidates
                .iter()
                .map(|candidate| candidate.features.to_vec())
                .collect(),
            right: example
                .candidates
                .iter()
                .map(|candidate| example.right.contains(&candidate.entry.number))
                .collect(),
        });
    let rank = features::names()
        .into_iter()
        .zip(descend(&marked.collect_vec(), RANK_PENALTY)?)
        .collect();
    let mut model = Model {
        threshold: 0.0,
        rank,
        gate: Default::default(),
    };

    let leaders = |Example {
                       candidates,
                       right,
                       own_length,
                   }: &Example| {
        let best = model.order(candidates, *own_length).take(MOST_SUGGESTED);
        best.map(|(candidate, gate)| {
            (
                gate,
                right.contains(&candidate.entry.number),
                Reason::of(candidate).is_enough(),
            )
        })
        .collect_vec()
    };
    let leaders = examples.iter().map(leaders).collect_vec();
    // Logistic regression is a choice between the candidate and nothing.
    let speak_or_not = |(gate, right, _): &(Vec<f32>, bool, bool)| Choice {
        options: vec![gate.clone(), vec![0.0; gate.len()]],
        right: vec![*right, !right],
    };
    model.gate = gate_names()
        .into_iter()
        .zip(descend(
            &leaders.iter().flatten().map(speak_or_not).collect_vec(),
            GATE_PENALTY,
        )?)
        .collect();

    let best_score = |leaders: &Vec<(Vec<f32>, bool, bool)>| {
        leaders
            .first()
            .filter(|best| best.2)
            .map_or(0.0, |best| model.score(&best.0))
    };
    let scores = leaders
        .iter()
        .map(best_score)
        .sorted_by(|a, b| b.total_cmp(a))
        .collect_vec();
    model.threshold = scores[(scores.len() as f32 * SPEAKING_SHARE) as usize];
    Some(model)
}

/// The weights that make the right options likeliest, by Adam on features scaled to a like spread.
fn descend(choices: &[Choice], penalty: f32) -> Option<Vec<f32>> {
    let width = choices.first()?.options[0].len();
    let spread = |feature: usize| {
        let values = choices
            .iter()
            .flat_map(|choice| &choice.options)
            .map(|option| f64::from(option[feature]));
        let (count, sum, squares) = values.fold((0.0, 0.0, 0.0), |(n, sum, squares), value| {
            (n + 1.0, sum + value, squares + value * value)
        });
        ((squares / count - (sum / count).powi(2)).sqrt() as f32).max(0.05)
    };
    let spreads = (0..width).map(spread).collect_vec();
    let (mut weights, mut mean, mut variance) =
        (vec![0.0; width], vec![0.0; width], vec![0.0; width]);
    for round in 1..=ROUNDS {
        // Chunks are summed in order, so that a fit can be repeated exactly.
        let chunks: Vec<_> = choices
            .par_chunks(256)
            .map(|chunk| gradient(chunk, &weights))
            .collect();
        for feature in 0..width {
            let slope = chunks.iter().map(|chunk| chunk[feature]).sum::<f32>()
                / choices.len() as f32
                / spreads[feature]
                + penalty * weights[feature] * spreads[feature];
            mean[feature] = 0.9 * mean[feature] + 0.1 * slope;
            variance[feature] = 0.99 * variance[feature] + 0.01 * slope * slope;
            let scale = (variance[feature] / (1.0 - 0.99_f32.powi(round))).sqrt() + 1e-8;
            let pace = STEP * (1.0 - round as f32 / ROUNDS as f32);
            weights[feature] -=
                pace * mean[feature] / (1.0 - 0.9_f32.powi(round)) / scale / spreads[feature];
        }
    }
    Some(weights)
}

fn gradient(choices: &[Choice], weights: &[f32]) -> Vec<f32> {
    let mut slopes = vec![0.0; weights.len()];
    for Choice { options, right } in choices {
        let shares = softmax(
            &options
                .iter()
                .map(|option| dot(weights, option))
                .collect_vec(),
        );
        let right_share: f32 = shares
            .iter()
            .zip(right)
            .filter(|(_, right)| **right)
            .map(|(share, _)| share)
            .sum();
        for ((option, share), right) in options.iter().zip(&shares).zip(right) {
            let error = share
                - if *right {
                    share / right_share.max(f32::MIN_POSITIVE)
                } else {
                    0.0
                };
            slopes
                .iter_mut()
                .zip(option)
                .for_each(|(slope, feature)| *slope += error * feature);
        }
    }
    slopes
}
