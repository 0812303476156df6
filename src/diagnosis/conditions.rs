//! Whether a report's fields meet what a rule is limited to.

use itertools::Itertools;

use super::reading::{Basis, Reading, Readings};
use crate::{
    rules::{
        FieldKind, Rules,
        schema::{Conditions, Variant, Variants},
        version::{VersionRange, any_holds},
    },
    text::has_name,
};

/// What a report tells of its fields.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub rules: &'a Rules,
    pub fields: &'a Readings,
}

impl Facts<'_> {
    fn reading(&self, field: &str) -> Option<&Reading> {
        self.fields.get(field)?.as_ref()
    }

    /// Whether a field has one of the allowed values; `None` when the report does not tell.
    pub fn satisfies(&self, field: &str, allowed: &[String]) -> Option<bool> {
        let reading = self.reading(field)?;
        match self.rules.field(field)?.kind {
            FieldKind::Choice(_) | FieldKind::Text => {
                Some(reading.values().any(|value| has_name(allowed, value)))
            }
            FieldKind::Version(_) => {
                let is_in_range =
                    |range: &String| range.parse::<VersionRange>().ok()?.contains(&reading.value);
                any_holds(&allowed.iter().map(is_in_range).collect_vec())
            }
        }
    }

    /// Whether the report itself gives the field another value. A default rules nothing out.
    pub fn contradict(&self, field: &str, allowed: &[String]) -> bool {
        let is_told = self
            .reading(field)
            .is_some_and(|reading| reading.basis != Basis::Default);
        is_told && self.satisfies(field, allowed) == Some(false)
    }

    /// Whether the report is known to meet every condition.
    pub fn meet(&self, conditions: &Conditions) -> bool {
        conditions
            .iter()
            .all(|(field, allowed)| self.satisfies(field, allowed.as_slice()) == Some(true))
    }

    /// The first text that fits the report. An empty one means that nothing is said.
    pub fn choose<'r>(&self, variants: &'r Variants) -> Option<&'r str> {
        let fits = |variant: &&Variant| variant.scope().is_none_or(|scope| self.meet(scope));
        let text = variants.all().iter().find(fits)?.text().trim();
        if text.is_empty() { None } else { Some(text) }
    }

    pub fn describe_mismatch(&self, field: &str, allowed: &[String]) -> String {
        let actual = self
            .reading(field)
            .map_or("unknown", |reading| &reading.value);
        format!(
            "it is for {field} {}, and the report's is {actual}",
            allowed.join(" or ")
        )
    }
}
