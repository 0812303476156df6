//! Times the duplicate search alone, from a report's text to its ranked links.
//!
//! `cargo bench --bench query -- FILE.jsonl` indexes all but the last issues, searches for those, and
//! prints the median and the 99th percentile in milliseconds.

use std::time::Instant;

use firstlook::{
    duplicates::{
        model::Model,
        query::{History, Query, Relation},
        terms::Terms,
    },
    history::IssueRecord,
    model::Issue,
    report::{Report, template::Templates},
    rules::{Rules, layers::Stack},
};
use rayon::prelude::*;

const QUERIES: usize = 1000;

fn main() -> anyhow::Result<()> {
    let Some(path) = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
    else {
        return Ok(());
    };
    let issues: Vec<Issue> = std::fs::read_to_string(path)?
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let rules = Rules::compile(&Stack::pack())?;
    let templates = Templates::default();
    let mut history = History::default();
    let (earlier, asked) = issues.split_at(issues.len().saturating_sub(QUERIES));
    for record in earlier
        .par_iter()
        .map(|issue| IssueRecord::read(issue, &rules, &templates))
        .collect::<Vec<_>>()
    {
        history.index.insert(record.index_entry(), &record.terms);
    }
    let time = |issue: &Issue| {
        let record = IssueRecord::read(issue, &rules, &templates);
        let entry = record.index_entry();
        let report = Report::of(issue, &rules, &templates);
        let started = Instant::now();
        let terms = Terms::of(&report, &rules);
        let query = Query {
            now: entry.created,
            entry,
            terms: &terms,
            lines: &record.lines,
            cited: &record.cited,
            gathering_issue: None,
            settings: &rules.duplicates,
            model: Model::shipped(),
        };
        std::hint::black_box(query.search(&mut history, Relation::Own, |_| true));
        started.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<f64> = asked.iter().map(time).collect();
    times.sort_by(f64::total_cmp);
    println!(
        "{} {}",
        times[times.len() / 2],
        times[times.len() * 99 / 100]
    );
    Ok(())
}
