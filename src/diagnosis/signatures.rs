//! Decides which signatures a report shows, and says of the near ones why they did not fire.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use regex::regex;

use super::Readings;
use crate::{
    report::{
        Report,
        scan::{Hit, Kind, Log},
    },
    rules::{
        FieldKind, ProbeId, Rules, Signature,
        schema::{Conditions, Role},
        version::VersionRange,
    },
};

const EVIDENCE_LINES: usize = 3;

#[derive(Clone, PartialEq, Serialize)]
pub struct Evidence {
    pub source: String,
    pub line: u64,
    pub text: String,
    #[serde(skip)]
    pub pasted: bool,
}

pub struct Link<'r> {
    pub url: &'r str,
    pub title: Option<&'r str>,
    /// The versions that the link is for, when the report's is not known to be among them.
    pub seen_on: Option<String>,
}

pub struct Finding<'r> {
    pub signature: &'r Signature,
    /// Never empty.
    pub evidence: Vec<Evidence>,
    pub links: Vec<Link<'r>>,
}

#[derive(Serialize)]
pub struct Miss {
    pub id: String,
    pub reason: String,
}

/// For each probe, the logs that it matched.
type Matches<'a> = HashMap<ProbeId, Vec<(&'a Log, &'a Hit)>>;

struct Judge<'a> {
    rules: &'a Rules,
    fields: &'a Readings,
    matches: Matches<'a>,
}

pub(super) fn judge<'r>(
    report: &Report,
    rules: &'r Rules,
    fields: &Readings,
    withdrawn: &[String],
) -> (Vec<Finding<'r>>, Vec<Miss>) {
    let logs = report.scans().flat_map(|scan| &scan.logs);
    let matches = logs
        .flat_map(|log| {
            log.hits
                .iter()
                .map(move |(&probe, hit)| (probe, (log, hit)))
        })
        .into_group_map();
    let judge = Judge {
        rules,
        fields,
        matches,
    };
    let (mut fired, mut misses) = (Vec::new(), Vec::new());
    let is_near = |signature: &&Signature| {
        signature
            .any
            .iter()
            .chain(&signature.all)
            .any(|probe| judge.matches.contains_key(probe))
    };
    for signature in rules.signatures.iter().filter(is_near) {
        match judge.evidence(signature) {
            Ok(evidence) => fired.push(Finding {
                signature,
                evidence,
                links: judge.links(signature),
            }),
            Err(reason) => misses.push(Miss {
                id: signature.spec.id.clone(),
                reason,
            }),
        }
    }
    let specs = fired
        .iter()
        .map(|finding| &finding.signature.spec)
        .collect_vec();
    fired.retain(|finding| {
        let id = &finding.signature.spec.id;
        let superseded = specs
            .iter()
            .find(|other| other.supersedes.contains(id))
            .map(|other| format!("{} supersedes it", other.id));
        let reason = superseded.or_else(|| {
            withdrawn
                .contains(id)
                .then(|| "it was withdrawn as wrong".into())
        });
        reason
            .map(|reason| {
                misses.push(Miss {
                    id: id.clone(),
                    reason,
                })
            })
            .is_none()
    });
    fired.sort_by_key(|finding| (finding.signature.spec.role, !finding.evidence[0].pasted));
    (fired, misses)
}

/// Whether a field has one of the allowed values; `None` when the report does not tell.
fn satisfies(rules: &Rules, fields: &Readings, name: &str, allowed: &[String]) -> Option<bool> {
    let reading = fields.get(name)?.as_ref()?;
    let value = &reading.value;
    match rules.field(name)?.kind {
        FieldKind::Choice(_) | FieldKind::Text => Some(
            reading
                .values()
                .any(|value| crate::text::among(allowed, value)),
        ),
        FieldKind::Version(_) => {
            let verdicts = allowed
                .iter()
                .map(|range| range.parse::<VersionRange>().ok()?.contains(value))
                .collect_vec();
            if verdicts.contains(&Some(true)) {
                Some(true)
            } else {
                verdicts.iter().all(Option::is_some).then_some(false)
            }
        }
    }
}

