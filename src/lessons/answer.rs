//! Reads a maintainer's comment: the error that it quotes, and the words that are worth repeating.

use itertools::Itertools;
use memchr::memmem;
use pulldown_cmark::{Event, Parser, Tag};
use regex::regex;

use crate::{
    commands::parse,
    matching::pattern::Pattern,
    report::{
        ending::quotable,
        errors::{self, STRONG, Voice, WEAK, letters},
        secrets,
    },
    rules::Rules,
    text::{clip, quote},
};

const LONGEST_ANSWER: usize = 4000;

/// A line that a comment sets apart.
struct Quote<'a> {
    text: &'a str,
    /// It is in a block quote, and so is someone else's. Code may be the author's own commands.
    is_cited: bool,
}

fn quotes(markdown: &str) -> Vec<Quote<'_>> {
    let mut quotes = Vec::new();
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        let is_cited = matches!(event, Event::Start(Tag::BlockQuote(_)));
        if is_cited || matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)) {
            for line in markdown[place].lines() {
                let text = line
                    .trim_start_matches(['>', ' ', '`'])
                    .trim_end_matches([' ', '`']);
                quotes.push(Quote { text, is_cited });
            }
        }
    }
    quotes
}

/// The error line that a comment quotes, without secrets. `reported` is what the reporter has shown.
pub(super) fn quoted_error(markdown: &str, reported: &str, rules: &Rules) -> Option<String> {
    let reported = reported.lines().flat_map(letters).collect_vec();
    let mut best = None;
    let mut best_strength = WEAK - 1;
    for quote in quotes(markdown) {
        let marks = errors::mark(quote.text.as_bytes(), |_| Voice::Program, rules);
        let strength = marks.errors.first().map_or(0, |error| error.strength);
        let is_reporters =
            quote.is_cited || memmem::find(&reported, &letters(quote.text)).is_some();
        if strength > best_strength && (strength >= STRONG || is_reporters) {
            best = Some(quote.text);
            best_strength = strength;
        }
    }
    best.map(|line| quotable(line, rules))
}

/// A block quote's line that is one of these program's lines, although it has none of an error's words.
pub(super) fn quoted_output(markdown: &str, output: &[&str], rules: &Rules) -> Option<String> {
    let is_output = |quote: &Quote| {
        let quoted = letters(quote.text);
        quote.is_cited
            && !quoted.is_empty()
            && output
                .iter()
                .any(|line| memmem::find(&letters(line), &quoted).is_some())
    };
    quotes(markdown)
        .into_iter()
        .find(is_output)
        .map(|quote| quotable(quote.text, rules))
}

/// The comment without its commands, pings, secrets, hidden text and quoted error. `None` if it says nothing else.
pub(super) fn repeatable(markdown: &str, pattern: &str, rules: &Rules) -> Option<String> {
    let pattern = Pattern::plain(pattern).ok()?;
    let mut lines = spoken_lines(markdown);
    lines.retain(|line| !(line.starts_with('>') && pattern.is_in(line.as_bytes())));
    let says_more =
        |line: &String| has_own_words(line) && letters(line) != letters(&pattern.source);
    let text = lines.join("\n");
    if !lines.iter().any(says_more) {
        return None;
    }
    let text = clip(
        secrets::redact(text.trim(), rules).text.trim(),
        LONGEST_ANSWER,
    );
    Some(quote::without_pings(&text).replace('\0', " "))
}

/// Whether a comment is more than commands and quotes.
pub(super) fn says_something(markdown: &str) -> bool {
    spoken_lines(markdown)
        .iter()
        .any(|line| has_own_words(line))
}

/// The comment's lines, without its commands and its hidden text.
fn spoken_lines(markdown: &str) -> Vec<String> {
    let commands = parse::lines(markdown);
    let visible = regex!(r"(?s)<!--.*?(?:-->|\z)").replace_all(markdown, "");
    let mut lines = Vec::new();
    for line in regex!(r"\r\n|[\r\n]").split(&visible) {
        if commands
            .iter()
            .all(|command| command.text != line.trim_end())
        {
            lines.push(line.to_owned());
        }
    }
    lines
}

fn has_own_words(line: &str) -> bool {
    line.contains(char::is_alphabetic) && !line.starts_with(['>', '`'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::layers::Stack;

    #[test]
    fn only_an_error_is_taken_from_what_a_comment_quotes() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (comment, expected) in [
            (
                "> cannot open the tray\n\nOil it.",
                Some("cannot open the tray"),
            ),
            (
                "`error: the tray is stuck` means that it needs oil.",
                Some("error: the tray is stuck"),
            ),
            (
                "```\nspool not found\n```\nOil it.",
                Some("spool not found"),
            ),
            ("Run this:\n```\nwidget --skip missing\n```", None),
            ("> How do I print?\n\nWith `widget print`.", None),
        ] {
            let found = quoted_error(comment, "ERROR spool not found", &rules);
            assert_eq!(found.as_deref(), expected, "{comment}");
        }
    }

    #[test]
    fn an_answer_is_repeated_without_what_would_act() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        for (comment, expected) in [
            (
                "> tray 7 is stuck\r\n\r\nOil it, @alice.\r\n/close\r\n/firstlook remember",
                Some("Oil it, `@alice`."),
            ),
            (
                "Ask &#64;acme/ops, not a@b.example.<!-- hidden -->",
                Some("Ask `@acme/ops`, not a@b.example."),
            ),
            (
                "Use\n```\n/usr/bin/oil @tray\n```",
                Some("Use\n```\n/usr/bin/oil @tray\n```"),
            ),
            ("> tray 7 is stuck\n\n/firstlook remember", None),
        ] {
            assert_eq!(
                repeatable(comment, "tray * is stuck", &rules).as_deref(),
                expected,
                "{comment}"
            );
        }
    }
}
