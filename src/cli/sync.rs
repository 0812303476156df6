use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::{Setup, complain, setup::repository_name};
use crate::{
    engine::Engine,
    github,
    store::{Detail, Select, Source},
    text,
    thread::Issue,
};

const MOST_TRIES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Read a repository's history, and the trackers' bugs, into the store. Nothing is posted
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "OWNER/REPO", value_parser = repository_name)]
    repository: String,
    /// Also write the history as JSON Lines, for `backtest`, `rules suggest` and `fit`
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
}

pub async fn run(args: Args, setup: Setup, out: &mut impl Write) -> anyhow::Result<bool> {
    let engine = setup.engine().await?;
    let source = engine.source_named(&args.repository).await?;
    writeln!(
        out,
        "{}: read {}.",
        source.name,
        text::count(sync(&engine, &source).await?, "new or changed issue")
    )?;
    if let Some(path) = &args.export {
        let count = export(&engine, &source, path)
            .await
            .with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(
            out,
            "{}: wrote {}.",
            path.display(),
            text::count(count, "issue")
        )?;
    }
    let mut all_well = true;
    for tracker in engine.tracker_sources().await? {
        match sync(&engine, &tracker).await {
            Ok(count) => writeln!(
                out,
                "{}: read {}.",
                tracker.name,
                text::count(count, "new or changed bug")
            )?,
            Err(error) => {
                complain(&error);
                all_well = false;
            }
        }
    }
    engine.store.close().await;
    Ok(all_well)
}

/// Syncs to the end, with a progress bar, and says how many items were read.
pub async fn sync(engine: &Engine, source: &Source) -> anyhow::Result<usize> {
    let bar = ProgressBar::no_length()
        .with_finish(ProgressFinish::AndClear)
        .with_style(ProgressStyle::with_template(
            "{prefix} {wide_bar} {human_pos} {msg} {elapsed}",
        )?);
    bar.set_prefix(source.name.clone());
    let (mut tries, mut read) = (0, BTreeSet::new());
    loop {
        match engine.sync_step(source).await {
            Ok(progress) => {
                tries = 0;
                read.extend(progress.numbers);
                // Pull requests take numbers too, so the highest is about the most that there are to read.
                bar.set_length(
                    read.last()
                        .map_or(0, |highest: &i64| highest.unsigned_abs()),
                );
                bar.set_position(read.len() as u64);
                bar.set_message(progress.what);
                if progress.is_finished {
                    return Ok(read.len());
                }
            }
            Err(error) => {
                let wait = match error.downcast_ref() {
                    Some(github::Error::Unavailable(_)) => Some(Duration::from_secs(1 << tries)),
                    Some(github::Error::RateLimited { until, .. }) => {
                        Some(until.duration_since(jiff::Timestamp::now()).unsigned_abs())
                    }
                    _ => None,
                };
                tries += 1;
                let Some(wait) = wait.filter(|wait| tries < MOST_TRIES && *wait <= LONGEST_WAIT)
                else {
                    return Err(error.context(format!(
                        "the sync of {} stopped, and resumes when run again",
                        source.name
                    )));
                };
                tokio::time::sleep(wait).await;
            }
        }
    }
}

async fn export(engine: &Engine, source: &Source, path: &Path) -> anyhow::Result<usize> {
    let records = engine
        .store
        .history(source.id, Select::All, Detail::Body)
        .await?;
    let (mut file, count) = (BufWriter::new(File::create(path)?), records.len());
    for record in records
        .into_iter()
        .sorted_by_key(|record| (record.issue.created_at, record.issue.number))
    {
        writeln!(
            file,
            "{}",
            serde_json::to_string(&Issue {
                answered: Some(record.talk.answered),
                ..record.issue
            })?
        )?;
    }
    file.flush()?;
    Ok(count)
}
