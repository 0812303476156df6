//! Finding words and phrases in prose.

use std::{ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde::Deserialize;

/// Phrases that count only as whole words, in any letter case.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Words {
    phrases: Vec<String>,
    finder: OnceLock<AhoCorasick>,
}

impl From<Vec<String>> for Words {
    fn from(phrases: Vec<String>) -> Self {
        Self {
            phrases,
            finder: OnceLock::new(),
        }
    }
}

impl Words {
    fn finder(&self) -> &AhoCorasick {
        let build = || {
            AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(&self.phrases)
        };
        self.finder
            .get_or_init(|| build().expect("a rules file is too small to overflow the automaton"))
    }

    /// Each phrase's index and place, leftmost first. Of two that overlap, the longer is kept.
    pub fn find(&self, text: &str) -> Vec<(usize, Range<usize>)> {
        let bytes = text.as_bytes();
        let splits_word = |at: usize| {
            at > 0 && at < bytes.len() && bytes[at - 1..=at].iter().all(u8::is_ascii_alphanumeric)
        };
        let whole = |found: &aho_corasick::Match| {
            !found.is_empty() && !splits_word(found.start()) && !splits_word(found.end())
        };
        let mut found: Vec<_> = self
            .finder()
            .find_overlapping_iter(text)
            .filter(whole)
            .collect();
        found.sort_by_key(|found| (found.start(), usize::MAX - found.end()));
        found.dedup_by(|next, kept| next.start() < kept.end());
        found
            .iter()
            .map(|found| (found.pattern().as_usize(), found.range()))
            .collect()
    }

    pub fn any_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    pub fn starts(&self, text: &str) -> bool {
        self.find(text)
            .first()
            .is_some_and(|(_, place)| place.start == 0)
    }

    /// The text without these phrases.
    pub fn removed_from(&self, text: &str) -> String {
        let mut rest = String::new();
        let end = self.find(text).into_iter().fold(0, |start, (_, place)| {
            rest.push_str(&text[start..place.start]);
            place.end
        });
        rest + &text[end..]
    }
}

/// Lower-case words with single spaces, so that headings compare whatever their markup.
pub fn key(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ").to_lowercase()
}

/// The same without asides in brackets, which templates change and reporters drop.
pub fn heading_key(question: &str) -> String {
    key(&super::regex!(r"\([^()]*\)|\[[^\]]*\]").replace_all(question, ""))
}
