use std::{fmt::Write as _, io::Write as _, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use jiff::{SignedDuration, Timestamp};

use super::{Setup, complain, setup::read};
use crate::{
    engine::Engine,
    github::{
        self,
        webhook::{self, Hint},
    },
    insights::{
        overview::{self, Overview},
        suggest,
    },
    service::worker::Worker,
    store::{
        Detail, Select, Source,
        jobs::{Task, Wish},
    },
    text::{clip, quote::code},
};

/// The workflow's token cannot ask who it is.
const WORKFLOW_LOGIN: &str = "github-actions[bot]";
/// Runs get dropped and caches vanish, so a command this much older than the cache still runs, unless it has our reaction.
const COMMAND_GRACE: SignedDuration = SignedDuration::from_hours(1);
const PATIENCE: Duration = Duration::from_secs(20);
const SCHEDULED_PATIENCE: Duration = Duration::from_secs(20 * 60);
const LISTED: usize = 10;

/// Handle one GitHub Actions event: issues, issue_comment or schedule
#[derive(clap::Args)]
pub struct Args {
    /// Log each plan, and write nothing to GitHub [env: FIRSTLOOK_DRY_RUN]
    #[arg(long)]
    dry_run: bool,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub async fn run(args: Args, mut setup: Setup) -> anyhow::Result<bool> {
    let required = |name| {
        variable(name)
            .with_context(|| format!("{name} is not set; this command is for GitHub Actions"))
    };
    let event = required("GITHUB_EVENT_NAME")?;
    setup.settings.dry_run |= args.dry_run;
    let github = &mut setup.settings.github;
    github.api_url = github.api_url.take().or_else(|| variable("GITHUB_API_URL"));
    github.token = github.token.take().or_else(|| {
        variable("GITHUB_TOKEN")
            .filter(|_| github.app_id.is_none())
            .map(Into::into)
    });
    let engine = setup.engine().await?;
    engine.github.require_credentials()?;
    if let Err(github::Error::Refused { .. } | github::Error::NotFound) = engine.github.me().await {
        engine.github.assume_login(WORKFLOW_LOGIN);
    }
    let worker = Arc::new(Worker::one_off(engine.clone(), COMMAND_GRACE));
    engine.store.shelve_jobs().await?;

    let is_scheduled = matches!(event.as_str(), "schedule" | "workflow_dispatch");
    let source = if is_scheduled {
        engine.watch_named(&required("GITHUB_REPOSITORY")?).await?
    } else {
        let payload = read(Path::new(&required("GITHUB_EVENT_PATH")?))?;
        let hint = webhook::read(&event, payload.as_bytes(), engine.github.known_me())
            .map_err(|reason| anyhow!(reason))?;
        let Some(Hint::Issue(mut hint)) = hint.map(|hint| engine.scrubbed(hint)) else {
            tracing::info!("nothing to do for this {event} event");
            return Ok(true);
        };
        let source = engine
            .store
            .watch_source(
                &hint.repository,
                engine
                    .github
                    .installation_of(&hint.repository.full_name)
                    .await?,
            )
            .await?;
        hint.installation = source.installation;
        engine
            .store
            .record(
                &[(
                    variable("GITHUB_RUN_ID").unwrap_or_default(),
                    Hint::Issue(hint),
                )],
                &[],
            )
            .await?;
        source
    };
    let mut failures = Vec::new();
    // The event's own issue comes first, then the history.
    let trackers = if is_scheduled {
        engine.tracker_sources().await?
    } else {
        Vec::new()
    };
    let timers: &[Task] = if is_scheduled {
        &[Task::CatchUp, Task::Sync, Task::Sweep]
    } else {
        &[Task::Sync]
    };
    let stages = timers
        .iter()
        .map(|&timer| Wish::new(source.id, timer))
        .chain(
            trackers
                .iter()
                .map(|tracker| Wish::new(tracker.id, Task::Sync)),
        );
    for stage in [None].into_iter().chain(stages.map(Some)) {
        let is_essential = is_scheduled || stage.is_none();
        engine.store.enqueue(stage).await?;
        worker
            .drain(if is_scheduled {
                SCHEDULED_PATIENCE
            } else {
                PATIENCE
            })
            .await?;
        failures.extend(
            engine
                .store
                .failures(0)
                .await?
                .into_iter()
                .filter(|_| is_essential),
        );
        engine.store.shelve_jobs().await?;
    }
    if let Some(path) = variable("GITHUB_STEP_SUMMARY") {
        let summary = summary(&worker, &source, is_scheduled).await?;
        std::fs::File::options()
            .append(true)
            .create(true)
            .open(&path)?
            .write_all(summary.as_bytes())?;
    }
    engine.store.close().await;
    failures.sort();
    failures.dedup();
    failures
        .iter()
        .for_each(|(name, error)| complain(&anyhow!("{name} is unfinished: {error}")));
    Ok(failures.is_empty())
}

fn section(text: &mut String, title: &str, items: impl IntoIterator<Item = String>) {
    let items: String = items
        .into_iter()
        .map(|item| format!("- {item}\n"))
        .collect();
    if !items.is_empty() {
        text.extend(["\n### ", title, "\n\n", &items]);
    }
}

async fn summary(worker: &Worker, source: &Source, with_lists: bool) -> anyhow::Result<String> {
    let mut text = "## firstlook\n".to_owned();
    let journal = worker.journal.lock().expect("never poisoned").clone();
    let nothing = journal
        .is_empty()
        .then(|| "Nothing needed changing.".into());
    section(
        &mut text,
        "This run",
        journal.iter().map(|line| code(line)).chain(nothing),
    );
    let Ok(config) = worker.engine.config(source).await else {
        return Ok(text);
    };
    section(
        &mut text,
        "The rules are broken; the last good ones are in force",
        config.problems.iter().map(|problem| code(problem)),
    );
    if with_lists {
        lists(&mut text, &worker.engine, source, &config).await?;
    }
    Ok(text)
}

/// What the pages show, for those without a server.
async fn lists(
    text: &mut String,
    engine: &Engine,
    source: &Source,
    config: &crate::engine::Config,
) -> anyhow::Result<()> {
    let records = engine
        .store
        .history(source.id, Select::All, Detail::Body)
        .await?;
    let Overview {
        weeks,
        failures,
        rising,
        withdrawn,
        ..
    } = Overview::of(&records, &config.rules, Timestamp::now());
    let numbers = |issues: &[i64]| {
        itertools::join(
            issues
                .iter()
                .take(LISTED)
                .map(|number| format!("#{number}")),
            " ",
        )
    };
    let week = |week: &overview::Week| {
        format!(
            "{}: {} explained, {} not",
            week.start.strftime("%-d %b"),
            week.explained,
            week.unexplained
        )
    };
    section(
        text,
        "Issues per week",
        weeks.iter().rev().take(overview::RECENT_WEEKS).map(week),
    );
    section(
        text,
        "Top failures",
        failures.iter().map(|failure| {
            format!(
                "{}: {} {}",
                failure.title,
                failure.count,
                code(&failure.values.join("; "))
            )
        }),
    );
    section(
        text,
        "Rising",
        rising.iter().map(|failure| {
            format!(
                "{}: {}, up from {}",
                failure.title, failure.recent, failure.before
            )
        }),
    );
    section(
        text,
        "Withdrawn as wrong",
        withdrawn
            .iter()
            .map(|(id, issues)| format!("`{id}`: {}", numbers(issues))),
    );
    let waiting = overview::waiting(&records).into_iter().take(3 * LISTED);
    section(
        text,
        "Waiting on us",
        waiting.map(|issue| {
            format!(
                "#{} {}, since {}",
                issue.number,
                code(&clip(&issue.title, 80)),
                issue.created_at.strftime("%F")
            )
        }),
    );
    let suggestions = suggest::for_history(&records, &config.rules, &config.templates);
    section(
        text,
        "Unexplained",
        suggestions
            .iter()
            .take(LISTED)
            .map(|found| format!("{}: {}", code(&found.any[0]), numbers(&found.issues))),
    );
    Ok(writeln!(text)?)
}
