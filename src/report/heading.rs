//! The many ways in which a template asks a question.

use regex::regex;

use crate::text::words::heading_key;

const LONGEST_QUESTION: usize = 120;
const SEPARATORS: [&str; 5] = [":", "?", "=>", "|", "**"];

/// A line that names a topic, and perhaps answers it.
pub struct Heading<'a> {
    /// As `heading_key` gives it.
    pub key: String,
    pub question: &'a str,
    /// What follows on the same line.
    pub answer: &'a str,
    pub style: Style,
    /// How many `#` it has. A heading without any is the deepest.
    pub depth: usize,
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

/// A line in two parts.
struct Split<'a> {
    question: &'a str,
    /// What ends the question, or nothing.
    separator: &'a str,
    /// From the separator on.
    rest: &'a str,
}

impl<'a> Split<'a> {
    /// Splits where the question ends, passing over asides such as "(e.g. AWS: yes?)".
    fn of(text: &'a str) -> Self {
        let mut open_brackets = 0_usize;
        for (at, character) in text.char_indices().take(2 * LONGEST_QUESTION) {
            match character {
                '(' | '[' => open_brackets += 1,
                ')' | ']' => open_brackets = open_brackets.saturating_sub(1),
                _ if open_brackets > 0 => {}
                _ => {
                    let (question, rest) = text.split_at(at);
                    if let Some(separator) = SEPARATORS
                        .into_iter()
                        .find(|separator| rest.starts_with(separator))
                    {
                        return Self {
                            question,
                            separator,
                            rest,
                        };
                    }
                }
            }
        }
        Self {
            question: text,
            separator: "",
            rest: "",
        }
    }

    /// What follows the separator, the closing markup and any aside.
    fn answer(&self) -> &'a str {
        let closing = regex!(r"^[:?*_|=> \t]*(?:\([^()]*\)[*_ ]*:[*_ ]*)?").find(self.rest);
        let start = closing.map_or(0, |closing| closing.end());
        self.rest[start..].trim_end_matches([' ', '|'])
    }
}

impl<'a> Heading<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let markup = regex!(
            r"^ {0,3}(?<hashes>#{1,6} *)?(?:(?<bullet>[-*+|] +)|[0-9]{1,2}[.)] +)?(?<bold>\*\*|__)?"
        )
        .captures(line)?;
        let text = &line[markup.get_match().end()..];
        let split = Split::of(text);
        let key = heading_key(split.question);
        let is_address = split.rest.starts_with("://");
        if key.is_empty()
            || key.len() > LONGEST_QUESTION
            || text.starts_with([' ', '\t'])
            || is_address
        {
            return None;
        }
        let answer = split.answer();
        let has = |part| markup.name(part).is_some();
        let style = if has("hashes") {
            Style::Marked
        } else if has("bold") && !has("bullet") && answer.is_empty() {
            Style::Bold
        } else if split.separator == "?" && !has("bullet") {
            Style::Question
        } else if split.separator.is_empty() {
            Style::Bare
        } else {
            Style::Item
        };
        let depth = markup
            .name("hashes")
            .map_or(usize::MAX, |hashes| hashes.as_str().trim().len());
        // "# Version 4.6" answers within the heading.
        if matches!(style, Style::Marked | Style::Bold)
            && let Some(parts) =
                regex!(r"^([A-Za-z ]+) +(v?[0-9]+\.[0-9].*)$").captures(split.question)
        {
            let (_, [question, answer]) = parts.extract();
            return Some(Self {
                key: heading_key(question),
                question,
                answer,
                style,
                depth,
            });
        }
        Some(Self {
            key,
            question: split.question,
            answer,
            style,
            depth,
        })
    }
}
