//! Takes jobs from the queue, holds their leases, and decides what a failure means.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use jiff::SignedDuration;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    engine::Engine,
    github,
    store::{
        self, Source,
        jobs::{Job, LEASE_MILLIS, PARKED_AFTER, Task},
    },
};

/// How many jobs run at once: of live work and of background work, each in all and for one repository.
const LIVE_SLOTS: (usize, usize) = (32, 4);
const BACKGROUND_SLOTS: (usize, usize) = (4, 1);
/// How soon a retry, a timer or another replica's delivery is noticed.
const POLL: Duration = Duration::from_millis(250);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LONGEST_JOB: Duration = Duration::from_secs(30 * 60);
const LONGEST_IDLE_MILLIS: i64 = 15_000;
const LONGEST_BACKOFF_MILLIS: i64 = 5 * 60 * 1000;
const PARKED_MILLIS: i64 = 6 * 60 * 60 * 1000;

pub struct Worker {
    pub engine: Arc<Engine>,
    /// See `Intent::command_grace`.
    pub(super) command_grace: SignedDuration,
    /// Timers run once and are not set again.
    pub(super) is_one_off: bool,
    /// What was done, for a one-off run's summary.
    pub journal: std::sync::Mutex<Vec<String>>,
    woken: Notify,
}

impl Worker {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            command_grace: SignedDuration::ZERO,
            is_one_off: false,
            journal: Default::default(),
            woken: Notify::new(),
        }
    }

    /// A worker for one run of the Action.
    pub fn one_off(engine: Arc<Engine>, command_grace: SignedDuration) -> Self {
        Self {
            command_grace,
            is_one_off: true,
            ..Self::new(engine)
        }
    }

    pub fn wake(&self) {
        self.woken.notify_one();
    }

    /// Works until told to stop, then finishes the jobs that it holds.
    pub async fn run(self: &Arc<Self>, stop: &CancellationToken) {
        let (mut running, mut held) = (JoinSet::new(), HashMap::new());
        while !stop.is_cancelled() {
            match self.next_job(&held).await {
                Ok(Some(job)) => {
                    let slot = (job.is_background(), job.source);
                    held.insert(running.spawn(self.clone().hold(job)).id(), slot);
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    tracing::error!("cannot read the queue: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            }
            // With its slots taken, a new delivery from the same repository could not be started anyway.
            let has_room = held.len() < LIVE_SLOTS.1;
            tokio::select! {
                Some(ended) = running.join_next_with_id() => drop(held.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id))),
                () = async { self.woken.notified().await; if !has_room { sleep(POLL / 25).await } } => {}
                () = sleep(POLL) => {}
                () = stop.cancelled() => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// Works, one job at a time, until the time is up or all that is left would mean a long wait.
    pub async fn drain(self: &Arc<Self>, patience: Duration) -> sqlx::Result<()> {
        let deadline = store::now() + patience.as_millis() as i64;
        while store::now() < deadline
            && self
                .engine
                .store
                .next_due()
                .await?
                .is_some_and(|due| due < deadline.min(store::now() + LONGEST_IDLE_MILLIS))
        {
            match self.next_job(&HashMap::new()).await? {
                Some(job) => self.clone().hold(job).await,
                None => sleep(POLL).await,
            }
        }
        Ok(())
    }

    async fn next_job(
        &self,
        held: &HashMap<tokio::task::Id, (bool, i64)>,
    ) -> sqlx::Result<Option<Job>> {
        for job in self.engine.store.due_jobs().await? {
            let (in_all, per_source) = if job.is_background() {
                BACKGROUND_SLOTS
            } else {
                LIVE_SLOTS
            };
            let alike = || {
                held.values()
                    .filter(|(is_background, _)| *is_background == job.is_background())
            };
            let has_slot = alike().count() < in_all
                && alike().filter(|(_, source)| *source == job.source).count() < per_source;
            if has_slot && let Some(claimed) = self.engine.store.claim(&job).await? {
                return Ok(Some(claimed));
            }
        }
        Ok(None)
    }

    async fn hold(self: Arc<Self>, job: Job) {
        let Ok(Some(source)) = self.engine.store.source(job.source).await else {
            return;
        };
        let span = tracing::info_span!("job", repository = source.name, issue = %job.task(), delivery = job.delivery);
        let held = async {
            let work = timeout(
                LONGEST_JOB,
                AssertUnwindSafe(self.work(&source, &job)).catch_unwind(),
            );
            let outcome = tokio::select! {
                outcome = work => outcome.unwrap_or_else(|_| Ok(Err(anyhow::anyhow!("it took over half an hour")))),
                () = self.keep_lease(&job) => return tracing::warn!("the lease is lost; the job is another worker's now"),
            };
            let ended = match outcome
                .unwrap_or_else(|_| Err(anyhow::anyhow!("firstlook panicked; please report this")))
            {
                Ok(next) => self.engine.store.finish(&job, next).await,
                Err(error) => self.fail(&source, &job, &error).await,
            };
            ended.unwrap_or_else(|error| {
                tracing::error!(
                    "cannot release the job, which waits for its lease to run out: {error}"
                )
            });
        };
        held.instrument(span).await;
        tracing::debug!("a job ended");
    }

    /// Returns when the lease is lost, or about to be.
    async fn keep_lease(&self, job: &Job) {
        let lease = Duration::from_millis(LEASE_MILLIS.unsigned_abs()) - RENEW_EVERY;
        let mut safe_until = Instant::now() + lease;
        while Instant::now() + RENEW_EVERY < safe_until {
            sleep(RENEW_EVERY).await;
            let asked = Instant::now();
            match tokio::time::timeout_at(safe_until, self.engine.store.renew(job)).await {
                Ok(Ok(true)) => safe_until = asked + lease,
                Ok(Err(_)) => {}
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    async fn fail(&self, source: &Source, job: &Job, error: &anyhow::Error) -> sqlx::Result<()> {
        let (store, now, reason) = (&self.engine.store, store::now(), format!("{error:#}"));
        let attempts = match error.downcast_ref() {
            // Waiting for a limit is no failure of the job's.
            Some(&github::Error::RateLimited { until, is_ours }) => {
                if !is_ours {
                    tracing::warn!("{reason}");
                    store
                        .update_pace(source.installation, |pace| {
                            pace.block(now, until.as_millisecond())
                        })
                        .await?;
                }
                return store
                    .postpone(
                        job,
                        until.as_millisecond().max(now + 100),
                        job.attempts - 1,
                        &reason,
                    )
                    .await;
            }
            Some(github::Error::Refused {
                status: 400 | 422, ..
            }) => job.attempts.max(PARKED_AFTER),
            _ => job.attempts,
        };
        self.engine.metrics.failures.inc();
        let backoff = 1000 << (attempts - 1).clamp(0, PARKED_AFTER);
        // An outage ends by itself, and the timers must be there when it does.
        let may_pass = matches!(error.downcast_ref(), Some(github::Error::Unavailable(_)))
            || !matches!(job.task(), Task::Issue(_));
        let wait = if attempts < PARKED_AFTER || may_pass {
            (backoff + fastrand::i64(0..=backoff / 4)).min(LONGEST_BACKOFF_MILLIS)
        } else {
            PARKED_MILLIS
        };
        tracing::warn!(attempts, parked = attempts >= PARKED_AFTER, "{reason}");
        store.postpone(job, now + wait, attempts, &reason).await
    }
}
