//! One pattern: plain text with wildcards, or a regex.

use std::{ops::Range, sync::OnceLock};

use memchr::memmem::{self, Finder};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::anchors::{self, SHORTEST_ANCHOR};
use crate::text::{
    normal::clean,
    page::{Page, squeeze},
};

/// The most that `*` stands for, in squeezed bytes.
const WILDCARD_REACH: usize = 2048;
const REGEX_SIZE_LIMIT: usize = 1 << 20;

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a pattern: 'plain text with *' or { regex = '…' }"
)]
pub enum PatternSpec {
    Plain(String),
    Regex { regex: String },
}

impl PatternSpec {
    pub fn source(&self) -> &str {
        let (Self::Plain(source) | Self::Regex { regex: source }) = self;
        source
    }
}

#[derive(Clone)]
pub struct Pattern {
    pub source: String,
    /// One of these is in the squeezed form of every match. Empty when no such text is known.
    pub anchors: Vec<Vec<u8>>,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    /// The squeezed text between the wildcards, on either side of the anchor.
    Plain {
        before: Vec<Finder<'static>>,
        after: Vec<Finder<'static>>,
    },
    /// Compiled when its anchor first turns up, which for most reports is never.
    Regex {
        compiled: OnceLock<Result<Regex, regex::Error>>,
        literals: Vec<Finder<'static>>,
    },
}

pub struct Match {
    /// In the page's squeezed text.
    pub span: Range<usize>,
    /// What a regex's first group took, for each time that it matched the row.
    pub values: Vec<String>,
}

impl Pattern {
    pub fn new(spec: &PatternSpec) -> Result<Self, String> {
        let (anchors, kind) = match spec {
            PatternSpec::Plain(text) => {
                let mut before: Vec<_> = text
                    .split('*')
                    .map(|piece| squeeze(piece.as_bytes()))
                    .collect();
                before.retain(|piece| !piece.is_empty());
                let longest = (0..before.len()).max_by_key(|&index| before[index].len());
                let longest = longest
                    .filter(|&index| before[index].len() >= SHORTEST_ANCHOR)
                    .ok_or(MATCHES_EVERYTHING)?;
                let mut after = before.split_off(longest);
                (
                    vec![after.remove(0)],
                    Kind::Plain {
                        before: finders(before),
                        after: finders(after),
                    },
                )
            }
            PatternSpec::Regex { regex } => {
                let mut parser = regex_syntax::ParserBuilder::new()
                    .unicode(false)
                    .utf8(false)
                    .build();
                let syntax = parser
                    .parse(regex.trim_start_matches("(?i)"))
                    .map_err(|error| describe(&error))?;
                if syntax
                    .properties()
                    .minimum_len()
                    .is_some_and(|length| length < SHORTEST_ANCHOR)
                {
                    return Err(MATCHES_EVERYTHING.into());
                }
                (
                    anchors::required(&syntax).unwrap_or_default(),
                    Kind::Regex {
                        compiled: OnceLock::new(),
                        literals: finders(anchors::literals(&syntax)),
                    },
                )
            }
        };
        Ok(Self {
            source: spec.source().to_owned(),
            anchors,
            kind,
        })
    }

    /// Compiles a regex now, so that one that is too large is reported rather than silent.
    pub fn verify(&self) -> Result<(), String> {
        match self.regex() {
            Some(Err(error)) => Err(error.to_string()),
            _ => Ok(()),
        }
    }

