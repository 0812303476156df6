use std::{fs::File, io::Write, path::Path, sync::Arc};

use anyhow::{Context, anyhow};

use super::{
    exit::{Exit, print_error},
    job_summary,
    setup::{Setup, read},
};
use crate::{
    engine::Engine,
    github::{
        self,
        webhook::{self, Hint},
    },
    jobs::single_run::{self, RunReport},
    model::WORKFLOW_LOGIN,
    store,
};

/// Handle one event inside a GitHub Actions workflow
///
/// This reads the event from the workflow's environment. For an `issues` or `issue_comment` event, it triages that
/// issue. For `schedule` or `workflow_dispatch`, it catches up on missed work, and handles inactive issues if the
/// rules turn that on. It writes to GitHub unless you add --dry-run.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook action
  firstlook action --dry-run")]
pub struct Args {
    /// Log what would be done, and write nothing to GitHub [env: FIRSTLOOK_DRY_RUN]
    #[arg(long)]
    dry_run: bool,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn required_variable(name: &str) -> anyhow::Result<String> {
    variable(name).with_context(|| format!("{name} is not set; this command is for GitHub Actions"))
}

pub async fn run(args: Args, mut setup: Setup) -> anyhow::Result<Exit> {
    let event = required_variable("GITHUB_EVENT_NAME")?;
    setup.settings.dry_run |= args.dry_run;
    let engine = workflows_engine(setup).await?;
    engine.journal.start();
    let restored = engine.store.fingerprint().await?;

    let is_scheduled = matches!(event.as_str(), "schedule" | "workflow_dispatch");
    let report = if is_scheduled {
        single_run::on_schedule(&engine, &required_variable("GITHUB_REPOSITORY")?).await?
    } else if let Some(report) = handle_event(&engine, &event).await? {
        report
    } else {
        tracing::info!("nothing to do for this {event} event");
        return Ok(Exit::Success);
    };

    let mut summary = job_summary::of_run(&engine, &report).await;
    if is_scheduled {
        summary += &job_summary::of_history(&engine, &report.source).await?;
    }
    append_to("GITHUB_STEP_SUMMARY", &summary)?;
    let has_changed = engine.store.fingerprint().await? != restored;
    engine.store.close().await;
    append_to("GITHUB_OUTPUT", &format!("history-changed={has_changed}\n"))?;
    for job in &report.unfinished {
        print_error(&anyhow!("{} is unfinished: {}", job.name, job.error));
    }
    Ok(if report.unfinished.is_empty() {
        Exit::Success
    } else {
        Exit::Failure
    })
}

/// An engine that uses the workflow's address and token, where the settings name none.
async fn workflows_engine(mut setup: Setup) -> anyhow::Result<Arc<Engine>> {
    let settings = &mut setup.settings.github;
    if settings.api_url.is_none() {
        settings.api_url = variable("GITHUB_API_URL");
    }
    if settings.token.is_none() && settings.app_id.is_none() {
        settings.token = variable("GITHUB_TOKEN").map(Into::into);
    }
    let engine = match checked_engine(&setup).await {
        Err(error) if store::is_damage(&error) => {
            tracing::warn!("the cached history is damaged, so it will be downloaded again");
            set_database_aside(&setup.settings.database_url())?;
            setup.engine().await?
        }
        engine => engine?,
    };
    engine.github.require_credentials()?;
    // Where GraphQL does not answer either, the token is most likely the workflow's own.
    if let Err(github::Error::Refused { .. } | github::Error::NotFound) = engine.github.me().await {
        engine.github.assume_login(WORKFLOW_LOGIN);
    }
    Ok(engine)
}

/// `None` for an event that is about no issue.
async fn handle_event(engine: &Arc<Engine>, event: &str) -> anyhow::Result<Option<RunReport>> {
    let payload = read(Path::new(&required_variable("GITHUB_EVENT_PATH")?))?;
    let hint = webhook::read(event, payload.as_bytes(), engine.github.known_me())
        .map_err(anyhow::Error::msg)?;
    let Some(Hint::Issue(hint)) = hint else {
        return Ok(None);
    };
    let run_id = variable("GITHUB_RUN_ID").unwrap_or_default();
    Ok(Some(single_run::for_event(engine, hint, run_id).await?))
}

async fn checked_engine(setup: &Setup) -> anyhow::Result<Arc<Engine>> {
    let engine = setup.engine().await?;
    if let Err(error) = engine.store.check_integrity().await {
        engine.store.close().await;
        return Err(error);
    }
    Ok(engine)
}

/// Renames an SQLite file, and the two that go with it, to end in `.damaged`.
fn set_database_aside(url: &str) -> std::io::Result<()> {
    let address = url.trim_start_matches("sqlite:").trim_start_matches("//");
    let path = address.split('?').next().unwrap_or(address);
    for ending in ["", "-wal", "-shm"] {
        let file = format!("{path}{ending}");
        if Path::new(&file).exists() {
            std::fs::rename(&file, format!("{file}.damaged"))?;
        }
    }
    Ok(())
}

/// Adds to the file that one of the runner's variables names, if it is set.
fn append_to(variable_name: &str, text: &str) -> std::io::Result<()> {
    let Some(path) = variable(variable_name) else {
        return Ok(());
    };
    File::options()
        .append(true)
        .create(true)
        .open(path)?
        .write_all(text.as_bytes())
}
