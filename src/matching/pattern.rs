//! One pattern: plain text with wildcards, or a regex.

use std::{ops::Range, sync::OnceLock};

use memchr::memmem::{self, Finder};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{
    anchors::{self, LONG_ENOUGH, SHORTEST_ANCHOR},
    normal::clean,
    squeezed::SqueezedText,
    squeezer::squeeze,
};

/// The most that `*` stands for, in squeezed bytes.
const WILDCARD_REACH: usize = 2048;
pub const REGEX_SIZE_LIMIT: usize = 1 << 20;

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
    matcher: Matcher,
}

#[derive(Clone)]
enum Matcher {
    /// The squeezed text between the wildcards, and which of those pieces is the anchor.
    Plain {
        pieces: Vec<Finder<'static>>,
        anchor: usize,
    },
    /// Compiled when its anchor first turns up, which for most reports is never.
    Regex {
        compiled: OnceLock<Result<Regex, regex::Error>>,
        literals: Vec<Finder<'static>>,
    },
}

pub struct Match {
    /// In the text's squeezed text.
    pub span: Range<usize>,
    /// What a regex's first group took, for each time that it matched the row.
    pub values: Vec<String>,
}

impl Pattern {
    pub fn new(spec: &PatternSpec) -> Result<Self, String> {
        match spec {
            PatternSpec::Plain(text) => Self::plain(text),
            PatternSpec::Regex { regex } => Self::from_regex(regex),
        }
    }

    /// The anchor is the last long piece between the wildcards, since a message starts with what healthy lines
    /// have too. Without a long piece, it is the longest.
    pub fn plain(source: &str) -> Result<Self, String> {
        let mut pieces: Vec<_> = source
            .split('*')
            .map(|piece| squeeze(piece.as_bytes()))
            .collect();
        pieces.retain(|piece| !piece.is_empty());
        let anchor = (0..pieces.len())
            .max_by_key(|&index| pieces[index].len().min(LONG_ENOUGH))
            .ok_or(MATCHES_EVERYTHING)?;
        if pieces[anchor].len() < SHORTEST_ANCHOR {
            return Err(MATCHES_EVERYTHING.into());
        }
        Ok(Self {
            source: source.into(),
            anchors: vec![pieces[anchor].clone()],
            matcher: Matcher::Plain {
                pieces: finders(&pieces),
                anchor,
            },
        })
    }

