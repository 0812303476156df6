//! Decides which signatures a report shows, and says of the near ones why they did not fire.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use regex::regex;
use serde::Serialize;

use super::{conditions::Facts, reading::Readings};
use crate::{
    report::{
        Report,
        log::{Hit, Log, LogKind},
        scan::Scan,
    },
    rules::{
        FieldKind, ProbeId, Rules, Signature,
        schema::{Conditions, LinkSpec, Role},
    },
};

const MOST_EVIDENCE_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Post,
    Attachment,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Evidence {
    pub source: String,
    pub line: u64,
    pub text: String,
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    log_kind: LogKind,
}

#[derive(Clone)]
pub struct Link<'r> {
    pub url: &'r str,
    pub title: Option<&'r str>,
    /// The versions that the link is for, when the report's is not known to be among them.
    pub seen_on: Option<String>,
}

/// A signature that fired.
#[derive(Clone)]
pub struct Finding<'r> {
    pub signature: &'r Signature,
    /// Never empty.
    pub evidence: Vec<Evidence>,
    pub links: Vec<Link<'r>>,
}

/// A signature that matched in part.
#[derive(Clone, Serialize)]
pub struct Miss {
    pub id: String,
    pub reason: String,
}

pub(super) struct Judgement<'r> {
    /// Best first.
    pub findings: Vec<Finding<'r>>,
    pub misses: Vec<Miss>,
}

pub(super) fn judge<'r>(
    report: &Report,
    rules: &'r Rules,
    fields: &Readings,
    withdrawn: &[String],
) -> Judgement<'r> {
    let judge = Judge::new(report, rules, fields);
    let mut fired = Vec::new();
    let mut misses = Vec::new();
    for signature in &rules.signatures {
        if signature
            .evidence_probes()
            .all(|probe| judge.matches_of(probe).is_empty())
        {
            continue;
        }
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

    let fired_specs = fired
        .iter()
        .map(|finding| &finding.signature.spec)
        .collect_vec();
    let mut findings = Vec::new();
    for finding in fired {
        let id = finding.signature.spec.id.clone();
        if let Some(better) = fired_specs
            .iter()
            .find(|other| other.supersedes.contains(&id))
        {
            misses.push(Miss {
                id,
                reason: format!("{} supersedes it", better.id),
            });
        } else if withdrawn.contains(&id) {
            misses.push(Miss {
                id,
                reason: "it was withdrawn as wrong".into(),
            });
        } else {
            findings.push(finding);
        }
    }
    // Causes before symptoms, then what the reporter chose before what a whole log holds.
    findings.sort_by_key(|finding| {
        (
            finding.signature.spec.role,
            finding.evidence[0].log_kind != LogKind::Pasted,
        )
    });
    Judgement { findings, misses }
}

/// A probe's last match in one log.
#[derive(Clone, Copy)]
struct LogMatch<'a> {
    log: &'a Log,
    hit: &'a Hit,
    origin: Origin,
}

impl LogMatch<'_> {
    fn evidence(self) -> Evidence {
        Evidence {
            source: self.log.source.clone(),
            line: self.hit.line,
            text: self.hit.text.clone(),
            origin: self.origin,
            log_kind: self.log.kind,
        }
    }
}

struct Judge<'a> {
    rules: &'a Rules,
    report: &'a Report,
    facts: Facts<'a>,
    matches: HashMap<ProbeId, Vec<LogMatch<'a>>>,
}

impl<'a> Judge<'a> {
    fn new(report: &'a Report, rules: &'a Rules, fields: &'a Readings) -> Self {
        let mut judge = Self {
            rules,
            report,
            facts: Facts { rules, fields },
            matches: HashMap::new(),
        };
        for post in &report.posts {
            judge.add_matches(&post.scan, Origin::Post);
        }
        for attachment in &report.attachments {
            judge.add_matches(attachment, Origin::Attachment);
        }
        judge
    }

    fn add_matches(&mut self, scan: &'a Scan, origin: Origin) {
        for log in &scan.logs {
            for (&probe, hit) in &log.hits {
                self.matches
                    .entry(probe)
                    .or_default()
                    .push(LogMatch { log, hit, origin });
            }
        }
    }

    fn matches_of(&self, probe: ProbeId) -> &[LogMatch<'a>] {
        self.matches.get(&probe).map_or(&[], Vec::as_slice)
    }

    fn pattern(&self, probe: ProbeId) -> &str {
        &self.rules.probes[probe].pattern.source
    }

    /// The lines that show the signature, or the reason why it does not fire.
    fn evidence(&self, signature: &Signature) -> Result<Vec<Evidence>, String> {
        if signature.spec.answered_in == Some(self.report.number) {
            return Err("its answer is from this very issue".into());
        }
        self.check_unless(signature)?;
        self.check_conditions(signature)?;
        self.check_items(signature)?;
        let mut matches = Vec::new();
        if !signature.any.is_empty() {
            matches.extend(self.standing_matches(signature, &signature.any)?);
        }
        for &probe in &signature.all {
            matches.extend(self.standing_matches(signature, &[probe])?);
        }
        let distinct = matches
            .into_iter()
            .unique_by(|found| (&found.log.source, found.hit.line));
        Ok(distinct
            .take(MOST_EVIDENCE_LINES)
            .map(LogMatch::evidence)
            .collect())
    }

