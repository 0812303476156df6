use std::io::{self, Write};

use anyhow::ensure;
use jiff::Timestamp;

use super::{
    exit::Exit,
    setup::{Setup, repository_name},
    show,
    sync::sync,
};
use crate::{
    engine::{
        Engine,
        look::{Look, Writes},
        sweep::{Survey, Surveyed},
    },
    github::pacing::Priority,
    model::{Source, marker::SweepStep},
    plan::{lifecycle::SweepVerdict, situation::Occasion},
    rules::REPOSITORY_FILE,
    text::count,
};

/// How many of the issues that are left alone are listed.
const MOST_UNCHANGED: usize = 30;

/// Find inactive issues, and optionally mark or close them
///
/// A sweep moves each inactive issue one step on. By default, an issue is first labelled stale, later labelled
/// rotten, and finally closed. This command lists what a sweep would do and why. It writes to GitHub only with
/// --apply, which needs `enabled = true` under `[sweep]` in the rules.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook sweep owner/repo --now 2027-06-01
  firstlook sweep owner/repo --apply")]
pub struct Args {
    /// The repository whose issues are checked
    #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
    repository: String,
    /// Make the changes on GitHub instead of only listing them
    #[arg(long)]
    apply: bool,
    /// Sweep as if it were this time, such as 2027-06-01 or 2027-06-01T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<Timestamp>,
}

fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    match format!("{text}T00:00:00Z").parse() {
        Ok(midnight) => Ok(midnight),
        Err(_) => text.parse(),
    }
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let engine = setup.engine().await?;
    if args.apply {
        engine.github.require_credentials()?;
    }
    let source = engine.sources.named(&args.repository).await?;
    let now = args.now.unwrap_or_else(Timestamp::now);
    let is_enabled = engine.configs.get(&source).await?.rules.sweep.enabled;
    let it_is_off = format!(
        "The sweep is off in {}; `[sweep] enabled = true` in {REPOSITORY_FILE} turns it on",
        source.name
    );
    ensure!(
        is_enabled || !args.apply,
        "nothing was changed. {it_is_off}"
    );

    sync(&engine, &source).await?;
    let mut survey = engine.sweeper.survey(&source, now).await?;
    let to_change = survey.numbers_to_change().len();
    // Those to change come first, and those that are spared last.
    survey
        .issues
        .sort_by_key(|surveyed| (!surveyed.verdict.changes_issue(), !is_waiting(surveyed)));
    let changes = if args.apply {
        let changed = apply(&engine, &source, &mut survey.issues[..to_change], now).await?;
        format!("{changed} changed")
    } else {
        format!("{to_change} to change")
    };

    if !survey.issues.is_empty() {
        let rows = survey
            .issues
            .iter()
            .take(to_change + MOST_UNCHANGED)
            .map(|surveyed| row(surveyed, now));
        writeln!(
            out,
            "{}\n",
            show::table(["Issue", "Action", "Why", "Title"], rows)
        )?;
    }
    print_totals(&changes, &survey, out)?;
    if !is_enabled {
        writeln!(out, "{it_is_off}.")?;
    } else if !args.apply && to_change > 0 {
        writeln!(out, "Add --apply to make these changes.")?;
    }
    engine.store.close().await;
    Ok(Exit::Success)
}

/// Says how many issues were changed. Each is read again first, which may change its verdict.
async fn apply(
    engine: &Engine,
    source: &Source,
    issues: &mut [Surveyed],
    now: Timestamp,
) -> anyhow::Result<usize> {
    let mut changed = 0;
    for surveyed in issues {
        let look = Look {
            now,
            ..Look::new(source, surveyed.issue.number, Occasion::SweepOnly)
        };
        let Some(looked) = engine
            .triager
            .look(look, Writes::Paced(Priority::Background))
            .await?
        else {
            continue;
        };
        if looked.was_applied && !looked.plan.actions().is_empty() {
            changed += 1;
        }
        if let Some(verdict) = looked.plan.sweep_verdict {
            surveyed.verdict = verdict;
        }
    }
    Ok(changed)
}

fn is_waiting(surveyed: &Surveyed) -> bool {
    surveyed.verdict == SweepVerdict::WaitingOnMaintainers
}

fn row(surveyed: &Surveyed, now: Timestamp) -> [String; 4] {
    let action = match &surveyed.verdict {
        SweepVerdict::Due {
            step: SweepStep::Stale,
            ..
        } => "mark stale",
        SweepVerdict::Due {
            step: SweepStep::Rotten,
            ..
        } => "mark rotten",
        SweepVerdict::Due {
            step: SweepStep::Close,
            ..
        } => "close",
        SweepVerdict::Revived => "mark active",
        SweepVerdict::Spared(_) => "skip",
        SweepVerdict::WaitingOnMaintainers | SweepVerdict::NotDue { .. } => "leave",
    };
    let why = match &surveyed.verdict {
        SweepVerdict::Due { since, .. } => {
            let days = now.duration_since(*since).as_hours() / 24;
            format!("it has been quiet for {}", count(days as usize, "day"))
        }
        SweepVerdict::Revived => "it is active again, or was accepted".into(),
        SweepVerdict::Spared(reason) => reason.clone(),
        SweepVerdict::WaitingOnMaintainers => "it is waiting on the maintainers".into(),
        SweepVerdict::NotDue { .. } => "it has become active".into(),
    };
    [
        format!("#{}", surveyed.issue.number),
        action.into(),
        why,
        show::title_cell(&surveyed.issue.title),
    ]
}

fn print_totals(changes: &str, survey: &Survey, out: &mut impl Write) -> io::Result<()> {
    let waiting = survey
        .issues
        .iter()
        .filter(|surveyed| is_waiting(surveyed))
        .count();
    let spared = survey.issues.len() - waiting - survey.numbers_to_change().len();
    write!(
        out,
        "{changes}, {waiting} waiting on the maintainers, {spared} skipped"
    )?;
    if survey.left > 0 {
        write!(out, ", {} left for the next run", survey.left)?;
    }
    writeln!(out, ".")
}
