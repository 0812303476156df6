//! Takes jobs from the queue, holds their leases, and gives them back.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::{
    sync::Notify,
    task::{self, JoinSet},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    retry::{self, FailureKind},
    tasks::{Lifetime, Tasks},
};
use crate::{
    engine::{Engine, write_queues::WriteQueues},
    github::{self, pacing::Priority},
    metrics::Metrics,
    model::{Access, Source, SourceId},
    store::{
        self, Store,
        jobs::{DueJob, Job, LEASE, PARKED_AFTER, Task},
    },
};

/// How many jobs run at once.
const LIVE_SLOTS: usize = 32;
/// Even an installation whose jobs are all slow leaves slots to the others.
const LIVE_SLOTS_PER_INSTALLATION: usize = 12;
const BACKGROUND_SLOTS: usize = 4;
/// An installation gets no further issue while it has this many that are being read or are waiting to write.
/// More would only read what is out of date by the time that they may write.
const ISSUES_PER_INSTALLATION: usize = 4;
/// A job that has run for this long is waiting for something else than GitHub's API, and holds up no other.
const USUAL_READ_TIME: Duration = Duration::from_secs(2);
/// How soon a retry, a timer or another replica's delivery is noticed.
const POLL: Duration = Duration::from_millis(250);
/// A busy worker reads the queue no more often than this for new deliveries, which need the database themselves.
const BUSY_POLL: Duration = Duration::from_millis(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LONGEST_JOB: Duration = Duration::from_mins(30);
/// A single run waits no longer than this for a job to become due.
const LONGEST_IDLE: Duration = Duration::from_secs(15);

/// The slot that a running job fills.
struct Slot {
    priority: Priority,
    source: SourceId,
    access: Access,
    started: Instant,
}

type FilledSlots = HashMap<task::Id, Slot>;

fn has_free_slot(due: &DueJob, filled: &FilledSlots, write_queue_length: usize) -> bool {
    let alike = || {
        filled
            .values()
            .filter(|slot| slot.priority == due.job.priority)
    };
    match due.job.priority {
        Priority::Background => {
            alike().count() < BACKGROUND_SLOTS && alike().all(|slot| slot.source != due.job.source)
        }
        Priority::Live => {
            let own = || alike().filter(|slot| slot.access == due.access);
            let reading = own()
                .filter(|slot| slot.started.elapsed() < USUAL_READ_TIME)
                .count();
            alike().count() < LIVE_SLOTS
                && own().count() < LIVE_SLOTS_PER_INSTALLATION
                && reading.max(write_queue_length) < ISSUES_PER_INSTALLATION
        }
    }
}

pub struct Worker {
    tasks: Tasks,
    store: Store,
    metrics: Arc<Metrics>,
    write_queues: Arc<WriteQueues>,
    woken: Notify,
}

impl Worker {
    pub fn new(engine: &Arc<Engine>, lifetime: Lifetime) -> Arc<Self> {
        Arc::new(Self {
            tasks: Tasks::new(engine.clone(), lifetime),
            store: engine.store.clone(),
            metrics: engine.metrics.clone(),
            write_queues: engine.write_queues.clone(),
            woken: Notify::new(),
        })
    }

    /// Says that the queue has a new job.
    pub fn wake(&self) {
        self.woken.notify_one();
    }

    /// Works until told to stop, then finishes the jobs that it holds.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut running = JoinSet::new();
        let mut filled = FilledSlots::new();
        while !stop.is_cancelled() {
            match self.claim_next(&filled).await {
                Ok(Some(DueJob { job, access })) => {
                    let slot = Slot {
                        priority: job.priority,
                        source: job.source,
                        access,
                        started: Instant::now(),
                    };
                    let worker = self.clone();
                    let started = running.spawn(async move { worker.hold(job).await });
                    filled.insert(started.id(), slot);
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    tracing::error!("cannot read the queue: {error}");
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
            tokio::select! {
                Some(ended) = running.join_next_with_id() => {
                    let id = match ended {
                        Ok((id, ())) => id,
                        Err(error) => error.id(),
                    };
                    filled.remove(&id);
                }
                () = self.wait_to_be_woken(filled.len()) => {}
                () = sleep(POLL) => {}
                () = stop.cancelled() => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    async fn wait_to_be_woken(&self, running_jobs: usize) {
        self.woken.notified().await;
        if running_jobs >= ISSUES_PER_INSTALLATION {
            sleep(BUSY_POLL).await;
        }
    }

    /// Works, one job at a time, until the time is up or all that is left would mean a long wait.
    pub async fn drain(&self, patience: Duration) -> store::Result<()> {
        let deadline = Timestamp::now() + patience;
        while Timestamp::now() < deadline {
            let latest = deadline.min(Timestamp::now() + LONGEST_IDLE);
            if self.store.next_due().await?.is_none_or(|due| due >= latest) {
                break;
            }
            match self.claim_next(&FilledSlots::new()).await? {
                Some(due) => self.hold(due.job).await,
                None => sleep(POLL).await,
            }
        }
        Ok(())
    }

    async fn claim_next(&self, filled: &FilledSlots) -> store::Result<Option<DueJob>> {
        for due in self.store.due_jobs().await? {
            if !has_free_slot(&due, filled, self.write_queues.length(due.access)) {
                continue;
            }
            let Some(job) = self.store.claim(&due.job).await? else {
                continue;
            };
            if due.was_abandoned()
                && due.job.attempts >= PARKED_AFTER
                && matches!(job.task, Task::Issue(_))
            {
                let reason = "the process died or was stuck while it did this";
                tracing::warn!(issue = %job.task, parked = true, "{reason}");
                self.store
                    .postpone(
                        &job,
                        Timestamp::now() + retry::PARKED_WAIT,
                        job.attempts,
                        reason,
                    )
                    .await?;
                continue;
            }
            return Ok(Some(DueJob { job, ..due }));
        }
        Ok(None)
    }

    async fn hold(&self, job: Job) {
        let Ok(Some(source)) = self.store.source(job.source).await else {
            return;
        };
        let span = tracing::info_span!("job", repository = source.name, issue = %job.task, delivery = job.delivery);
        self.work_and_release(&source, &job).instrument(span).await;
        tracing::debug!("a job ended");
    }

    async fn work_and_release(&self, source: &Source, job: &Job) {
        // The lease has a task of its own, which goes on while the job computes.
        let mut lease = JoinSet::new();
        lease.spawn(keep_lease(self.store.clone(), job.clone()));
        let worked = tokio::select! {
            biased;
            _ = lease.join_next() => {
                tracing::warn!("the lease is lost; the job is another worker's now");
                return;
            }
            worked = self.work(source, job) => worked,
        };
        let released = match worked {
            Ok(next) => self.store.finish(job, next).await,
            Err(error) => self.postpone(source, job, &error).await,
        };
        if let Err(error) = released {
            tracing::error!(
                "cannot release the job, which waits for its lease to run out: {error}"
            );
        }
    }

    /// A panic and a job without end are failures like any other.
    async fn work(&self, source: &Source, job: &Job) -> anyhow::Result<Option<Timestamp>> {
        let guarded = AssertUnwindSafe(self.tasks.run(source, job)).catch_unwind();
        match timeout(LONGEST_JOB, guarded).await {
            Ok(Ok(worked)) => worked,
            Ok(Err(_panic)) => anyhow::bail!("firstlook panicked; please report this"),
            Err(_elapsed) => anyhow::bail!("it took over half an hour"),
        }
    }

    async fn postpone(
        &self,
        source: &Source,
        job: &Job,
        error: &anyhow::Error,
    ) -> store::Result<()> {
        let now = Timestamp::now();
        let reason = format!("{error:#}");
        if let Some(github::Error::RateLimited { until }) = error.downcast_ref() {
            tracing::warn!("{reason}");
            self.store
                .update_pace(source.access, |pace| {
                    pace.block(now.as_millisecond(), until.as_millisecond())
                })
                .await?;
        }
        self.store.note_if_damaged(error);
        let failure = FailureKind::of(error);
        let retry::NextTry { mut wait, attempts } =
            retry::next_try(failure, job.task, job.attempts, now);
        if !matches!(failure, FailureKind::Limit { .. }) {
            self.metrics.job_failures.inc();
            tracing::warn!(attempts, parked = attempts >= PARKED_AFTER, "{reason}");
            wait = retry::with_jitter(wait);
        }
        self.store
            .postpone(job, now + wait, attempts, &reason)
            .await
    }
}

/// Returns when the lease is lost, or about to be.
async fn keep_lease(store: Store, job: Job) {
    let safe_time = LEASE - RENEW_EVERY;
    let mut safe_until = Instant::now() + safe_time;
    while Instant::now() + RENEW_EVERY < safe_until {
        sleep(RENEW_EVERY).await;
        let asked_at = Instant::now();
        let Ok(renewed) = timeout_at(safe_until, store.renew(&job)).await else {
            return;
        };
        match renewed {
            Ok(true) => safe_until = asked_at + safe_time,
            Ok(false) => return,
            // The database may be back before the lease ends.
            Err(_) => {}
        }
    }
}
