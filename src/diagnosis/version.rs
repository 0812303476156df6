//! Reads a version field: the product's own version, among all the others that a report holds.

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
    rules::{Field, VersionField, schema::Wording, version::numbers},
    text::words::key,
};

/// How far before a version its product's name may stand.
const LEAD_IN_BYTES: usize = 80;
const MOST_NUMBERS_IN_LINE: usize = 20;

pub struct Reader<'a> {
    pub field: &'a Field,
    pub version: &'a VersionField,
    pub wording: &'a Wording,
    /// The report is about our product, so a number that has the look of its releases needs no name before it.
    pub is_on_subject: bool,
}

/// Something in a line that has a version's shape.
struct Number<'a> {
    /// The line, or the part of it that answers the field's question.
    text: &'a str,
    found: regex::Match<'a>,
}

impl Number<'_> {
    /// The text just before it, without the "v" of "v4.2".
    fn lead_in(&self) -> &str {
        let from = self
            .text
            .floor_char_boundary(self.found.start().saturating_sub(LEAD_IN_BYTES));
        &self.text[from..self.start()]
    }

    /// Where it starts, with the "v" of "v4.2".
    fn start(&self) -> usize {
        let before = &self.text[..self.found.start()];
        before.strip_suffix(['v', 'V']).unwrap_or(before).len()
    }

    fn rest(&self) -> &str {
        &self.text[self.found.end()..]
    }

    /// Whether it is neither part of a longer number, such as an address or a time, nor a quantity.
    fn stands_alone(&self) -> bool {
        !regex!(r"[0-9][.:]?$").is_match(&self.text[..self.found.start()])
            && !regex!(r"(?-u)^(?:\.?[0-9]|\s?(?:[KMGT]i?B|%|GHz|s\b|ms\b))").is_match(self.rest())
    }

    /// Whether it is the second version of "4.9 to 4.10", after a first that ended here.
    fn is_upgrade_from(&self, previous_end: usize) -> bool {
        regex!(r"^ *(?:to|->|=>|→) *v?$").is_match(&self.text[previous_end..self.found.start()])
    }

    fn is_in_path(&self) -> bool {
        let token = prose::token_around(self.text, &self.found.range());
        self.text[token].matches('/').count() >= 2
    }
}

/// How sure it is that a number is our product's version.
#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    /// It has the product's name beside it, or answers the field's question.
    Sure,
    /// It only looks like one of our releases.
    Likely,
}

/// The last version of our product in a line.
struct Previous {
    /// It is the last of the readings.
    was_taken: bool,
    end: usize,
    certainty: Certainty,
}

/// A line, with what its post says about it.
struct Place<'a> {
    post: &'a Post,
    line: &'a Line,
    /// What the line says in answer to the field's question.
    answer: Option<&'a str>,
    /// The line above asks some other program for its version.
    follows_other_command: bool,
    /// Names in the rules that this post uses for another program.
    other_programs_names: &'a [String],
}

