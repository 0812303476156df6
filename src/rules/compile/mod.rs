//! Turns merged rules into matchers, and finds every mistake in them on the way.

mod fields;
mod signatures;

use std::{collections::HashSet, sync::Arc};

use globset::{Glob, GlobSet};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::{
    Denials, Field, Probe, ProbeId, Purpose, Recovery, Rules, Secret,
    errors::{ErrorSigns, Sign, SignSpec},
    layers::{Layer, Stack},
    mistakes::{self},
    objects::{Check, CheckSpec},
    policy::LabelStyle,
    problem::{Place, Problem, Problems},
    responses::Response,
    schema::{Bundles, Conditions, RecoverySpec, SecretSpec, Wording},
};
use crate::{
    matching::{
        pattern::{Pattern, PatternSpec, REGEX_SIZE_LIMIT},
        sieve::Sieve,
        squeezer::squeeze,
    },
    text::{self, words::heading_key},
};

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
}
