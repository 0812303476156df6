//! A diagnosis for people, and for programs.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;
use serde_json::{Value, json};

use super::show::{BAD, BOLD, DIM, DOUBT, GOOD, plain, quoted};
use crate::{
    diagnosis::{Diagnosis, errors::FoundError, signatures::Finding},
    duplicates::related::Related,
    plan::{attached::duration, execution::Plan},
    report::health::Unhealthy,
    rules::schema::Role,
    text::count,
};

const NARROWEST_NAMES: usize = 9;
/// How many errors and unhealthy objects are printed without `--explain`.
const MOST_BRIEF_ROWS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    /// With where each field came from, all the evidence, and the near misses.
    Explained,
}

pub struct DiagnosisView<'a> {
    pub number: Option<i64>,
    pub diagnosis: &'a Diagnosis<'a>,
    pub errors: &'a [FoundError],
    pub related: &'a [Related],
    /// How many other issues were searched, where that is not plain.
    pub searched: Option<usize>,
    pub plan: &'a Plan,
    pub detail: Detail,
}

/// One line for people.
struct PrintedRow {
    style: Style,
    name: String,
    text: String,
    aside: Option<String>,
}

impl PrintedRow {
    fn new(style: Style, name: &str, text: impl Into<String>) -> Self {
        Self {
            style,
            name: name.into(),
            text: text.into(),
            aside: None,
        }
    }
}

fn finding_json(finding: &Finding) -> Value {
    let spec = &finding.signature.spec;
    let links = finding.links.iter().map(|link| link.url).collect_vec();
    json!({ "id": spec.id, "role": spec.role, "title": spec.title, "evidence": finding.evidence, "links": links })
}

fn unhealthy_json(object: &Unhealthy) -> Value {
    json!({
        "kind": object.kind,
        "name": object.name,
        "namespace": object.namespace,
        "problem": object.problem(),
        "minutes": object.minutes,
        "source": object.source,
    })
}

