//! A diagnosis for people, and for programs.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde_json::json;

use crate::{
    diagnosis::{Diagnosis, signatures::Finding},
    duplicates::related::Related,
    plan::{Plan, action::Action, marker},
    rules::schema::Role,
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Someone else's text, without the characters that would command a terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn quoted(out: &mut impl Write, comment: &str) -> io::Result<()> {
    marker::text(comment).lines().try_for_each(|line| {
        writeln!(
            out,
            "  {DIM}│{DIM:#}{}",
            format!(" {}", plain(line)).trim_end()
        )
    })
}

pub fn actions(out: &mut impl Write, actions: &[Action], were_applied: bool) -> io::Result<()> {
    if actions.is_empty() {
        return writeln!(out, "Nothing to change.");
    }
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}",
        if were_applied {
            "Done:"
        } else {
            "Plan (--apply carries it out):"
        }
    )?;
    actions
        .iter()
        .try_for_each(|action| writeln!(out, "  {}", plain(&action.to_string())))
}

pub struct Shown<'a> {
    pub name: &'a str,
    pub number: i64,
    pub diagnosis: &'a Diagnosis<'a>,
    pub related: &'a [Related],
    pub plan: &'a Plan,
}

impl Shown<'_> {
    pub fn json(&self, explain: bool) -> serde_json::Value {
        let Self {
            diagnosis, plan, ..
        } = self;
        let signature = |Finding {
                             signature,
                             evidence,
                             links,
                         }: &Finding| {
            let (spec, links) = (
                &signature.spec,
                links.iter().map(|link| link.url).collect::<Vec<_>>(),
            );
            json!({ "id": spec.id, "role": spec.role, "title": spec.title, "evidence": evidence, "links": links })
        };
        let fields: serde_json::Map<_, _> = diagnosis
            .fields
            .keys()
            .map(|name| (name.clone(), diagnosis.value(name).into()))
            .collect();
        let mut json = json!({
            "number": Some(self.number).filter(|&number| number != 0),
            "fields": fields,
            "missing": diagnosis.missing().into_iter().map(|field| &field.name).collect::<Vec<_>>(),
            "signatures": diagnosis.findings.iter().map(signature).collect::<Vec<_>>(),
            "secrets": diagnosis.secrets.iter().map(|secret| &secret.id).collect::<Vec<_>>(),
            "unread": diagnosis.gaps,
            "duplicates": self.related,
            "labels": plan.labels,
            "comment": plan.comment,
        });
        if explain {
            json["explain"] = json!({ "fields": diagnosis.fields, "misses": diagnosis.misses, "on_subject": diagnosis.on_subject, "is_failure": diagnosis.is_failure });
        }
        json
    }

    pub fn print(&self, out: &mut impl Write, explain: bool) -> io::Result<()> {
        let Self {
            diagnosis, plan, ..
        } = self;
        writeln!(out, "{BOLD}{}{BOLD:#}", plain(self.name))?;
        let width = diagnosis.fields.keys().map(String::len).fold(8, usize::max);
        let mut row = |style: Style, name: &str, text: &str, aside: &str| {
            let aside = if aside.is_empty() {
                String::new()
            } else {
                format!("  {DIM}{}{DIM:#}", plain(aside))
            };
            writeln!(
                out,
                "  {style}{name:width$}{style:#}  {}{aside}",
                plain(text)
            )
        };
        for (name, reading) in &diagnosis.fields {
            let origin = reading.iter().filter(|_| explain).map(|reading| {
                format!(
                    "{}:{}, {}",
                    reading.source,
                    reading.line,
                    reading.basis.describe()
                )
            });
            let values = reading.as_ref().map_or("not given".into(), |reading| {
                itertools::join(reading.values(), ", ")
            });
            row(DIM, name, &values, &origin.collect::<String>())?;
        }
        for Finding {
            signature,
            evidence,
            ..
        } in &diagnosis.findings
        {
            let (style, role) = if signature.spec.role == Role::Cause {
                (GOOD, "cause")
            } else {
                (DOUBT, "symptom")
            };
            row(style, role, &signature.spec.title, &signature.spec.id)?;
            for line in evidence.iter().take(if explain { usize::MAX } else { 1 }) {
                row(
                    DIM,
                    "",
                    &format!("{}:{}  {}", line.source, line.line, line.text),
                    "",
                )?;
            }
        }
        if diagnosis.findings.is_empty() {
            row(DIM, "cause", "no known failure", "")?;
        }
        for miss in diagnosis.misses.iter().filter(|_| explain) {
            row(DIM, "not", &format!("{}: {}", miss.id, miss.reason), "")?;
        }
        for secret in &diagnosis.secrets {
            row(
                BAD,
                "secret",
                &format!("the report holds {}; rotate it", secret.name),
                "",
            )?;
        }
        for gap in &diagnosis.gaps {
            row(
                DOUBT,
                "unread",
                &format!("{}: {}", gap.source, gap.reason),
                "",
            )?;
        }
        let has_found =
            !diagnosis.findings.is_empty() || diagnosis.fields.values().any(Option::is_some);
        if !diagnosis.on_subject && (explain || has_found) {
            row(
                DIM,
                "silent",
                "the report is not on the pack's subject, so nothing from the pack is posted; --rules names other rules",
                "",
            )?;
        }
        row(
            DIM,
            "labels",
            &if plan.labels.is_empty() {
                "none".into()
            } else {
                plan.labels.join(", ")
            },
            "",
        )?;
        match &plan.comment {
            Some(comment) => writeln!(out).and_then(|()| quoted(out, comment)),
            None => row(DIM, "comment", "none", ""),
        }
    }
}
