//! Compiles the signatures and the responses, which merge across layers by their ids.

use std::{collections::HashSet, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;

use super::Compiler;
use crate::{
    matching::pattern::Pattern,
    rules::{
        Field, Purpose, Signature,
        layers::Layer,
        mistakes::{self, Mistake},
        problem::{Place, Problem, hint},
        responses::Response,
        schema::SignatureSpec,
    },
};

impl Compiler<'_> {
    /// A higher layer hides a lower response with the same id. The responses' ids are taken out of `disabled`.
    pub(super) fn responses(
        &mut self,
        fields: &[Field],
        disabled: &mut Vec<String>,
    ) -> Vec<Response> {
        let mut by_id = IndexMap::new();
        for layer in &self.stack.layers {
            let mut ids_in_layer = HashSet::new();
            for response in layer.responses() {
                let id = response.spec.id.clone();
                if !ids_in_layer.insert(id.clone()) {
                    self.problems.push(repeated_id(&id, &response.place));
                }
                by_id.insert(id, response);
            }
        }
        disabled.retain(|id| by_id.shift_remove(id).is_none());
        for response in by_id.values() {
            for mistake in response.spec.mistakes(fields) {
                self.problems
                    .push(response.place.problem(&mistake.near, mistake.message));
            }
        }
        by_id.into_values().collect()
    }

    /// Higher layers come first, and hide a lower signature with the same id.
    pub(super) fn signatures(&mut self, fields: &[Field], disabled: &[String]) -> Vec<Signature> {
        let mut signatures = Vec::new();
        let mut ids = HashSet::new();
        for layer in self.stack.layers.iter().rev() {
            let mut ids_in_layer = HashSet::new();
            for (spec, place) in layer.signatures() {
                if !ids_in_layer.insert(&spec.id) {
                    self.problems.push(repeated_id(&spec.id, &place));
                } else if ids.insert(spec.id.as_str()) && !disabled.contains(&spec.id) {
                    signatures.push(self.signature(spec, place, layer));
                }
            }
        }
        for mistake in unknown_ids(disabled, &ids) {
            self.complain(&mistake.near, mistake.message);
        }
        for signature in &signatures {
            self.check_signature(signature, fields, &ids);
        }
        signatures
    }

    fn signature(&mut self, spec: &SignatureSpec, place: Place, layer: &Layer) -> Signature {
        let except: Arc<[Pattern]> = self.patterns(&spec.except, Some(&place)).into();
        let no_exceptions = Arc::default();
        let mut probes = |specs, purpose, except| {
            let patterns = self.patterns(specs, Some(&place));
            self.add_probes(patterns, purpose, except)
        };
        Signature {
            any: probes(&spec.any, Purpose::Evidence, &except),
            all: probes(&spec.all, Purpose::Evidence, &except),
            unless: probes(&spec.unless, Purpose::Position, &no_exceptions),
            passed: probes(&spec.passed, Purpose::Position, &no_exceptions),
            failing_items: probes(&spec.items.failing, Purpose::Items, &no_exceptions),
            settled_items: probes(&spec.items.settled, Purpose::Items, &no_exceptions),
            spec: spec.clone(),
            place,
            from_pack: layer.is_pack(),
        }
    }

    fn check_signature(&mut self, signature: &Signature, fields: &[Field], ids: &HashSet<&str>) {
        let mut found = Vec::new();
        if self.is_answerable(signature.from_pack) {
            found = mistakes::in_signature(&signature.spec, fields);
        }
        found.extend(unknown_ids(&signature.spec.supersedes, ids));
        for mistake in found {
            self.problems
                .push(signature.place.problem(&mistake.near, mistake.message));
        }
    }
}

fn repeated_id(id: &str, place: &Place) -> Problem {
    place.problem(id, format!("the id `{id}` is repeated; rename one"))
}

fn unknown_ids(named: &[String], known: &HashSet<&str>) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for id in named {
        if !known.contains(id.as_str()) {
            let hint = hint(id, known.iter().copied().sorted());
            mistakes.push(Mistake::new(
                id,
                format!("no signature has the id `{id}`; {hint}"),
            ));
        }
    }
    mistakes
}
