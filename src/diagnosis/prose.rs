//! Tells, in a person's sentence, what is said of this failure from what is said of something else.

use std::ops::Range;

use crate::{rules::schema::Wording, text::regex};

#[derive(Clone, Copy, PartialEq)]
pub enum Stance {
    Plain,
    /// "It works on AWS."
    Worked,
    /// An example, a comparison or the past: "like on AWS".
    Elsewhere,
}

/// The clause around `at`, between punctuation and words such as "but".
fn clause(text: &str, at: usize, wording: &Wording) -> Range<usize> {
    let marks = regex!(r"[.!?;](?: |$)|[()]| - ")
        .find_iter(text)
        .map(|mark| mark.range());
    let breaks = marks.chain(
        wording
            .contrasts
            .find(text)
            .into_iter()
            .map(|(_, place)| place),
    );
    let mut clause = 0..text.len();
    // The full stop of "e.g." ends nothing.
    for place in breaks
        .filter(|place| !regex!(r"(?i-u)\b(?:e\.g|i\.e|eg|ex|vs)$").is_match(&text[..place.start]))
    {
        if place.end <= at {
            clause.start = clause.start.max(place.end);
        } else if place.start >= at {
            clause.end = clause.end.min(place.start);
        }
    }
    clause
}

pub fn stance(text: &str, at: usize, wording: &Wording) -> Stance {
    const REACH: usize = 300;
    let start = text.floor_char_boundary(at.saturating_sub(REACH));
    let (text, at) = (
        &text[start..text.floor_char_boundary(at + REACH)],
        at - start,
    );
    let clause = clause(text, at, wording);
    let (before, whole) = (&text[clause.start..at], &text[clause.clone()]);
    // "It works on AWS, fails on GCP": the part between commas decides, if it says either.
    let part_start = before
        .rfind(", ")
        .map_or(clause.start, |comma| clause.start + comma);
    let part = &text[part_start
        ..text[at..clause.end]
            .find(", ")
            .map_or(clause.end, |comma| at + comma)];
    let near = &text[part_start..at];
    let denied = near
        .split_whitespace()
        .next_back()
        .is_some_and(|word| word.eq_ignore_ascii_case("not") || word == "no");
    if denied || wording.examples.any_in(before) || wording.elsewhere.any_in(part) {
        return Stance::Elsewhere;
    }
    // "It worked while I had 3.9": the clause before says what this one is about.
    let lead_in = text[..clause.start]
        .trim_end()
        .strip_suffix("while")
        .filter(|_| !wording.failures.any_in(whole));
    if lead_in.is_some_and(|lead_in| {
        wording.elsewhere.any_in(lead_in) && !lead_in.trim_end().ends_with(',')
    }) {
        return Stance::Elsewhere;
    }
    let verdict = |text: &str| {
        let praised = |(_, place): &(usize, Range<usize>)| {
            let lead_in = text[..place.start].split_whitespace().rev().take(3);
            !lead_in
                .into_iter()
                .any(|word| wording.negations.any_in(word))
        };
        let successes = wording.success.find(text);
        let failed = [&wording.failures, &wording.troubles]
            .iter()
            .any(|words| words.any_in(&wording.success.removed_from(text)));
        (failed || !successes.is_empty()).then(|| !failed && successes.iter().any(praised))
    };
    if verdict(part).or_else(|| verdict(whole)) == Some(true) {
        Stance::Worked
    } else {
        Stance::Plain
    }
}

/// The text between the white space around `place`.
pub fn token<'a>(text: &'a str, place: &Range<usize>) -> &'a str {
    const REACH: usize = 200;
    let start = text[..place.start]
        .char_indices()
        .rev()
        .take(REACH)
        .take_while(|(_, c)| !c.is_whitespace())
        .last();
    let rest: usize = text[place.end..]
        .chars()
        .take(REACH)
        .take_while(|c| !c.is_whitespace())
        .map(char::len_utf8)
        .sum();
    &text[start.map_or(place.start, |(at, _)| at)..place.end + rest]
}
