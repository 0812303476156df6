//! A report and the rules give a diagnosis: the fields, and the known failures that it shows, best first.

mod answers;
use regex::regex;

pub mod check;
mod choice;
mod prose;
pub mod signatures;
mod version;

use indexmap::IndexMap;
use serde::Serialize;

use self::signatures::{Finding, Miss};
use crate::{
    report::{
        Report,
        post::{Line, Post, Voice},
        scan::Gap,
    },
    rules::{Field, FieldKind, Rules, schema::Role},
    text::clip,
};

/// How directly the report gives a value, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Answer,
    Title,
    Statement,
    PastedLog,
    Bundle,
    WholeLog,
    Mention,
    HiddenAnswer,
    /// Named only as where something worked.
    Aside,
}

impl Basis {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Answer => "the answer to the template's question",
            Self::Title => "named in the title",
            Self::Statement => "stated in the text",
            Self::PastedLog => "inferred from a pasted log or configuration",
            Self::Bundle => "read from the bundle",
            Self::WholeLog => "inferred from a log",
            Self::Mention | Self::Aside => "mentioned in the text",
            Self::HiddenAnswer => "typed into the template's comment",
        }
    }
}

/// A value for a field, and where the report gives it.
#[derive(Clone, Serialize)]
pub struct Reading {
    pub value: String,
    /// The others, when an answer lists several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_values: Vec<String>,
    pub basis: Basis,
    pub source: String,
    pub line: u64,
}

impl Reading {
    fn new(value: &str, basis: Basis, post: &Post, line: &Line) -> Self {
        Self {
            value: value.into(),
            more_values: Vec::new(),
            basis,
            source: post.source.clone(),
            line: line.number,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.value)
            .chain(&self.more_values)
            .map(String::as_str)
    }
}

/// How much of a free-text answer is shown as its field's value.
const LONGEST_TEXT_VALUE: usize = 80;

pub type Readings = IndexMap<String, Option<Reading>>;

pub struct Diagnosis<'r> {
    pub rules: &'r Rules,
    pub fields: Readings,
    pub findings: Vec<Finding<'r>>,
    /// Signatures that matched in part, and why they did not fire.
    pub misses: Vec<Miss>,
    /// Fields to ask for, should this be a failure report.
    lacking: Vec<&'r Field>,
    pub secrets: Vec<&'r str>,
    pub gaps: Vec<Gap>,
    /// Some attachment could be read.
    pub has_attachments: bool,
    /// The report shows a sign of the pack's subject.
    pub on_subject: bool,
    /// Clearly a failure report, and neither a request nor a question.
    pub is_failure: bool,
}

impl<'r> Diagnosis<'r> {
    /// `withdrawn` holds the ids of signatures that people have called wrong for this report.
    pub fn of(report: &Report, rules: &'r Rules, withdrawn: &[String]) -> Self {
        let on_subject = !rules.has_subject || report.scans().any(|scan| scan.shows_subject);
        let read = |field: &Field| match &field.kind {
            FieldKind::Choice(choice) => choice::read(report, field, choice, &rules.wording),
            FieldKind::Version(version) => version::Reader {
                field,
                version,
                wording: &rules.wording,
                is_on_subject: on_subject,
            }
            .read(report),
            FieldKind::Text => {
                let answer = answers::answer(report, field, &rules.wording)?;
                let text = crate::report::secrets::without_blobs(answer.text.trim());
                Some(Reading::new(
                    &clip(&text, LONGEST_TEXT_VALUE),
                    Basis::Answer,
                    answer.post,
                    answer.line,
                ))
            }
        };
        let fields: Readings = rules
            .fields
            .iter()
            .map(|field| (field.name.clone(), read(field)))
            .collect();
        let (findings, misses) = signatures::judge(report, rules, &fields, withdrawn);
        let lacks = |field: &&Field| {
            field.spec.ask_for.is_some()
                && fields[&field.name].is_none()
                && !report.shows(&field.ask_unless)
                && answers::is_owed(report, field, &rules.wording)
        };
        Self {
            rules,
            lacking: rules.fields.iter().filter(lacks).collect(),
            secrets: rules
                .secrets
                .iter()
                .filter(|secret| report.shows(&secret.any))
                .map(|secret| secret.id.as_str())
                .collect(),
            gaps: report.scans().flat_map(|scan| scan.gaps.clone()).collect(),
            has_attachments: report
                .attachments
                .iter()
                .any(|scan| scan.gaps.is_empty() || !scan.logs.is_empty()),
            on_subject,
            is_failure: !is_request(report, rules)
                && !is_advisory(report, rules)
                && (!findings.is_empty() || tells_of_failure(report, rules)),
            fields,
            findings,
            misses,
        }
    }

