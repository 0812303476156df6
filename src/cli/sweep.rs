use std::io::Write;

use anyhow::ensure;
use jiff::Timestamp;

use super::{Setup, setup::repository_name, show, sync::sync};
use crate::{
    engine::Intent,
    plan::lifecycle::{Step, Verdict},
    rules::REPOSITORY_FILE,
    text::{clip, count},
};

/// How many of the issues that are left alone are listed.
const MOST_UNCHANGED: usize = 30;

/// Show, or carry out, one stale sweep
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
    repository: String,
    /// Carry it out
    #[arg(long)]
    apply: bool,
    /// Sweep as if it were this time, such as 2027-06-01 or 2027-06-01T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<Timestamp>,
}

fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    text.parse()
        .or_else(|error| format!("{text}T00:00:00Z").parse().map_err(|_| error))
}

fn describe(verdict: &Verdict, now: Timestamp) -> [String; 2] {
    let (what, why) = match verdict {
        Verdict::Due { step, since } => {
            let what = match step {
                Step::Stale => "mark stale",
                Step::Rotten => "mark rotten",
                Step::Close => "close",
            };
            (
                what,
                format!(
                    "quiet for {}",
                    count((now.duration_since(*since).as_hours() / 24) as usize, "day")
                ),
            )
        }
        Verdict::Revived => ("revive", "it is active again, or was accepted".into()),
        Verdict::WaitingOnMaintainers => ("leave", "waiting on the maintainers".into()),
        Verdict::Spared(reason) => ("spare", reason.clone()),
        Verdict::NotDue { .. } => ("leave", "it has become active".into()),
    };
    [what.into(), why]
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    let engine = setup.engine().await?;
    if args.apply {
        engine.github.require_credentials()?;
    }
    let (source, now) = (
        engine.source_named(&args.repository).await?,
        args.now.unwrap_or_else(Timestamp::now),
    );
    let is_enabled = engine.config(&source).await?.rules.sweep.enabled;
    let off = format!(
        "The sweep is off in {}; `[sweep] enabled = true` in {REPOSITORY_FILE} turns it on",
        source.name
    );
    ensure!(is_enabled || !args.apply, "nothing was changed. {off}");
    sync(&engine, &source).await?;
    let mut survey = engine.survey(&source, now).await?;
    let (due, mut applied): (Vec<_>, _) = (survey.to_change().collect(), 0);
    for (issue, verdict) in survey
        .entries
        .iter_mut()
        .filter(|(issue, _)| args.apply && due.contains(&issue.number))
    {
        let intent = Intent {
            sweep: true,
            apply: true,
            background: true,
            now: Some(now),
            ..Intent::default()
        };
        let Some(looked) = engine.look(&source, issue.number, intent).await? else {
            continue;
        };
        applied += usize::from(looked.applied && !looked.plan.actions.is_empty());
        looked
            .verdict
            .into_iter()
            .for_each(|fresh| *verdict = fresh);
    }
    let waiting = survey
        .entries
        .iter()
        .filter(|(_, verdict)| *verdict == Verdict::WaitingOnMaintainers)
        .count();
    let spared = survey.entries.len() - waiting - survey.to_change().count();
    survey.entries.sort_by_key(|(issue, verdict)| {
        (
            !due.contains(&issue.number),
            *verdict != Verdict::WaitingOnMaintainers,
        )
    });
    let rows = survey
        .entries
        .iter()
        .take(due.len() + MOST_UNCHANGED)
        .map(|(issue, verdict)| {
            let [what, why] = describe(verdict, now);
            [
                format!("#{}", issue.number),
                what,
                why,
                clip(&issue.title, 50),
            ]
        });
    if !survey.entries.is_empty() {
        writeln!(
            out,
            "{}\n",
            show::table(["Issue", "Action", "Why", "Title"], rows)
        )?;
    }
    let changes = if args.apply {
        format!("{applied} changed")
    } else {
        format!("{} to change", due.len())
    };
    let left = if survey.left > 0 {
        format!(", {} left for the next run", survey.left)
    } else {
        String::new()
    };
    writeln!(
        out,
        "{changes}, {waiting} waiting on the maintainers, {spared} spared{left}."
    )?;
    if !is_enabled {
        writeln!(out, "{off}.")?;
    } else if !args.apply && !due.is_empty() {
        writeln!(out, "--apply carries it out.")?;
    }
    engine.store.close().await;
    Ok(true)
}
