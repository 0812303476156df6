//! Proposes signatures: error lines that recur in issues which no signature explains.
//!
//! A line is worth a signature when the issues that share it are alike in other ways too. One that is
//! merely common, such as a tool's closing line, turns up in issues that have nothing else in common.

mod corpus;
mod error_lines;

use std::{cmp::Ordering, collections::BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;
use regex::regex;
use serde::Serialize;

use self::corpus::{Corpus, MatchedLine};
use crate::{
    history::IssueRecord,
    model::Issue,
    report::{Report, template::Templates},
    rules::Rules,
    text::{self, quote::code, words::key},
};

const MOST_SUGGESTIONS: usize = 30;
/// How many of the recurring patterns are run over the whole history.
const SHORTLIST: usize = 200;
const MOST_EXAMPLES: usize = 2;
const MOST_LISTED_ISSUES: usize = 12;
const WORDS_IN_ID: usize = 6;
const LONGEST_TITLE: usize = 80;

#[derive(Serialize)]
pub struct Suggestion {
    pub id: String,
    pub title: String,
    pub any: Vec<String>,
    pub examples: Vec<String>,
    /// The unexplained issues that it would have matched.
    pub issues: Vec<i64>,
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
        suggestions.push(Suggestion {
            id: unused_id(&title, rules, &suggestions),
            // A title is Markdown, and these are a stranger's words.
            title: code(&text::clip(&title, LONGEST_TITLE)),
            any: vec![proposal.pattern.into()],
            examples,
            issues: proposal
                .matches
                .iter()
                .map(|matched| corpus.number_of(matched.issue))
                .collect(),
        });
        if suggestions.len() == MOST_SUGGESTIONS {
            break;
        }
    }
    suggestions
}

/// The recurring patterns that look like one failure each, best first.
fn proposals(corpus: &Corpus) -> Vec<Proposal<'_>> {
    let mut shortlist: Vec<_> = corpus
        .lines_by_pattern()
        .into_par_iter()
        .filter_map(|(pattern, lines)| Proposal::new(pattern, lines, corpus))
        .collect();
    shortlist.sort_by(Proposal::best_first);
    shortlist.truncate(SHORTLIST);
    // A pattern also matches lines that were masked differently, so it is judged again on all that it matches.
    let mut proposals: Vec<_> = shortlist
        .into_par_iter()
        .filter_map(|rough| Proposal::new(rough.pattern, corpus.matches(rough.pattern), corpus))
        .collect();
    proposals.sort_by(Proposal::best_first);
    proposals
}

/// The shortest of the lines that can serve as a rule's examples.
fn examples(matches: &[MatchedLine], rules: &Rules) -> Vec<String> {
    // An example is read as a report, where markup or a mask could hide part of it.
    let is_read_whole = |line: &&str| {
        let has_hidden_part = line.contains("<!--") || line.contains("[redacted");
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
        .map(String::from)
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
fn unused_id(title: &str, rules: &Rules, earlier: &[Suggestion]) -> String {
    let stem = key(title)
        .split(' ')
        .filter(|word| word.is_ascii())
        .take(WORDS_IN_ID)
        .join("-");
    let mut id = stem.clone();
    let mut number = 1;
    while id.is_empty()
        || rules.signature(&id).is_some()
        || earlier.iter().any(|other| other.id == id)
    {
        number += 1;
        id = format!("{stem}-{number}");
    }
    id
}

/// How much of a stored history is searched for suggestions.
pub const NEWEST: usize = 20_000;

/// The same for the newest part of a stored history, where a cause may also have come from an attachment.
pub fn for_history(
    records: &[IssueRecord],
    rules: &Rules,
    templates: &Templates,
) -> Vec<Suggestion> {
    let unexplained = records
        .iter()
        .filter(|record| !record.summary.is_cause)
        .tail(NEWEST);
    suggest(
        &unexplained.map(|record| record.issue.clone()).collect_vec(),
        rules,
        templates,
    )
}
