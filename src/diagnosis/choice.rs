//! Reads a field that has a list of values, such as the platform.

use std::ops::Range;

use itertools::Itertools;
use regex::regex;

use super::{
    prose::{self, Stance},
    reading::{Basis, Reading, clue_readings},
};
use crate::{
    report::{
        Report,
        post::{Line, LineKind, Post, PostKind},
    },
    rules::{Choice, Field, Rules, Spelling, schema::Wording},
    text::{has_name, words::key},
};

/// A line that names this many values may be a list of options.
const FEWEST_OPTIONS: usize = 3;
const MOST_MENTIONS: usize = 100;
/// How many words before a value a word such as "on" may stand.
const PLACE_REACH: usize = 3;

pub fn read(report: &Report, field: &Field, choice: &Choice, rules: &Rules) -> Option<Reading> {
    let reader = ChoiceReader {
        field,
        choice,
        wording: &rules.wording,
        rules,
    };
    let mut readings = Vec::new();
    let mut listed = Vec::new();
    for post in &report.posts {
        readings.extend(reader.read_post(post, &mut listed));
    }
    for clue in &choice.clues {
        if let Some(best) = clue_readings(report, clue.probe).min_by_key(|reading| reading.basis) {
            readings.push(Reading {
                value: reader.name(clue.value).into(),
                ..best
            });
        }
    }
    readings.sort_by_key(|reading| reading.basis);
    drop_outweighed_statements(&mut readings);
    reader.drop_beaten(&mut readings);
    all_listed(&readings, &listed).or_else(|| decide(&readings))
}

/// A sentence can be misread; several lines of a log that name something else outweigh it.
fn drop_outweighed_statements(readings: &mut Vec<Reading>) {
    let clues = readings
        .iter()
        .filter(|reading| reading.basis == Basis::PastedLog);
    let clues = clues.map(|reading| reading.value.clone()).collect_vec();
    if clues.len() > 1 && clues.iter().all_equal() {
        readings.retain(|reading| reading.basis != Basis::Statement || reading.value == clues[0]);
    }
}

/// One reading with every value of an answer that lists several.
fn all_listed(readings: &[Reading], listed: &[String]) -> Option<Reading> {
    let mut answers = readings
        .iter()
        .filter(|reading| reading.basis == Basis::Answer && listed.contains(&reading.value))
        .unique_by(|reading| &reading.value);
    let mut first = answers.next()?.clone();
    first.more_values = answers.map(|reading| reading.value.clone()).collect();
    if first.more_values.is_empty() {
        None
    } else {
        Some(first)
    }
}

/// The most direct readings decide. Less direct ones only break a tie, and a tie that stays is doubt.
fn decide(readings: &[Reading]) -> Option<Reading> {
    let mut levels = readings.chunk_by(|a, b| a.basis == b.basis).peekable();
    let mut tied = levels
        .peek()?
        .iter()
        .unique_by(|reading| &reading.value)
        .collect_vec();
    for level in levels {
        tied = tied
            .into_iter()
            .max_set_by_key(|reading| support(level, &reading.value));
    }
    match tied.as_slice() {
        [only] => Some((*only).clone()),
        _ => None,
    }
}

/// How strongly readings of one basis speak for a value. Distinct clues add up; repeating a name does not.
fn support(level: &[Reading], value: &str) -> usize {
    let count = level
        .iter()
        .filter(|reading| reading.value == value)
        .count();
    match level[0].basis {
        Basis::PastedLog | Basis::Bundle | Basis::WholeLog => count,
        _ => count.min(1),
    }
}

/// A value's name in a line.
struct Mention {
    value: usize,
    place: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Answer,
    Prose,
}

struct ChoiceReader<'a> {
    field: &'a Field,
    choice: &'a Choice,
    wording: &'a Wording,
    rules: &'a Rules,
}

