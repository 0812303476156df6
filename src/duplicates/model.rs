//! Two small linear models: one orders the candidates, and one, the gate, says whether to speak.

use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::features::{self, Candidate};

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
        let mut model: Self = toml::from_str(text).map_err(|error| error.message().to_owned())?;
        for (weights, names) in [
            (&mut model.rank, features::names()),
            (&mut model.gate, gate_names()),
        ] {
            if let Some(unknown) = weights.keys().find(|name| !names.contains(name)) {
                return Err(format!(
                    "no feature is called `{unknown}`; fit the weights again"
                ));
            }
            *weights = names
                .into_iter()
                .map(|name| (name.clone(), weights.get(&name).copied().unwrap_or(0.0)))
                .collect();
        }
        Ok(model)
    }

    /// The candidates, best first, each with what the gate reads.
    pub(super) fn order<'a>(
        &self,
        candidates: &'a [Candidate],
        own_length: usize,
    ) -> impl Iterator<Item = (&'a Candidate, Vec<f32>)> + use<'a> {
        let shares = softmax(
            &candidates
                .iter()
                .map(|candidate| dot(self.rank.values(), &candidate.features))
                .collect_vec(),
        );
        candidates
            .iter()
            .zip(shares)
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .map(move |(candidate, share)| {
                let extras = [
                    1.0,
                    share.max(1e-6).ln(),
                    share,
                    (own_length as f32).ln_1p(),
                ];
                (
                    candidate,
                    candidate.features.into_iter().chain(extras).collect(),
                )
            })
    }

    /// The chance that maintainers would mark the pair as duplicates.
    pub(super) fn score(&self, gate_features: &[f32]) -> f32 {
        softmax(&[dot(self.gate.values(), gate_features), 0.0])[0]
    }
}
