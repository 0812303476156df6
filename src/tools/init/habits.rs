//! Learns from a history which words of a title lead the maintainers to a label.
//!
//! Words are chosen on the earlier part of the history. A label's words are kept only if, taken together, they
//! hold on the later part, which had no say in choosing them.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use itertools::Itertools;
use regex::regex;

use crate::{
    model::Issue,
    report::template::Templates,
    text::words::{Words, heading_key, key},
};

/// Habits change, so only so many of the newest issues count.
const NEWEST: usize = 3000;
/// One in so many of them is kept for the check.
const CHECKED_ONE_IN: usize = 5;
/// What a word must show to be chosen. One that is in the label's own name needs less.
const ANY_WORD: Bar = Bar {
    fewest_right: 6,
    least_share: 0.8,
};
const WORD_OF_NAME: Bar = Bar {
    fewest_right: 3,
    least_share: 0.7,
};
/// What a rule must show on the later part.
const HOLDS: Bar = Bar {
    fewest_right: 3,
    least_share: 0.8,
};
/// A label comes with a template if this share of its issues were written from one that sets it.
const SHARE_FROM_TEMPLATE: f32 = 0.9;
/// So does one that a template sets and this share of all issues have, as "bug" does.
const SHARE_OF_GENERAL_LABEL: f32 = 0.2;
const MOST_WORDS: usize = 12;

struct Bar {
    fewest_right: usize,
    least_share: f32,
}

/// How often a rule would have added its label, and how often the maintainers did too.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub right: usize,
    pub all: usize,
}

impl Record {
    pub fn of<'a>(label: &str, issues: impl IntoIterator<Item = &'a Issue>) -> Self {
        let mut record = Self::default();
        for issue in issues {
            record.all += 1;
            record.right += usize::from(issue.has_label(label));
        }
        record
    }

    fn reaches(self, bar: &Bar) -> bool {
        self.right >= bar.fewest_right && self.right as f32 >= bar.least_share * self.all as f32
    }

    pub fn holds(self) -> bool {
        self.reaches(&HOLDS)
    }
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "right on {} of {}", self.right, self.all)
    }
}

/// The newest issues of a history, in two parts.
pub struct Sample<'a> {
    earlier: &'a [Issue],
    pub later: &'a [Issue],
}

impl<'a> Sample<'a> {
    pub fn of(history: &'a [Issue]) -> Self {
        let newest = &history[history.len().saturating_sub(NEWEST)..];
        let (earlier, later) = newest.split_at(newest.len() - newest.len() / CHECKED_ONE_IN);
        Self { earlier, later }
    }

    /// The labels that are still in use.
    pub fn labels(&self) -> BTreeSet<&'a str> {
        let labels = self.later.iter().flat_map(|issue| &issue.labels);
        labels.map(|label| label.name.as_str()).collect()
    }
}

/// The words of a title that lead to one label.
pub struct Habit {
    pub label: String,
    pub words: Vec<String>,
    pub record: Record,
}

/// The most used first. `statuses` are the words of labels that tell of an issue's handling, and not of its subject.
pub fn learn(sample: &Sample, templates: &Templates, statuses: &Words) -> Vec<Habit> {
    let mut issues_by_phrase = HashMap::<String, Vec<&Issue>>::new();
    for issue in sample.earlier {
        for phrase in phrases(&issue.title) {
            issues_by_phrase.entry(phrase).or_default().push(issue);
        }
    }
    issues_by_phrase.retain(|_, issues| issues.len() >= WORD_OF_NAME.fewest_right);

    let mut habits = Vec::new();
    for label in sample.labels() {
        if statuses.any_in(label) || comes_with_template(label, sample.later, templates) {
            continue;
        }
        let words = choose_words(label, &issues_by_phrase);
        let finder = Words::from(words.clone());
        let record = Record::of(
            label,
            sample
                .later
                .iter()
                .filter(|issue| finder.any_in(&issue.title)),
        );
        if record.holds() {
            habits.push(Habit {
                label: label.into(),
                words,
                record,
            });
        }
    }
    habits.sort_by_key(|habit| Reverse(habit.record.right));
    habits
}

/// A title's words, its pairs of words, and tags such as `lsp:` and `[docs]`.
fn phrases(title: &str) -> BTreeSet<String> {
    let title = title.to_lowercase();
    let words = regex!(r"\p{L}[\p{L}\p{N}]*")
        .find_iter(&title)
        .collect_vec();
    let mut phrases = BTreeSet::new();
    for word in &words {
        phrases.insert(word.as_str().to_owned());
    }
    for pair in words.windows(2) {
        if pair[1].start() == pair[0].end() + 1 {
            phrases.insert(title[pair[0].start()..pair[1].end()].to_owned());
        }
    }
    for tag in regex!(r"^\p{L}+:|\[[\p{L}\p{N} ]+\]").find_iter(&title) {
        phrases.insert(tag.as_str().to_owned());
    }
    phrases
}