impl ChoiceReader<'_> {
    fn name(&self, value: usize) -> &str {
        self.field
            .spec
            .values
            .get_index(value)
            .map_or("", |(name, _)| name)
    }

    /// Drops each value that another one runs on, if that one is given directly enough.
    fn drop_beaten(&self, readings: &mut Vec<Reading>) {
        let beats = |winner: &Reading, loser: &Reading| {
            let is_direct_enough = winner.basis <= loser.basis
                || (loser.basis > Basis::Answer && winner.basis <= Basis::PastedLog);
            is_direct_enough
                && self.field.spec.values[&winner.value]
                    .beats
                    .contains(&loser.value)
        };
        let all = readings.clone();
        readings.retain(|reading| !all.iter().any(|other| beats(other, reading)));
    }

    /// The post's readings. The values that its answer gives as items of a list are added to `listed`.
    fn read_post(&self, post: &Post, listed: &mut Vec<String>) -> Vec<Reading> {
        let mut readings = Vec::new();
        // Only the first paragraph that names a value is the answer; a section may run on to other things.
        let mut answer_paragraph = None;
        for line in &post.lines {
            let mut add =
                |value, basis| readings.push(Reading::new(self.name(value), basis, post, line));
            for (value, headings) in self.choice.headings.iter().enumerate() {
                if line
                    .answer_to(headings)
                    .is_some_and(|answer| answer.contains(char::is_numeric))
                {
                    add(value, Basis::Answer);
                }
            }
            let may_answer = answer_paragraph.is_none_or(|first| first == line.paragraph)
                || is_ticked(&line.text);
            match line.answer_to(&self.field.headings) {
                Some(answer) if may_answer && line.kind == LineKind::Hidden => {
                    for mention in self.mentions(answer, Context::Answer) {
                        add(mention.value, Basis::HiddenAnswer);
                    }
                }
                Some(answer) if may_answer => {
                    let mentions = self.mentions(answer, Context::Answer);
                    for mention in &mentions {
                        add(mention.value, Basis::Answer);
                        answer_paragraph.get_or_insert(line.paragraph);
                    }
                    listed.extend(items(answer, &mentions).map(|value| self.name(value).into()));
                }
                _ if line.kind == LineKind::Prose && !self.field.spec.answers_only => {
                    for mention in self.mentions(&line.text, Context::Prose) {
                        add(mention.value, self.basis_in_prose(post, line, &mention));
                    }
                }
                _ => {}
            }
        }
        readings
            .into_iter()
            .unique_by(|reading| (reading.basis, reading.value.clone()))
            .collect()
    }

    fn basis_in_prose(&self, post: &Post, line: &Line, mention: &Mention) -> Basis {
        let mut words_before = line.text[..mention.place.start]
            .split_whitespace()
            .rev()
            .take(PLACE_REACH);
        if post.kind == PostKind::Title {
            Basis::Title
        } else if words_before.any(|word| self.wording.places.any_in(word)) {
            Basis::Statement
        } else {
            Basis::Mention
        }
    }

    /// The values that a line names as the reporter's own.
    fn mentions(&self, text: &str, context: Context) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for found in self.choice.words.find(text) {
            // The phrases to ignore come after the spellings.
            let Some(spelling) = self.choice.spellings.get(found.phrase) else {
                continue;
            };
            if mentions.len() < MOST_MENTIONS
                && self.is_used_as_name(text, &found.place, spelling, context)
            {
                mentions.push(Mention {
                    value: spelling.value,
                    place: found.place,
                });
            }
        }
        if offers_options(text, &mentions, context) {
            return Vec::new();
        }
        // A dropdown's option is the answer whatever its words say, even "Works offline".
        mentions.retain(|mention| {
            (context == Context::Answer && is_whole_item(text, &mention.place))
                || prose::stance(text, mention.place.start, self.wording) == Stance::Plain
        });
        mentions
    }

    fn is_used_as_name(
        &self,
        text: &str,
        place: &Range<usize>,
        spelling: &Spelling,
        context: Context,
    ) -> bool {
        let before = &text[..place.start];
        let after = &text[place.end..];
        if is_part_of_address(text, place) {
            return false;
        }
        if spelling.is_common_word {
            // It counts where it opens the answer: "None (UPI)", but not "none of these".
            let opens = key(before).split(' ').count() <= 1 && !after.starts_with(" of");
            return context == Context::Answer && (opens || is_whole_item(text, place));
        }
        let word = &text[place.clone()];
        if context == Context::Answer {
            return true;
        }
        if self.is_part_of_other_name(before, word, after) {
            return false;
        }
        !has_name(&self.wording.everyday_words, word) || reads_as_name(before, word, after)
    }

    /// "spark-gcp" and "aws-ebs-driver" are programs that run anywhere, unlike "aws-based" and "AWS-cluster".
    fn is_part_of_other_name(&self, before: &str, word: &str, after: &str) -> bool {
        if word.contains(char::is_uppercase) {
            return false;
        }
        let neighbours = [
            regex!(r"([a-z]+)-$").captures(before),
            regex!(r"^-([a-z]+)").captures(after),
        ];
        let is_other_word = |neighbour: regex::Captures| {
            let lists = [
                &self.wording.qualifiers,
                &self.wording.fillers,
                &self.choice.words,
            ];
            !lists.iter().any(|list| list.any_in(&neighbour[1]))
                && !self.rules.is_product_name(&neighbour[1])
        };
        neighbours.into_iter().flatten().any(is_other_word)
    }
}

