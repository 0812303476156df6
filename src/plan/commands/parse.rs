//! Finds commands in Markdown: at the start of a line of prose, never in code, quotes or HTML.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use regex::regex;

/// The most commands that are taken from one comment.
const MOST_COMMANDS: usize = 20;
const LONGEST_COMMAND: usize = 400;

/// Whether a text may hold a command: a quick test that spares nearly all of them the parser.
fn has_slash_line(text: &str) -> bool {
    text.starts_with('/') || memchr::memmem::find(text.as_bytes(), b"\n/").is_some()
}

/// The lines that have a command's shape, known or not: `/word` alone or with arguments.
pub fn lines(markdown: &str) -> Vec<&str> {
    if !has_slash_line(markdown) {
        return Vec::new();
    }
    let inert = |(event, range): (Event, Range<usize>)| match event {
        Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::BlockQuote(_))
        | Event::Code(_)
        | Event::InlineHtml(_) => Some(range),
        _ => None,
    };
    let mut inert: Vec<_> = Parser::new(markdown)
        .into_offset_iter()
        .filter_map(inert)
        .collect();
    // The parser ends a comment that opens within a paragraph with that paragraph; its author did not.
    inert.extend(
        regex!(r"(?s)<!--.*?-->")
            .find_iter(markdown)
            .map(|comment| comment.range()),
    );
    let shaped = regex!(r"(?mR)^/[A-Za-z][A-Za-z-]*(?:[ \t\u{A0}].*)?$").find_iter(markdown);
    let live = shaped.filter(|line| {
        line.len() <= LONGEST_COMMAND && !inert.iter().any(|range| range.contains(&line.start()))
    });
    live.map(|line| line.as_str().trim_end())
        .take(MOST_COMMANDS)
        .collect()
}

/// The command's word in lower case, and what follows it.
pub fn split(line: &str) -> (String, &str) {
    let line = line.trim_start_matches('/');
    let (word, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_lowercase(), arguments.trim())
}

/// Whether a comment says anything besides its commands.
pub fn has_prose(markdown: &str) -> bool {
    markdown
        .lines()
        .filter(|line| !line.trim().is_empty())
        .count()
        > lines(markdown).len()
}

/// Whether a comment has this command with one of these arguments.
pub fn has(markdown: &str, word: &str, arguments: &[&str]) -> bool {
    lines(markdown)
        .into_iter()
        .map(split)
        .any(|(given, argument)| given == word && crate::text::among(arguments, argument))
}

/// The `N` of `#N` or `N`.
pub fn issue_number(argument: &str) -> Option<i64> {
    regex!(r"^(?i:of +)?#?([0-9]+)\.?$").captures(argument)?[1]
        .parse()
        .ok()
}

/// The original that a comment names, by `/duplicate #N` or by GitHub's own "Duplicate of #N".
pub fn named_original(markdown: &str) -> Option<i64> {
    let by_command = lines(markdown)
        .into_iter()
        .map(split)
        .find(|(word, _)| word == "duplicate");
    let by_phrase = || {
        Some(
            regex!(r"(?mi-u)^duplicate of (#[0-9]+)")
                .captures(markdown)?
                .get(1)?
                .as_str(),
        )
    };
    issue_number(
        by_command
            .map(|(_, argument)| argument)
            .or_else(by_phrase)?,
    )
}