    fn regex(&self) -> Option<&Result<Regex, regex::Error>> {
        let Kind::Regex { compiled, .. } = &self.kind else {
            return None;
        };
        Some(compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(&self.source);
            builder
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .size_limit(REGEX_SIZE_LIMIT)
                .build()
        }))
    }

    pub fn is_regex(&self) -> bool {
        matches!(self.kind, Kind::Regex { .. })
    }

    /// Tries the pattern where its anchor stands, at squeezed offset `at`.
    pub fn match_at(&self, page: &Page, at: usize) -> Option<Match> {
        match &self.kind {
            Kind::Plain { before, after } => {
                let mut start = at;
                for piece in before.iter().rev() {
                    start = find_before(page, start, piece)?;
                }
                let mut end = at + self.anchors[0].len();
                for piece in after {
                    end = find_after(page, end, piece)?;
                }
                Some(Match {
                    span: start..end,
                    values: Vec::new(),
                })
            }
            Kind::Regex { literals, .. } => {
                let row = page.row_at(at);
                // Each test costs more than the one before it, and most candidates fail the first.
                if !holds_all(page, page.surroundings(row), literals)
                    || !holds_all(page, page.record(row), literals)
                {
                    return None;
                }
                let values = captures_on_row(self.regex()?.as_ref().ok()?, page, row);
                if values.is_empty() {
                    None
                } else {
                    Some(Match {
                        span: at..at + 1,
                        values,
                    })
                }
            }
        }
    }

    /// Whether the pattern is anywhere in a short text.
    pub fn is_in(&self, text: &[u8]) -> bool {
        let page = Page::new(text);
        let found = |at| self.match_at(&page, at).is_some();
        match self.anchors.as_slice() {
            [] => page.row_starts().any(found),
            anchors => anchors
                .iter()
                .flat_map(|anchor| memmem::find_iter(page.squeezed(), anchor))
                .any(found),
        }
    }
}

const MATCHES_EVERYTHING: &str =
    "it matches nearly everything; keep at least three characters of the message in it";

/// Whether the rows hold each of the literals, in order.
fn holds_all(page: &Page, rows: Range<usize>, literals: &[Finder]) -> bool {
    let mut text = &page.squeezed()[page.squeezed_span(rows)];
    for literal in literals {
        let Some(at) = literal.find(text) else {
            return false;
        };
        text = &text[at + literal.needle().len()..];
    }
    true
}

/// Runs a regex on the row's whole record, and gives the value of each match that touches the row.
fn captures_on_row(regex: &Regex, page: &Page, row: usize) -> Vec<String> {
    let record = page.record(row);
    let text = clean(page.text(record.clone()));
    if !regex.is_match(&text) {
        return Vec::new();
    }
    let row_start = clean(page.text(record.start..row)).len();
    let row_end = text
        .len()
        .saturating_sub(clean(page.text(row + 1..record.end)).len());
    let mut values = Vec::new();
    for found in regex.captures_iter(&text) {
        let whole = found.get_match();
        if whole.start() < row_end && whole.end() > row_start {
            let first_group = found.iter().skip(1).flatten().next();
            values.push(
                String::from_utf8_lossy(first_group.unwrap_or(whole).as_bytes()).into_owned(),
            );
        }
    }
    values
}

fn describe(error: &regex_syntax::Error) -> String {
    let detail = error.to_string();
    let reason = detail
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    format!("{reason}; escape it with a backslash, or use plain text")
}

/// Where `piece` ends, if it starts in the record that goes on at `start`.
fn find_after(page: &Page, start: usize, piece: &Finder) -> Option<usize> {
    let reach = (start + WILDCARD_REACH).min(page.squeezed().len());
    let at = start + piece.find(&page.squeezed()[start..reach])?;
    (at < page.squeezed_span(page.record(page.row_at(start - 1))).end)
        .then_some(at + piece.needle().len())
}

/// Where `piece` starts, if it ends in the record that goes on at `end`.
fn find_before(page: &Page, end: usize, piece: &Finder) -> Option<usize> {
    let reach = end.saturating_sub(WILDCARD_REACH);
    let at = reach + piece.find_iter(&page.squeezed()[reach..end]).last()?;
    (at + piece.needle().len() > page.squeezed_span(page.record(page.row_at(end))).start)
        .then_some(at)
}

fn finders(pieces: impl IntoIterator<Item = Vec<u8>>) -> Vec<Finder<'static>> {
    pieces
        .into_iter()
        .map(|piece| Finder::new(&piece).into_owned())
        .collect()
}
