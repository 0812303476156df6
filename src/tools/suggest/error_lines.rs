//! A report's error lines, each with the pattern that a signature would have for it.

use std::borrow::Cow;

use itertools::Itertools;
use regex::regex;

use crate::{
    report::{Report, secrets::without_blobs},
    text::words::key,
};

const MOST_LINES: usize = 30;
const LONGEST_LINE: usize = 500;
const SHORTEST_PATTERN: usize = 25;
const LONGEST_PATTERN: usize = 130;
/// Words, other than the likes of "error", that a pattern must have.
const FEWEST_TELLING_WORDS: usize = 2;

pub struct ErrorLine {
    pub text: String,
    pub pattern: String,
}

/// The first error lines of the body, one for each pattern.
pub fn in_report(report: &Report) -> Vec<ErrorLine> {
    let mut found: Vec<ErrorLine> = Vec::new();
    for line in report.body().clear_errors() {
        let spaced = without_blobs(&line.text).split_whitespace().join(" ");
        let text: String = spaced
            .chars()
            .filter(|c| !c.is_control())
            .take(LONGEST_LINE)
            .collect();
        if let Some(pattern) = pattern_of(&text)
            && found.iter().all(|earlier| earlier.pattern != pattern)
        {
            found.push(ErrorLine { text, pattern });
        }
        if found.len() == MOST_LINES {
            break;
        }
    }
    found
}

/// The message of an error line, with `*` for what varies from one run to the next.
fn pattern_of(line: &str) -> Option<String> {
    let masked = with_wildcards(message_of(line)?);
    let pattern = first_words(&masked).trim_matches(|c: char| !c.is_alphanumeric() && c != ')');
    let telling_words = key(pattern)
        .split(' ')
        .filter(|word| !is_filler(word))
        .unique()
        .count();
    if pattern.len() >= SHORTEST_PATTERN && telling_words >= FEWEST_TELLING_WORDS {
        Some(pattern.into())
    } else {
        None
    }
}

/// What follows the level, the time and the logger's name. A stack frame has no message.
fn message_of(line: &str) -> Option<&str> {
    let level = regex!(r"(?-u)\[(?:ERROR|FATAL)\][ :]*|\b(?:ERROR|FATAL) +").find(line);
    let mut message = level.map_or(line, |level| &line[level.end()..]);
    let stack_frame = regex!(
        r"(?-u)(?:^|: +)at [\w$<>]+\.[\w$.<>]+|^(?:\w+: +)?[\w$]+(?:\.[\w$]+){3,}(?:\(|:\d|$)|^Traceback|Traceback \(most"
    );
    if stack_frame.is_match(message) {
        return None;
    }
    if level.is_none() {
        let opening = regex!(
            r"(?i-u)\b(?:msg=|error|fatal|panic|fail|assertion|\w*exception|unable|cannot|could not)"
        );
        message = &message[opening.find(message)?.start()..];
    }
    Some(message.trim_start_matches("msg="))
}

fn with_wildcards(message: &str) -> String {
    let mut message = Cow::from(message);
    // What an assertion quotes is the program's own code, and is the same each time.
    if !regex!(r"(?i-u)assert").is_match(&message) {
        let quoted = regex!(r#"`[^`]*`|"[^" ]*"|(?-u:\B)'[^' ]*'"#);
        message = quoted.replace_all(&message, "*").into_owned().into();
    }
    let data_paths_and_numbers = regex!(
        r#"\{.*|\*|[^ '"`(\[=]*(?:/|\\[A-Za-z])[^ '"`,)\]]*|[A-Za-z0-9_.:-]*[0-9][A-Za-z0-9_.:-]*"#
    );
    let masked = data_paths_and_numbers.replace_all(&message, "*");
    let neighbouring_wildcards = regex!(r#"['"`(\[]*\*(?:[^A-Za-z]*\*)*['"`)\]]*"#);
    neighbouring_wildcards
        .replace_all(&masked, "*")
        .into_owned()
}

/// As many whole words as a pattern may have.
fn first_words(text: &str) -> &str {
    let Some((end, _)) = text.char_indices().nth(LONGEST_PATTERN) else {
        return text;
    };
    &text[..text[..end].rfind(' ').unwrap_or(end)]
}

fn is_filler(word: &str) -> bool {
    let fillers = regex!(
        "^(?:errors?|fatal|fail(?:ed|ure|s)?|exit(?:ed)?|status|code|with|the|non|zero|command|process|returned|due|previous|aborting|such|file|directory|not|found|internal|unexpected|assertion|panicked)$"
    );
    word.len() < 3 || fillers.is_match(word)
}
