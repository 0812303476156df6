//! The terms by which a report is compared with others.

use std::{collections::BTreeSet, hash::Hasher};

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::HashMap;
use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};

use regex::regex;

use crate::{
    diagnosis::is_error_line,
    report::{
        Report,
        post::{Post, Voice},
    },
    rules::{Rules, schema::Role},
    text::page::Page,
};

/// How many different terms of each kind are kept, from the top of the report down.
const MOST_WORDS: usize = 150;
const MOST_OTHERS: usize = 100;
const MOST_COUNT: u8 = 7;
const LONGEST_LINE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Identifier,
    /// Three words of an error line.
    Error,
    /// Three letters of the title.
    TitleGram,
    /// Two neighbouring words.
    Pair,
}

/// A term's kind and, for a word, where it occurs: in the title, how often in prose, how often in all.
#[derive(Clone, Copy, Default)]
pub struct Usage(pub u8);

impl Usage {
    const NOT_WORD: u8 = 0x80;
    const IN_TITLE: u8 = 0x40;

    pub fn kind(self) -> Kind {
        const KINDS: [Kind; 4] = [Kind::Identifier, Kind::Error, Kind::TitleGram, Kind::Pair];
        if self.0 & Self::NOT_WORD == 0 {
            Kind::Word
        } else {
            KINDS[usize::from(self.0 & 3)]
        }
    }

    pub fn in_title(self) -> bool {
        self.0 & Self::IN_TITLE != 0
    }

    pub fn in_prose(self) -> u8 {
        self.0 >> 3 & MOST_COUNT
    }

    pub fn in_all(self) -> u8 {
        self.0 & MOST_COUNT
    }

    fn counted(self, in_title: bool, in_prose: bool) -> Self {
        let title = if in_title || self.in_title() {
            Self::IN_TITLE
        } else {
            0
        };
        Self(
            title
                | (self.in_prose() + u8::from(in_prose)).min(MOST_COUNT) << 3
                | (self.in_all() + 1).min(MOST_COUNT),
        )
    }
}

/// Each term's hash and usage. Stored with the history, so the hash must never change.
#[derive(Clone, Default)]
pub struct Terms(pub Vec<(u32, Usage)>);

impl Terms {
    pub fn of(report: &Report, rules: &Rules) -> Self {
        let mut terms = Collector {
            stemmer: Stemmer::create(Algorithm::English),
            usages: HashMap::default(),
            counts: [0; 5],
        };
        for (index, post) in report.posts.iter().take(2).enumerate() {
            let symptoms = symptom_lines(post, rules);
            for (number, line) in post.lines.iter().enumerate() {
                if line.voice != Voice::Hidden && !symptoms.contains(&(number as u64)) {
                    terms.read(
                        &line.text[..line.text.floor_char_boundary(LONGEST_LINE)],
                        index == 0,
                        line.voice == Voice::Prose,
                    );
                }
            }
        }
        Self(
            terms
                .usages
                .into_iter()
                .sorted_by_key(|(hash, _)| *hash)
                .collect(),
        )
    }

    pub fn encode(&self) -> String {
        BASE64_STANDARD.encode(
            self.0
                .iter()
                .flat_map(|(hash, usage)| hash.to_le_bytes().into_iter().chain([usage.0]))
                .collect_vec(),
        )
    }

    pub fn decode(text: &str) -> Self {
        let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
        Self(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&[a, b, c, d, usage]| (u32::from_le_bytes([a, b, c, d]), Usage(usage)))
                .collect(),
        )
    }
}

/// The indices of the post's lines that show a symptom, which unrelated failures share.
fn symptom_lines(post: &Post, rules: &Rules) -> BTreeSet<u64> {
    let symptoms = rules
        .signatures
        .iter()
        .filter(|signature| signature.spec.role == Role::Symptom);
    let is_hit = |probe: &&usize| {
        post.scan
            .logs
            .iter()
            .any(|log| log.hits.contains_key(probe))
    };
    let mut lines = BTreeSet::new();
    if post.scan.logs.iter().all(|log| log.hits.is_empty()) {
        return lines;
    }
    let probes = symptoms
        .flat_map(|signature| signature.any.iter().chain(&signature.all))
        .filter(is_hit)
        .collect_vec();
    let text = post.lines.iter().map(|line| &line.text).join("\n");
    let page = Page::new(text.as_bytes());
    rules.search(&page, |probe, matches| {
        if probes.contains(&&probe) {
            lines.extend(matches.map(|found| page.line_of(page.row_at(found.span.start))));
        }
    });
    lines
}

