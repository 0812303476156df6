//! A field's value, with where the report gives it and how directly.

use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    report::{
        Report,
        log::LogKind,
        post::{Line, Post},
    },
    rules::ProbeId,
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
    Default,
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
            Self::Default => "the rules' default",
        }
    }
}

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

/// Each field's reading by the field's name, or `None` where the report does not tell.
pub type Readings = IndexMap<String, Option<Reading>>;

impl Reading {
    pub(super) fn new(value: &str, basis: Basis, post: &Post, line: &Line) -> Self {
        Self {
            value: value.into(),
            more_values: Vec::new(),
            basis,
            source: post.kind.to_string(),
            line: line.number,
        }
    }

    /// A value that stands nowhere in the report.
    pub(super) fn assumed(value: &str) -> Self {
        Self {
            value: value.into(),
            more_values: Vec::new(),
            basis: Basis::Default,
            source: "rules".into(),
            line: 0,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.value)
            .chain(&self.more_values)
            .map(String::as_str)
    }
}

/// Each log's last match of a clue, with what it captured as the value.
pub(super) fn clue_readings(report: &Report, probe: ProbeId) -> impl Iterator<Item = Reading> {
    report
        .scans()
        .flat_map(|scan| &scan.logs)
        .filter_map(move |log| {
            let hit = log.hits.get(&probe)?;
            let basis = match log.kind {
                LogKind::Pasted => Basis::PastedLog,
                LogKind::State => Basis::Bundle,
                LogKind::Whole => Basis::WholeLog,
            };
            Some(Reading {
                value: hit.text.clone(),
                more_values: Vec::new(),
                basis,
                source: log.source.clone(),
                line: hit.line,
            })
        })
}
