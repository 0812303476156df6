//! What stays the same of an error line from one report to the next.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, regex};

use crate::{
    matching::normal::message_of,
    rules::schema::Wording,
    text::{CUT, stable_hash, words::key},
};

const LONGEST_PATTERN: usize = 160;
/// Words, other than the likes of "error", that a pattern must have to tell one failure from another.
const FEWEST_TELLING_WORDS: usize = 2;
const FEWEST_WORDS: usize = 4;
/// A shorter code span is a name or a command.
const FEWEST_SPACES_IN_QUOTED_MESSAGE: usize = 4;

/// An error's message, with `*` for its paths, numbers, addresses and ids.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MessagePattern(String);

impl MessagePattern {
    pub fn of(line: &str) -> Self {
        // What follows a cut does not follow in the log, so a pattern with it would not match.
        let start = line.split_once(CUT).map_or(line, |(start, _)| start);
        let message = String::from_utf8_lossy(&message_of(start.as_bytes())).into_owned();
        Self::tidied(&with_wildcards(without_preamble(quoted_part(&message))))
    }

    fn tidied(masked: &str) -> Self {
        let neighbouring_wildcards = regex!(r#"['"`‘(\[<]*\*(?:[^A-Za-z]*\*)*['"`’)\]>]*"#);
        let joined = neighbouring_wildcards.replace_all(masked, "*");
        let is_edge = |c: char| !c.is_alphanumeric() && !"_()'`\"".contains(c);
        let mut text = first_words(&joined).trim_matches(is_edge);
        // What is left of `msg="…"`.
        if text.matches('"').count() % 2 == 1 {
            text = text.trim_matches('"');
        }
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same with `*` for what it quotes too. What an assertion quotes is the program's own code, and stays.
    pub fn without_quotes(&self) -> Self {
        if regex!(r"(?i-u)assert").is_match(&self.0) {
            return self.clone();
        }
        Self::tidied(&quotes().replace_all(&self.0, "*"))
    }

    /// What comes before its first quote, with each of the words that a longer quote has.
    pub fn by_quoted_words(&self) -> Vec<Self> {
        let mut patterns = Vec::new();
        if let Some(quote) = quotes()
            .find(&self.0)
            .filter(|quote| quote.as_str().contains(' '))
        {
            for word in regex!(r"[A-Za-z_]{6,}").find_iter(&self.0[quote.start()..]) {
                patterns.push(Self::tidied(&format!(
                    "{}* {}",
                    &self.0[..quote.start()],
                    word.as_str()
                )));
            }
        }
        patterns
    }

    /// Its parts between colons, commas and brackets.
    pub fn clauses(&self) -> impl Iterator<Item = Self> {
        regex!(r"[:,.] | \(").split(&self.0).map(Self::tidied)
    }

    /// Two lines with one message have the same. It is stored with the history.
    pub fn fingerprint(&self) -> u32 {
        stable_hash(&[key(&self.0).as_bytes()])
    }

    /// The words that say more than that something has failed.
    pub fn telling_words(&self, wording: &Wording) -> Vec<String> {
        let words = key(&self.0);
        let is_telling = |word: &&str| {
            word.len() >= 3 && !is_kind_of_error(word) && !wording.general_words.any_in(word)
        };
        words
            .split(' ')
            .filter(is_telling)
            .unique()
            .map(String::from)
            .collect()
    }

    pub fn word_count(&self) -> usize {
        key(&self.0).split(' ').count()
    }

    /// Whether unrelated failures would print it too, in any project.
    pub fn is_general(&self, wording: &Wording) -> bool {
        let fewest = if self.names_something() {
            1
        } else {
            FEWEST_TELLING_WORDS
        };
        self.telling_words(wording).len() < fewest
            || (self.word_count() < FEWEST_WORDS && !self.names_something())
    }

    /// Whether it has an identifier, other than that of the kind of error.
    pub fn names_something(&self) -> bool {
        let identifier = regex!(
            r#"(?-u)[A-Za-z]\w*(?:_|::|\.)[A-Za-z_*]\w*|\b\w*[a-z][A-Z]\w*|\B['"`][A-Za-z_][\w.-]+['"`]|(?u:‘)\w\w+(?u:’)"#
        );
        let mut names = identifier.find_iter(&self.0);
        names.any(|name| !is_kind_of_error(name.as_str()))
    }
}

fn quotes() -> &'static Regex {
    regex!(r#"`[^`']*[`']|"[^"]*"|‘[^’]*’|(?-u:\B)'[^']*'"#)
}

fn is_kind_of_error(word: &str) -> bool {
    regex!(r"(?i-u)(?:error|exception|sanitizer|warning|failure)$").is_match(word)
}

/// The code span that makes up most of a sentence, or else the whole line.
fn quoted_part(line: &str) -> &str {
    let span = regex!(r"(?:^|[ :(])`([^`]+)`")
        .captures(line)
        .and_then(|parts| parts.get(1));
    match span {
        Some(span)
            if span.as_str().matches(' ').count() >= FEWEST_SPACES_IN_QUOTED_MESSAGE
                && 2 * span.len() >= line.len() =>
        {
            span.as_str()
        }
        _ => line,
    }
}

/// What follows the level, the logger's name and the place in the source.
fn without_preamble(message: &str) -> &str {
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        let level = r#"\[(?:ERROR|FATAL)\][ :]*|(?-u:\b)(?:ERROR?|FATAL?)(?:\[[0-9]+\])?:? +|(?-u:\b)msg="?"#;
        let bullet = r"[>*+-] |E ";
        let klog_header = r"[IWEF][0-9]{4} [^\]]*\] ";
        let source_place = r"[^ ]+[:(][0-9]+(?:[:,][0-9]+)?\)?: ";
        let error_word = r"(?i-u:error|fatal|fatal error)(?:\[[A-Z0-9]+\])?: ";
        let pattern = format!(
            "^(?:.{{0,80}}?(?:{level}))?(?:{bullet}|{klog_header}|{source_place}|{error_word})*"
        );
        Regex::new(&pattern).expect("a valid built-in regex")
    });
    &message[PREAMBLE.find(message).map_or(0, |found| found.end())..]
}

