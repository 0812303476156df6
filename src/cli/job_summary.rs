//! The Markdown that the Action leaves on its run's page.

use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    engine::Engine,
    jobs::single_run::RunReport,
    model::Source,
    store::{Columns, Selection},
    text::{clip, quote::code},
    tools::{
        backtest::Reader,
        outcome::Replay,
        overview::{self, Overview, Period, RECENT_WEEKS, USUAL_WEEKS},
        suggest,
    },
};

const MOST_LISTED: usize = 10;
const MOST_WAITING: usize = 30;
const LONGEST_TITLE: usize = 80;

/// What this run did.
pub async fn of_run(engine: &Engine, report: &RunReport) -> String {
    let mut lines = engine
        .journal
        .lines()
        .iter()
        .map(|line| code(line))
        .collect_vec();
    if lines.is_empty() {
        lines.push("Nothing needed changing.".into());
    }
    let mut text = format!("## firstlook\n{}", section("This run", lines));
    if let Ok(config) = engine.configs.get(&report.source).await {
        let problems = config.problems().iter().map(|problem| code(problem));
        text += &section(
            "The rules have mistakes, so the last working version is being used",
            problems,
        );
    }
    text
}

/// What the pages show, for those without a server.
pub async fn of_history(engine: &Engine, source: &Source) -> anyhow::Result<String> {
    // The run has failed for the same reason, and says so itself.
    let Ok(config) = engine.configs.get(source).await else {
        return Ok(String::new());
    };
    let records = engine
        .store
        .history(source.id, Selection::All, Columns::WithBody)
        .await?;
    let period = Period {
        end: Timestamp::now(),
        weeks: Some(USUAL_WEEKS),
    };
    let mut overview = Overview::of(&records, &config.rules, period);
    // This list has no other page, so it leaves out nobody for having waited too long.
    overview.waiting = overview::waiting(&records);
    let reader = Reader {
        rules: &config.rules,
        templates: &config.templates,
    };
    let replay = Replay::of_stored(&records, reader, engine.model());
    let suggestions = suggest::for_history(&records, &config.rules, &config.templates);
    let unexplained = suggestions.iter().take(MOST_LISTED).map(|suggestion| {
        format!(
            "{}: {}",
            code(&suggestion.any[0]),
            references(suggestion.issues.iter().copied())
        )
    });
    Ok(format!(
        "{}{}{}\n",
        overview_sections(&overview),
        section(
            "Likely duplicates, too uncertain to post",
            likely_duplicates(&replay)
        ),
        section("Unexplained", unexplained)
    ))
}

/// Of the open issues, the newest first.
fn likely_duplicates(replay: &Replay) -> Vec<String> {
    let mut lines = Vec::new();
    for (record, outcome) in replay.records.iter().zip(&replay.outcomes).rev() {
        if let Some(original) = outcome.likely_original
            && record.closed_at().is_none()
            && lines.len() < MOST_LISTED
        {
            let title = code(&clip(&record.issue.title, LONGEST_TITLE));
            lines.push(format!(
                "#{} {title} may be a duplicate of #{original}",
                record.issue.number
            ));
        }
    }
    lines
}

fn overview_sections(overview: &Overview) -> String {
    let weeks = overview.weeks.iter().rev().take(RECENT_WEEKS).map(|week| {
        format!(
            "{}: {} explained, {} not",
            week.start.strftime("%-d %b"),
            week.explained,
            week.unexplained
        )
    });
    let failures = overview.failures.iter().map(|failure| {
        format!(
            "{}: {} {}",
            failure.title,
            failure.count,
            code(&failure.values.join("; "))
        )
    });
    let rising = overview.rising.iter().map(|failure| {
        format!(
            "{}: {}, up from {}",
            failure.title, failure.recent, failure.before
        )
    });
    let withdrawn = overview.withdrawn.iter().map(|signature| {
        let numbers = signature.issues.iter().map(|issue| issue.number);
        format!("`{}`: {}", signature.id, references(numbers))
    });
    let waiting = overview.waiting.iter().take(MOST_WAITING).map(|issue| {
        let title = code(&clip(&issue.title, LONGEST_TITLE));
        format!(
            "#{} {title}, since {}",
            issue.number,
            issue.created_at.strftime("%F")
        )
    });
    [
        section("Issues per week", weeks),
        section("Top failures", failures),
        section("Rising", rising),
        section("Withdrawn as wrong", withdrawn),
        section("Waiting on us", waiting),
    ]
    .concat()
}

fn references(numbers: impl Iterator<Item = i64>) -> String {
    numbers
        .take(MOST_LISTED)
        .map(|number| format!("#{number}"))
        .join(" ")
}

/// A heading with a list, or nothing if the list is empty.
fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let list = items.into_iter().map(|item| format!("- {item}\n")).join("");
    if list.is_empty() {
        list
    } else {
        format!("\n### {title}\n\n{list}")
    }
}