    fn from_regex(source: &str) -> Result<Self, String> {
        let mut parser = regex_syntax::ParserBuilder::new()
            .unicode(false)
            .utf8(false)
            .build();
        let syntax = parser
            .parse(source.trim_start_matches("(?i)"))
            .map_err(|error| describe(&error))?;
        if syntax
            .properties()
            .minimum_len()
            .is_some_and(|length| length < SHORTEST_ANCHOR)
        {
            return Err(MATCHES_EVERYTHING.into());
        }
        Ok(Self {
            source: source.into(),
            anchors: anchors::required(&syntax).unwrap_or_default(),
            matcher: Matcher::Regex {
                compiled: OnceLock::new(),
                literals: finders(&anchors::literals(&syntax)),
            },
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
        let Matcher::Regex { compiled, .. } = &self.matcher else {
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
        matches!(self.matcher, Matcher::Regex { .. })
    }

    /// Tries the pattern where its anchor stands, at squeezed offset `at`.
    pub fn match_at(&self, squeezed: &SqueezedText, at: usize) -> Option<Match> {
        match &self.matcher {
            Matcher::Plain { pieces, anchor } => {
                let mut start = at;
                for piece in pieces[..*anchor].iter().rev() {
                    start = find_before(squeezed, start, piece)?;
                }
                let end = end_of_pieces(squeezed, at, &pieces[*anchor..])?;
                // The anchor may come again in a later line, which is then no part of the match.
                let end = end_of_pieces(squeezed, start, pieces).unwrap_or(end);
                Some(Match {
                    span: start..end,
                    values: Vec::new(),
                })
            }
            Matcher::Regex { .. } => {
                let row = squeezed.row_at(at);
                // Each test costs more than the one before it, and most candidates fail the first.
                if !self.may_be_in(squeezed, squeezed.surroundings(row))
                    || !self.may_be_in(squeezed, squeezed.message(row))
                {
                    return None;
                }
                let values = captures_on_row(self.regex()?.as_ref().ok()?, squeezed, row);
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

    /// Whether the rows hold each of a regex's literals, in order. This is far cheaper than running it.
    pub fn may_be_in(&self, squeezed: &SqueezedText, rows: Range<usize>) -> bool {
        let Matcher::Regex { literals, .. } = &self.matcher else {
            return true;
        };
        let mut text = &squeezed.bytes()[squeezed.span(rows)];
        for literal in literals {
            let Some(at) = literal.find(text) else {
                return false;
            };
            text = &text[at + literal.needle().len()..];
        }
        true
    }

    /// Whether the pattern is in one line's message, as `normal::message_of` gives it.
    pub fn is_in_message(&self, message: &[u8]) -> bool {
        match self.regex() {
            Some(compiled) => compiled.as_ref().is_ok_and(|regex| regex.is_match(message)),
            None => self.is_in(message),
        }
    }

    /// Whether the pattern is anywhere in a short text.
    pub fn is_in(&self, text: &[u8]) -> bool {
        let squeezed = SqueezedText::new(text);
        let matches_at = |at| self.match_at(&squeezed, at).is_some();
        if self.anchors.is_empty() {
            return squeezed.row_starts().any(matches_at);
        }
        self.anchors
            .iter()
            .any(|anchor| memmem::find_iter(squeezed.bytes(), anchor).any(matches_at))
    }
}

const MATCHES_EVERYTHING: &str =
    "it matches nearly everything; keep at least three characters of the message in it";

/// Runs a regex on the row's whole message, and gives the value of each match that touches the row.
fn captures_on_row(regex: &Regex, squeezed: &SqueezedText, row: usize) -> Vec<String> {
    let message = squeezed.message(row);
    let text = clean(squeezed.raw(message.clone()));
    if !regex.is_match(&text) {
        return Vec::new();
    }
    let row_start = clean(squeezed.raw(message.start..row)).len();
    let row_end = text
        .len()
        .saturating_sub(clean(squeezed.raw(row + 1..message.end)).len());
    let mut values = Vec::new();
    for whole in regex
        .find_iter(&text)
        .take_while(|whole| whole.start() < row_end)
    {
        // Finding a match's groups is much slower than finding the match.
        if whole.end() > row_start
            && let Some(found) = regex.captures_at(&text, whole.start())
        {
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

/// Where the last of the pieces ends at the earliest, given that the first stands at `start`.
fn end_of_pieces(squeezed: &SqueezedText, start: usize, pieces: &[Finder]) -> Option<usize> {
    let (first, rest) = pieces.split_first()?;
    let mut end = start + first.needle().len();
    for piece in rest {
        end = find_after(squeezed, end, piece)?;
    }
    Some(end)
}

/// Where `piece` ends, if it starts in the message that goes on at `start`.
fn find_after(squeezed: &SqueezedText, start: usize, piece: &Finder) -> Option<usize> {
    let limit = (start + WILDCARD_REACH).min(squeezed.bytes().len());
    let piece_start = start + piece.find(&squeezed.bytes()[start..limit])?;
    let message = squeezed.span(squeezed.message(squeezed.row_at(start - 1)));
    if piece_start < message.end {
        Some(piece_start + piece.needle().len())
    } else {
        None
    }
}

/// Where `piece` starts, if it ends in the message that goes on at `end`.
fn find_before(squeezed: &SqueezedText, end: usize, piece: &Finder) -> Option<usize> {
    let limit = end.saturating_sub(WILDCARD_REACH);
    let piece_start = limit + piece.find_iter(&squeezed.bytes()[limit..end]).last()?;
    let message = squeezed.span(squeezed.message(squeezed.row_at(end)));
    if piece_start + piece.needle().len() > message.start {
        Some(piece_start)
    } else {
        None
    }
}

fn finders(pieces: &[Vec<u8>]) -> Vec<Finder<'static>> {
    pieces
        .iter()
        .map(|piece| Finder::new(piece).into_owned())
        .collect()
}