/// A phrase that may lead to a label, with the issues whose titles have it.
struct Candidate<'a> {
    phrase: &'a str,
    issues: &'a [&'a Issue],
    /// How many of them got the label.
    right: usize,
}

/// Takes the most used phrase first. Each later one must earn its place on the issues that those before it miss.
fn choose_words(label: &str, issues_by_phrase: &HashMap<String, Vec<&Issue>>) -> Vec<String> {
    let name = key(label);
    let bar_for = |phrase: &str| {
        let is_of_name = key(phrase)
            .split(' ')
            .any(|word| name.split(' ').any(|own| is_form_of(word, own)));
        if is_of_name { &WORD_OF_NAME } else { &ANY_WORD }
    };
    let mut candidates = Vec::new();
    for (phrase, issues) in issues_by_phrase {
        let record = Record::of(label, issues.iter().copied());
        // Of the two bars this is the lower, so no phrase is lost that might reach its own.
        if record.reaches(&WORD_OF_NAME) {
            candidates.push(Candidate {
                phrase,
                issues,
                right: record.right,
            });
        }
    }
    candidates.sort_by_key(|candidate| {
        (
            Reverse(candidate.right),
            candidate.phrase.len(),
            candidate.phrase,
        )
    });
    let mut chosen = Vec::new();
    let mut covered = BTreeSet::new();
    for Candidate { phrase, issues, .. } in candidates {
        let missed = issues
            .iter()
            .copied()
            .filter(|issue| !covered.contains(&issue.number));
        if chosen.len() < MOST_WORDS && Record::of(label, missed).reaches(bar_for(phrase)) {
            chosen.push(phrase.to_owned());
            covered.extend(issues.iter().map(|issue| issue.number));
        }
    }
    chosen
}

/// As "flaky" is of "flake", and "docs" of "documentation".
fn is_form_of(word: &str, other: &str) -> bool {
    const SHORTEST_STEM: usize = 3;
    let shared = word
        .chars()
        .zip(other.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let shorter = word.chars().count().min(other.chars().count());
    word == other || (shared >= SHORTEST_STEM && shared + 1 >= shorter)
}

/// Whether a template sets the label anyway. One that maintainers often add by hand too is worth a rule.
fn comes_with_template(label: &str, issues: &[Issue], templates: &Templates) -> bool {
    let labelled = issues
        .iter()
        .filter(|issue| issue.has_label(label))
        .collect_vec();
    let from_template = labelled.iter().filter(|issue| {
        let lines = issue.body.lines().map(heading_key).collect();
        templates.sets_label(label, &lines)
    });
    let is_general = labelled.len() as f32 >= SHARE_OF_GENERAL_LABEL * issues.len() as f32;
    templates.may_set_label(label)
        && (is_general
            || from_template.count() as f32 >= SHARE_FROM_TEMPLATE * labelled.len() as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Named;

    /// Three hundred issues, of which every sixth has this title. Those up to `until` have the label.
    fn history(title: &str, label: &str, until: i64) -> Vec<Issue> {
        let mut issues = Vec::new();
        for number in 1..=300 {
            let mut issue = Issue {
                number,
                title: "It is slow".into(),
                body: "### Tray\nTop".into(),
                ..Issue::default()
            };
            if number % 6 == 0 {
                issue.title = title.into();
                if number <= until {
                    issue.labels.push(Named { name: label.into() });
                }
            }
            issues.push(issue);
        }
        issues
    }

    #[test]
    fn a_habit_is_kept_only_if_it_still_holds_and_tells_the_subject() {
        let mut templates = Templates::default();
        templates
            .add("a.md", "---\nlabels: bug, tray\n---\n### Tray\n")
            .unwrap();
        templates
            .add(
                "b.yml",
                "labels: [ink]\nbody: [{attributes: {label: Colour}}]",
            )
            .unwrap();
        let statuses = Words::from(vec!["needs".to_owned()]);
        for (name, issues, expected) in [
            (
                "it holds",
                history("Paper is slow", "feed", 300),
                "feed: paper, right on 10 of 10",
            ),
            ("it has lapsed", history("Paper is slow", "feed", 252), ""),
            ("a status", history("Paper is slow", "needs:repro", 300), ""),
            (
                "its template sets it",
                history("Paper is slow", "tray", 300),
                "",
            ),
            (
                "its template is not used",
                history("Ink is slow", "ink", 300),
                "ink: ink, right on 10 of 10",
            ),
        ] {
            let habits = learn(&Sample::of(&issues), &templates, &statuses);
            let mut described = habits.iter().map(|habit| {
                format!(
                    "{}: {}, {}",
                    habit.label,
                    habit.words.join(" "),
                    habit.record
                )
            });
            assert_eq!(described.join("; "), expected, "{name}");
        }
    }
}
