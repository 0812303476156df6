//! Tells, in a person's sentence, what is said of this failure from what is said of something else.

use std::ops::Range;

use regex::regex;

use crate::rules::schema::Wording;

/// How many bytes on either side of a word are read as its sentence.
const SENTENCE_REACH: usize = 300;
/// How many words before "works" a negation may stand.
const NEGATION_REACH: usize = 3;

/// What a sentence says of a platform or a version that it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stance {
    /// It is the reporter's own: "It fails on AWS."
    Plain,
    /// "It works on AWS."
    Worked,
    /// An example, a comparison or the past: "like on AWS".
    Elsewhere,
}

/// What the text says of the word that starts at byte `at`.
pub fn stance(text: &str, at: usize, wording: &Wording) -> Stance {
    let start = text.floor_char_boundary(at.saturating_sub(SENTENCE_REACH));
    let end = text.floor_char_boundary(at + SENTENCE_REACH);
    let sentence = Sentence::around(&text[start..end], at - start, wording);
    if sentence.is_own_and_now_failing() {
        return Stance::Plain;
    }
    if sentence.is_denied() || sentence.is_example() || sentence.is_of_another_time() {
        return Stance::Elsewhere;
    }
    // "It works on AWS, fails on GCP": the phrase decides, if it says either.
    let mut result = result_in(sentence.phrase(), wording);
    if result == Told::Neither {
        result = result_in(sentence.clause(), wording);
    }
    if result == Told::Success {
        Stance::Worked
    } else {
        Stance::Plain
    }
}

/// The text around one word.
struct Sentence<'a> {
    text: &'a str,
    /// Where the word starts.
    at: usize,
    /// The word's clause, between punctuation and words such as "but".
    clause: Range<usize>,
    /// The word's part of that clause, between commas.
    phrase: Range<usize>,
    wording: &'a Wording,
}

impl<'a> Sentence<'a> {
    fn around(text: &'a str, at: usize, wording: &'a Wording) -> Self {
        let clause = clause_around(text, at, wording);
        let mut phrase = clause.clone();
        if let Some(comma) = text[clause.start..at].rfind(", ") {
            phrase.start = clause.start + comma;
        }
        if let Some(comma) = text[at..clause.end].find(", ") {
            phrase.end = at + comma;
        }
        Self {
            text,
            at,
            clause,
            phrase,
            wording,
        }
    }

    fn clause(&self) -> &str {
        &self.text[self.clause.clone()]
    }

    fn phrase(&self) -> &str {
        &self.text[self.phrase.clone()]
    }

    /// "Our Azure template worked for years, but now fails": what worked and what fails are one thing.
    fn is_own_and_now_failing(&self) -> bool {
        if !regex!(r"(?i-u)\b(?:our|my) (?:usual |same |own )?$").is_match(&self.text[..self.at]) {
            return false;
        }
        let turn = regex!(
            r"(?i)^(?:[^.!?]|\.[0-9])*?(?: but| and| yet| until|[,;])(?: but| and| yet| now| it| has| is| since)* "
        );
        let mut rest = &self.text[self.at..];
        while let Some(up_to_turn) = turn.find(rest) {
            rest = &rest[up_to_turn.end()..];
            if self.wording.failures.starts(rest) {
                return true;
            }
        }
        false
    }

    /// "Not AWS".
    fn is_denied(&self) -> bool {
        let word_before = self.text[self.phrase.start..self.at]
            .split_whitespace()
            .next_back();
        word_before.is_some_and(|word| word.eq_ignore_ascii_case("not") || word == "no")
    }

    /// "Such as AWS".
    fn is_example(&self) -> bool {
        self.wording
            .examples
            .any_in(&self.text[self.clause.start..self.at])
    }

    /// "I used to run 3.9", or "It worked while I had 3.9", where the clause before says what this one is about.
    fn is_of_another_time(&self) -> bool {
        if self.wording.elsewhere.any_in(self.phrase()) {
            return true;
        }
        let Some(clause_before) = self.text[..self.clause.start]
            .trim_end()
            .strip_suffix("while")
        else {
            return false;
        };
        let is_contrast = clause_before.trim_end().ends_with(',');
        !is_contrast
            && self.wording.elsewhere.any_in(clause_before)
            && !self.wording.failures.any_in(self.clause())
    }
}

fn clause_around(text: &str, at: usize, wording: &Wording) -> Range<usize> {
    let marks = regex!(r"[.!?;](?: |$)|[()]| - ")
        .find_iter(text)
        .map(|mark| mark.range());
    let contrasts = wording
        .contrasts
        .find(text)
        .into_iter()
        .map(|found| found.place);
    let mut clause = 0..text.len();
    for boundary in marks.chain(contrasts) {
        let ends_abbreviation =
            regex!(r"(?i-u)\b(?:e\.g|i\.e|eg|ex|vs)$").is_match(&text[..boundary.start]);
        if ends_abbreviation {
            continue;
        }
        if boundary.end <= at {
            clause.start = clause.start.max(boundary.end);
        } else if boundary.start >= at {
            clause.end = clause.end.min(boundary.start);
        }
    }
    clause
}

/// How some words say that something went.
#[derive(PartialEq)]
enum Told {
    Success,
    Failure,
    Neither,
}

fn result_in(text: &str, wording: &Wording) -> Told {
    // "Without error" tells of no error.
    let rest = wording.success.removed_from(text);
    if wording.failures.any_in(&rest) || wording.troubles.any_in(&rest) {
        return Told::Failure;
    }
    let mut result = Told::Neither;
    for success in wording.success.find(text) {
        let mut words_before = text[..success.place.start]
            .split_whitespace()
            .rev()
            .take(NEGATION_REACH);
        if !words_before.any(|word| wording.negations.any_in(word)) {
            return Told::Success;
        }
        result = Told::Failure;
    }
    result
}

/// The place of the text between the white space around `place`.
pub fn token_around(text: &str, place: &Range<usize>) -> Range<usize> {
    const REACH: usize = 200;
    let length = |characters: &mut dyn Iterator<Item = char>| -> usize {
        characters
            .take(REACH)
            .take_while(|c| !c.is_whitespace())
            .map(char::len_utf8)
            .sum()
    };
    let before = length(&mut text[..place.start].chars().rev());
    let after = length(&mut text[place.end..].chars());
    place.start - before..place.end + after
}
