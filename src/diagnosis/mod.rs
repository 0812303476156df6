//! A report and the rules give a diagnosis: the fields, and the known failures that it shows, best first.

mod answers;
mod choice;
mod conditions;
pub mod errors;
pub mod examples;
pub mod genre;
mod prose;
pub mod questions;
pub mod reading;
mod responses;
pub mod signatures;
mod version;

use self::{
    conditions::Facts,
    errors::FoundError,
    questions::Material,
    reading::{Reading, Readings},
    signatures::{Finding, Miss},
};
use crate::{
    report::{Report, health::Unhealthy, scan::Gap},
    rules::{
        Field, FieldKind, Rules, Secret,
        responses::ResponseSpec,
        schema::{EvidenceSpec, Role, Variants},
    },
};

#[derive(Clone)]
pub struct Diagnosis<'r> {
    pub rules: &'r Rules,
    pub fields: Readings,
    pub findings: Vec<Finding<'r>>,
    /// Signatures that matched in part, and why they did not fire.
    pub misses: Vec<Miss>,
    /// Those that fit the report. Some of them also wait for a collaborator's label.
    pub responses: Vec<&'r ResponseSpec>,
    /// Fields to ask for, should this be a failure report.
    lacking: Vec<&'r Field>,
    pub secrets: Vec<&'r Secret>,
    pub gaps: Vec<Gap>,
    /// The attachments' error lines that the reporter has not pasted.
    pub unseen_errors: Vec<FoundError>,
    pub unhealthy: Vec<Unhealthy>,
    material: Material,
    /// What to ask for, should it have no log.
    fitting_request: Option<&'r EvidenceSpec>,
    /// Someone has replied `/firstlook wrong`.
    pub was_called_wrong: bool,
    /// The report shows a sign of the pack's subject.
    pub on_subject: bool,
    /// Clearly a failure report, and neither a request nor a question.
    pub is_failure: bool,
}

impl<'r> Diagnosis<'r> {
    /// `withdrawn` holds the ids of signatures that people have called wrong for this report.
    pub fn of(report: &Report, rules: &'r Rules, withdrawn: &[String]) -> Self {
        let fields = read_fields(report, rules);
        let judgement = signatures::judge(report, rules, &fields, withdrawn);
        let facts = Facts {
            rules,
            fields: &fields,
        };
        let is_lacking = |field: &&Field| {
            facts.choose(&field.spec.ask_for).is_some()
                && fields.get(&field.name).is_some_and(Option::is_none)
                && !report.shows(&field.ask_unless)
                && answers::is_owed(report, field, &rules.wording)
        };
        let shows_failure =
            !judgement.findings.is_empty() || genre::tells_of_failure(report, &rules.wording);
        Self {
            rules,
            responses: responses::fitting(report, facts, rules.responses()),
            lacking: rules.fields.iter().filter(is_lacking).collect(),
            secrets: rules
                .secrets
                .iter()
                .filter(|secret| report.shows(&secret.any))
                .collect(),
            gaps: report.scans().flat_map(|scan| scan.gaps.clone()).collect(),
            unseen_errors: errors::unseen(report, rules),
            unhealthy: report
                .scans()
                .flat_map(|scan| scan.unhealthy.clone())
                .collect(),
            material: Material::of(report, rules),
            fitting_request: questions::fitting_request(report, rules, facts),
            was_called_wrong: !withdrawn.is_empty(),
            on_subject: is_on_subject(report, rules),
            is_failure: shows_failure && !genre::is_other_than_failure(report, &rules.wording),
            fields,
            findings: judgement.findings,
            misses: judgement.misses,
        }
    }

    pub fn reading(&self, field: &str) -> Option<&Reading> {
        self.fields.get(field)?.as_ref()
    }

    pub fn value(&self, field: &str) -> Option<&str> {
        Some(&self.reading(field)?.value)
    }

    /// The one of a rule's texts that fits this report.
    pub fn choose(&self, variants: &'r Variants) -> Option<&'r str> {
        let facts = Facts {
            rules: self.rules,
            fields: &self.fields,
        };
        facts.choose(variants)
    }

    /// The responses that the report alone calls for.
    pub fn responses_to_report(&self) -> impl Iterator<Item = &'r ResponseSpec> {
        self.responses
            .iter()
            .copied()
            .filter(|response| response.labelled.is_none())
    }

    /// The fields that may be posted about. A pack keeps to its subject.
    pub fn postable_fields(&self) -> impl Iterator<Item = &'r Field> {
        self.rules
            .fields
            .iter()
            .filter(|field| self.on_subject || !field.from_pack)
    }

    /// The same for the findings, best first.
    pub fn postable_findings(&self) -> impl Iterator<Item = &Finding<'r>> {
        self.findings
            .iter()
            .filter(|finding| self.on_subject || !finding.signature.from_pack)
    }

    /// The finding that a comment would lead with.
    pub fn lead(&self) -> Option<&Finding<'r>> {
        self.postable_findings().next()
    }

    /// Why the report gets no comment, should it get none.
    pub fn reason_for_silence(&self) -> &'static str {
        if self.lead().is_some() {
            "the rules allow no comment here, or none on reports by this author"
        } else if !self.on_subject && !self.findings.is_empty() {
            "the report does not mention the product that the matching rules are about"
        } else if self.is_failure {
            "no known failure or stock reply matches, no earlier issue is similar enough, and the report lacks nothing that the rules ask for"
        } else {
            "no known failure or stock reply matches, no earlier issue is similar enough, and it does not read as a failure report"
        }
    }

    /// The leading finding, unless it is only a symptom.
    pub fn cause(&self) -> Option<&Finding<'r>> {
        self.lead()
            .filter(|finding| finding.signature.spec.role == Role::Cause)
    }
}

fn is_on_subject(report: &Report, rules: &Rules) -> bool {
    !rules.has_subject || report.scans().any(|scan| scan.shows_subject)
}

fn read_fields(report: &Report, rules: &Rules) -> Readings {
    let wording = &rules.wording;
    let is_on_subject = is_on_subject(report, rules);
    let mut readings = Readings::new();
    for field in &rules.fields {
        let so_far = Facts {
            rules,
            fields: &readings,
        };
        if !so_far.meet(&field.spec.needs) {
            continue;
        }
        let mut reading = match &field.kind {
            FieldKind::Choice(choice) => choice::read(report, field, choice, rules),
            FieldKind::Version(version) => version::Reader {
                field,
                version,
                wording,
                is_on_subject,
            }
            .read(report),
            FieldKind::Text => answers::read_text(report, field, wording),
        };
        if reading.is_none() && (is_on_subject || !field.from_pack) {
            reading = field.spec.default.as_deref().map(Reading::assumed);
        }
        readings.insert(field.name.clone(), reading);
    }
    readings
}
