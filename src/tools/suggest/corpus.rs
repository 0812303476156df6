//! The issues that no signature explains, and whether a group of them looks like one failure.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;
use regex::regex;

use super::error_lines::{self, ErrorLine};
use crate::{
    diagnosis::Diagnosis,
    duplicates::terms::Terms,
    matching::{pattern::Pattern, squeezed::squeeze},
    model::Issue,
    report::{Report, template::Templates},
    rules::Rules,
};

/// How many of a group's issues are compared with each other.
const MOST_COMPARED: usize = 16;
/// The least mean likeness of the issues that share a line.
const LEAST_COHESION: f32 = 0.13;
/// Issues that are less alike than this must also be close in time: the middle half of them within so many days.
const STRONG_COHESION: f32 = 0.35;
const WIDEST_SPREAD_DAYS: f32 = 60.0;
const CRASH_WEIGHT: f32 = 3.0;
/// An issue that is closed this soon was recognised, and a signature would have saved that work.
const RECOGNISED_WITHIN_HOURS: i64 = 48;
/// A small history is treated as if it had this many more issues, so that no word seems common by chance.
const PRIOR_ISSUES: f32 = 20.0;
const SECONDS_IN_DAY: i64 = 86_400;

struct Unexplained {
    number: i64,
    day: i64,
    was_recognised: bool,
    author: String,
    lines: Vec<ErrorLine>,
    /// Those lines squeezed together, for a quick look before a pattern is tried on each.
    squeezed_lines: Vec<u8>,
    /// The hashes of its words, sorted.
    words: Vec<u32>,
}

impl Unexplained {
    /// `None` for an issue with a known cause, or without an error line.
    fn read(issue: &Issue, rules: &Rules, templates: &Templates) -> Option<Self> {
        let report = Report::of(issue, rules, templates);
        let mut lines = error_lines::in_report(&report);
        if lines.is_empty() || Diagnosis::of(&report, rules, &[]).cause().is_some() {
            return None;
        }
        for &probe in rules.signatures.iter().flat_map(|signature| &signature.any) {
            if report.scans().any(|scan| scan.has_hit(probe)) {
                lines.retain(|line| !rules.probes[probe].pattern.is_in(line.text.as_bytes()));
            }
        }
        let hours_open = issue
            .closed_at
            .map(|closed| closed.duration_since(issue.created_at).as_hours());
        Some(Self {
            number: issue.number,
            day: issue.created_at.as_second() / SECONDS_IN_DAY,
            was_recognised: hours_open.is_some_and(|hours| hours < RECOGNISED_WITHIN_HOURS),
            author: issue.user.login.clone(),
            squeezed_lines: squeeze(lines.iter().map(|line| &line.text).join("\n").as_bytes()),
            lines,
            words: Terms::of(&report, rules)
                .words()
                .map(|term| term.hash)
                .collect(),
        })
    }
}

/// The line with which an issue matches a pattern.
pub struct MatchedLine<'a> {
    /// The issue's place in the corpus.
    pub issue: usize,
    pub line: &'a str,
}

pub struct Corpus {
    issues: Vec<Unexplained>,
    /// The squared rarity of each word.
    weights: HashMap<u32, f32>,
}

impl Corpus {
    pub fn of(issues: &[Issue], rules: &Rules, templates: &Templates) -> Self {
        let issues: Vec<_> = issues
            .par_iter()
            .filter_map(|issue| Unexplained::read(issue, rules, templates))
            .collect();
        let total = issues.len() as f32 + PRIOR_ISSUES;
        let mut weights = HashMap::new();
        for (&word, count) in issues.iter().flat_map(|issue| &issue.words).counts() {
            weights.insert(word, (total / count as f32).ln().powi(2));
        }
        Self { issues, weights }
    }

    pub fn number_of(&self, issue: usize) -> i64 {
        self.issues[issue].number
    }

