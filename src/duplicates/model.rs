//! Two small linear models: one orders the candidates, and one, the gate, says whether to speak.

use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    features::{self, Candidate},
    related::Reason,
};

/// What the gate is told besides the candidate's own features.
const GATE_EXTRAS: [&str; 4] = ["bias", "log_share", "share", "log_own_length"];

/// The weights by feature name, as in `weights.toml`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The least score at which a candidate is suggested.
    pub threshold: f32,
    pub rank: IndexMap<String, f32>,
    pub gate: IndexMap<String, f32>,
}

/// A candidate in its place in the model's order.
pub(super) struct Ranked<'a> {
    pub candidate: &'a Candidate,
    /// What the gate reads.
    pub gate_features: Vec<f32>,
}

pub(super) fn gate_names() -> Vec<String> {
    features::names()
        .into_iter()
        .chain(GATE_EXTRAS.map(String::from))
        .collect()
}

pub(super) fn dot<'a>(weights: impl IntoIterator<Item = &'a f32>, features: &[f32]) -> f32 {
    weights
        .into_iter()
        .zip(features)
        .map(|(weight, feature)| weight * feature)
        .sum()
}

/// Each score's share of the whole, after exponentiation.
pub(super) fn softmax(scores: &[f32]) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = scores.iter().map(|score| (score - best).exp()).sum();
    scores
        .iter()
        .map(|score| (score - best).exp() / total)
        .collect()
}

impl Model {
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Model> =
            LazyLock::new(|| Model::parse(include_str!("weights.toml")).expect("valid weights"));
        &SHIPPED
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let model: Self = toml::from_str(text).map_err(|error| error.message().to_owned())?;
        Ok(Self {
            threshold: model.threshold,
            rank: in_order(&model.rank, features::names())?,
            gate: in_order(&model.gate, gate_names())?,
        })
    }

    /// The candidates for a report with so many terms, best first.
    pub(super) fn rank<'a>(
        &self,
        candidates: &'a [Candidate],
        term_count: usize,
    ) -> impl Iterator<Item = Ranked<'a>> + use<'a> {
        const LEAST_SHARE: f32 = 1e-6;
        let scores = candidates
            .iter()
            .map(|candidate| dot(self.rank.values(), &candidate.features))
            .collect_vec();
        let best_first = candidates
            .iter()
            .zip(softmax(&scores))
            .sorted_by(|(_, a), (_, b)| b.total_cmp(a));
        best_first.map(move |(candidate, share)| {
            let mut gate_features = candidate.features.to_vec();
            gate_features.extend([
                1.0,
                share.max(LEAST_SHARE).ln(),
                share,
                (term_count as f32).ln_1p(),
            ]);
            Ranked {
                candidate,
                gate_features,
            }
        })
    }

    /// The score with which the gate would be asked to speak on a report with these candidates.
    pub(super) fn best_score(&self, candidates: &[Candidate], term_count: usize) -> f32 {
        match self.rank(candidates, term_count).next() {
            Some(best) if Reason::of(best.candidate).is_enough() => self.score(&best.gate_features),
            _ => 0.0,
        }
    }

    /// The chance that maintainers would mark the pair as duplicates.
    pub(super) fn score(&self, gate_features: &[f32]) -> f32 {
        softmax(&[dot(self.gate.values(), gate_features), 0.0])[0]
    }
}

/// The weights in the order of the features' names. One that is left out is 0.
fn in_order(
    weights: &IndexMap<String, f32>,
    names: Vec<String>,
) -> Result<IndexMap<String, f32>, String> {
    if let Some(unknown) = weights.keys().find(|name| !names.contains(name)) {
        return Err(format!(
            "no feature is called `{unknown}`; fit the weights again"
        ));
    }
    let mut ordered = IndexMap::new();
    for name in names {
        let weight = weights.get(&name).copied().unwrap_or(0.0);
        ordered.insert(name, weight);
    }
    Ok(ordered)
}
