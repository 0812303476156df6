//! The patterns that a signature could have for a report.

use itertools::Itertools;

use crate::{
    report::{Report, errors, message::MessagePattern, secrets::without_blobs},
    rules::Rules,
};

const MOST_LINES: usize = 3;
const SHORTEST_PATTERN: usize = 22;

/// The patterns for a report's best error lines. Lesser lines are mostly the headings of many failures.
pub fn of_report(report: &Report, rules: &Rules) -> Vec<String> {
    let errors = report
        .title()
        .clear_errors()
        .chain(report.body().clear_errors())
        .collect();
    let best = errors::best(errors, |error| error);
    let patterns = best
        .iter()
        .map(|error| patterns_of(&error.text, rules))
        .filter(|patterns| !patterns.is_empty());
    patterns.take(MOST_LINES).flatten().unique().collect()
}

/// Reports of one failure may differ in what a line quotes, and in how it starts or ends.
fn patterns_of(line: &str, rules: &Rules) -> Vec<String> {
    let whole = MessagePattern::of(&without_blobs(line));
    let mut patterns = vec![whole.without_quotes()];
    patterns.extend(whole.clauses());
    patterns.extend(whole.by_quoted_words());
    patterns.push(whole);
    patterns.retain(|pattern| {
        pattern.as_str().len() >= SHORTEST_PATTERN && !pattern.is_general(&rules.wording)
    });
    patterns
        .iter()
        .map(|pattern| pattern.as_str().to_owned())
        .unique()
        .collect()
}
