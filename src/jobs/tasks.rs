//! What each kind of job does.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    engine::{
        Engine,
        look::{Look, Writes},
    },
    github::Error,
    model::{Source, marker::PostKey},
    plan::{
        action::Action,
        situation::{Occasion, Storage},
    },
    report::scan::Scan,
    store::{
        HistoryChange,
        jobs::{Job, NewJob, Task},
    },
};

/// A long sync gives up its slot this often.
const SYNC_SLICE: Duration = Duration::from_secs(5);
/// By then a write of unknown outcome has landed or never will, and a repeated post can be deleted.
const REPEAT_CHECK_WAIT: Duration = Duration::from_secs(10);
const DOWNLOAD_TRIES: i64 = 3;
/// A read right after the delivery may reach a replica of GitHub's that lags.
const NOT_FOUND_TRIES: i64 = 3;
/// A tracker is synced once in this many catch-ups.
const TRACKER_RARITY: u32 = 12;
/// The Action's caches vanish, so a reply that is this much older than the cache still counts as new.
const REPLY_GRACE: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// Timers are set again, at these intervals.
    Service { catch_up: Duration, sweep: Duration },
    /// One run of the Action. Each timer runs once. Besides the event's own, it runs the commands since this time.
    SingleRun { commands_since: Timestamp },
}

impl Lifetime {
    fn is_single_run(self) -> bool {
        matches!(self, Self::SingleRun { .. })
    }
}

/// What becomes of a job that went well.
enum Afterwards {
    Finished,
    AgainIn(Duration),
}

pub struct Tasks {
    engine: Arc<Engine>,
    lifetime: Lifetime,
}

impl Tasks {
    pub fn new(engine: Arc<Engine>, lifetime: Lifetime) -> Self {
        Self { engine, lifetime }
    }

    /// Does a job, and says when to do it again, if ever.
    pub async fn run(&self, source: &Source, job: &Job) -> anyhow::Result<Option<Timestamp>> {
        let pace = self.engine.store.pace(source.access).await?;
        let started = Timestamp::now();
        if let Some(end) = pace.end_of_block(started.as_millisecond())
            && !source.is_tracker()
        {
            return Err(Error::HeldBack {
                until: Timestamp::from_millisecond(end)?,
            }
            .into());
        }
        let tried = match job.task {
            Task::Issue(number) => self.look(source, number, job).await,
            Task::CatchUp => self.catch_up(source).await,
            Task::Sync => self.sync(source).await,
            Task::Sweep => self.sweep(source).await,
        };
        let afterwards = match tried {
            Ok(afterwards) => afterwards,
            Err(error) => self.recover(source, job, error).await?,
        };
        Ok(match afterwards {
            Afterwards::AgainIn(wait) => Some(Timestamp::now() + wait),
            Afterwards::Finished => self
                .interval(source, job.task)
                .map(|interval| started + interval),
        })
    }

    /// `None` for a task that does not recur.
    fn interval(&self, source: &Source, task: Task) -> Option<Duration> {
        let Lifetime::Service { catch_up, sweep } = self.lifetime else {
            return None;
        };
        match task {
            Task::Issue(_) => None,
            Task::Sweep => Some(sweep),
            Task::CatchUp | Task::Sync if source.is_tracker() => Some(catch_up * TRACKER_RARITY),
            Task::CatchUp | Task::Sync => Some(catch_up),
        }
    }

    /// Handles the errors which mean that the repository or the issue has changed, and passes on the others.
    async fn recover(
        &self,
        source: &Source,
        job: &Job,
        error: anyhow::Error,
    ) -> anyhow::Result<Afterwards> {
        let Some(refusal) = error.downcast_ref::<Error>() else {
            return Err(error);
        };
        if let Error::Moved { .. } = refusal
            && self.engine.sources.refresh(source).await?.name != source.name
        {
            return Ok(Afterwards::AgainIn(Duration::ZERO));
        }
        match (refusal, job.task) {
            (Error::Archived, _) => Ok(Afterwards::Finished),
            (Error::NotFound, Task::Issue(_)) if job.attempts < NOT_FOUND_TRIES => Err(error),
            (_, Task::Issue(number)) if refusal.is_gone() => {
                // GitHub also answers 404 to a write that we have no right to, so only a read can tell.
                let read = self.engine.github.api(source)?.issue(number).await;
                if !read.is_err_and(|error| error.is_gone()) {
                    return Err(error);
                }
                tracing::info!("the issue is gone");
                self.engine
                    .store
                    .change_history(source.id, &[HistoryChange::Gone(number)])
                    .await?;
                Ok(Afterwards::Finished)
            }
            // The repository has turned its issues off.
            (Error::Deleted, _) => Ok(Afterwards::Finished),
            _ => Err(error),
        }
    }

