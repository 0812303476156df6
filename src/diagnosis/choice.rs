//! Reads a field that has a list of values, such as the platform.

use std::ops::Range;

use itertools::Itertools;

use super::{
    Basis, Reading,
    prose::{self, Stance},
    version::clue_readings,
};
use crate::{
    report::{
        Report, TITLE,
        post::{Line, Post, Voice},
    },
    rules::{Choice, Field, schema::Wording},
    text::{regex, words::key},
};

/// A line that names this many values is a list of options.
const OPTIONS: usize = 3;

pub fn read(report: &Report, field: &Field, choice: &Choice, wording: &Wording) -> Option<Reading> {
    let reader = Reader {
        field,
        choice,
        wording,
    };
    let mut readings: Vec<Reading> = report
        .posts
        .iter()
        .flat_map(|post| reader.read_post(post))
        .collect();
    for &(probe, value) in &choice.clues {
        let best = clue_readings(report, probe).min_by_key(|reading| reading.basis);
        readings.extend(best.map(|reading| Reading {
            value: reader.name(value).into(),
            ..reading
        }));
    }
    readings.sort_by_key(|reading| reading.basis);
    reader.decide(readings)
}

struct Reader<'a> {
    field: &'a Field,
    choice: &'a Choice,
    wording: &'a Wording,
}

impl Reader<'_> {
    fn name(&self, value: usize) -> &str {
        self.field
            .spec
            .values
            .get_index(value)
            .map_or("", |(name, _)| name)
    }

    /// The most direct readings decide. Less direct ones only break a tie, and a tie that stays is doubt.
    fn decide(&self, mut readings: Vec<Reading>) -> Option<Reading> {
        // A sentence can be misread; several lines of a log that name something else outweigh it.
        let clues = readings
            .iter()
            .filter(|reading| reading.basis == Basis::PastedLog)
            .counts_by(|reading| reading.value.clone());
        if clues.len() == 1 && clues.values().all(|&count| count > 1) {
            readings.retain(|reading| {
                reading.basis != Basis::Statement || clues.contains_key(&reading.value)
            });
        }
        let beats = |winner: &Reading, loser: &Reading| {
            let direct_enough = winner.basis <= loser.basis
                || (loser.basis > Basis::Answer && winner.basis <= Basis::PastedLog);
            direct_enough
                && self.field.spec.values[&winner.value]
                    .beats
                    .contains(&loser.value)
        };
        let all = readings.clone();
        readings.retain(|reading| !all.iter().any(|other| beats(other, reading)));
        let best = readings.first()?.basis;
        let mut tied: Vec<&Reading> = readings
            .iter()
            .filter(|reading| reading.basis == best)
            .unique_by(|reading| &reading.value)
            .collect();
        for level in readings.chunk_by(|a, b| a.basis == b.basis) {
            // Distinct clues add up; repeating a name does not.
            let is_clue = matches!(
                level[0].basis,
                Basis::PastedLog | Basis::Bundle | Basis::WholeLog
            );
            let support = |tied: &&Reading| {
                level
                    .iter()
                    .filter(|reading| reading.value == tied.value)
                    .take(if is_clue { usize::MAX } else { 1 })
                    .count()
            };
            tied = tied.into_iter().max_set_by_key(support);
        }
        tied.into_iter().exactly_one().ok().cloned()
    }

    fn read_post(&self, post: &Post) -> Vec<Reading> {
        let mut readings = Vec::new();
        let mut answer_paragraph = None;
        for line in &post.lines {
            let mut add = |value: usize, basis| {
                if !readings
                    .iter()
                    .any(|known: &Reading| known.basis == basis && known.value == self.name(value))
                {
                    readings.push(Reading {
                        value: self.name(value).into(),
                        basis,
                        source: post.source.clone(),
                        line: line.number,
                    });
                }
            };
            let answered = |headings: &Vec<String>| {
                line.answer_to(headings)
                    .is_some_and(|answer| answer.contains(char::is_numeric))
            };
            self.choice
                .headings
                .iter()
                .positions(answered)
                .for_each(|value| add(value, Basis::Answer));
            // Only the first paragraph that names a value is the answer; a section may run on to other things.
            let answer = line
                .answer_to(&self.field.headings)
                .filter(|_| answer_paragraph.is_none_or(|first| first == line.paragraph));
            if let Some(answer) = answer {
                for (value, _) in self.mentions(answer, true) {
                    add(
                        value,
                        if line.voice == Voice::Hidden {
                            Basis::HiddenAnswer
                        } else {
                            Basis::Answer
                        },
                    );
                    answer_paragraph = answer_paragraph
                        .or((line.voice != Voice::Hidden).then_some(line.paragraph));
                }
            } else if !self.field.spec.answers_only && line.voice == Voice::Prose {
                self.mentions(&line.text, false)
                    .for_each(|(value, at)| add(value, self.basis(post, line, at)));
            }
        }
        readings
    }

    fn basis(&self, post: &Post, line: &Line, at: usize) -> Basis {
        let mut lead_in = line.text[..at].split_whitespace().rev().take(3);
        match () {
            () if post.source == TITLE => Basis::Title,
            () if lead_in.any(|word| self.wording.places.any_in(word)) => Basis::Statement,
            () => Basis::Mention,
        }
    }

    /// The values that a line names as its own, and where.
    fn mentions(&self, text: &str, is_answer: bool) -> impl Iterator<Item = (usize, usize)> {
        let counts = |(spelling, place): &(usize, Range<usize>)| {
            // A common word counts where it opens the answer: "None (UPI)", but not "none of these".
            let opens = || {
                key(&text[..place.start]).split(' ').count() <= 1
                    && !text[place.end..].starts_with(" of")
            };
            let is_name = !regex!(r"://|@|_|/.*/|^[`(]?[/.~$-]|[a-zA-Z]\.[a-z]{2}")
                .is_match(prose::token(text, place).trim_matches('_'));
            is_name
                && self
                    .choice
                    .meanings
                    .get(*spelling)
                    .is_some_and(|(_, is_common)| !is_common || (is_answer && opens()))
        };
        let found: Vec<_> = self
            .choice
            .spellings
            .find(text)
            .into_iter()
            .filter(counts)
            .take(100)
            .collect();
        let found: Vec<_> = found
            .into_iter()
            .map(|(spelling, place)| (self.choice.meanings[spelling].0, place.start))
            .collect();
        let is_list = found.iter().unique_by(|(value, _)| value).count() >= OPTIONS
            && text.matches([',', '|', '/']).count() >= 2;
        let is_own = move |&(_, at): &(usize, usize)| {
            !is_list && prose::stance(text, at, self.wording) == Stance::Plain
        };
        found.into_iter().filter(is_own)
    }
}
