//! Finds commands in Markdown: at the start of a line of prose, never in code, quotes or HTML.

use std::{collections::HashMap, ops::Range};

use pulldown_cmark::{Event, Parser, Tag};

use regex::regex;

use crate::text::first_group;

/// The most commands that are taken from one comment.
const MOST_COMMANDS: usize = 20;
const LONGEST_COMMAND: usize = 400;
const PUNCTUATION: [char; 5] = ['.', ',', ':', ';', '!'];

/// Whether a text may hold a command: a quick test that spares nearly all of them the parser.
fn has_slash_line(text: &str) -> bool {
    text.starts_with('/') || memchr::memmem::find(text.as_bytes(), b"\n/").is_some()
}

/// A line that has a command's shape, known or not: `/word` alone or with arguments.
#[derive(Clone)]
pub struct CommandLine {
    /// As it was written.
    pub text: String,
    /// In lower case, without the slash.
    pub word: String,
    pub arguments: String,
}

impl CommandLine {
    fn new(text: &str) -> Self {
        let line = text.trim_start_matches('/');
        let (word, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        Self {
            text: text.into(),
            word: word.trim_end_matches(PUNCTUATION).to_lowercase(),
            arguments: arguments.trim().into(),
        }
    }

    /// The first argument in lower case, without the punctuation that leads on to a remark.
    pub fn first_argument(&self) -> String {
        let mut words = self
            .arguments
            .split(|c: char| c.is_whitespace() || PUNCTUATION.contains(&c));
        words.next().unwrap_or_default().to_lowercase()
    }

    /// The arguments as names that are parted by spaces or commas. One in quotes may hold spaces.
    pub fn names(&self) -> Vec<&str> {
        let names =
            regex!(r#""([^"]+)"|'([^']+)'|“([^”]+)”|([^\s,]+)"#).captures_iter(&self.arguments);
        names.filter_map(|name| first_group(&name)).collect()
    }

    /// The `N` of the arguments `#N`, `N` or `of #N`.
    pub fn issue_number(&self) -> Option<i64> {
        let found = regex!(r"^(?i:of +)?#?([0-9]+)[.,:;!]?(?: .*)?$").captures(&self.arguments)?;
        found[1].parse().ok()
    }
}

pub fn lines(markdown: &str) -> Vec<CommandLine> {
    if !has_slash_line(markdown) {
        return Vec::new();
    }
    let inert = inert_ranges(markdown);
    let mut lines = Vec::new();
    for line in regex!(r"(?mR)^/[A-Za-z][A-Za-z-]*[.,:!]?(?:[ \t\u{A0}].*)?$").find_iter(markdown) {
        let is_inert = inert.iter().any(|range| range.contains(&line.start()));
        if !is_inert && line.len() <= LONGEST_COMMAND {
            lines.push(CommandLine::new(line.as_str().trim_end()));
        }
        if lines.len() == MOST_COMMANDS {
            break;
        }
    }
    lines
}

/// The places of code, quotes and HTML.
fn inert_ranges(markdown: &str) -> Vec<Range<usize>> {
    let mut inert = Vec::new();
    let mut html = Vec::new();
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)) | Event::Code(_) => {
                inert.push(range)
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => html.push(range),
            _ => {}
        }
    }
    inert.extend(html_elements(markdown, &html));
    inert.extend(html);
    // The parser ends a comment that opens within a paragraph with that paragraph; its author did not.
    inert.extend(
        regex!(r"(?s)<!--.*?-->")
            .find_iter(markdown)
            .map(|comment| comment.range()),
    );
    inert
}

/// The places from each opening tag to its closing one. The parser ends HTML at a blank line, but a page does not.
fn html_elements(markdown: &str, html: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut elements = Vec::new();
    let mut open_tags = HashMap::<String, Vec<usize>>::new();
    for range in html {
        for tag in regex!(r"<(/?)([A-Za-z][A-Za-z0-9]*)").captures_iter(&markdown[range.clone()]) {
            let at = range.start + tag.get_match().start();
            let starts = open_tags.entry(tag[2].to_lowercase()).or_default();
            if tag[1].is_empty() {
                starts.push(at);
            } else if let Some(start) = starts.pop() {
                elements.push(start..at);
            }
        }
    }
    // These take in the rest of the text if they are never closed. Other open tags are mostly `<placeholders>`.
    for name in ["blockquote", "details", "pre"] {
        if let Some(&start) = open_tags.get(name).and_then(|starts| starts.first()) {
            elements.push(start..markdown.len());
        }
    }
    elements
}

/// Whether a comment says anything besides its commands.
pub fn has_prose(markdown: &str) -> bool {
    markdown
        .lines()
        .filter(|line| !line.trim().is_empty())
        .count()
        > lines(markdown).len()
}

/// Whether a comment has this command with this first argument, which may be empty.
pub fn has(markdown: &str, word: &str, argument: &str) -> bool {
    lines(markdown)
        .iter()
        .any(|line| line.word == word && line.first_argument() == argument)
}

/// Whether a comment marks its issue stale or rotten, as Prow's sweeper does.
pub fn sets_lifecycle(markdown: &str) -> bool {
    has(markdown, "lifecycle", "stale") || has(markdown, "lifecycle", "rotten")
}

pub fn asks_for_information(markdown: &str) -> bool {
    has(markdown, "triage", "needs-information")
}

/// The original that a comment names, by `/duplicate #N` or by GitHub's own "Duplicate of #N".
pub fn named_original(markdown: &str) -> Option<i64> {
    if let Some(command) = lines(markdown).iter().find(|line| line.word == "duplicate") {
        return command.issue_number();
    }
    let phrase = regex!(r"(?mi-u)^duplicate of #([0-9]+)").captures(markdown)?;
    phrase[1].parse().ok()
}