pub fn hash(parts: &[&[u8]]) -> u32 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part);
        hasher.write_u8(0);
    }
    let hash = hasher.finish();
    (hash ^ hash >> 32) as u32
}

struct Collector {
    stemmer: Stemmer,
    usages: HashMap<u32, Usage>,
    counts: [usize; 5],
}

impl Collector {
    fn add(&mut self, kind: Kind, text: &[u8], update: impl Fn(Usage) -> Usage) {
        let limit = match kind {
            Kind::Word => MOST_WORDS,
            _ => MOST_OTHERS,
        };
        let hash = hash(&[&[kind as u8], text]);
        if let Some(usage) = self.usages.get_mut(&hash) {
            *usage = update(*usage);
        } else if self.counts[kind as usize] < limit {
            self.counts[kind as usize] += 1;
            self.usages.insert(hash, update(Usage::default()));
        }
    }

    fn add_other(&mut self, kind: Kind, text: &str) {
        self.add(kind, text.as_bytes(), |_| {
            Usage(Usage::NOT_WORD | (kind as u8 - 1))
        });
    }

    fn read(&mut self, line: &str, is_title: bool, is_prose: bool) {
        let line =
            regex!(r"(?-u)</?(?:p|div|a|h[1-6]|pre|li|ul|ol|span|br)\b(?u:[^<>]*)>|&\w+;|\{\w+\}")
                .replace_all(line, " ");
        let mut stems = Vec::new();
        for token in line
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|token| !is_noise(token))
        {
            let parts = parts(token);
            if parts.len() > 1 {
                let whole = token.to_lowercase();
                self.add_other(Kind::Identifier, &whole);
                self.add(
                    Kind::Word,
                    self.stemmer.stem(&whole).into_owned().as_bytes(),
                    |usage| usage.counted(is_title, is_prose),
                );
            }
            for part in parts
                .into_iter()
                .map(str::to_lowercase)
                .filter(|part| !is_noise(part) && !is_stop_word(part))
            {
                let stem = self.stemmer.stem(&part).into_owned();
                self.add(Kind::Word, stem.as_bytes(), |usage| {
                    usage.counted(is_title, is_prose && !is_title)
                });
                stems.push(stem);
            }
        }
        stems
            .windows(2)
            .for_each(|pair| self.add_other(Kind::Pair, &pair.join(" ")));
        if is_error_line(&line) {
            stems.retain(|stem| !stem.starts_with(char::is_numeric));
            stems
                .windows(3)
                .for_each(|three| self.add_other(Kind::Error, &three.join(" ")));
        }
        if is_title {
            let letters = format!(" {} ", crate::text::words::key(&line))
                .chars()
                .collect_vec();
            letters
                .windows(3)
                .for_each(|gram| self.add_other(Kind::TitleGram, &String::from_iter(gram)));
        }
    }
}

/// Hashes, addresses and times, which differ between two reports of one failure.
fn is_noise(token: &str) -> bool {
    let is_hex = token
        .trim_start_matches("0x")
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit());
    token.len() < 2
        || token.len() > 48
        || (token.len() > 5 && is_hex && token.contains(char::is_numeric))
}

fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "the"
            | "an"
            | "and"
            | "or"
            | "of"
            | "to"
            | "in"
            | "on"
            | "at"
            | "is"
            | "are"
            | "was"
            | "be"
            | "it"
            | "this"
            | "that"
            | "with"
            | "as"
            | "by"
            | "we"
            | "you"
            | "my"
            | "have"
            | "has"
            | "but"
            | "so"
            | "when"
            | "from"
            | "there"
            | "which"
    )
}

/// An identifier's words: `readConfig_file` gives read, Config and file.
fn parts(token: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in token.split('_').filter(|piece| !piece.is_empty()) {
        let bytes = piece.as_bytes();
        let starts_word = |&at: &usize| {
            let ends_acronym = bytes[at - 1].is_ascii_uppercase()
                && bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[at].is_ascii_uppercase()
                && at > 1
                && (bytes[at - 1].is_ascii_lowercase() || ends_acronym)
        };
        let bounds = [0]
            .into_iter()
            .chain((1..bytes.len()).filter(starts_word))
            .chain([bytes.len()]);
        parts.extend(
            bounds
                .tuple_windows()
                .map(|(start, end)| &piece[start..end]),
        );
    }
    parts
}