    pub fn value(&self, field: &str) -> Option<&str> {
        Some(&self.fields.get(field)?.as_ref()?.value)
    }

    /// A pack keeps to its subject.
    pub fn may_post(&self, from_pack: bool) -> bool {
        self.on_subject || !from_pack
    }

    /// The finding that a comment would lead with.
    pub fn lead(&self) -> Option<&Finding<'r>> {
        self.findings
            .iter()
            .find(|finding| self.may_post(finding.signature.from_pack))
    }

    pub fn cause(&self) -> Option<&Finding<'r>> {
        self.lead()
            .filter(|finding| finding.signature.spec.role == Role::Cause)
    }

    /// The required fields that a failure report lacks.
    pub fn missing(&self) -> impl Iterator<Item = &'r Field> {
        self.lacking
            .iter()
            .copied()
            .filter(|field| self.is_failure && self.may_post(field.from_pack))
    }
}

fn is_request(report: &Report, rules: &Rules) -> bool {
    let [title, body, ..] = report.posts.as_slice() else {
        return false;
    };
    let wording = &rules.wording;
    let title = title.lines.first().map_or("", |line| line.text.trim());
    let topic = regex!(r"^(?:\[[^\]]*\] *|[^ :]+: +)*").replace(title, "");
    // A heading such as "Is this a bug report or a feature request?" says nothing by being there.
    let headed_as_request = body
        .headings
        .iter()
        .any(|heading| wording.requests.starts(heading))
        || body
            .lines
            .first()
            .is_some_and(|line| line.section.is_empty() && wording.requests.starts(&line.text));
    let labelled_as_request = report
        .labels
        .iter()
        .any(|label| wording.requests.any_in(label) || label.ends_with("support"));
    let titled_as_request = wording
        .requests
        .starts(title.trim_start_matches(['[', '(']))
        || (wording.request_openers.starts(&topic) && !wording.failures.any_in(&topic));
    headed_as_request || labelled_as_request || titled_as_request || title.ends_with('?')
}

/// A security advisory describes a flaw in the code, whatever system it runs on.
fn is_advisory(report: &Report, rules: &Rules) -> bool {
    let advisories = &rules.wording.advisories;
    report.posts.iter().take(2).any(|post| {
        let mut prose = post.lines.iter().filter(|line| line.voice == Voice::Prose);
        post.headings
            .iter()
            .any(|heading| advisories.any_in(heading))
            || prose.any(|line| advisories.any_in(&line.text))
    })
}

/// Trouble in the title, or in the text a sentence that says so or an error line.
fn tells_of_failure(report: &Report, rules: &Rules) -> bool {
    let wording = &rules.wording;
    let tells = |line: &Line| match line.voice {
        Voice::Prose => wording.failures.any_in(&line.text),
        Voice::Code => is_error_line(&line.text),
        Voice::Hidden => false,
    };
    let mut title = report.posts.iter().take(1).flat_map(|title| &title.lines);
    title.any(|line| wording.troubles.any_in(&line.text))
        || report.posts.iter().flat_map(|post| &post.lines).any(tells)
}

/// Whether a program wrote this line to report an error.
pub fn is_error_line(line: &str) -> bool {
    regex!(r"(?-u)\b(?:ERROR?|FATAL?|FAILED|FAIL|SIG[A-Z]{3,4}|Traceback|panicked at|Segmentation fault|[Aa]ssertion:? fail|failed at)\b|(?:[Ee]rror|[Ff]atal|panic|Exception|[Ff]ailed)(?:\[\w+\])?: |level=(?:error|fatal)|^[EF]\d{4} |Assertion `")
    .is_match(line)
}
