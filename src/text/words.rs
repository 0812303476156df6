//! Finding words and phrases in prose.

use std::{cmp::Reverse, ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde::Deserialize;

use regex::regex;

/// Phrases that count only as whole words, in any letter case.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Words {
    phrases: Vec<String>,
    finder: OnceLock<Finder>,
}

#[derive(Clone)]
struct Finder {
    automaton: AhoCorasick,
    /// For each of the automaton's patterns, the index of the phrase that it spells.
    phrase_of_pattern: Vec<usize>,
}

/// One of the phrases, found in a text.
pub struct Occurrence {
    /// The phrase's index in the list.
    pub phrase: usize,
    pub place: Range<usize>,
}

impl From<Vec<String>> for Words {
    fn from(phrases: Vec<String>) -> Self {
        Self {
            phrases,
            finder: OnceLock::new(),
        }
    }
}

impl Finder {
    fn new(phrases: &[String]) -> Self {
        let mut patterns = Vec::new();
        let mut phrase_of_pattern = Vec::new();
        for (index, phrase) in phrases.iter().enumerate() {
            patterns.push(phrase.clone());
            // The automaton ignores the case of ASCII letters only.
            if !phrase.is_ascii() {
                patterns.extend([
                    phrase.to_lowercase(),
                    phrase.to_uppercase(),
                    capitalised(phrase),
                ]);
            }
            phrase_of_pattern.resize(patterns.len(), index);
        }
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(&patterns)
            .expect("a rules file is too small to overflow the automaton");
        Self {
            automaton,
            phrase_of_pattern,
        }
    }
}

fn capitalised(word: &str) -> String {
    let (first, rest) = word.split_at(word.ceil_char_boundary(1));
    first.to_uppercase() + rest
}

/// Whether `at` is in the middle of a word. Scripts without letter case put no spaces between their words.
fn splits_word(text: &str, at: usize) -> bool {
    let is_in_word = |c: char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
    let (before, after) = text.split_at(at);
    let makes_another_name = after.starts_with("++") || regex!(r"^#(?:[^0-9]|$)").is_match(after);
    before.ends_with(is_in_word) && (after.starts_with(is_in_word) || makes_another_name)
}

impl Words {
    /// The phrases in a text, leftmost first. Of two that overlap, the longer is kept.
    pub fn find(&self, text: &str) -> Vec<Occurrence> {
        let finder = self.finder.get_or_init(|| Finder::new(&self.phrases));
        let mut occurrences = Vec::new();
        for found in finder.automaton.find_overlapping_iter(text) {
            if !found.is_empty()
                && !splits_word(text, found.start())
                && !splits_word(text, found.end())
            {
                occurrences.push(Occurrence {
                    phrase: finder.phrase_of_pattern[found.pattern()],
                    place: found.range(),
                });
            }
        }
        occurrences.sort_by_key(|found| (found.place.start, Reverse(found.place.end)));
        occurrences.dedup_by(|next, kept| next.place.start < kept.place.end);
        occurrences
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.iter().all(|phrase| phrase.trim().is_empty())
    }

    pub fn any_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// Whether the text starts with one of the phrases.
    pub fn starts(&self, text: &str) -> bool {
        self.find(text)
            .first()
            .is_some_and(|found| found.place.start == 0)
    }

    /// The text without these phrases.
    pub fn removed_from(&self, text: &str) -> String {
        let mut rest = String::new();
        let mut copied = 0;
        for found in self.find(text) {
            rest.push_str(&text[copied..found.place.start]);
            copied = found.place.end;
        }
        rest + &text[copied..]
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

/// The same without asides in brackets, which templates change and reporters drop, and with "and" read as a slash.
pub fn heading_key(question: &str) -> String {
    key(&regex!(r"\([^()]*\)|\[[^\]]*\]").replace_all(question, "")).replace(" and ", " ")
}

/// Whether two headings are one question that has been reworded: they end in the same word and the same
/// aside, as "Nvim version (nvim -v)" and "Neovim version (nvim -v)" do.
pub fn is_reworded(question: &str, other: &str) -> bool {
    let ending = |text: &str| {
        regex!(r"[A-Za-z]+ \([^()]+\)")
            .find(text)
            .map(|ending| key(ending.as_str()))
    };
    ending(question).is_some_and(|own| own.starts_with("version ") && Some(own) == ending(other))
}

/// Whether a heading's key asks for a program's name together with its version.
pub fn asks_for_a_name(heading: &str) -> bool {
    regex!(r"(?-u)\bname version\b").is_match(heading)
}

/// Whether a text ends in these whole words, whatever their case and the signs between them.
pub fn ends_with_words(text: &str, ending: &str) -> bool {
    format!(" {}", key(text)).ends_with(&format!(" {}", key(ending)))
}