    fn check_unless(&self, signature: &Signature) -> Result<(), String> {
        // What has long passed in a log neither shows a transient failure nor rules one out.
        let counts = |found: &LogMatch| found.hit.ongoing || !signature.spec.transient;
        for &probe in &signature.unless {
            if self.matches_of(probe).iter().any(counts) {
                return Err(format!(
                    "the report also has `{}`, which rules it out",
                    self.pattern(probe)
                ));
            }
        }
        Ok(())
    }

    fn check_items(&self, signature: &Signature) -> Result<(), String> {
        let items = |probes: &[ProbeId]| {
            let places = self
                .report
                .scans()
                .flat_map(|scan| probes.iter().map(move |probe| (scan, probe)));
            let sets = places.filter_map(|(scan, probe)| scan.items.get(probe));
            sets.flatten().copied().collect::<HashSet<u32>>()
        };
        let failing = items(&signature.failing_items);
        if !failing.is_empty() && failing.is_subset(&items(&signature.settled_items)) {
            return Err("each item that failed is also shown as settled".into());
        }
        Ok(())
    }

    /// `when` holds unless the report says otherwise, while `needs` holds only if the report says so.
    fn check_conditions(&self, signature: &Signature) -> Result<(), String> {
        for (name, allowed) in &signature.spec.when {
            if self.facts.contradict(name, allowed.as_slice()) {
                return Err(self.facts.describe_mismatch(name, allowed.as_slice()));
            }
        }
        for (name, allowed) in &signature.spec.needs {
            if self.facts.satisfies(name, allowed.as_slice()) != Some(true) {
                return Err(self.facts.describe_mismatch(name, allowed.as_slice()));
            }
        }
        Ok(())
    }

    /// The matches of any of these probes whose failure has not passed, the most telling first.
    fn standing_matches(
        &self,
        signature: &Signature,
        probes: &[ProbeId],
    ) -> Result<Vec<LogMatch<'a>>, String> {
        let mut standing = Vec::new();
        let mut first_reason = None;
        for &found in probes.iter().flat_map(|&probe| self.matches_of(probe)) {
            match self.why_passed(signature, found) {
                Some(reason) => first_reason = first_reason.or(Some(reason)),
                None => standing.push(found),
            }
        }
        if standing.is_empty() {
            return Err(first_reason
                .unwrap_or_else(|| format!("the report lacks `{}`", self.pattern(probes[0]))));
        }
        standing.sort_by_key(|found| found.log.kind);
        Ok(standing)
    }

    /// Why this match is a failure that passed, if it is.
    fn why_passed(
        &self,
        signature: &Signature,
        LogMatch { log, hit, .. }: LogMatch,
    ) -> Option<String> {
        let place = format!("{}:{}", log.source, hit.line);
        let mut signs_of_success = signature
            .passed
            .iter()
            .chain(&self.rules.success)
            .filter_map(|probe| log.hits.get(probe));
        if let Some(sign) = signs_of_success.find(|sign| sign.line > hit.line) {
            return Some(format!("{place} passed, as line {} shows", sign.line));
        }
        let last_failure = signature
            .evidence_probes()
            .filter_map(|probe| log.hits.get(&probe))
            .max_by_key(|other| other.line);
        if last_failure.is_some_and(|last| last.recovered) {
            return Some(format!("{place} was followed by a recovery"));
        }
        if signature.spec.transient && !hit.ongoing {
            return Some(format!("{place} had stopped before the log ended"));
        }
        None
    }

    fn links<'r>(&self, signature: &'r Signature) -> Vec<Link<'r>> {
        let mut links = Vec::new();
        for spec in &signature.spec.links {
            // Many bugs share a symptom, so it points to none of them.
            if signature.spec.role == Role::Cause || !is_bug(spec.url()) {
                links.extend(self.link(spec));
            }
        }
        links
    }

    /// `None` for a link that is for another platform. One for another version is still worth showing, and so
    /// is a bug where the report does not tell its platform.
    fn link<'r>(&self, spec: &'r LinkSpec) -> Option<Link<'r>> {
        let mut seen_on = Vec::new();
        for (name, allowed) in spec.scope().unwrap_or(&Conditions::new()) {
            let is_version = matches!(self.rules.field(name)?.kind, FieldKind::Version(_));
            match self.facts.satisfies(name, allowed.as_slice()) {
                Some(true) => {}
                Some(false) if !is_version => return None,
                None if !is_version && !is_bug(spec.url()) => return None,
                _ => seen_on.push(allowed.as_slice().join(" or ")),
            }
        }
        let seen_on = if seen_on.is_empty() {
            None
        } else {
            Some(seen_on.join(", "))
        };
        Some(Link {
            url: spec.url(),
            title: spec.title(),
            seen_on,
        })
    }
}

/// Whether a link leads to one bug or its fix, rather than to documentation.
fn is_bug(url: &str) -> bool {
    regex!(r"show_bug\.cgi|view\.php\?id=|/browse/[A-Z]|/(?:issues|pull)/[0-9]|bugzilla[^/]*/[0-9]")
        .is_match(url)
}
