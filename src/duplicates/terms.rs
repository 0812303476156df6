//! The terms by which a report is compared with others.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::HashMap;
use itertools::Itertools;
use regex::regex;
use rust_stemmers::{Algorithm, Stemmer};

use crate::{
    matching::squeezed::SqueezedText,
    report::{
        Report,
        post::{LineKind, Post, PostKind},
    },
    rules::{Rules, schema::Role},
    text::{stable_hash, words::key},
};

/// How many different terms of each kind are kept, from the top of the report down.
const MOST_WORDS: usize = 150;
const MOST_OTHERS: usize = 100;
/// A count has three bits.
const MOST_COUNT: u8 = 0b111;
const LONGEST_LINE: usize = 2000;
const LONGEST_WORD: usize = 48;
const STOP_WORDS: [&str; 30] = [
    "the", "an", "and", "or", "of", "to", "in", "on", "at", "is", "are", "was", "be", "it", "this",
    "that", "with", "as", "by", "we", "you", "my", "have", "has", "but", "so", "when", "from",
    "there", "which",
];

/// The order is stored, as part of each term's hash and usage.
#[derive(Clone, Copy, PartialEq)]
pub enum TermKind {
    Word,
    Identifier,
    /// Three words of an error line.
    Error,
    /// Three letters of the title.
    TitleGram,
    /// Two neighbouring words.
    Pair,
}

/// How a report uses a term, in one byte, since an index holds tens of millions of them.
///
/// For a word the bits are `0TPPPAAA`: whether it is in the title, its count in prose, and its count in all.
/// For any other term they are `100000KK`, with its kind.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage(pub u8);

impl Usage {
    const NOT_WORD: u8 = 0b1000_0000;
    const IN_TITLE: u8 = 0b0100_0000;
    const PROSE_SHIFT: u8 = 3;
    const OTHER_KINDS: [TermKind; 4] = [
        TermKind::Identifier,
        TermKind::Error,
        TermKind::TitleGram,
        TermKind::Pair,
    ];

    fn of_other(kind: TermKind) -> Self {
        Self(Self::NOT_WORD | (kind as u8 - 1))
    }

    pub fn kind(self) -> TermKind {
        if self.0 & Self::NOT_WORD == 0 {
            TermKind::Word
        } else {
            Self::OTHER_KINDS[usize::from(self.0 & 0b11)]
        }
    }

    pub fn in_title(self) -> bool {
        self.0 & Self::IN_TITLE != 0
    }

    pub fn in_prose(self) -> u8 {
        (self.0 >> Self::PROSE_SHIFT) & MOST_COUNT
    }

    pub fn in_all(self) -> u8 {
        self.0 & MOST_COUNT
    }

    /// The usage of a word after one more use.
    fn with_use(self, place: TermPlace) -> Self {
        let in_title =
            self.in_title() || matches!(place, TermPlace::Title | TermPlace::TitleAndProse);
        let in_prose = self.in_prose()
            + u8::from(matches!(place, TermPlace::Prose | TermPlace::TitleAndProse));
        let in_all = self.in_all() + 1;
        let title_bit = if in_title { Self::IN_TITLE } else { 0 };
        Self(title_bit | (in_prose.min(MOST_COUNT) << Self::PROSE_SHIFT) | in_all.min(MOST_COUNT))
    }
}

/// Where one use of a word counts.
#[derive(Clone, Copy, PartialEq)]
enum TermPlace {
    Title,
    /// A whole identifier in the title counts as prose too.
    TitleAndProse,
    Prose,
    Code,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub hash: u32,
    pub usage: Usage,
}

/// A report's terms, in the order of their hashes. They are stored with the history.
#[derive(Clone, Default)]
pub struct Terms(pub(super) Vec<Term>);

impl Terms {
    /// From the title and the body.
    pub fn of(report: &Report, rules: &Rules) -> Self {
        let mut collector = Collector {
            stemmer: Stemmer::create(Algorithm::English),
            usages: HashMap::default(),
            counts: [0; 5],
        };
        for post in [report.title(), report.body()] {
            let symptoms = symptom_lines(post, rules);
            let errors: BTreeSet<u64> = post.clear_errors().map(|error| error.line).collect();
            for (index, line) in (0..).zip(&post.lines) {
                let place = match line.kind {
                    LineKind::Hidden => continue,
                    _ if symptoms.contains(&index) => continue,
                    _ if post.kind == PostKind::Title => TermPlace::Title,
                    LineKind::Prose => TermPlace::Prose,
                    LineKind::Code => TermPlace::Code,
                };
                let text = &line.text[..line.text.floor_char_boundary(LONGEST_LINE)];
                let stems = collector.read(text, place);
                if errors.contains(&line.number) {
                    collector.add_error(stems);
                }
            }
        }
        let terms = collector
            .usages
            .into_iter()
            .map(|(hash, usage)| Term { hash, usage });
        Self(terms.sorted_by_key(|term| term.hash).collect())
    }

    pub fn all(&self) -> &[Term] {
        &self.0
    }

    pub fn words(&self) -> impl Iterator<Item = &Term> {
        self.0
            .iter()
            .filter(|term| term.usage.kind() == TermKind::Word)
    }

    /// Five bytes for each term, in base64.
    pub fn encode(&self) -> String {
        let mut bytes = Vec::new();
        for term in &self.0 {
            bytes.extend(term.hash.to_le_bytes());
            bytes.push(term.usage.0);
        }
        BASE64_STANDARD.encode(bytes)
    }

