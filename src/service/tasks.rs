//! What each kind of job does.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::worker::Worker;
use crate::{
    engine::Intent,
    github::Error,
    plan::{action::Action, marker::DIAGNOSIS},
    report::scan::Scan,
    store::{
        self, Change, Source,
        jobs::{Job, Task, Wish},
    },
};

/// A long sync gives up its slot this often.
const SYNC_SLICE: Duration = Duration::from_secs(5);
/// By then a write of unknown outcome has landed or never will, and a twin can be deleted.
const TWIN_CHECK_MILLIS: i64 = 10_000;
const DOWNLOAD_TRIES: i64 = 3;
/// A tracker is synced once in this many catch-ups.
const TRACKER_RARITY: i64 = 12;

impl Worker {
    /// Does a job, and says when to do it again, if ever.
    pub(super) async fn work(&self, source: &Source, job: &Job) -> anyhow::Result<Option<i64>> {
        let engine = &self.engine;
        let blocked_until = engine.store.pace(source.installation).await?.blocked_until;
        if blocked_until > store::now() && !source.is_tracker() {
            return Err(Error::RateLimited {
                until: Timestamp::from_millisecond(blocked_until)?,
                is_ours: true,
            }
            .into());
        }
        let timer = |seconds: u32, factor| {
            (!self.is_one_off).then(|| store::now() + i64::from(seconds.max(1)) * 1000 * factor)
        };
        let interval = match job.task() {
            Task::Issue(_) => None,
            Task::Sweep => timer(engine.settings.sweep_seconds, 1),
            Task::CatchUp | Task::Sync => timer(
                engine.settings.catch_up_seconds,
                if source.is_tracker() {
                    TRACKER_RARITY
                } else {
                    1
                },
            ),
        };
        let error = match self.attempt(source, job).await {
            Ok(again) => return Ok(again.or(interval)),
            Err(error) => error,
        };
        match (error.downcast_ref(), job.task()) {
            (Some(Error::Archived), _) => Ok(interval),
            (Some(Error::Moved { .. }), _)
                if engine.refreshed(source).await?.name != source.name =>
            {
                Ok(Some(store::now()))
            }
            // A read right after the delivery may reach a replica of GitHub's that lags.
            (Some(Error::NotFound), Task::Issue(_)) if job.attempts < 3 => Err(error),
            (Some(refusal), Task::Issue(number)) if refusal.is_gone() => {
                // GitHub also answers 404 to a write that we have no right to, so only a read can tell.
                if !engine
                    .api(source)?
                    .issue(number)
                    .await
                    .is_err_and(|error| error.is_gone())
                {
                    return Err(error);
                }
                tracing::info!("the issue is gone");
                engine
                    .store
                    .change_history(source.id, &[Change::Gone(number)])
                    .await?;
                Ok(None)
            }
            // The repository has turned its issues off.
            (Some(Error::Deleted), _) => Ok(interval),
            _ => Err(error),
        }
    }

    async fn attempt(&self, source: &Source, job: &Job) -> anyhow::Result<Option<i64>> {
        let engine = &self.engine;
        match job.task() {
            Task::Issue(number) => return self.look(source, number, job).await,
            Task::CatchUp => {
                engine.catch_up(source).await?;
                self.wake();
                engine.report_broken_rules(source).await?;
            }
            Task::Sync => {
                if !self.sync_a_while(source).await? {
                    return Ok(Some(store::now()));
                }
                if !self.is_one_off {
                    engine.warm(source).await?;
                }
            }
            Task::Sweep if engine.config(source).await?.rules.sweep.enabled => {
                if !self.sync_a_while(source).await? {
                    return Ok(Some(store::now()));
                }
                let survey = engine.survey(source, Timestamp::now()).await?;
                let wishes: Vec<_> = survey
                    .to_change()
                    .map(|number| Wish {
                        sweep: true,
                        ..Wish::new(source.id, Task::Issue(number))
                    })
                    .collect();
                engine.store.enqueue(wishes).await?;
            }
            Task::Sweep => {}
        }
        Ok(None)
    }

    /// Says whether the history is complete.
    async fn sync_a_while(&self, source: &Source) -> anyhow::Result<bool> {
        let started = Instant::now();
        while started.elapsed() < SYNC_SLICE {
            if self.engine.sync_step(source).await?.is_finished {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn look(&self, source: &Source, number: i64, job: &Job) -> anyhow::Result<Option<i64>> {
        let intent = Intent {
            triage: true,
            is_new: job.is_new(),
            sweep: job.sweeps() && self.engine.config(source).await?.rules.sweep.enabled,
            apply: true,
            background: job.is_background(),
            command_grace: self.command_grace,
            ..Intent::default()
        };
        let Some(looked) = self.engine.look(source, number, intent).await? else {
            return Ok(None);
        };
        let actions = &looked.plan.actions;
        if self.is_one_off {
            let verb = if looked.applied { "" } else { "would " };
            self.journal.lock().expect("never poisoned").extend(
                actions
                    .iter()
                    .map(|action| format!("#{number}: {verb}{action}")),
            );
        }
        if looked.applied
            && actions
                .iter()
                .any(|action| matches!(action, Action::Post { key, .. } if key == DIAGNOSIS))
        {
            self.engine
                .metrics
                .time_to_comment
                .observe((store::now() - job.created) as f64 / 1000.0);
        }
        let is_partial = looked
            .diagnosed
            .as_ref()
            .is_some_and(|(report, _)| report.scans().any(Scan::may_improve));
        anyhow::ensure!(
            !is_partial || job.attempts >= DOWNLOAD_TRIES,
            "an attachment's download failed"
        );
        let has_posted = looked.applied
            && actions
                .iter()
                .any(|action| matches!(action, Action::Post { .. } | Action::Answer(_)));
        // Runs of the Action hold no lease against each other, so each checks for a twin at once.
        let twin_check = if self.is_one_off {
            Some(0)
        } else {
            job.was_interrupted().then_some(TWIN_CHECK_MILLIS)
        };
        Ok(twin_check
            .filter(|_| has_posted)
            .map(|wait| store::now() + wait))
    }
}
