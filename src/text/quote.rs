//! Putting other people's text into Markdown so that it stays text.

use itertools::Itertools;

use regex::regex;

/// `text` as one code span, in which nothing mentions, links or closes anything.
pub fn code(text: &str) -> String {
    let invisible = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    let text = text
        .split(invisible)
        .filter(|word| !word.is_empty())
        .join(" ");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if text.contains('`') || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// The same Markdown with no line that Prow would run as a command.
pub fn without_commands(markdown: &str) -> String {
    regex!(r"(?mR)^([ \t]*)/")
        .replace_all(markdown, "$1&#47;")
        .into_owned()
}
