//! One run of the Action: the service's own jobs, one after another, until they are done or the time is up.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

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
        SourceDetails,
        jobs::{FailingJob, NewJob, Task},
    },
};

/// How long each stage of a run may take.
const EVENT_PATIENCE: Duration = Duration::from_secs(20);
const SCHEDULED_PATIENCE: Duration = Duration::from_mins(20);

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
    let worker = Worker::new(engine, Lifetime::SingleRun);
    store.set_jobs_aside().await?;

    // A workflow's event names no installation, even when we act as an App.
    hint.access = engine.github.access_to(&hint.repository.full_name).await?;
    let source = store
        .watch_source(&SourceDetails::of(&hint.repository, hint.access))
        .await?;
    let delivery = Delivery::new(run_id, Hint::Issue(hint), &engine.configs.operators.rules);
    intake::store(store, &[delivery], &[]).await?;
    let unfinished = run_stage(engine, &worker, EVENT_PATIENCE).await?;

    // A sync that does not finish goes on next time, and is no failure of this run's.
    store.enqueue([NewJob::new(source.id, Task::Sync)]).await?;
    run_stage(engine, &worker, EVENT_PATIENCE).await?;
    Ok(RunReport { source, unfinished })
}

/// Finishes what earlier runs left, and then runs each timer once.
pub async fn on_schedule(engine: &Arc<Engine>, repository: &str) -> anyhow::Result<RunReport> {
    let worker = Worker::new(engine, Lifetime::SingleRun);
    engine.store.set_jobs_aside().await?;

    let source = engine.sources.watch(repository).await?;
    let mut timers = Vec::from(Task::TIMERS.map(|timer| NewJob::new(source.id, timer)));
    for tracker in engine.sources.watch_trackers().await? {
        timers.push(NewJob::new(tracker.id, Task::Sync));
    }
    let mut unfinished = run_stage(engine, &worker, SCHEDULED_PATIENCE).await?;
    for timer in timers {
        engine.store.enqueue([timer]).await?;
        unfinished.extend(run_stage(engine, &worker, SCHEDULED_PATIENCE).await?);
    }
    Ok(RunReport { source, unfinished })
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
