//! Finds the project's own label for a field's value, such as `platform:windows`.

use std::collections::HashMap;

use rayon::prelude::*;

use super::habits::{Record, Sample};
use crate::{
    history::DiagnosisSummary,
    report::template::Templates,
    rules::{Rules, layers::Stack},
    text::words::key,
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
                let names = || spec.aliases.iter().chain([value]);
                let own = labels.iter().find(|label| is_label_for(label, value));
                let Some(label) = own.or_else(|| {
                    labels
                        .iter()
                        .find(|label| names().any(|name| key(label) == key(name)))
                }) else {
                    continue;
                };
                let read = sample.later.iter().zip(&summaries);
                let with_value =
                    read.filter(|(_, summary)| summary.fields.get(&field.name) == Some(value));
                let record = Record::of(label, with_value.map(|(issue, _)| issue));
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

/// Whether a label is the value's name, alone or after a prefix.
fn is_label_for(label: &str, value: &str) -> bool {
    format!(" {}", key(label)).ends_with(&format!(" {}", key(value)))
}
