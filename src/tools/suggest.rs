//! Proposes signatures: error lines that recur in issues which no signature explains.
//!
//! A line is worth a signature when the issues that share it are alike in other ways too. One that is
//! merely common, such as a tool's closing line, turns up in issues that have nothing else in common.

mod corpus;
mod patterns;

use std::{cmp::Ordering, collections::BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;
use regex::regex;
use serde::Serialize;

use self::corpus::{Corpus, MatchedLine};
use crate::{
    history::IssueRecord,
    model::Issue,
    report::{Report, secrets, template::Templates},
    rules::Rules,
    text::{self, quote::code, words::key},
};

const MOST_SUGGESTIONS: usize = 30;
/// How many of the recurring patterns are run over the whole history.
const SHORTLIST: usize = 400;
const MOST_EXAMPLES: usize = 2;
const MOST_LISTED_ISSUES: usize = 12;
const WORDS_IN_ID: usize = 6;
const LONGEST_TITLE: usize = 80;
const SHORTEST_ANSWER: usize = 80;
const LONGEST_ANSWER: usize = 300;

#[derive(Serialize)]
pub struct Suggestion {
    pub id: String,
    pub title: String,
    pub any: Vec<String>,
    pub examples: Vec<String>,
    /// The unexplained issues that it would have matched.
    pub issues: Vec<i64>,
    /// How maintainers answered one of them.
    pub answer: Option<EarlierAnswer>,
}

#[derive(Serialize)]
pub struct EarlierAnswer {
    pub issue: i64,
    pub comment: i64,
    /// Its opening words, where the history has them.
    pub text: Option<String>,
}

impl EarlierAnswer {
    /// Of the answers that closed these issues, the newest that is more than a pointer elsewhere.
    fn among<'a>(
        issues: impl DoubleEndedIterator<Item = &'a Issue>,
        rules: &Rules,
    ) -> Option<Self> {
        let answer_to = |issue: &Issue| {
            let comment = IssueRecord::read(issue, rules, &Templates::default())
                .ending()
                .answer?;
            let listed = issue
                .comments
                .listed
                .iter()
                .find(|listed| listed.id == comment);
            Some(Self {
                issue: issue.number,
                comment,
                text: listed.map(|listed| opening_words(&listed.body, rules)),
            })
        };
        let has_substance = |answer: &Self| {
            answer
                .text
                .as_ref()
                .is_none_or(|text| text.len() >= SHORTEST_ANSWER)
        };
        issues
            .rev()
            .take(MOST_LISTED_ISSUES)
            .filter_map(answer_to)
            .find_or_first(has_substance)
    }

    fn describe(&self) -> String {
        let place = format!("Answered in #{} (comment {})", self.issue, self.comment);
        match &self.text {
            Some(text) => format!("{place}: {text}"),
            None => place,
        }
    }
}

/// On one line, and without what it quotes.
fn opening_words(comment: &str, rules: &Rules) -> String {
    let own_lines = comment
        .lines()
        .filter(|line| !line.starts_with('>'))
        .join("\n");
    let words = secrets::scrubbed(&own_lines, rules).replace(char::is_control, " ");
    text::clip(&words.split_whitespace().join(" "), LONGEST_ANSWER)
}

impl Suggestion {
    pub fn to_toml(&self) -> String {
        let quoted = |text: &String| toml::Value::from(text.as_str()).to_string();
        let mut listed = self
            .issues
            .iter()
            .take(MOST_LISTED_ISSUES)
            .map(|number| format!("#{number}"))
            .join(" ");
        if self.issues.len() > MOST_LISTED_ISSUES {
            listed += " …";
        }
        if let Some(answer) = &self.answer {
            listed += &format!("\n# {}", answer.describe());
        }
        format!(
            "# {}: {listed}\n[[signatures]]\nid = {}\ntitle = {}\nany = [{}]\nexamples = [\n{}]\n",
            text::count(self.issues.len(), "issue"),
            quoted(&self.id),
            quoted(&self.title),
            self.any.iter().map(quoted).join(", "),
            self.examples
                .iter()
                .map(|example| format!("  {},\n", quoted(example)))
                .join(""),
        )
    }
}

/// A pattern that several issues share, and what a signature for it would be worth.
struct Proposal<'a> {
    pattern: &'a str,
    worth: f32,
    matches: Vec<MatchedLine<'a>>,
}

impl<'a> Proposal<'a> {
    /// `None` if the issues are too few or too unlike to be one failure.
    fn new(pattern: &'a str, matches: Vec<MatchedLine<'a>>, corpus: &Corpus) -> Option<Self> {
        let worth = corpus.worth(pattern, &matches)?;
        Some(Self {
            pattern,
            worth,
            matches,
        })
    }