    /// The error lines, grouped by the pattern that was made from each.
    pub fn lines_by_pattern(&self) -> HashMap<&str, Vec<MatchedLine<'_>>> {
        let mut groups = HashMap::<&str, Vec<MatchedLine>>::new();
        for (issue, unexplained) in self.issues.iter().enumerate() {
            for line in &unexplained.lines {
                groups.entry(&line.pattern).or_default().push(MatchedLine {
                    issue,
                    line: &line.text,
                });
            }
        }
        groups
    }

    /// Every issue that a pattern matches.
    pub fn matches(&self, pattern: &str) -> Vec<MatchedLine<'_>> {
        let Ok(pattern) = Pattern::plain(pattern) else {
            return Vec::new();
        };
        let anchor = memchr::memmem::Finder::new(&pattern.anchors[0]);
        let mut matches = Vec::new();
        for (issue, unexplained) in self.issues.iter().enumerate() {
            if anchor.find(&unexplained.squeezed_lines).is_some()
                && let Some(line) = unexplained
                    .lines
                    .iter()
                    .find(|line| pattern.is_in(line.text.as_bytes()))
            {
                matches.push(MatchedLine {
                    issue,
                    line: &line.text,
                });
            }
        }
        matches
    }

    /// How much a signature for these issues is worth; `None` if they are too few or too unlike.
    pub fn worth(&self, pattern: &str, matches: &[MatchedLine]) -> Option<f32> {
        if matches.len() < 2 {
            return None;
        }
        let group = matches
            .iter()
            .map(|matched| &self.issues[matched.issue])
            .collect_vec();
        // A crash names a place in the program, while an ordinary error may be anyone's own mistake.
        let is_crash = regex!(r"(?i-u)assert|panic|internal|exception\b|fatal|crash|segmentation")
            .is_match(pattern);
        let weight = if is_crash { CRASH_WEIGHT } else { 1.0 };
        let spread = days_of_middle_half(&group) / (WIDEST_SPREAD_DAYS * weight);
        let cohesion = self.cohesion(&group);
        let is_one_failure =
            cohesion >= STRONG_COHESION || (cohesion >= LEAST_COHESION && spread <= 1.0);
        if !is_one_failure {
            return None;
        }
        let recognised = group.iter().filter(|issue| issue.was_recognised).count();
        let work_saved = 0.25 + recognised as f32 / (group.len() + 1) as f32;
        let reach = (count_authors(&group) as f32 + 0.5).ln().powi(2);
        Some(weight * work_saved * reach * cohesion.min(STRONG_COHESION) / (1.0 + spread).sqrt())
    }

    /// The mean cosine between the issues' words.
    fn cohesion(&self, group: &[&Unexplained]) -> f32 {
        let sample = group
            .iter()
            .step_by(group.len().div_ceil(MOST_COMPARED))
            .collect_vec();
        let norm = |issue: &Unexplained| {
            self.shared_weight(issue, issue)
                .sqrt()
                .max(f32::MIN_POSITIVE)
        };
        let norms = sample.iter().map(|issue| norm(issue)).collect_vec();
        let mut cosines = Vec::new();
        for [a, b] in (0..sample.len()).array_combinations() {
            cosines.push(self.shared_weight(sample[a], sample[b]) / norms[a] / norms[b]);
        }
        cosines.iter().sum::<f32>() / cosines.len() as f32
    }

    fn shared_weight(&self, a: &Unexplained, b: &Unexplained) -> f32 {
        let shared_words = a
            .words
            .iter()
            .filter(|word| b.words.binary_search(word).is_ok());
        shared_words.map(|word| self.weights[word]).sum()
    }
}

/// One failure's reports come together, between its arrival and its fix.
fn days_of_middle_half(group: &[&Unexplained]) -> f32 {
    let days = group.iter().map(|issue| issue.day).sorted().collect_vec();
    (days[days.len() * 3 / 4] - days[days.len() / 4]) as f32
}

/// Each issue without an author counts as someone else's.
fn count_authors(group: &[&Unexplained]) -> usize {
    let named = group
        .iter()
        .map(|issue| &issue.author)
        .filter(|author| !author.is_empty())
        .collect_vec();
    let anonymous = group.len() - named.len();
    named.into_iter().unique().count() + anonymous
}
