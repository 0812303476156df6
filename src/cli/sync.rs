use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    exit::{Exit, print_error},
    setup::{Setup, repository_name},
};
use crate::{
    engine::Engine,
    jobs::sync_now,
    model::{Issue, Source},
    store::{Columns, Selection},
    text::count,
};

/// Copy a repository's issues into firstlook's database
///
/// firstlook searches this copy for earlier reports of a problem. The command also copies the bugs of any Bugzilla
/// or Jira project that the settings name. A later run reads only what has changed. It writes nothing to GitHub.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstlook sync owner/repo
  firstlook sync owner/repo --export issues.jsonl")]
pub struct Args {
    /// The repository to read. If you leave it out, only Bugzilla and Jira are read
    #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
    repository: Option<String>,
    /// Also write the issues to this file as JSON Lines, which `backtest`, `rules suggest` and `fit` can read
    #[arg(long, value_name = "FILE", requires = "repository")]
    export: Option<PathBuf>,
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<Exit> {
    let engine = setup.engine().await?;
    let trackers = engine.sources.watch_trackers().await?;
    match &args.repository {
        Some(name) => sync_repository(&engine, name, args.export.as_deref(), out).await?,
        None if trackers.is_empty() => anyhow::bail!(
            "there is nothing to read; name a repository, or give a tracker in the settings a `product` or `project`"
        ),
        None => {}
    }
    let mut exit = Exit::Success;
    for tracker in trackers {
        match sync(&engine, &tracker).await {
            Ok(read) => writeln!(
                out,
                "{}: read {}.",
                tracker.name,
                count(read, "new or changed bug")
            )?,
            Err(error) => {
                print_error(&error);
                exit = Exit::Failure;
            }
        }
    }
    engine.store.close().await;
    Ok(exit)
}

async fn sync_repository(
    engine: &Engine,
    name: &str,
    export_to: Option<&Path>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let source = engine.sources.named(name).await?;
    let read = sync(engine, &source).await?;
    writeln!(
        out,
        "{}: read {}.",
        source.name,
        count(read, "new or changed issue")
    )?;
    if let Some(path) = export_to {
        let written = export(engine, &source, path)
            .await
            .with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(
            out,
            "{}: wrote {}.",
            path.display(),
            count(written, "issue")
        )?;
    }
    Ok(())
}

/// Syncs to the end, with a progress bar, and says how many items were read.
pub async fn sync(engine: &Engine, source: &Source) -> anyhow::Result<usize> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {human_pos} {msg} {elapsed}")?;
    let bar = ProgressBar::no_length()
        .with_finish(ProgressFinish::AndClear)
        .with_style(style)
        .with_prefix(source.name.clone());
    let show = |what, read: &BTreeSet<i64>| {
        // Pull requests take numbers too, so the highest is about the most that there are to read.
        bar.set_length(read.last().map_or(0, |highest| highest.unsigned_abs()));
        bar.set_position(read.len() as u64);
        bar.set_message(what);
    };
    Ok(sync_now::sync(&engine.syncer, source, show).await?.len())
}

/// The stored history, oldest first, as a file would hold it.
pub async fn exported(engine: &Engine, source: &Source) -> anyhow::Result<Vec<Issue>> {
    let mut issues = engine
        .store
        .pick_history(source.id, Selection::All, Columns::WithBody, |_, record| {
            Some(record.exported())
        })
        .await?;
    issues.sort_by_key(|issue| (issue.created_at, issue.number));
    Ok(issues)
}

async fn export(engine: &Engine, source: &Source, path: &Path) -> anyhow::Result<usize> {
    let issues = exported(engine, source).await?;
    let mut file = BufWriter::new(File::create(path)?);
    for issue in &issues {
        writeln!(file, "{}", serde_json::to_string(issue)?)?;
    }
    file.flush()?;
    Ok(issues.len())
}
