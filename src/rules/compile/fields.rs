//! Compiles the fields: choices, versions and free text.

use indexmap::IndexMap;
use regex::regex;

use super::{Compiler, heading_keys};
use crate::{
    rules::{
        Choice, Clue, Field, FieldKind, Purpose, Spelling, VersionField, layers::Layer, mistakes,
        problem::hint, schema::FieldSpec,
    },
    text::words::asks_for_a_name,
};

const ANY_VERSION: &str = r"[0-9]+(?:\.[0-9]+)+(?:-?(?:alpha|beta|rc|dev)\.?[0-9]*)?";

impl Compiler<'_> {
    pub(super) fn fields(&mut self, specs: IndexMap<String, FieldSpec>) -> Vec<Field> {
        let mut fields = Vec::new();
        for (name, spec) in specs {
            // Fields are read in order, so one can depend only on those before it.
            if let Some(field) = self.field(name, spec) {
                self.check_conditions(&field.spec.needs, &fields, field.from_pack);
                fields.push(field);
            }
        }
        for field in &fields {
            for scope in field.spec.ask_for.scopes() {
                self.check_conditions(scope, &fields, field.from_pack);
            }
        }
        fields
    }

    fn field(&mut self, name: String, spec: FieldSpec) -> Option<Field> {
        let value_labels = spec
            .values
            .values()
            .filter_map(|value| value.label.as_ref());
        for mistake in mistakes::in_labels(value_labels) {
            self.complain(&mistake.near, mistake.message);
        }
        let mut headings = heading_keys(&spec.headings);
        let kind = if !spec.values.is_empty() {
            FieldKind::Choice(self.choice(&name, &spec))
        } else if spec.is_version(&name) {
            // "Terminal name/version" asks for a name too, so it is about some other program.
            if !headings.iter().all(|heading| asks_for_a_name(heading)) {
                headings.retain(|heading| !asks_for_a_name(heading));
            }
            FieldKind::Version(self.version_field(&spec)?)
        } else {
            FieldKind::Text
        };
        if let Some(label) = &spec.label
            && regex!(r"\{(?:value|major|minor)\}")
                .replace_all(label, "")
                .contains(['{', '}'])
        {
            self.complain(
                label,
                format!("the label `{label}` may hold only {{value}}, {{major}} and {{minor}}"),
            );
        }
        let defining_layer = self
            .stack
            .layers
            .iter()
            .rfind(|layer| layer.defines_field(&name));
        Some(Field {
            from_pack: defining_layer.is_some_and(Layer::is_pack),
            headings,
            ignore: spec.ignore.clone().into(),
            ask_unless: self.probes(&spec.ask_unless, Purpose::Presence),
            name,
            spec,
            kind,
        })
    }

    fn version_field(&mut self, spec: &FieldSpec) -> Option<VersionField> {
        Some(VersionField {
            shape: self.regex(spec.pattern.as_deref().unwrap_or(ANY_VERSION))?,
            telling: spec.telling.as_deref().and_then(|shape| self.regex(shape)),
            names: spec.names.clone().into(),
            clues: self.probes(&spec.clues, Purpose::Position),
        })
    }

    fn choice(&mut self, name: &str, spec: &FieldSpec) -> Choice {
        let mut words = Vec::new();
        let mut spellings = Vec::new();
        let mut clues = Vec::new();
        for (value, (value_name, value_spec)) in spec.values.iter().enumerate() {
            for alias in &value_spec.aliases {
                words.push(alias.clone());
                spellings.push(Spelling {
                    value,
                    is_common_word: false,
                });
            }
            words.push(value_name.clone());
            spellings.push(Spelling {
                value,
                is_common_word: value_spec.common_word,
            });
            for probe in self.probes(&value_spec.clues, Purpose::Position) {
                clues.push(Clue { probe, value });
            }
        }
        let beaten = spec.values.values().flat_map(|value| &value.beats);
        for named in beaten.chain(&spec.default) {
            if !spec.values.contains_key(named) {
                let hint = hint(named, spec.values.keys().map(String::as_str));
                self.complain(
                    named,
                    format!("`{named}` is not a value of `{name}`; {hint}"),
                );
            }
        }
        words.extend(spec.ignore.iter().cloned());
        let headings = spec
            .values
            .values()
            .map(|value| heading_keys(&value.headings))
            .collect();
        Choice {
            words: words.into(),
            spellings,
            clues,
            headings,
        }
    }
}
