//! Reads a version field: the product's own version, among all the others that a report holds.

use itertools::Itertools;

use super::{
    Basis, Reading,
    prose::{self, Stance},
};
use crate::{
    report::{
        Report, TITLE,
        post::{Line, Post, Voice},
        scan::Kind,
    },
    rules::{Field, ProbeId, VersionField, schema::Wording, version::numbers},
    text::{regex, words::key},
};

/// How far before a version its product's name may stand.
const LEAD_IN_BYTES: usize = 80;

/// Each log's last match of a clue, with what it captured as the value.
pub fn clue_readings(report: &Report, probe: ProbeId) -> impl Iterator<Item = Reading> {
    report
        .scans()
        .flat_map(|scan| &scan.logs)
        .filter_map(move |log| {
            let hit = log.hits.get(&probe)?;
            let basis = match log.kind {
                Kind::Pasted => Basis::PastedLog,
                Kind::State => Basis::Bundle,
                Kind::Whole => Basis::WholeLog,
            };
            Some(Reading {
                value: hit.text.clone(),
                basis,
                source: log.source.clone(),
                line: hit.line,
            })
        })
}

pub fn read(
    report: &Report,
    field: &Field,
    version: &VersionField,
    wording: &Wording,
    on_subject: bool,
) -> Option<Reading> {
    let reader = Reader {
        field,
        version,
        wording,
        on_subject,
    };
    let stated: Vec<Reading> = report
        .posts
        .iter()
        .flat_map(|post| reader.read_post(post))
        .collect();
    let ruled_out = |clue: &Reading| {
        stated
            .iter()
            .any(|other| other.basis == Basis::Aside && other.value == clue.value)
    };
    let clues = version
        .clues
        .iter()
        .flat_map(|&probe| clue_readings(report, probe))
        .filter_map(|clue| {
            let value = version.shape.find(&clue.value)?.as_str().into();
            Some(Reading { value, ..clue }).filter(|clue| !ruled_out(clue))
        });
    let readings: Vec<Reading> = stated
        .iter()
        .cloned()
        .chain(clues)
        .sorted_by_key(|reading| reading.basis)
        .collect();
    let best = readings.first()?;
    let release = |reading: &Reading| numbers(&reading.value).into_iter().take(2).collect_vec();
    // "4.12" in one place and the whole release name in another are the same answer.
    let fuller = |reading: &&Reading| {
        numbers(&best.value).len() == 2
            && release(reading) == release(best)
            && numbers(&reading.value).len() > 2
            && reading.basis <= Basis::Statement
    };
    // A development build's name gives no release, and a line of the same report may.
    let numbered = |reading: &&Reading| {
        release(best).is_empty()
            && !release(reading).is_empty()
            && reading.basis <= Basis::PastedLog
    };
    let rivals = readings
        .iter()
        .filter(|reading| reading.basis == best.basis)
        .map(release)
        .unique()
        .count();
    let in_doubt = rivals > 1
        && matches!(
            best.basis,
            Basis::Title | Basis::Statement | Basis::Mention | Basis::Aside
        );
    if in_doubt {
        let named = |clue: &&Reading| {
            readings
                .iter()
                .any(|other| other.basis == best.basis && release(other) == release(clue))
        };
        return readings
            .iter()
            .filter(|reading| reading.basis > best.basis && reading.basis != Basis::Aside)
            .find(named)
            .cloned();
    }
    readings
        .iter()
        .find(fuller)
        .or_else(|| readings.iter().find(numbered))
        .or(Some(best))
        .cloned()
}

struct Reader<'a> {
    field: &'a Field,
    version: &'a VersionField,
    wording: &'a Wording,
    on_subject: bool,
}