impl DiagnosisView<'_> {
    pub fn json(&self) -> Value {
        let diagnosis = self.diagnosis;
        let mut fields = serde_json::Map::new();
        for name in diagnosis.fields.keys() {
            fields.insert(name.clone(), diagnosis.value(name).into());
        }
        let mut json = json!({
            "number": self.number,
            "fields": fields,
            "missing": diagnosis.missing(),
            "signatures": diagnosis.findings.iter().map(finding_json).collect_vec(),
            "responses": diagnosis.responses_to_report().map(|response| &response.id).collect_vec(),
            "errors": self.errors,
            "unhealthy": diagnosis.unhealthy.iter().map(unhealthy_json).collect_vec(),
            "secrets": diagnosis.secrets.iter().map(|secret| &secret.id).collect_vec(),
            "unread": diagnosis.gaps,
            "duplicates": self.related,
            "labels": self.plan.labels,
            "comment": self.plan.comment,
        });
        if let Some(searched) = self.searched {
            json["searched"] = searched.into();
        }
        if self.detail == Detail::Explained {
            json["explain"] = json!({
                "fields": diagnosis.fields,
                "misses": diagnosis.misses,
                "on_subject": diagnosis.on_subject,
                "is_failure": diagnosis.is_failure,
            });
        }
        json
    }

    pub fn print(&self, heading: &str, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#}", plain(heading))?;
        let width = self
            .diagnosis
            .fields
            .keys()
            .map(String::len)
            .fold(NARROWEST_NAMES, usize::max);
        let rows = [
            self.field_rows(),
            self.finding_rows(),
            self.unhealthy_rows(),
            self.error_rows(),
            self.related_rows(),
            self.closing_rows(),
        ];
        for PrintedRow {
            style,
            name,
            text,
            aside,
        } in rows.into_iter().flatten()
        {
            write!(out, "  {style}{name:width$}{style:#}  {}", plain(&text))?;
            if let Some(aside) = aside {
                write!(out, "  {DIM}{}{DIM:#}", plain(&aside))?;
            }
            writeln!(out)?;
        }
        if let Some(comment) = &self.plan.comment {
            writeln!(out)?;
            quoted(out, comment)?;
        }
        Ok(())
    }

    fn field_rows(&self) -> Vec<PrintedRow> {
        let mut rows = Vec::new();
        for (name, reading) in &self.diagnosis.fields {
            let Some(reading) = reading else {
                rows.push(PrintedRow::new(DIM, name, "not given"));
                continue;
            };
            let mut row = PrintedRow::new(DIM, name, itertools::join(reading.values(), ", "));
            if self.detail == Detail::Explained {
                row.aside = Some(format!(
                    "{}:{}, {}",
                    reading.source,
                    reading.line,
                    reading.basis.describe()
                ));
            }
            rows.push(row);
        }
        rows
    }

    fn finding_rows(&self) -> Vec<PrintedRow> {
        let is_explained = self.detail == Detail::Explained;
        let most_evidence = if is_explained { usize::MAX } else { 1 };
        let mut rows = Vec::new();
        for finding in &self.diagnosis.findings {
            let spec = &finding.signature.spec;
            let row = if spec.role == Role::Cause {
                PrintedRow::new(GOOD, "cause", &spec.title)
            } else {
                PrintedRow::new(DOUBT, "symptom", &spec.title)
            };
            rows.push(PrintedRow {
                aside: Some(spec.id.clone()),
                ..row
            });
            for evidence in finding.evidence.iter().take(most_evidence) {
                rows.push(PrintedRow::new(
                    DIM,
                    "",
                    format!("{}:{}  {}", evidence.source, evidence.line, evidence.text),
                ));
            }
        }
        if rows.is_empty() {
            rows.push(PrintedRow::new(DIM, "cause", "no known failure"));
        }
        if is_explained {
            for miss in &self.diagnosis.misses {
                rows.push(PrintedRow::new(
                    DIM,
                    "rejected",
                    format!("{}: {}", miss.id, miss.reason),
                ));
            }
        }
        rows
    }

    fn most_rows(&self) -> usize {
        match self.detail {
            Detail::Brief => MOST_BRIEF_ROWS,
            Detail::Explained => usize::MAX,
        }
    }

    fn unhealthy_rows(&self) -> Vec<PrintedRow> {
        let mut rows = Vec::new();
        for object in self.diagnosis.unhealthy.iter().take(self.most_rows()) {
            let text = format!("{} {} is {}", object.kind, object.full_name(), object.state);
            rows.push(PrintedRow {
                aside: object
                    .minutes
                    .map(|minutes| format!("for {}", duration(minutes))),
                ..PrintedRow::new(BAD, "unhealthy", text)
            });
        }
        rows
    }

    /// They are printed only on request beside a signature's evidence, or if their log did not fail.
    fn error_rows(&self) -> Vec<PrintedRow> {
        let mut rows = Vec::new();
        for error in self.errors.iter().take(self.most_rows()) {
            let is_news = self.diagnosis.findings.is_empty() && !error.may_be_noise;
            if is_news || self.detail == Detail::Explained {
                let text = format!("{}:{}  {}", error.source, error.line, error.text);
                rows.push(PrintedRow::new(DIM, "error", text));
            }
        }
        rows
    }

    fn related_rows(&self) -> Vec<PrintedRow> {
        let mut rows = Vec::new();
        for other in self.related {
            if other.suggested || self.detail == Detail::Explained {
                rows.push(PrintedRow {
                    aside: Some(format!("score {:.2}", other.score)),
                    ..PrintedRow::new(
                        DIM,
                        "earlier",
                        format!("{}, {}", other.name, other.describe_reason()),
                    )
                });
            }
        }
        match self.searched {
            _ if !rows.is_empty() => {}
            Some(0) => rows.push(PrintedRow::new(
                DIM,
                "earlier",
                "no issues were searched; add --history or --synced to search some",
            )),
            Some(searched) => rows.push(PrintedRow::new(
                DIM,
                "earlier",
                format!(
                    "nothing similar was found among {}",
                    count(searched, "issue")
                ),
            )),
            None => {}
        }
        rows
    }

    /// Warnings, and what would be posted.
    fn closing_rows(&self) -> Vec<PrintedRow> {
        let Self {
            diagnosis, plan, ..
        } = self;
        let mut rows = Vec::new();
        for secret in &diagnosis.secrets {
            rows.push(PrintedRow::new(
                BAD,
                "secret",
                format!("the report holds {}; rotate it", secret.name),
            ));
        }
        for gap in &diagnosis.gaps {
            rows.push(PrintedRow::new(
                DOUBT,
                "unread",
                format!("{}: {}", gap.source, gap.reason),
            ));
        }
        let has_found =
            !diagnosis.findings.is_empty() || diagnosis.fields.values().any(Option::is_some);
        if !diagnosis.on_subject && (self.detail == Detail::Explained || has_found) {
            let text = "the report does not mention the product that these rules are about, so they post nothing; use --rules to choose other rules";
            rows.push(PrintedRow::new(DIM, "no comment", text));
        }
        let labels = if plan.labels.is_empty() {
            "none".into()
        } else {
            plan.labels.join(", ")
        };
        rows.push(PrintedRow::new(DIM, "labels", labels));
        if plan.comment.is_none() {
            let text = match self.detail {
                Detail::Brief => "none".into(),
                Detail::Explained => format!("none, because {}", diagnosis.reason_for_silence()),
            };
            rows.push(PrintedRow::new(DIM, "comment", text));
        }
        rows
    }
}