fn with_wildcards(message: &str) -> String {
    let data_and_paths = regex!(r#"\{.*|\[redacted\]|[^ '"`‘(\[=]*(?:/|\\[A-Za-z])[^ '"`’,)\]]*"#);
    let hosts_and_files = regex!(
        r"(?-u)[\w.@-]+\.(?:com|org|net|io|dev|local|internal|lan|test|svc|c|cc|cpp|h|o|py|pyx|pxd|rs|go|js|ts|java|lua|vim|rb|txt|log|json|ya?ml|toml|conf|cfg|tmp)\b"
    );
    // A name with a generated part, a hexadecimal number, then any number with its unit.
    let ids_and_numbers = regex!(
        r"(?-u)\b(?:[A-Za-z0-9]+-)+[A-Za-z]*[0-9][A-Za-z0-9-]*|\b[0-9a-fA-F]*[0-9][0-9a-fA-F]{3,}\b|\b[a-fA-F]+[0-9][0-9a-fA-F:]+\b|[0-9][A-Za-z0-9.:-]*"
    );
    let mut masked = message.to_owned();
    for varying in [data_and_paths, hosts_and_files, ids_and_numbers] {
        masked = varying.replace_all(&masked, "*").into_owned();
    }
    masked
}

/// As many whole words as a pattern may have.
fn first_words(text: &str) -> &str {
    let Some((end, _)) = text.char_indices().nth(LONGEST_PATTERN) else {
        return text;
    };
    &text[..text[..end].rfind(' ').unwrap_or(end)]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{
        matching::pattern::Pattern,
        rules::{Rules, layers::Stack},
    };

    #[test]
    fn what_varies_is_masked_and_names_are_kept() {
        for (line, expected) in [
            (
                "10:02 ERROR axle /dev/ax2 wobbles under 200 kg",
                "axle * wobbles under * kg",
            ),
            (
                "src/a.c:4:7: error: 'tray_id' undeclared",
                "'tray_id' undeclared",
            ),
            (
                r#"level=fatal msg="pod web-7d9f8-x2x cannot reach db.example.com:5432""#,
                "pod * cannot reach",
            ),
            ("E   KeyError: 'tray' at 0x7f3a2b", "KeyError: 'tray' at"),
            ("the tray is stuck … no paper", "the tray is stuck"),
            (
                "It says `version GLIBC_2.29 was not found here` today",
                "version GLIBC_* was not found here",
            ),
            (
                "FATAL job 3f2a9c1e-77aa-4b1c-9d2e-0a1b2c3d4e5f lost its lease",
                "job * lost its lease",
            ),
        ] {
            assert_eq!(MessagePattern::of(line).as_str(), expected);
        }
    }

    #[test]
    fn a_line_that_any_program_prints_is_general() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (line, is_general, names_something) in [
            ("Error: command failed with exit status 1", true, false),
            ("[FAILED] Timed out after 5.001s.", true, false),
            ("Segmentation fault (core dumped)", true, false),
            (
                "ERROR: AddressSanitizer: heap-use-after-free on address 0x60",
                true,
                false,
            ),
            (
                "AttributeError: 'NoneType' object has no attribute 'is_ptr'",
                false,
                true,
            ),
        ] {
            let pattern = MessagePattern::of(line);
            assert_eq!(
                (
                    pattern.is_general(&rules.wording),
                    pattern.names_something()
                ),
                (is_general, names_something),
                "{line}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_pattern_matches_the_line_that_it_was_made_from(line in r#"(ERROR |[a-z]{3,7} |/[a-z]{2,4}|[0-9]{1,5}|'[a-z_]{2,6}' |: |é|-){1,14}"#) {
            for pattern in [MessagePattern::of(&line), MessagePattern::of(&line).without_quotes()] {
                if let Ok(compiled) = Pattern::plain(pattern.as_str()) {
                    prop_assert!(compiled.is_in(line.as_bytes()), "{}", pattern.as_str());
                }
            }
        }
    }
}