impl Reader<'_> {
    pub fn read(&self, report: &Report) -> Option<Reading> {
        let stated = report
            .posts
            .iter()
            .flat_map(|post| self.read_post(post))
            .collect_vec();
        let mut readings = stated.clone();
        for clue in self
            .version
            .clues
            .iter()
            .flat_map(|&probe| clue_readings(report, probe))
        {
            let Some(value) = self.version.shape.find(&clue.value) else {
                continue;
            };
            let value = value.as_str().to_owned();
            let worked_there = stated
                .iter()
                .any(|other| other.basis == Basis::Aside && other.value == value);
            if !worked_there {
                readings.push(Reading { value, ..clue });
            }
        }
        readings.sort_by_key(|reading| reading.basis);
        decide(&readings).cloned()
    }

    /// Every version in the post that may be our product's.
    fn read_post(&self, post: &Post) -> Vec<Reading> {
        let other_programs_names = self.other_programs_names(post);
        let mut readings = Vec::new();
        let mut follows_other_command = false;
        for line in &post.lines {
            let answer = line.answer_to(&self.field.headings);
            let place = Place {
                post,
                line,
                answer,
                follows_other_command,
                other_programs_names: &other_programs_names,
            };
            let is_commented_out = regex!(r"(?-u)^# *[\w.]+=").is_match(&line.text);
            if !is_commented_out {
                self.read_line(&place, &mut readings);
            }
            follows_other_command = self.asks_another_program(line);
        }
        readings
    }

    /// Adds the line's versions to those that the post has given so far.
    fn read_line(&self, place: &Place, readings: &mut Vec<Reading>) {
        let text = place.answer.unwrap_or(&place.line.text);
        let mut previous: Option<Previous> = None;
        for found in self
            .version
            .shape
            .find_iter(text)
            .take(MOST_NUMBERS_IN_LINE)
        {
            let number = Number { text, found };
            if !number.stands_alone() {
                continue;
            }
            let mut certainty = self.certainty(&number, place, readings);
            // In "from 4.9 to 4.10" the trouble is with the second, which is as surely ours as the first.
            if let Some(origin) = &previous
                && number.is_upgrade_from(origin.end)
            {
                if origin.was_taken {
                    readings.pop();
                }
                if certainty != Some(Certainty::Sure) {
                    certainty = Some(origin.certainty);
                }
            }
            let Some(certainty) = certainty else { continue };
            let basis = self.basis(&number, place, certainty);
            previous = Some(Previous {
                was_taken: basis.is_some(),
                end: found.end(),
                certainty,
            });
            if let Some(basis) = basis {
                let value = found.as_str().trim_end_matches(['.', '-']);
                readings.push(Reading::new(value, basis, place.post, place.line));
            }
        }
    }

    /// `None` when nothing suggests that the number is our product's version.
    fn certainty(&self, number: &Number, place: &Place, earlier: &[Reading]) -> Option<Certainty> {
        if self.is_named(number, place) || self.is_the_answer(number, place, earlier) {
            return Some(Certainty::Sure);
        }
        if place.line.kind == LineKind::Prose && self.is_on_subject && self.looks_like_ours(number)
        {
            return Some(Certainty::Likely);
        }
        None
    }

    /// How directly the line gives this version. `None` when it speaks of another installation.
    fn basis(&self, number: &Number, place: &Place, certainty: Certainty) -> Option<Basis> {
        let line_kind = place.line.kind;
        let stance = match line_kind {
            LineKind::Code if self.wording.examples.starts(number.text.trim_start()) => {
                Stance::Elsewhere
            }
            LineKind::Code => Stance::Plain,
            LineKind::Prose | LineKind::Hidden => {
                prose::stance(number.text, number.start(), self.wording)
            }
        };
        if stance == Stance::Elsewhere {
            return None;
        }
        if line_kind == LineKind::Hidden {
            return place.answer.and(Some(Basis::HiddenAnswer));
        }
        match (stance, certainty) {
            (Stance::Worked, Certainty::Sure) => Some(Basis::Aside),
            (Stance::Worked, Certainty::Likely) => None,
            (_, Certainty::Likely) => Some(Basis::Mention),
            _ if place.answer.is_some() => Some(Basis::Answer),
            _ if place.post.kind == PostKind::Title => Some(Basis::Title),
            _ if number.is_in_path() => None,
            _ if line_kind == LineKind::Code => Some(Basis::PastedLog),
            _ => Some(Basis::Statement),
        }
    }

    /// Whether the product's name stands before the number, inside it or after it.
    fn is_named(&self, number: &Number, place: &Place) -> bool {
        self.is_named_before(number, place)
            || self.version.names.any_in(number.found.as_str())
            || self.is_named_after(number)
    }

    /// "Widget 4.2", give or take words such as "version".
    fn is_named_before(&self, number: &Number, place: &Place) -> bool {
        let lead_in = number.lead_in();
        let Some(name) = self.version.names.find(lead_in).pop() else {
            return false;
        };
        let between = &lead_in[name.place.end..];
        // In "--repo widget --branch release-0.3" the name and the number belong to different options.
        let has_other_option = between.contains("--") && !between.contains("--version");
        !place
            .other_programs_names
            .contains(&key(&lead_in[name.place]))
            && !between.contains([',', '.', ';', '/'])
            && !has_other_option
            && self.is_only_fillers(between)
    }

    /// "The 4.4.3 Widget bundle".
    fn is_named_after(&self, number: &Number) -> bool {
        let Some(rest) = number.rest().strip_prefix(' ') else {
            return false;
        };
        let has_own_number = regex!(r"^[!-~]+ v?[0-9]").is_match(rest);
        self.version
            .names
            .starts(&rest[..rest.floor_char_boundary(LEAD_IN_BYTES)])
            && !has_own_number
    }

    fn is_only_fillers(&self, text: &str) -> bool {
        key(&self.wording.fillers.removed_from(text)).is_empty()
    }

    /// Whether a number without the product's name answers the field's question.
    fn is_the_answer(&self, number: &Number, place: &Place, earlier: &[Reading]) -> bool {
        let section = &*place.line.section;
        // "Version: 4.4.1" under the heading "Podman version".
        let is_in_anothers_section =
            section.ends_with(" version") && !self.field.headings.iter().any(|own| own == section);
        if place.answer.is_none() || is_in_anothers_section {
            return false;
        }
        let is_bare = self.is_only_fillers(number.lead_in()) && !place.follows_other_command;
        let is_first = earlier.iter().all(|reading| reading.basis != Basis::Answer);
        // Under "Nvim version", "neovim-0.12.2" is the answer although the rules lack that name.
        let question_names_product = self.version.names.any_in(section);
        is_bare
            || (is_first
                && (self.field.spec.names.is_empty()
                    || (question_names_product && opens_with_name(number))))
    }

    /// Whether a number in prose has the look of our releases alone, and no other name before it: "fails with 4.17.3".
    fn looks_like_ours(&self, number: &Number) -> bool {
        let has_our_shape = self
            .version
            .telling
            .as_ref()
            .is_some_and(|shape| shape.is_match(number.found.as_str()));
        let lead_in = number.lead_in();
        let stands_apart = !lead_in
            .ends_with(|c: char| c.is_alphanumeric() || "-_/:=@".contains(c))
            && !number.rest().starts_with(['-', '_', '/']);
        if !has_our_shape || !stands_apart {
            return false;
        }
        let word_before = lead_in.split_whitespace().next_back().unwrap_or_default();
        let opens_clause = self.is_only_fillers(lead_in)
            || word_before.ends_with(['(', '.', ',', ']'])
            || matches!(word_before, ":" | "-");
        // "Version 4.2" and "is 4.2" may follow any program's name.
        let is_neutral_filler = self.wording.fillers.any_in(word_before)
            && word_before.starts_with(char::is_lowercase)
            && !matches!(word_before, "version" | "is");
        opens_clause || is_neutral_filler || self.wording.places.any_in(word_before)
    }

    /// A name that opens a question of its own, as in "Vim behaves the same?", while ours are asked for by another name.
    fn other_programs_names(&self, post: &Post) -> Vec<String> {
        let asks_by_name = |heading: &str| {
            self.field.headings.iter().any(|own| own == heading)
                && self.version.names.any_in(heading)
        };
        if !post.headings.iter().any(|heading| asks_by_name(heading)) {
            return Vec::new();
        }
        let mut other_programs_names = Vec::new();
        for name in self.field.spec.names.iter().map(|name| key(name)) {
            let opens = |heading: &str| heading.starts_with(&format!("{name} "));
            if post.headings.iter().any(|heading| opens(heading))
                && !self.field.headings.iter().any(|own| opens(own))
            {
                other_programs_names.push(name);
            }
        }
        other_programs_names
    }

    /// Whether a line is a command or item that asks some other program for its version.
    fn asks_another_program(&self, line: &Line) -> bool {
        regex!(r"(?i-u)^(?:[!-~]*[$#>] *)?[\w./-]+ +-{0,2}version:?\s*$").is_match(&line.text)
            && !self.version.names.any_in(&line.text)
            && !self.field.headings.contains(&key(&line.text))
    }
}