    pub fn decode(text: &str) -> Self {
        let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
        let term = |&[hash @ .., usage]: &[u8; 5]| Term {
            hash: u32::from_le_bytes(hash),
            usage: Usage(usage),
        };
        Self(bytes.as_chunks().0.iter().map(term).collect())
    }
}

/// The indices of the post's lines that show a symptom, which unrelated failures share.
fn symptom_lines(post: &Post, rules: &Rules) -> BTreeSet<u64> {
    let mut lines = BTreeSet::new();
    if post.scan.logs.is_empty() {
        return lines;
    }
    let symptoms = rules
        .signatures
        .iter()
        .filter(|signature| signature.spec.role == Role::Symptom);
    let probes = symptoms
        .flat_map(|signature| signature.evidence_probes())
        .filter(|&probe| post.scan.has_hit(probe))
        .collect_vec();
    // A scan keeps only each probe's last match, so the lines are searched again.
    let text = post.lines.iter().map(|line| &line.text).join("\n");
    let squeezed = SqueezedText::new(text.as_bytes());
    rules.search(&squeezed, |probe, matches| {
        if probes.contains(&probe) {
            lines.extend(matches.map(|found| squeezed.line_of(squeezed.row_at(found.span.start))));
        }
    });
    lines
}

fn term_hash(kind: TermKind, text: &str) -> u32 {
    stable_hash(&[&[kind as u8], text.as_bytes()])
}

/// The hash of the term for a word in lower case.
pub fn word_hash(word: &str) -> u32 {
    term_hash(
        TermKind::Word,
        &Stemmer::create(Algorithm::English).stem(word),
    )
}

struct Collector {
    stemmer: Stemmer,
    usages: HashMap<u32, Usage>,
    /// How many terms it has of each kind.
    counts: [usize; 5],
}

impl Collector {
    /// The term's usage, or `None` for a new term when there are enough of its kind.
    fn usage(&mut self, kind: TermKind, text: &str) -> Option<&mut Usage> {
        let hash = term_hash(kind, text);
        let limit = if kind == TermKind::Word {
            MOST_WORDS
        } else {
            MOST_OTHERS
        };
        let count = &mut self.counts[kind as usize];
        if *count < limit && !self.usages.contains_key(&hash) {
            *count += 1;
            self.usages.insert(hash, Usage::default());
        }
        self.usages.get_mut(&hash)
    }

    /// Returns the word's stem.
    fn add_word(&mut self, word: &str, place: TermPlace) -> String {
        let stem = self.stemmer.stem(word).into_owned();
        if let Some(usage) = self.usage(TermKind::Word, &stem) {
            *usage = usage.with_use(place);
        }
        stem
    }

    fn add_other(&mut self, kind: TermKind, text: &str) {
        if let Some(usage) = self.usage(kind, text) {
            *usage = Usage::of_other(kind);
        }
    }

    fn add_error(&mut self, mut stems: Vec<String>) {
        stems.retain(|stem| !stem.starts_with(char::is_numeric));
        for three in stems.windows(3) {
            self.add_other(TermKind::Error, &three.join(" "));
        }
    }

    /// Returns the stems of the line's words.
    fn read(&mut self, line: &str, place: TermPlace) -> Vec<String> {
        let markup =
            regex!(r"(?-u)</?(?:p|div|a|h[1-6]|pre|li|ul|ol|span|br)\b(?u:[^<>]*)>|&\w+;|\{\w+\}");
        let line = markup.replace_all(line, " ");
        let stems = self.read_words(&line, place);
        for pair in stems.windows(2) {
            self.add_other(TermKind::Pair, &pair.join(" "));
        }
        if place == TermPlace::Title {
            let letters = format!(" {} ", key(&line)).chars().collect_vec();
            for three in letters.windows(3) {
                self.add_other(TermKind::TitleGram, &String::from_iter(three));
            }
        }
        stems
    }

    /// Adds the line's words and identifiers, and returns the words' stems in order.
    fn read_words(&mut self, line: &str, place: TermPlace) -> Vec<String> {
        let mut stems = Vec::new();
        for token in line.split(|c: char| !c.is_alphanumeric() && c != '_') {
            if is_noise(token) {
                continue;
            }
            let words = words_of(token);
            if words.len() > 1 {
                let identifier = token.to_lowercase();
                self.add_other(TermKind::Identifier, &identifier);
                self.add_word(
                    &identifier,
                    if place == TermPlace::Title {
                        TermPlace::TitleAndProse
                    } else {
                        place
                    },
                );
            }
            for word in words.into_iter().map(str::to_lowercase) {
                if !is_noise(&word) && !STOP_WORDS.contains(&word.as_str()) {
                    stems.push(self.add_word(&word, place));
                }
            }
        }
        stems
    }
}

/// Hashes, addresses and times, which differ between two reports of one failure.
fn is_noise(token: &str) -> bool {
    let is_hex = token
        .trim_start_matches("0x")
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit());
    let is_long_number = token.len() > 5 && is_hex && token.contains(char::is_numeric);
    token.len() < 2 || token.len() > LONGEST_WORD || is_long_number
}

/// An identifier's words: `readConfig_file` gives read, Config and file.
fn words_of(identifier: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in identifier.split('_').filter(|piece| !piece.is_empty()) {
        let bytes = piece.as_bytes();
        let mut start = 0;
        // A single letter at the start, as in "iPhone", is no word.
        for at in 2..bytes.len() {
            let ends_acronym = bytes[at - 1].is_ascii_uppercase()
                && bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase()
                && (bytes[at - 1].is_ascii_lowercase() || ends_acronym)
            {
                words.push(&piece[start..at]);
                start = at;
            }
        }
        words.push(&piece[start..]);
    }
    words
}