impl Judge<'_> {
    fn evidence(&self, signature: &Signature) -> Result<Vec<Evidence>, String> {
        let pattern = |probe: ProbeId| &self.rules.probes[probe].pattern.source;
        // What has long passed in a log neither shows a transient failure nor rules one out.
        let vetoes = |probe: &&ProbeId| {
            self.matches
                .get(probe)
                .into_iter()
                .flatten()
                .any(|(_, hit)| hit.ongoing || !signature.spec.transient)
        };
        if let Some(&veto) = signature.unless.iter().find(vetoes) {
            return Err(format!(
                "the report also has `{}`, which rules it out",
                pattern(veto)
            ));
        }
        self.require(&signature.spec.when, true)?;
        self.require(&signature.spec.needs, false)?;
        let mut lines = Vec::new();
        let groups = [signature.any.as_slice()]
            .into_iter()
            .filter(|any| !any.is_empty())
            .chain(signature.all.chunks(1));
        for group in groups {
            let hits = group
                .iter()
                .flat_map(|probe| self.matches.get(probe).into_iter().flatten());
            let (standing, passed): (Vec<_>, Vec<_>) = hits
                .map(|&(log, hit)| {
                    self.passing(signature, log, hit)
                        .map_or(Ok((log, hit)), Err)
                })
                .partition_result();
            if standing.is_empty() {
                return Err(passed
                    .into_iter()
                    .next()
                    .unwrap_or_else(|| format!("the report lacks `{}`", pattern(group[0]))));
            }
            lines.extend(standing.into_iter().sorted_by_key(|(log, _)| log.kind));
        }
        let evidence = lines.into_iter().map(|(log, hit)| Evidence {
            source: log.source.clone(),
            line: hit.line,
            text: hit.text.clone(),
            pasted: log.kind == Kind::Pasted,
        });
        Ok(evidence
            .unique_by(|evidence| (evidence.source.clone(), evidence.line))
            .take(EVIDENCE_LINES)
            .collect())
    }

    fn require(&self, conditions: &Conditions, if_unknown: bool) -> Result<(), String> {
        for (name, allowed) in conditions {
            let verdict = satisfies(self.rules, self.fields, name, allowed.as_slice());
            if !verdict.unwrap_or(if_unknown) {
                let actual = self
                    .fields
                    .get(name)
                    .and_then(Option::as_ref)
                    .map_or("unknown", |reading| &reading.value);
                return Err(format!(
                    "it is for {name} {}, and the report's is {actual}",
                    allowed.as_slice().join(" or ")
                ));
            }
        }
        Ok(())
    }

    /// Why this match is a failure that passed, if it is.
    fn passing(&self, signature: &Signature, log: &Log, hit: &Hit) -> Option<String> {
        let later = |probe: &ProbeId| log.hits.get(probe).filter(|other| other.line >= hit.line);
        let ended_well = signature
            .any
            .iter()
            .chain(&signature.all)
            .filter_map(later)
            .max_by_key(|last| last.line)
            .is_some_and(|last| last.recovered);
        let success = signature
            .passed
            .iter()
            .chain(&self.rules.success)
            .filter_map(later)
            .find(|sign| sign.line > hit.line);
        let place = || format!("{}:{}", log.source, hit.line);
        match success {
            Some(sign) => Some(format!("{} passed, as line {} shows", place(), sign.line)),
            None if ended_well => Some(format!("{} was followed by a recovery", place())),
            None if signature.spec.transient && !hit.ongoing => {
                Some(format!("{} had stopped before the log ended", place()))
            }
            None => None,
        }
    }

    fn links<'r>(&self, signature: &'r Signature) -> Vec<Link<'r>> {
        let link = |(url, title, scope): (&'r str, Option<&'r str>, Option<&Conditions>)| {
            let mut seen_on = Vec::new();
            for (name, allowed) in scope.into_iter().flatten() {
                let is_version = matches!(self.rules.field(name)?.kind, FieldKind::Version(_));
                match satisfies(self.rules, self.fields, name, allowed.as_slice()) {
                    Some(true) => {}
                    Some(false) if !is_version => return None,
                    _ => seen_on.push(allowed.as_slice().join(" or ")),
                }
            }
            Some(Link {
                url,
                title,
                seen_on: (!seen_on.is_empty()).then(|| seen_on.join(", ")),
            })
        };
        let fits_role = |link: &Link| signature.spec.role == Role::Cause || !is_bug(link.url);
        signature
            .spec
            .links
            .iter()
            .map(|spec| spec.parts())
            .filter_map(link)
            .filter(fits_role)
            .collect()
    }
}

/// Whether a link leads to one bug or its fix, rather than to documentation.
fn is_bug(url: &str) -> bool {
    regex!(r"show_bug\.cgi|view\.php\?id=|/browse/[A-Z]|/(?:issues|pull)/[0-9]|bugzilla[^/]*/[0-9]")
        .is_match(url)
}
