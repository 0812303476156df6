//! One run of the Action: the service's own jobs, one after another, until they are done or the time is up.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    intake::{self, Delivery},
    tasks::Lifetime,
    worker::Worker,
};
use crate::{
    engine::Engine,
    github::webhook::{Hint, IssueHint},
    model::Source,
    store::{
        Note, SourceDetails,
        jobs::{FailingJob, NewJob, Task},
    },
};

/// How long each stage of a run may take.
const EVENT_PATIENCE: Duration = Duration::from_secs(20);
const SCHEDULED_PATIENCE: Duration = Duration::from_mins(20);
/// GitHub may have cancelled, in this run's favour, the runs of the events that came just before it.
const DISPLACED_RUNS: Duration = Duration::from_mins(5);

pub struct RunReport {
    pub source: Source,

    /// What should have been done and was not.
    pub unfinished: BTreeSet<FailingJob>,
}

/// Looks at the event's issue, and then reads some of the history for later runs.
pub async fn for_event(
    engine: &Arc<Engine>,
    mut hint: IssueHint,
    run_id: String,
) -> anyhow::Result<RunReport> {
    let store = &engine.store;
    store.set_jobs_aside().await?;

    // A workflow's event names no installation, even when we act as an App.
    hint.access = engine.github.access_to(&hint.repository.full_name).await?;
    let source = store
        .watch_source(&SourceDetails::of(&hint.repository, hint.access))
        .await?;
    let delivery = Delivery::new(run_id, Hint::Issue(hint), &engine.configs.operators.rules);
    intake::store(store, &[delivery], &[]).await?;
    let just_before = Timestamp::now() - DISPLACED_RUNS;
    let live_since: Option<Timestamp> = store.note(source.id, Note::LiveSince).await?;
    let commands_since = live_since.unwrap_or(just_before).min(just_before);
    let worker = Worker::new(engine, Lifetime::SingleRun { commands_since });
    let unfinished = run_stage(engine, &worker, EVENT_PATIENCE).await?;

    // A sync that does not finish goes on next time, and is no failure of this run's.
    store.enqueue([NewJob::new(source.id, Task::Sync)]).await?;
    run_stage(engine, &worker, EVENT_PATIENCE).await?;
    Ok(RunReport { source, unfinished })
}

/// Finishes what earlier runs left, runs each timer once, and erases the issues that are gone.
pub async fn on_schedule(engine: &Arc<Engine>, repository: &str) -> anyhow::Result<RunReport> {
    engine.store.set_jobs_aside().await?;
    let source = engine.sources.watch(repository).await?;
    let commands_since = note_live_since(engine, &source).await?;
    let worker = Worker::new(engine, Lifetime::SingleRun { commands_since });

    let mut timers = Vec::from(Task::TIMERS.map(|timer| NewJob::new(source.id, timer)));
    for tracker in engine.sources.watch_trackers().await? {
        timers.push(NewJob::new(tracker.id, Task::Sync));
    }
    let mut unfinished = run_stage(engine, &worker, SCHEDULED_PATIENCE).await?;
    for timer in timers {
        engine.store.enqueue([timer]).await?;
        unfinished.extend(run_stage(engine, &worker, SCHEDULED_PATIENCE).await?);
    }
    // Other runs read the labels too, but may not save the cache.
    if let Err(error) = engine.configs.note_labels(&source).await {
        tracing::warn!("the labels could not be read: {error:#}");
    }
    if let Err(error) = engine.syncer.erase_gone(&source).await {
        tracing::warn!("the next run goes on looking for deleted issues: {error:#}");
    }
    Ok(RunReport { source, unfinished })
}

/// Returns the time of the first scheduled run since the last dry one. A command from before it may have been
/// seen in a dry run, which leaves no record.
async fn note_live_since(engine: &Engine, source: &Source) -> anyhow::Result<Timestamp> {
    let now = Timestamp::now();
    let mut live_since: Option<Timestamp> = engine.store.note(source.id, Note::LiveSince).await?;
    match engine.triager.only_logs(source).await {
        Ok(true) => live_since = None,
        Ok(false) => live_since = live_since.or(Some(now)),
        // The run's jobs will meet the same error, and report it.
        Err(_) => {}
    }
    engine
        .store
        .set_note(source.id, Note::LiveSince, &live_since)
        .await?;
    Ok(live_since.unwrap_or(now))
}

/// Works through the queue, and returns the jobs that failed.
async fn run_stage(
    engine: &Engine,
    worker: &Worker,
    patience: Duration,
) -> anyhow::Result<BTreeSet<FailingJob>> {
    worker.drain(patience).await?;
    let failing = engine.store.failing_jobs().await?;
    engine.store.set_jobs_aside().await?;
    Ok(failing.into_iter().collect())
}