    async fn catch_up(&self, source: &Source) -> anyhow::Result<Afterwards> {
        self.engine.syncer.catch_up(source).await?;
        self.engine.triager.report_broken_rules(source).await?;
        Ok(Afterwards::Finished)
    }

    async fn sync(&self, source: &Source) -> anyhow::Result<Afterwards> {
        if !self.sync_a_while(source).await? {
            return Ok(Afterwards::AgainIn(Duration::ZERO));
        }
        // The next new issue then need not wait for it.
        if !self.lifetime.is_single_run() {
            self.engine.syncer.load_index(source).await?;
        }
        Ok(Afterwards::Finished)
    }

    /// Says whether the history is complete.
    async fn sync_a_while(&self, source: &Source) -> anyhow::Result<bool> {
        if !self.lifetime.is_single_run() && self.engine.syncer.skip_if_idle(source).await? {
            return Ok(true);
        }
        let started = Instant::now();
        while started.elapsed() < SYNC_SLICE {
            if self.engine.syncer.step(source).await?.is_finished {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Queues a look at each issue that the sweep would change.
    async fn sweep(&self, source: &Source) -> anyhow::Result<Afterwards> {
        if !self
            .engine
            .configs
            .get_for_timer(source)
            .await?
            .rules
            .sweep
            .enabled
        {
            return Ok(Afterwards::Finished);
        }
        if !self.sync_a_while(source).await? {
            return Ok(Afterwards::AgainIn(Duration::ZERO));
        }
        let survey = self.engine.sweeper.survey(source, Timestamp::now()).await?;
        let mut batch = self.engine.store.batch().await?;
        for number in survey.numbers_to_change() {
            batch.enqueue(NewJob {
                is_due_for_sweep: true,
                ..NewJob::new(source.id, Task::Issue(number))
            });
        }
        batch.commit().await?;
        Ok(Afterwards::Finished)
    }

    async fn is_sweep_enabled(&self, source: &Source) -> anyhow::Result<bool> {
        Ok(self.engine.configs.get(source).await?.rules.sweep.enabled)
    }

    async fn look(&self, source: &Source, number: i64, job: &Job) -> anyhow::Result<Afterwards> {
        let occasion = if job.is_due_for_sweep && self.is_sweep_enabled(source).await? {
            Occasion::DueForSweep
        } else if job.is_new_issue {
            Occasion::Opened
        } else {
            Occasion::Changed
        };
        let mut look = Look::new(source, number, occasion);
        if let Lifetime::SingleRun { commands_since } = self.lifetime {
            look.watched_since -= REPLY_GRACE;
            look.commands_since = commands_since;
            look.storage = Storage::Cache;
        }
        let Some(looked) = self
            .engine
            .triager
            .look(look, Writes::Paced(job.priority))
            .await?
        else {
            return Ok(Afterwards::Finished);
        };
        let writes = if looked.was_applied {
            looked.plan.actions()
        } else {
            Vec::new()
        };
        if writes.iter().any(|action| {
            matches!(
                action,
                Action::Post {
                    key: PostKey::Diagnosis,
                    ..
                }
            )
        }) {
            let waited = Timestamp::now().duration_since(job.created);
            self.engine
                .metrics
                .time_to_comment
                .observe(waited.as_secs_f64());
        }
        if looked.report.scans().any(Scan::may_improve) && job.attempts < DOWNLOAD_TRIES {
            anyhow::bail!("an attachment's download failed");
        }

        // A post may have been made twice. The next look would find that, and delete the later one.
        let is_post =
            |action: &Action| matches!(action, Action::Post { .. } | Action::React { .. });
        let has_posted = writes.iter().any(is_post);
        Ok(if has_posted && self.lifetime.is_single_run() {
            // The Action's runs hold no lease against each other.
            Afterwards::AgainIn(Duration::ZERO)
        } else if has_posted && job.was_interrupted() {
            Afterwards::AgainIn(REPEAT_CHECK_WAIT)
        } else {
            Afterwards::Finished
        })
    }
}
