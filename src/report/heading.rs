//! The many ways in which a template asks a question.

use regex::regex;

use crate::text::words::heading_key;

const LONGEST_QUESTION: usize = 120;

/// A line that names a topic, and perhaps answers it.
pub struct Heading<'a> {
    /// As `heading_key` gives it.
    pub key: String,
    pub question: &'a str,
    /// What follows on the same line.
    pub answer: &'a str,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `# Version`.
    Marked,
    /// `**Version**`.
    Bold,
    /// `1. Which version?`
    Question,
    /// `- Version: 4.2`, or a table's row.
    Item,
    /// `Version`, which is a heading only if it is a known one.
    Bare,
}

/// Where the question ends and the answer starts, passing over asides such as "(e.g. AWS: yes?)".
fn separator(text: &str) -> Option<(usize, &str)> {
    let mut depth = 0_usize;
    for (at, character) in text.char_indices().take(2 * LONGEST_QUESTION) {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => {
                if let Some(mark) = [":", "?", "=>", "|", "**"]
                    .into_iter()
                    .find(|mark| text[at..].starts_with(mark))
                {
                    return Some((at, mark));
                }
            }
            _ => {}
        }
    }
    None
}

impl<'a> Heading<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let opening =
            regex!(r"^ {0,3}(#{1,6} *)?([-*+|] +|[0-9]{1,2}[.)] +)?(\*\*|__)?").captures(line)?;
        let text = &line[opening.get_match().end()..];
        let (question, mark, rest) = match separator(text) {
            Some((at, mark)) => (&text[..at], mark, &text[at..]),
            None => (text, "", ""),
        };
        let key = heading_key(question);
        if key.is_empty()
            || key.len() > LONGEST_QUESTION
            || text.starts_with([' ', '\t'])
            || rest.starts_with("://")
        {
            return None;
        }
        let closing = regex!(r"^[:?*_|=> \t]*(?:\([^()]*\)[*_ ]*:[*_ ]*)?")
            .find(rest)
            .map_or(0, |closing| closing.end());
        let answer = rest[closing..].trim_end_matches([' ', '|']);
        let is_bullet = opening
            .get(2)
            .is_some_and(|marker| !marker.as_str().contains(['.', ')']));
        let style = match mark {
            _ if opening.get(1).is_some() => Style::Marked,
            _ if opening.get(3).is_some() && !is_bullet && answer.is_empty() => Style::Bold,
            "?" if !is_bullet => Style::Question,
            "" => Style::Bare,
            _ => Style::Item,
        };
        // "# Version 4.6" answers within the heading.
        let glued = regex!(r"^([A-Za-z ]+) +(v?[0-9]+\.[0-9].*)$")
            .captures(question)
            .filter(|_| matches!(style, Style::Marked | Style::Bold));
        match glued.and_then(|parts| Some((parts.get(1)?.as_str(), parts.get(2)?.as_str()))) {
            Some((question, answer)) => Some(Self {
                key: heading_key(question),
                question,
                answer,
                style,
            }),
            None => Some(Self {
                key,
                question,
                answer,
                style,
            }),
        }
    }
}
