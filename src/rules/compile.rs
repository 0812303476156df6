//! Turns merged rules into matchers, and finds every mistake in them on the way.

use std::{collections::HashSet, sync::Arc};

use globset::{Glob, GlobSet};
use itertools::Itertools;
use regex::RegexBuilder;

use regex::regex;

use super::{
    Choice, Clue, Field, FieldKind, Probe, ProbeId, Purpose, Recovery, Rules, Secret, Signature,
    Spelling, VersionField,
    layers::{Layer, Stack},
    pattern::{Pattern, PatternSpec},
    problem::{Place, Problem, Problems, hint},
    schema::{Conditions, FieldSpec, SecretSpec, SignatureSpec},
    sieve::Sieve,
    version::{self, VersionRange},
};
use crate::text::{
    self,
    words::{asks_for_a_name, heading_key},
};

const ANY_VERSION: &str = r"[0-9]+(?:\.[0-9]+)+(?:-?(?:alpha|beta|rc|dev)\.?[0-9]*)?";
const PATTERN_LIMIT: usize = 20_000;
const LABEL_LIMIT: usize = 50;

struct Compiler<'a> {
    stack: &'a Stack,
    probes: Vec<Probe>,
    problems: Vec<Problem>,
}

impl Rules {
    pub fn compile(stack: &Stack) -> Result<Self, Problems> {
        let settings = stack.settings()?;
        let mut compiler = Compiler {
            stack,
            probes: Vec::new(),
            problems: Vec::new(),
        };
        let fields: Vec<_> = settings
            .fields
            .into_iter()
            .filter_map(|(name, spec)| compiler.field(name, spec))
            .collect();
        let signatures = compiler.signatures(&fields, &settings.disable);
        let mut secrets = Vec::new();
        for (id, spec) in settings.secrets {
            secrets.push(compiler.secret(secrets.len(), id, spec));
        }
        let subject = if stack.pack_chosen {
            &[][..]
        } else {
            &settings.subject
        };
        let has_subject = !compiler.probes(subject, Purpose::Subject).is_empty();
        let success = compiler.probes(&settings.success, Purpose::Position);
        let recoveries = (settings.recoveries.iter())
            .filter_map(|spec| {
                Some(Recovery {
                    line: compiler.pattern(&spec.line, None)?,
                    next: compiler.pattern(&spec.next, None)?,
                })
            })
            .collect();
        let (state_files, skipped_files) = (
            compiler.globs(&settings.bundles.state),
            compiler.globs(&settings.bundles.skip),
        );
        for color in settings
            .labels
            .values()
            .filter_map(|style| style.color.as_ref())
        {
            if color.len() != 6 || !color.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                compiler.complain(
                    color,
                    format!("`{color}` is no label colour; write six hex digits without `#`"),
                );
            }
        }
        if compiler.probes.len() > PATTERN_LIMIT {
            compiler.complain("", format!("the rules hold over {PATTERN_LIMIT} patterns"));
        }
        let subject_sieve = compiler.sieve(|purpose| purpose == Purpose::Subject)?;
        let secrets_sieve =
            compiler.sieve(|purpose| matches!(purpose, Purpose::Secret(_) | Purpose::Mask))?;
        let sieve =
            compiler.sieve(|purpose| !matches!(purpose, Purpose::Subject | Purpose::Mask))?;
        if !compiler.problems.is_empty() {
            return Err(Problems(compiler.problems));
        }
        let value_headings = fields
            .iter()
            .flat_map(|field| field.spec.values.values())
            .flat_map(|value| &value.headings);
        let field_headings = fields.iter().flat_map(|field| &field.spec.headings);
        let headings = settings
            .wording
            .headings
            .iter()
            .chain(field_headings)
            .chain(value_headings);
        let texts = stack
            .files()
            .map(|file| file.source.text.as_str())
            .chain([env!("CARGO_PKG_VERSION")])
            .join("\0");
        Ok(Self {
            digest: text::digest(&texts),
            headings: headings.map(|heading| heading_key(heading)).collect(),
            signatures,
            fields,
            secrets,
            has_subject,
            success,
            recoveries,
            state_files,
            skipped_files,
            denials: [
                &settings.wording.denials_before,
                &settings.wording.denials_after,
            ]
            .map(|phrases| {
                phrases
                    .iter()
                    .map(|phrase| text::page::squeeze(phrase.as_bytes()))
                    .collect()
            }),
            wording: settings.wording,
            labels: settings.labels,
            triage: settings.triage,
            duplicates: settings.duplicates,
            commands: settings.commands,
            sweep: settings.sweep,
            probes: compiler.probes,
            sieve,
            subject_sieve,
            secrets_sieve,
        })
    }
}

fn heading_keys(headings: &[String]) -> Vec<String> {
    headings
        .iter()
        .map(|heading| heading_key(heading))
        .collect()
}

