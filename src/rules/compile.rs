//! Turns merged rules into matchers, and finds every mistake in them on the way.

use std::{collections::HashSet, sync::Arc};

use globset::{Glob, GlobSet};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::{Regex, RegexBuilder, regex};

use super::{
    Choice, Clue, Denials, Field, FieldKind, Probe, ProbeId, Purpose, Recovery, Rules, Secret,
    Signature, Spelling, VersionField,
    errors::{ErrorSigns, Sign, SignSpec},
    layers::{Layer, Stack},
    mistakes::{self, Mistake},
    objects::{Check, CheckSpec},
    policy::LabelStyle,
    problem::{Place, Problem, Problems, hint},
    responses::Response,
    schema::{Bundles, Conditions, FieldSpec, RecoverySpec, SecretSpec, SignatureSpec, Wording},
};
use crate::{
    matching::{
        pattern::{Pattern, PatternSpec, REGEX_SIZE_LIMIT},
        sieve::Sieve,
        squeezer::squeeze,
    },
    text::{
        self,
        words::{asks_for_a_name, heading_key},
    },
};

const ANY_VERSION: &str = r"[0-9]+(?:\.[0-9]+)+(?:-?(?:alpha|beta|rc|dev)\.?[0-9]*)?";
const MOST_PATTERNS: usize = 20_000;

impl Rules {
    pub fn compile(stack: &Stack) -> Result<Self, Problems> {
        let settings = stack.settings()?;
        let mut compiler = Compiler {
            stack,
            may_add_regex: stack.may_add_regex(),
            probes: Vec::new(),
            problems: Vec::new(),
        };
        // Probes are numbered in this order, and stored scans know them by their numbers.
        let fields = compiler.fields(settings.fields);
        let mut disabled = settings.disable;
        let responses = compiler.responses(&fields, &mut disabled);
        let signatures = compiler.signatures(&fields, &disabled);
        let secrets = compiler.secrets(settings.secrets);
        let has_subject = !stack.pack_chosen
            && !compiler
                .probes(&settings.subject, Purpose::Subject)
                .is_empty();
        let success = compiler.probes(&settings.success, Purpose::Position);
        let recoveries = compiler.recoveries(&settings.recoveries);
        let signs = compiler.error_signs(settings.errors);
        let checks = compiler.checks(&settings.unhealthy, &settings.bundles);
        let evidence_layer = stack.layers.iter().rfind(|layer| layer.defines_evidence());
        let evidence_from_pack = evidence_layer.is_some_and(Layer::is_pack);
        for request in &settings.evidence {
            compiler.check_conditions(&request.needs, &fields, evidence_from_pack);
        }
        let state_files = compiler.globs(&settings.bundles.state);
        let skipped_files = compiler.globs(&settings.bundles.skip);
        compiler.check_colours(&settings.labels);
        if compiler.probes.len() > MOST_PATTERNS {
            compiler.complain("", format!("the rules hold over {MOST_PATTERNS} patterns"));
        }
        if !compiler.problems.is_empty() {
            return Err(Problems(compiler.problems));
        }
        Ok(Self {
            digest: digest(stack),
            are_all_built_in: stack.files().all(|file| file.source.built_in),
            headings: known_headings(&fields, &responses, &settings.wording),
            signatures,
            responses,
            fields,
            secrets,
            has_subject,
            success,
            recoveries,
            errors: ErrorSigns {
                signs,
                sieve: compiler
                    .sieve(|purpose| matches!(purpose, Purpose::ErrorSign | Purpose::Stop))?,
            },
            checks,
            clock_keys: settings.bundles.clocks,
            evidence: settings.evidence,
            evidence_from_pack,
            state_files,
            skipped_files,
            denials: Denials {
                before: squeeze_all(&settings.wording.denials_before),
                after: squeeze_all(&settings.wording.denials_after),
            },
            wording: settings.wording,
            labels: settings.labels,
            triage: settings.triage,
            duplicates: settings.duplicates,
            commands: settings.commands,
            sweep: settings.sweep,
            sieve: compiler.sieve(|purpose| {
                !matches!(
                    purpose,
                    Purpose::Subject | Purpose::Mask | Purpose::ErrorSign
                )
            })?,
            subject_sieve: compiler.sieve(|purpose| purpose == Purpose::Subject)?,
            secrets_sieve: compiler
                .sieve(|purpose| matches!(purpose, Purpose::Secret(_) | Purpose::Mask))?,
            probes: compiler.probes,
        })
    }
}