/// Whether a value's name is only a piece of a path, an address, an option or an identifier. What the name
/// itself holds, such as the dot of "Node.js", does not count.
fn is_part_of_address(text: &str, place: &Range<usize>) -> bool {
    let token = prose::token_around(text, place);
    let without_name = format!(
        "{}name{}",
        &text[token.start..place.start],
        &text[place.end..token.end]
    );
    regex!(r"://|@|_|/.*/.*/|^[`(]?[/.~$-]|[a-zA-Z]\.[a-z]{2}")
        .is_match(without_name.trim_matches('_'))
        || regex!(r"/.*/").is_match(&without_name) && !regex!(r"^[\w/]+,?$").is_match(text.trim())
}

/// Whether an everyday word stands where only a name would: "on windows", "Windows 11", "[Windows]", "for Windows".
fn reads_as_name(before: &str, word: &str, after: &str) -> bool {
    let follows_place =
        regex!(r"(?i-u)\b(?:on|under|ms|microsoft|native|os:?)[ -]$").is_match(before);
    let has_version =
        regex!(r"(?i-u)^ ?(?:v?[0-9]|(?:server|terminal|linux|only|build)\b)").is_match(after);
    let is_tag = regex!(r"(?:^|[\[(])$").is_match(before) && after.starts_with([':', ']', ')']);
    let is_capitalised_in_sentence =
        word.starts_with(char::is_uppercase) && regex!(r"(?:^|\s)[a-z]+,? [(`]?$").is_match(before);
    follows_place || has_version || is_tag || is_capitalised_in_sentence
}

/// Whether a line lists what one might have, as a template's "aws, libvirt or openstack" does.
fn offers_options(text: &str, mentions: &[Mention], context: Context) -> bool {
    let values = mentions.iter().unique_by(|mention| mention.value).count();
    let is_list = values >= FEWEST_OPTIONS && text.matches([',', '|', '/']).count() >= 2;
    let leaves_a_choice =
        regex!(r"(?i-u:\bor\b|\betc\b)|\||\.\.\.|[(<\[].*[,/].*[,/]").is_match(text);
    is_list && (context == Context::Prose || leaves_a_choice)
}

fn is_ticked(line: &str) -> bool {
    regex!(r"^\s*[-*+] \[ ?[xX] ?\]").is_match(line)
}

/// Whether nothing else stands between the commas around a name, or on its line of a list.
fn is_whole_item(text: &str, place: &Range<usize>) -> bool {
    regex!(r"(?:^\s*(?:[-*+] )?(?:\[ ?[xX] ?\] )?|, )$").is_match(&text[..place.start])
        && regex!(r"^(?:\s*$|, )").is_match(&text[place.end..])
}

/// The values that an answer's line gives as items of a list: after a bullet, or with a separator between them.
fn items<'a>(text: &'a str, mentions: &'a [Mention]) -> impl Iterator<Item = usize> + 'a {
    let has_bullet = regex!(r"^\s*[-*+] ").is_match(text);
    let is_separated = |pair: &[Mention]| {
        let between = &text[pair[0].place.end..pair[1].place.start];
        // "Ubuntu Linux" names one value twice.
        pair[0].value == pair[1].value
            || regex!(r"(?i-u)(?:[,/&+;]|\band|\balso)\s*(?:on )?(?:\w+ )?$").is_match(between)
    };
    let is_list = (has_bullet || mentions.len() > 1) && mentions.windows(2).all(is_separated);
    let count = if is_list { mentions.len() } else { 0 };
    mentions[..count].iter().map(|mention| mention.value)
}