fn is_pack(layer: &Layer) -> bool {
    layer
        .files
        .iter()
        .any(|file| !file.parsed.subject.is_empty())
}

impl Compiler<'_> {
    fn complain(&mut self, needle: &str, message: String) {
        self.problems
            .push(self.stack.locate(needle).problem(needle, message));
    }

    fn pattern(&mut self, spec: &PatternSpec, place: Option<&Place>) -> Option<Pattern> {
        let place = || {
            place
                .cloned()
                .unwrap_or_else(|| self.stack.locate(spec.source()))
        };
        let pattern = Pattern::new(spec).and_then(|pattern| {
            if pattern.is_regex() && !self.stack.is_built_in() && !place().source.built_in {
                pattern.verify()?;
            }
            Ok(pattern)
        });
        let problem = |why| {
            place().problem(
                spec.source(),
                format!("bad pattern `{}`: {why}", spec.source()),
            )
        };
        pattern
            .map_err(problem)
            .map_err(|problem| self.problems.push(problem))
            .ok()
    }

    fn probes(&mut self, specs: &[PatternSpec], purpose: Purpose) -> Vec<ProbeId> {
        self.probes_at(specs, purpose, None, &Arc::default())
    }

    fn probes_at(
        &mut self,
        specs: &[PatternSpec],
        purpose: Purpose,
        place: Option<&Place>,
        except: &Arc<[Pattern]>,
    ) -> Vec<ProbeId> {
        let first = self.probes.len();
        for spec in specs {
            let probe = self.pattern(spec, place).map(|pattern| Probe {
                pattern,
                purpose,
                except: except.clone(),
            });
            self.probes.extend(probe);
        }
        (first..self.probes.len()).collect()
    }

    fn sieve(&self, takes: fn(Purpose) -> bool) -> Result<Sieve, Problem> {
        let probes = self
            .probes
            .iter()
            .enumerate()
            .filter(|(_, probe)| takes(probe.purpose));
        Sieve::new(probes.map(|(id, probe)| (id, &probe.pattern)))
            .map_err(|error| self.stack.locate("").problem("", error.to_string()))
    }

    fn secret(&mut self, index: usize, id: String, spec: SecretSpec) -> Secret {
        self.probes(&spec.maybe, Purpose::Mask);
        Secret {
            id,
            any: self.probes(&spec.any, Purpose::Secret(index)),
            except: spec
                .except
                .iter()
                .filter_map(|pattern| self.pattern(pattern, None))
                .collect(),
            random: spec.random,
            name: spec.name,
        }
    }

    fn globs(&mut self, globs: &[String]) -> GlobSet {
        let set = globs
            .iter()
            .map(|glob| Glob::new(glob))
            .collect::<Result<Vec<_>, _>>()
            .and_then(GlobSet::new);
        set.map_err(|error| self.complain(error.glob().unwrap_or_default(), error.to_string()))
            .unwrap_or_default()
    }

    fn regex(&mut self, source: &str) -> Option<regex::Regex> {
        let compiled = RegexBuilder::new(source).size_limit(1 << 20).build();
        compiled
            .map_err(|error| self.complain(source, format!("bad pattern: {error}")))
            .ok()
    }

    fn field(&mut self, name: String, spec: FieldSpec) -> Option<Field> {
        let kind = if !spec.values.is_empty() {
            FieldKind::Choice(self.choice(&name, &spec))
        } else if spec.is_version(&name) {
            FieldKind::Version(self.version_field(&spec)?)
        } else {
            FieldKind::Text
        };
        let mut headings = heading_keys(&spec.headings);
        // "Terminal name/version" asks for a name too, so it is about some other program.
        if matches!(kind, FieldKind::Version(_))
            && !headings.iter().all(|heading| asks_for_a_name(heading))
        {
            headings.retain(|heading| !asks_for_a_name(heading));
        }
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
        let defines = |layer: &&Layer| {
            layer
                .files
                .iter()
                .any(|file| file.parsed.fields.contains_key(&name))
        };
        Some(Field {
            from_pack: self.stack.layers.iter().rfind(defines).is_some_and(is_pack),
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
            for beaten in &value_spec.beats {
                if !spec.values.contains_key(beaten) {
                    let hint = hint(beaten, spec.values.keys().map(String::as_str));
                    self.complain(
                        beaten,
                        format!("`{beaten}` is no value of `{name}`; {hint}"),
                    );
                }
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

    /// Higher layers come first, and hide a lower signature with the same id.
    fn signatures(&mut self, fields: &[Field], disabled: &[String]) -> Vec<Signature> {
        let mut signatures = Vec::new();
        let mut ids = HashSet::new();
        for layer in self.stack.layers.iter().rev() {
            let mut in_layer = HashSet::new();
            for file in &layer.files {
                for spanned in &file.parsed.signatures {
                    let (spec, place) = (spanned.get_ref(), file.place(spanned.span().start));
                    if !in_layer.insert(&spec.id) {
                        self.problems.push(place.problem(
                            &spec.id,
                            format!("the id `{}` is repeated; rename one", spec.id),
                        ));
                    } else if ids.insert(spec.id.as_str()) && !disabled.contains(&spec.id) {
                        signatures.push(self.signature(spec.clone(), place, is_pack(layer)));
                    }
                }
            }
        }
        let unknown = |id: &String| {
            format!(
                "no signature has the id `{id}`; {}",
                hint(id, ids.iter().copied().sorted())
            )
        };
        for id in disabled.iter().filter(|id| !ids.contains(id.as_str())) {
            self.complain(id, unknown(id));
        }
        for Signature {
            spec,
            place,
            from_pack,
            ..
        } in &signatures
        {
            let mut mistakes = mistakes(spec, fields);
            // A repository may redefine a field under the pack's feet; that is not the pack's mistake.
            mistakes.retain(|_| !from_pack || self.stack.layers.last().is_some_and(is_pack));
            mistakes.extend(
                spec.supersedes
                    .iter()
                    .filter(|id| !ids.contains(id.as_str()))
                    .map(|id| (&**id, unknown(id))),
            );
            self.problems.extend(
                mistakes
                    .into_iter()
                    .map(|(needle, message)| place.problem(needle, message)),
            );
        }
        signatures
    }

    fn signature(&mut self, spec: SignatureSpec, place: Place, from_pack: bool) -> Signature {
        let at = Some(&place);
        let except = spec
            .except
            .iter()
            .filter_map(|pattern| self.pattern(pattern, at))
            .collect();
        Signature {
            any: self.probes_at(&spec.any, Purpose::Evidence, at, &except),
            all: self.probes_at(&spec.all, Purpose::Evidence, at, &except),
            unless: self.probes_at(&spec.unless, Purpose::Position, at, &Arc::default()),
            passed: self.probes_at(&spec.passed, Purpose::Position, at, &Arc::default()),
            spec,
            place,
            from_pack,
        }
    }
}

/// Each mistake in a signature, with a piece of the line that it is on.
fn mistakes<'a>(spec: &'a SignatureSpec, fields: &[Field]) -> Vec<(&'a str, String)> {
    let mut found = Vec::new();
    let id = spec.id.as_str();
    if id.is_empty()
        || id.contains("--")
        || !id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        found.push((
            id,
            format!("`{id}` is no id; use letters, digits and single hyphens"),
        ));
    }
    if spec.any.is_empty() && spec.all.is_empty() {
        found.push((
            id,
            format!("`{id}` has no pattern; give it `any = ['a line of the log']`"),
        ));
    }
    if spec.supersedes.contains(&spec.id) {
        found.push((
            "supersedes",
            format!("`{id}` supersedes itself, and so could never fire"),
        ));
    }
    if let Some(fixed) = spec
        .fixed_in
        .as_deref()
        .filter(|fixed| version::numbers(fixed).is_empty())
    {
        found.push((
            "fixed_in",
            format!("`{fixed}` is no version; write it like \"3.11.119\""),
        ));
    }
    for label in spec
        .labels
        .iter()
        .filter(|label| label.is_empty() || label.chars().count() > LABEL_LIMIT)
    {
        found.push((label, format!("a label has 1 to {LABEL_LIMIT} characters")));
    }
    let links = spec.links.iter().map(|link| link.parts());
    for (url, ..) in links
        .clone()
        .filter(|(url, ..)| !url.starts_with("http") || url.contains([' ', '<', '>']))
    {
        found.push((
            url,
            format!("`{url}` is no web address; it must start with https://"),
        ));
    }
    for conditions in links
        .filter_map(|(.., scope)| scope)
        .chain([&spec.when, &spec.needs])
    {
        found.extend(condition_mistakes(conditions, fields));
    }
    found
}

fn condition_mistakes<'a>(conditions: &'a Conditions, fields: &[Field]) -> Vec<(&'a str, String)> {
    let mut found = Vec::new();
    for (name, allowed) in conditions {
        let Some(field) = fields.iter().find(|field| field.name == *name) else {
            let hint = hint(name, fields.iter().map(|field| field.name.as_str()));
            found.push((
                name.as_str(),
                format!("no field is called `{name}`; {hint}"),
            ));
            continue;
        };
        for value in allowed.as_slice() {
            let mistake = match field.kind {
                FieldKind::Version(_) => value.parse::<VersionRange>().err(),
                FieldKind::Text => Some(format!(
                    "`{name}` is free text; give it `values`, or `names` if it is a version"
                )),
                FieldKind::Choice(_) if text::among(field.spec.values.keys(), value) => None,
                FieldKind::Choice(_) => Some(format!(
                    "`{value}` is no value of `{name}`; {}",
                    hint(value, field.spec.values.keys().map(String::as_str))
                )),
            };
            found.extend(mistake.map(|message| (value.as_str(), message)));
        }
    }
    found
}
