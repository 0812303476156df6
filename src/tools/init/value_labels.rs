//! Finds the project's own label for a field's value, such as `platform:windows`.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::habits::{Record, Sample};
use crate::{
    history::DiagnosisSummary,
    report::template::Templates,
    rules::{Rules, layers::Stack},
    text::words::{ends_with_words, key},
};

pub struct ValueLabel {
    pub label: String,
    pub record: Record,
}

#[derive(Default)]
pub struct ValueLabels {
    by_field: HashMap<String, HashMap<String, ValueLabel>>,
}

impl ValueLabels {
    /// `fields` is the text of rules that define the fields.
    pub fn learn(sample: &Sample, fields: &str, templates: &Templates) -> Self {
        let mut found = Self::default();
        let Ok(rules) =
            Stack::of_text("the fields", fields).and_then(|stack| Rules::compile(&stack))
        else {
            return found;
        };
        let summaries: Vec<_> = sample
            .later
            .par_iter()
            .map(|issue| DiagnosisSummary::read(issue, &rules, templates))
            .collect();
        let labels = sample.labels();
        for field in &rules.fields {
            for (value, spec) in &field.spec.values {
                let Some(label) = label_for(value, &spec.aliases, &labels) else {
                    continue;
                };
                let mut with_value = Vec::new();
                for (issue, summary) in sample.later.iter().zip(&summaries) {
                    if summary.fields.get(&field.name) == Some(value) {
                        with_value.push(issue);
                    }
                }
                let record = Record::of(label, with_value);
                let of_field = found.by_field.entry(field.name.clone()).or_default();
                of_field.insert(
                    value.clone(),
                    ValueLabel {
                        label: label.to_string(),
                        record,
                    },
                );
            }
        }
        found
    }

    pub fn get(&self, field: &str, value: &str) -> Option<&ValueLabel> {
        self.by_field.get(field)?.get(value)
    }

    pub fn has_field(&self, field: &str) -> bool {
        self.by_field.contains_key(field)
    }
}

/// The label that is the value's name, alone or after a prefix, or else the one that is an alias of it.
fn label_for<'l>(value: &str, aliases: &[String], labels: &BTreeSet<&'l str>) -> Option<&'l str> {
    let by_name = labels.iter().find(|label| ends_with_words(label, value));
    let by_alias = labels
        .iter()
        .find(|label| aliases.iter().any(|alias| key(label) == key(alias)));
    by_name.or(by_alias).copied()
}