fn digest(stack: &Stack) -> String {
    let texts = stack.files().map(|file| file.source.text.as_str());
    text::digest(&texts.chain([env!("CARGO_PKG_VERSION")]).join("\0"))
}

fn known_headings(fields: &[Field], responses: &[Response], wording: &Wording) -> HashSet<String> {
    let mut headings = heading_keys(&wording.headings);
    for response in responses {
        headings.extend(response.spec.empty.as_deref().map(heading_key));
    }
    for field in fields {
        headings.extend(heading_keys(&field.spec.headings));
        for value in field.spec.values.values() {
            headings.extend(heading_keys(&value.headings));
        }
    }
    headings.into_iter().collect()
}

fn heading_keys(headings: &[String]) -> Vec<String> {
    headings
        .iter()
        .map(|heading| heading_key(heading))
        .collect()
}

fn squeeze_all(phrases: &[String]) -> Vec<Vec<u8>> {
    phrases
        .iter()
        .map(|phrase| squeeze(phrase.as_bytes()))
        .collect()
}

struct Compiler<'a> {
    stack: &'a Stack,
    may_add_regex: bool,
    probes: Vec<Probe>,
    problems: Vec<Problem>,
}

impl Compiler<'_> {
    /// Notes a problem on the line that holds `near`.
    fn complain(&mut self, near: &str, message: String) {
        self.problems
            .push(self.stack.locate(near).problem(near, message));
    }

    /// `place` is where the pattern's signature starts. Without one, the files are searched for the pattern.
    fn pattern(&mut self, spec: &PatternSpec, place: Option<&Place>) -> Option<Pattern> {
        let place = || {
            place
                .cloned()
                .unwrap_or_else(|| self.stack.locate(spec.source()))
        };
        let mut compiled = Pattern::new(spec);
        // The tests compile the built-in regexes, which spares every start that work.
        if let Ok(pattern) = &compiled
            && pattern.is_regex()
            && self.may_add_regex
            && !place().source.built_in
            && let Err(reason) = pattern.verify()
        {
            compiled = Err(reason);
        }
        match compiled {
            Ok(pattern) => Some(pattern),
            Err(reason) => {
                let message = format!("bad pattern `{}`: {reason}", spec.source());
                self.problems.push(place().problem(spec.source(), message));
                None
            }
        }
    }

    fn patterns(&mut self, specs: &[PatternSpec], place: Option<&Place>) -> Vec<Pattern> {
        specs
            .iter()
            .filter_map(|spec| self.pattern(spec, place))
            .collect()
    }

    fn probes(&mut self, specs: &[PatternSpec], purpose: Purpose) -> Vec<ProbeId> {
        let patterns = self.patterns(specs, None);
        self.add_probes(patterns, purpose, &Arc::default())
    }

    fn add_probes(
        &mut self,
        patterns: Vec<Pattern>,
        purpose: Purpose,
        except: &Arc<[Pattern]>,
    ) -> Vec<ProbeId> {
        let first = self.probes.len();
        for pattern in patterns {
            self.probes.push(Probe {
                pattern,
                purpose,
                except: except.clone(),
            });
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

    fn secrets(&mut self, specs: IndexMap<String, SecretSpec>) -> Vec<Secret> {
        let mut secrets = Vec::new();
        for (id, spec) in specs {
            self.probes(&spec.maybe, Purpose::Mask);
            secrets.push(Secret {
                id,
                any: self.probes(&spec.any, Purpose::Secret(secrets.len())),
                except: self.patterns(&spec.except, None),
                random: spec.random,
                name: spec.name,
            });
        }
        secrets
    }

    fn error_signs(&mut self, specs: IndexMap<String, SignSpec>) -> Vec<Sign> {
        let mut signs = Vec::new();
        for spec in specs.into_values() {
            let purpose = if spec.stops {
                Purpose::Stop
            } else {
                Purpose::ErrorSign
            };
            signs.push(Sign {
                probes: self.probes(&spec.any, purpose),
                spec,
            });
        }
        signs
    }

    fn checks(&mut self, specs: &IndexMap<String, CheckSpec>, bundles: &Bundles) -> Vec<Check> {
        let mut checks = Vec::new();
        for (id, spec) in specs {
            for mistake in mistakes::in_check(id, specs) {
                self.complain(&mistake.near, mistake.message);
            }
            let kind = spec.about.as_ref().unwrap_or(&spec.kind);
            checks.push(Check {
                id: id.clone(),
                files: self.globs(&spec.files),
                pattern: spec
                    .pattern
                    .as_deref()
                    .and_then(|source| self.regex(source)),
                first: bundles.first.get(kind).cloned().unwrap_or_default(),
                spec: spec.clone(),
            });
        }
        checks
    }

    fn recoveries(&mut self, specs: &[RecoverySpec]) -> Vec<Recovery> {
        let mut recoveries = Vec::new();
        for spec in specs {
            if let Some(line) = self.pattern(&spec.line, None)
                && let Some(next) = self.pattern(&spec.next, None)
            {
                recoveries.push(Recovery { line, next });
            }
        }
        recoveries
    }

    fn globs(&mut self, globs: &[String]) -> GlobSet {
        let parsed: Result<Vec<Glob>, _> = globs.iter().map(|glob| Glob::new(glob)).collect();
        match parsed.and_then(GlobSet::new) {
            Ok(set) => set,
            Err(error) => {
                self.complain(error.glob().unwrap_or_default(), error.to_string());
                GlobSet::empty()
            }
        }
    }

    fn regex(&mut self, source: &str) -> Option<Regex> {
        match RegexBuilder::new(source)
            .size_limit(REGEX_SIZE_LIMIT)
            .build()
        {
            Ok(regex) => Some(regex),
            Err(error) => {
                self.complain(source, format!("bad pattern: {error}"));
                None
            }
        }
    }

    fn check_colours(&mut self, styles: &IndexMap<String, LabelStyle>) {
        for colour in styles.values().filter_map(|style| style.color.as_ref()) {
            if colour.len() != 6 || !colour.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                self.complain(
                    colour,
                    format!("`{colour}` is not a label colour; write six hex digits without `#`"),
                );
            }
        }
    }

    fn fields(&mut self, specs: IndexMap<String, FieldSpec>) -> Vec<Field> {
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

    /// A repository may redefine a field under the pack's feet; that is not the pack's mistake.
    fn is_answerable(&self, from_pack: bool) -> bool {
        !from_pack || self.stack.layers.last().is_some_and(Layer::is_pack)
    }

    fn check_conditions(&mut self, conditions: &Conditions, fields: &[Field], from_pack: bool) {
        if self.is_answerable(from_pack) {
            for mistake in mistakes::in_conditions(conditions, fields) {
                self.complain(&mistake.near, mistake.message);
            }
        }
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

    /// A higher layer hides a lower response with the same id. The responses' ids are taken out of `disabled`.
    fn responses(&mut self, fields: &[Field], disabled: &mut Vec<String>) -> Vec<Response> {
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
    fn signatures(&mut self, fields: &[Field], disabled: &[String]) -> Vec<Signature> {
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