    /// Of two that are worth the same, the longer pattern is the more exact.
    fn best_first(a: &Self, b: &Self) -> Ordering {
        b.worth
            .total_cmp(&a.worth)
            .then(b.pattern.len().cmp(&a.pattern.len()))
            .then(a.pattern.cmp(b.pattern))
    }
}

/// The signatures most worth writing for these issues, best first.
pub fn suggest(issues: &[Issue], rules: &Rules, templates: &Templates) -> Vec<Suggestion> {
    let corpus = Corpus::of(issues, rules, templates);
    let mut suggestions = Vec::new();
    let mut covered_issues = BTreeSet::new();
    for proposal in proposals(&corpus) {
        // One failure prints several lines, and only the best of them becomes a signature.
        let uncovered = proposal
            .matches
            .iter()
            .filter(|matched| !covered_issues.contains(&matched.issue))
            .count();
        if uncovered * 2 <= proposal.matches.len() {
            continue;
        }
        let examples = examples(&proposal.matches, rules);
        if examples.is_empty() {
            continue;
        }
        covered_issues.extend(proposal.matches.iter().map(|matched| matched.issue));
        let title = title_for(proposal.pattern);
        let matched = proposal
            .matches
            .iter()
            .map(|matched| corpus.issue(matched.issue));
        suggestions.push(Suggestion {
            id: id_for(&title, rules, &suggestions),
            // A title is Markdown, and these are a stranger's words.
            title: code(&text::clip(&title, LONGEST_TITLE)),
            any: vec![proposal.pattern.into()],
            examples,
            issues: matched.clone().map(|issue| issue.number).collect(),
            answer: EarlierAnswer::among(matched, rules),
        });
        if suggestions.len() == MOST_SUGGESTIONS {
            break;
        }
    }
    suggestions
}

/// The recurring patterns that look like one failure each, best first.
fn proposals<'a>(corpus: &'a Corpus) -> Vec<Proposal<'a>> {
    let mut patterns = corpus.recurring_patterns();
    patterns.truncate(SHORTLIST);
    let mut proposals: Vec<_> = patterns
        .into_par_iter()
        .filter_map(|pattern| Proposal::new(pattern, corpus.matches(pattern), corpus))
        .collect();
    proposals.sort_by(Proposal::best_first);
    proposals
}

/// The shortest of the lines that can serve as a rule's examples.
fn examples(matches: &[MatchedLine], rules: &Rules) -> Vec<String> {
    // An example is read as a report, where markup or a mask could hide part of it.
    let is_read_whole = |line: &&str| {
        let has_hidden_part = line.contains("<!--")
            || line.contains("[redacted")
            || secrets::without_blobs(line) != *line;
        !has_hidden_part
            && Report::new("", line, rules, &Templates::default())
                .body()
                .lines
                .len()
                == 1
    };
    let shortest_first = matches
        .iter()
        .map(|matched| matched.line)
        .unique()
        .sorted_by_key(|line| line.len());
    shortest_first
        .filter(is_read_whole)
        .take(MOST_EXAMPLES)
        .map(|line| {
            line.replace(char::is_control, " ")
                .split_whitespace()
                .join(" ")
        })
        .collect()
}

/// The pattern without its opening "error:".
fn title_for(pattern: &str) -> String {
    let opening = regex!(
        r"(?i-u)^(?:(?:error|fatal|internal compiler error|fail(?:ed)? at|panic(?:ked at)?)[ :,.]+)+"
    );
    opening.replace(pattern, "").replace('*', "…")
}

/// The title's first words, with a number if a rule or an earlier suggestion has that id.
fn id_for(title: &str, rules: &Rules, earlier: &[Suggestion]) -> String {
    let mut stem = key(title)
        .split(' ')
        .filter(|word| word.is_ascii())
        .take(WORDS_IN_ID)
        .join("-");
    if stem.is_empty() {
        stem = "failure".into();
    }
    text::unused_id(&stem, |id| {
        rules.signature(id).is_some() || earlier.iter().any(|other| other.id == id)
    })
}

/// How much of a stored history is searched for suggestions.
pub const NEWEST: usize = 10_000;

/// The same for the newest part of a stored history, where a cause may also have come from an attachment.
pub fn for_history<'a>(
    records: impl IntoIterator<Item = &'a IssueRecord>,
    rules: &Rules,
    templates: &Templates,
) -> Vec<Suggestion> {
    let unexplained = records
        .into_iter()
        .filter(|record| !record.summary.is_cause)
        .tail(NEWEST);
    suggest(
        &unexplained.map(|record| record.exported()).collect_vec(),
        rules,
        templates,
    )
}
