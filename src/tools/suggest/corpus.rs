//! The issues that no signature explains, and whether a group of them looks like one failure.

use std::{cmp::Reverse, collections::HashMap};

use itertools::Itertools;
use rayon::prelude::*;
use regex::regex;

use super::patterns;
use crate::{
    diagnosis::Diagnosis,
    duplicates::terms::Terms,
    matching::{pattern::Pattern, squeezer::squeeze},
    model::Issue,
    report::{Report, post::Post, template::Templates},
    rules::Rules,
};

/// How many of a group's issues are compared with each other.
const MOST_COMPARED: usize = 16;
/// The least mean likeness of the issues that share a line, and the likeness beyond which more is no better.
const LEAST_COHESION: f32 = 0.085;
const STRONG_COHESION: f32 = 0.25;
/// Two people may meet one error by chance, unless their reports are much alike.
const FEWEST_AUTHORS: usize = 3;
/// A report counts half as much when it is so many days older than the history's newest.
const HALF_LIFE_DAYS: f32 = 365.0;
/// A failure that nobody has reported for so long has gone away.
const GONE_AFTER_DAYS: i64 = 3 * 365;
/// A line is only a heading if most of the issues that have it have a more telling error besides.
const LEAST_DECIDING_SHARE: f32 = 0.4;
const CRASH_WEIGHT: f32 = 1.5;
/// An issue that is closed this soon was recognised, and a signature would have saved that work.
const RECOGNISED_WITHIN_HOURS: i64 = 48;
/// A small history is treated as if it had this many more issues, so that no word seems common by chance.
const PRIOR_ISSUES: f32 = 20.0;
const SECONDS_IN_DAY: i64 = 86_400;

struct Unexplained<'a> {
    issue: &'a Issue,
    day: i64,
    was_recognised: bool,
    /// For its decisive error.
    patterns: Vec<String>,
    visible_text: Box<str>,
    /// For a quick look before a pattern is tried on each line.
    squeezed_text: Box<[u8]>,
    /// The hashes of its words, sorted.
    words: Box<[u32]>,
}

impl<'a> Unexplained<'a> {
    /// `None` for an issue with a known cause.
    fn read(issue: &'a Issue, rules: &Rules, templates: &Templates) -> Option<Self> {
        let report = Report::of(issue, rules, templates);
        if Diagnosis::of(&report, rules, &[]).cause().is_some() {
            return None;
        }
        let mut patterns = patterns::of_report(&report, rules);
        patterns.retain(|pattern| !rules.shows_symptom(pattern));
        let visible = report.posts.iter().flat_map(Post::visible_lines);
        let visible_text = visible.map(|line| &line.text).join("\n");
        let hours_open = issue
            .closed_at
            .map(|closed| closed.duration_since(issue.created_at).as_hours());
        Some(Self {
            issue,
            day: issue.created_at.as_second() / SECONDS_IN_DAY,
            was_recognised: hours_open.is_some_and(|hours| hours < RECOGNISED_WITHIN_HOURS),
            patterns,
            // These are copied to their exact size, since a whole history's are held at once.
            visible_text: visible_text.as_str().into(),
            squeezed_text: squeeze(visible_text.as_bytes()).as_slice().into(),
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

pub struct Corpus<'a> {
    issues: Vec<Unexplained<'a>>,
    newest_day: i64,
    /// The squared rarity of each word.
    weights: HashMap<u32, f32>,
}

impl<'a> Corpus<'a> {
    pub fn of(issues: &'a [Issue], rules: &Rules, templates: &Templates) -> Self {
        let issues: Vec<_> = issues
            .par_iter()
            .filter_map(|issue| Unexplained::read(issue, rules, templates))
            .collect();
        let total = issues.len() as f32 + PRIOR_ISSUES;
        let mut weights = HashMap::new();
        for (&word, count) in issues.iter().flat_map(|issue| &issue.words).counts() {
            weights.insert(word, (total / count as f32).ln().powi(2));
        }
        let newest_day = issues.iter().map(|issue| issue.day).max().unwrap_or(0);
        Self {
            issues,
            newest_day,
            weights,
        }
    }

    pub fn issue(&self, place: usize) -> &'a Issue {
        self.issues[place].issue
    }

    /// The patterns that stand for the decisive errors of several issues, those of the most issues first.
    pub fn recurring_patterns(&self) -> Vec<&str> {
        let recent = self
            .issues
            .iter()
            .filter(|issue| self.newest_day - issue.day <= GONE_AFTER_DAYS);
        let counts = recent.flat_map(|issue| &issue.patterns).counts();
        let recurring = counts.into_iter().filter(|&(_, count)| count > 1);
        recurring
            .sorted_by_key(|&(pattern, count)| (Reverse(count), pattern))
            .map(|(pattern, _)| pattern.as_str())
            .collect()
    }

    /// Every issue that a pattern matches.
    pub fn matches(&self, pattern: &str) -> Vec<MatchedLine<'_>> {
        let Ok(pattern) = Pattern::plain(pattern) else {
            return Vec::new();
        };
        let anchor = memchr::memmem::Finder::new(&pattern.anchors[0]);
        let mut matches = Vec::new();
        for (issue, unexplained) in self.issues.iter().enumerate() {
            if anchor.find(&unexplained.squeezed_text).is_some()
                && let Some(line) = unexplained
                    .visible_text
                    .lines()
                    .find(|line| pattern.is_in(line.as_bytes()))
            {
                matches.push(MatchedLine { issue, line });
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
        let age = |issue: &&Unexplained| self.newest_day - issue.day;
        let authors = newest_of_each_author(&group);
        let cohesion = self.cohesion(&group);
        let has_other_error = |issue: &&&Unexplained| {
            !issue.patterns.is_empty() && !issue.patterns.iter().any(|own| own.contains(pattern))
        };
        let deciding_share =
            1.0 - group.iter().filter(has_other_error).count() as f32 / group.len() as f32;
        let least_cohesion = if authors.len() < FEWEST_AUTHORS {
            STRONG_COHESION
        } else {
            LEAST_COHESION
        };
        if is_preamble(pattern, matches)
            || authors.len() < 2
            || cohesion < least_cohesion
            || deciding_share < LEAST_DECIDING_SHARE
        {
            return None;
        }
        let recognised = group.iter().filter(|issue| issue.was_recognised).count();
        let work_saved = 0.5 + recognised as f32 / (group.len() + 1) as f32;
        let reach: f32 = authors
            .iter()
            .map(|issue| 0.5_f32.powf(age(issue) as f32 / HALF_LIFE_DAYS))
            .sum();
        Some(weight * work_saved * reach.ln_1p() * cohesion.min(STRONG_COHESION))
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

/// Each issue without an author counts as someone else's.
fn newest_of_each_author<'a>(group: &[&'a Unexplained<'a>]) -> Vec<&'a Unexplained<'a>> {
    let author = |one: &&Unexplained| match one.issue.user.login.as_str() {
        "" => one.issue.number.to_string(),
        login => login.to_owned(),
    };
    group.iter().rev().copied().unique_by(author).collect()
}

/// Whether the pattern mostly ends in a colon, after which the error itself comes.
fn is_preamble(pattern: &str, matches: &[MatchedLine]) -> bool {
    let last_word = pattern.rsplit([' ', '*']).next().unwrap_or_default();
    let with_colon = format!("{last_word}:");
    2 * matches
        .iter()
        .filter(|matched| matched.line.contains(&with_colon))
        .count()
        > matches.len()
}