/// Whether one word stands before the number, joined to it as in a package's name.
fn opens_with_name(number: &Number) -> bool {
    regex!(r"^\s*[A-Za-z]+[- ]$").is_match(number.lead_in())
}

/// The major and minor numbers. A development build's name has none.
fn release(reading: &Reading) -> Vec<u64> {
    numbers(&reading.value).into_iter().take(2).collect()
}

/// Picks from readings that are sorted by their basis.
fn decide(readings: &[Reading]) -> Option<&Reading> {
    let best = readings.first()?;
    let rivals = readings
        .iter()
        .filter(|reading| reading.basis == best.basis)
        .map(release)
        .unique()
        .collect_vec();
    let is_from_prose = matches!(
        best.basis,
        Basis::Title | Basis::Statement | Basis::Mention | Basis::Aside
    );
    if rivals.len() > 1 && is_from_prose {
        // The text names several releases, so something less direct must confirm one of them.
        return readings.iter().find(|reading| {
            reading.basis > best.basis
                && reading.basis != Basis::Aside
                && rivals.contains(&release(reading))
        });
    }
    let fuller = match numbers(&best.value).len() {
        // A development build's name gives no release, and a line of the same report may.
        0 => readings
            .iter()
            .find(|reading| reading.basis <= Basis::PastedLog && !release(reading).is_empty()),
        // "4.12" in one place and the whole release name in another are the same answer.
        2 => readings.iter().find(|reading| {
            reading.basis <= Basis::Statement
                && release(reading) == release(best)
                && numbers(&reading.value).len() > 2
        }),
        _ => None,
    };
    Some(fuller.unwrap_or(best))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        report::template::Templates,
        rules::{FieldKind, Rules, layers::Stack},
    };

    #[test]
    fn the_version_is_read_with_how_directly_it_was_given() {
        let rules = Rules::compile(&Stack::pack()).unwrap();
        let field = rules.version_field().unwrap();
        let FieldKind::Version(version) = &field.kind else {
            unreachable!()
        };
        let reader = Reader {
            field,
            version,
            wording: &rules.wording,
            is_on_subject: true,
        };
        for (title, body, expected) in [
            ("", "### Version\n4.14.2", Some(("4.14.2", Basis::Answer))),
            (
                "OKD 4.9 hangs",
                "I run OKD 4.8.",
                Some(("4.9", Basis::Title)),
            ),
            (
                "OKD 4.9 hangs",
                "I run OKD 4.9.3.",
                Some(("4.9.3", Basis::Statement)),
            ),
            (
                "",
                "The 4.4.3 OpenShift bundle hangs.",
                Some(("4.4.3", Basis::Statement)),
            ),
            (
                "",
                "Upgrading OKD from 4.9.1 to 4.10.3 stalls.",
                Some(("4.10.3", Basis::Statement)),
            ),
            (
                "",
                "```\nDEBUG OpenShift Installer v4.6.8\n```",
                Some(("4.6.8", Basis::PastedLog)),
            ),
            (
                "",
                "It fails with 4.17.3.",
                Some(("4.17.3", Basis::Mention)),
            ),
            ("", "OKD 4.5 works fine.", Some(("4.5", Basis::Aside))),
            ("", "OKD 4.5 hangs. OKD 4.6 hangs.", None),
            (
                "",
                "OKD 4.8 fails. I used to upgrade OKD 4.1 to 4.2",
                Some(("4.8", Basis::Statement)),
            ),
            (
                "",
                "It fails with 4.17.3, not v4.16.2.",
                Some(("4.17.3", Basis::Mention)),
            ),
            ("", "It fails with podman 4.4.1, on 4.5 GB.", None),
            ("", "### Version\n```\n$ podman --version\n4.4.1\n```", None),
        ] {
            let reading = reader.read(&Report::new(title, body, &rules, &Templates::default()));
            let found = reading
                .as_ref()
                .map(|reading| (reading.value.as_str(), reading.basis));
            assert_eq!(found, expected, "{title}: {body}");
        }
    }
}
