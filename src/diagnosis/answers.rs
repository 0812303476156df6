//! Whether a template's question was answered. An answer counts whether or not we recognise its value.

use regex::regex;

use super::reading::{Basis, Reading};
use crate::{
    report::{
        Report,
        post::{LineKind, Post},
        secrets::without_blobs,
    },
    rules::{Field, FieldKind, schema::Wording},
    text::{
        clip,
        words::{heading_key, key},
    },
};

/// How much of a free-text answer is shown as its field's value.
const LONGEST_TEXT_VALUE: usize = 80;

/// The first line of a real answer to one of the field's questions.
pub fn read_text(report: &Report, field: &Field, wording: &Wording) -> Option<Reading> {
    for post in &report.posts {
        let headings = headings_in(post, field);
        for paragraph in post.lines.chunk_by(|a, b| a.paragraph == b.paragraph) {
            for line in paragraph {
                let Some(text) = line.answer_to(&headings) else {
                    continue;
                };
                // What follows "ansible 2.9" in its paragraph is the rest of that program's output.
                if field.ignore.any_in(text) && matches!(field.kind, FieldKind::Version(_)) {
                    break;
                }
                if line.kind != LineKind::Hidden && says_something(text, wording) {
                    let value = clip(&without_blobs(text.trim()), LONGEST_TEXT_VALUE);
                    return Some(Reading::new(&value, Basis::Answer, post, line));
                }
            }
        }
    }
    None
}

/// Whether the reporter owes us this field: they have not answered, and did not use a form that does without it.
pub fn is_owed(report: &Report, field: &Field, wording: &Wording) -> bool {
    let does_without =
        |post: &Post| post.is_whole_form && !has_any(post, &headings_in(post, field));
    !report.posts.iter().any(does_without) && read_text(report, field, wording).is_none()
}

/// Whether the report has a section, with nothing in it but the template's own words.
pub fn is_left_empty(report: &Report, heading: &str, wording: &Wording) -> bool {
    let headings = [heading_key(heading)];
    let has_parts = report
        .body()
        .subdivided
        .iter()
        .any(|section| **section == headings[0]);
    let mut lines = report.posts.iter().flat_map(|post| &post.lines);
    let is_answered = lines.any(|line| {
        line.answer_to(&headings)
            .is_some_and(|text| has_own_words(text, wording))
    });
    has_any(report.body(), &headings) && !has_parts && !is_answered
}

/// Whether a text has words besides the likes of "No response".
fn has_own_words(text: &str, wording: &Wording) -> bool {
    let rest = wording.non_answers.removed_from(text);
    !is_blank(text) && rest.contains(char::is_alphanumeric)
}

fn has_any(post: &Post, headings: &[String]) -> bool {
    post.headings
        .iter()
        .any(|heading| headings.iter().any(|own| **heading == **own))
}

/// The field's headings. A post that has none of them may have been written from another of the project's
/// templates, so there a heading counts that has all the words of one: "Steps to reproduce with a minimal file".
/// So does one that asks for the version under another of the product's names.
fn headings_in(post: &Post, field: &Field) -> Vec<String> {
    let mut headings = field.headings.clone();
    if has_any(post, &headings) {
        return headings;
    }
    for heading in &post.headings {
        let extends = |own: &String| {
            heading.starts_with(&format!("{own} ")) || own.starts_with(&format!("{heading} "))
        };
        let asks_for_version_of = |name: &String| **heading == format!("{} version", key(name));
        if field.headings.iter().any(extends) || field.spec.names.iter().any(asks_for_version_of) {
            headings.push(heading.to_string());
        }
    }
    headings
}

/// Whether a line is more than a prompt, a question of its own, or a command without its output.
fn says_something(text: &str, wording: &Wording) -> bool {
    let is_prompt = wording.non_answers.find(text).iter().any(|found| {
        let phrase = &text[found.place.clone()];
        phrase.contains(' ') || key(phrase) == key(text)
    });
    !is_prompt && !is_blank(text)
}

/// Whether a line only holds the place of an answer.
fn is_blank(text: &str) -> bool {
    regex!(r"^\s*(?:\$ .*version|<[^<>=:]*>|[0-9]+\.|.*:\**)?\s*$").is_match(text)
}