impl Reader<'_> {
    fn read_post(&self, post: &Post) -> Vec<Reading> {
        let mut readings = Vec::new();
        for (index, line) in post
            .lines
            .iter()
            .enumerate()
            .filter(|(_, line)| !regex!(r"(?-u)^# *[\w.]+=").is_match(&line.text))
        {
            let answer = line.answer_to(&self.field.headings);
            let text = answer.unwrap_or(&line.text);
            // Where the last version of this line ended, and whether it was surely ours.
            let mut previous: Option<(usize, bool)> = None;
            for found in self.version.shape.find_iter(text).take(20) {
                let lead_in = &text[text
                    .floor_char_boundary(found.start().saturating_sub(LEAD_IN_BYTES))
                    ..found.start()];
                if !stands_alone(lead_in, &text[found.end()..]) {
                    continue;
                }
                let words = key(&self
                    .wording
                    .fillers
                    .removed_from(lead_in.strip_suffix(['v', 'V']).unwrap_or(lead_in)));
                let is_target = previous.is_some_and(|(end, _)| {
                    regex!(r"^ *(?:to|->|=>|→) *v?$").is_match(&text[end..found.start()])
                });
                let is_named = self.is_named(lead_in)
                    || self.version.names.any_in(found.as_str())
                    || self.is_named_after(&text[found.end()..]);
                let is_bare = words.is_empty()
                    && !index
                        .checked_sub(1)
                        .is_some_and(|above| self.asks_another(&post.lines[above]));
                let is_first = self.field.spec.names.is_empty()
                    && readings
                        .iter()
                        .all(|known: &Reading| known.basis != Basis::Answer);
                let is_answer =
                    answer.is_some() && (is_bare || is_first) && !self.is_in_anothers_section(line);
                let is_ours = is_named
                    || is_answer
                    || (is_target && previous.is_some_and(|(_, was_ours)| was_ours));
                let is_telling = line.voice == Voice::Prose
                    && self.on_subject
                    && self.is_unclaimed(lead_in, found.as_str(), &text[found.end()..]);
                if !(is_ours || is_target || is_telling) {
                    continue;
                }
                // In "from 4.9 to 4.10" the trouble is with the second.
                if is_target {
                    readings.pop_if(|origin| origin.line == line.number);
                }
                previous = Some((found.end(), is_ours));
                let stance = if line.voice == Voice::Code {
                    Stance::Plain
                } else {
                    prose::stance(text, found.start(), self.wording)
                };
                let basis = match (stance, line.voice) {
                    (Stance::Elsewhere, _) => continue,
                    (_, Voice::Hidden) if answer.is_none() => continue,
                    (_, Voice::Hidden) => Basis::HiddenAnswer,
                    (Stance::Worked, _) if !is_ours => continue,
                    (Stance::Worked, _) => Basis::Aside,
                    _ if !is_ours => Basis::Mention,
                    _ if answer.is_some() => Basis::Answer,
                    _ if post.source == TITLE => Basis::Title,
                    _ if prose::token(text, &found.range()).matches('/').count() >= 2 => continue,
                    (_, Voice::Prose) => Basis::Statement,
                    (_, Voice::Code) => Basis::PastedLog,
                };
                let value = found.as_str().trim_end_matches(['.', '-']).into();
                readings.push(Reading {
                    value,
                    basis,
                    source: post.source.clone(),
                    line: line.number,
                });
            }
        }
        readings
    }

    /// Whether the text ends with the product's name, give or take words such as "version".
    fn is_named(&self, lead_in: &str) -> bool {
        let lead_in = lead_in.strip_suffix(['v', 'V']).unwrap_or(lead_in);
        self.version
            .names
            .find(lead_in)
            .last()
            .is_some_and(|(_, name)| {
                let between = &lead_in[name.end..];
                !between.contains([',', '.', ';', '/'])
                    && key(&self.wording.fillers.removed_from(between)).is_empty()
            })
    }

    /// "The 4.4.3 Widget bundle".
    fn is_named_after(&self, rest: &str) -> bool {
        rest.strip_prefix(' ').is_some_and(|rest| {
            self.version
                .names
                .starts(&rest[..rest.floor_char_boundary(LEAD_IN_BYTES)])
                && !regex!(r"^[!-~]+ v?[0-9]").is_match(rest)
        })
    }

    /// Whether a number in prose has the look of our releases alone, and no other name before it: "fails with 4.17.3".
    fn is_unclaimed(&self, lead_in: &str, number: &str, rest: &str) -> bool {
        let lead_in = lead_in.strip_suffix(['v', 'V']).unwrap_or(lead_in);
        let last_word = lead_in.split_whitespace().next_back().unwrap_or_default();
        let is_plain_word = |word: &str| {
            self.wording.places.any_in(word)
                || (self.wording.fillers.any_in(word)
                    && word.starts_with(char::is_lowercase)
                    && word != "version"
                    && word != "is")
        };
        let opens = key(&self.wording.fillers.removed_from(lead_in)).is_empty()
            || last_word.ends_with(['(', '.', ',']);
        let stands_apart = !lead_in
            .ends_with(|c: char| c.is_alphanumeric() || "-_/:=@".contains(c))
            && !rest.starts_with(['-', '_', '/']);
        self.version
            .telling
            .as_ref()
            .is_some_and(|shape| shape.is_match(number))
            && stands_apart
            && (opens || is_plain_word(last_word))
    }

    /// "Version: 4.4.1" under the heading "Podman version".
    fn is_in_anothers_section(&self, line: &Line) -> bool {
        line.section.ends_with(" version")
            && !self
                .field
                .headings
                .iter()
                .any(|heading| **heading == *line.section)
    }

    /// Whether a line is a command or item that asks some other program for its version.
    fn asks_another(&self, line: &Line) -> bool {
        regex!(r"(?i-u)^(?:[!-~]*[$#>] *)?[\w./-]+ +-{0,2}version:?\s*$").is_match(&line.text)
            && !self.version.names.any_in(&line.text)
            && !self.field.headings.contains(&key(&line.text))
    }
}

/// Whether the number is neither part of a longer one, such as an address, nor a quantity.
fn stands_alone(before: &str, after: &str) -> bool {
    !regex!(r"[0-9]\.?$").is_match(before)
        && !regex!(r"(?-u)^(?:\.?[0-9]|\s?(?:[KMGT]i?B|%|GHz|s\b|ms\b))").is_match(after)
}
