//! Finds the repositories and trackers that the service works on, and starts their timers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::{retry::FailureKind, worker::Worker};
use crate::{
    engine::Engine,
    github::{self, Optional},
    model::{Access, Source, SourceId},
    store::{
        SourceDetails,
        jobs::{NewJob, Task},
    },
};

const FIRST_PAUSE: Duration = Duration::from_secs(1);

pub struct Discovery {
    engine: Arc<Engine>,
    worker: Arc<Worker>,
    /// The repositories that the settings name.
    named: Vec<String>,
    /// The sources whose timers this process has started.
    started: HashSet<SourceId>,
}

impl Discovery {
    pub fn new(engine: Arc<Engine>, worker: Arc<Worker>, named: Vec<String>) -> Self {
        Self {
            engine,
            worker,
            named,
            started: HashSet::new(),
        }
    }

    /// Never returns. It looks again at this interval, since an installation's delivery can be lost.
    pub async fn run(mut self, interval: Duration) {
        let mut pause = FIRST_PAUSE;
        loop {
            // What is known already need not wait for GitHub.
            let started_known = self.start_timers().await;
            let discovered = self.discover().await;
            let started_new = self.start_timers().await;
            pause = match started_known.and(discovered).and(started_new) {
                Ok(()) => interval,
                Err(error) => {
                    tracing::warn!("cannot list the repositories: {error:#}");
                    (pause * 2).min(interval)
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn start_timers(&mut self) -> anyhow::Result<()> {
        let mut sources = self.engine.store.sources().await?;
        self.engine.configs.forget_all_but(&sources);
        self.engine.syncer.forget_all_but(&sources);
        sources.retain(|source| source.is_watched);

        let mut jobs = Vec::new();
        for source in sources
            .iter()
            .filter(|source| !self.started.contains(&source.id))
        {
            let timers: &[Task] = if source.is_tracker() {
                &[Task::Sync]
            } else {
                &Task::TIMERS
            };
            jobs.extend(timers.iter().map(|&timer| NewJob::new(source.id, timer)));
        }
        self.engine.store.enqueue(jobs).await?;
        self.worker.wake();
        self.started = sources.iter().map(|source| source.id).collect();
        Ok(())
    }

    /// Brings the store's sources into line with the settings and the App's installations.
    async fn discover(&self) -> anyhow::Result<()> {
        let Engine {
            store,
            github,
            sources,
            ..
        } = &*self.engine;
        store.pull_back_future_jobs().await?;
        let known = store.sources().await?;
        let trackers = sources.watch_trackers().await?;
        for source in &known {
            if source.is_tracker() && !trackers.iter().any(|tracker| tracker.id == source.id) {
                store.remove_source(source.id).await?;
            }
        }
        github.me().await?;
        for name in &self.named {
            if !known
                .iter()
                .any(|source| source.is_watched && source.name.eq_ignore_ascii_case(name))
            {
                self.watch_named(name).await?;
            }
        }
        if github.is_app() {
            self.follow_installations(known).await?;
        }
        Ok(())
    }

    /// A name that GitHub does not know must not cost the others.
    async fn watch_named(&self, name: &str) -> anyhow::Result<()> {
        let Err(error) = self.engine.sources.watch(name).await else {
            return Ok(());
        };
        match FailureKind::of(&error) {
            FailureKind::Limit { .. } | FailureKind::Outage => return Err(error),
            FailureKind::BadRequest | FailureKind::Other => {
                tracing::warn!("{error:#}; check the `repositories` setting")
            }
        }
        Ok(())
    }

    /// Watches every repository that the App is installed on, and removes the known ones that it is not.
    async fn follow_installations(&self, known: Vec<Source>) -> anyhow::Result<()> {
        let Engine { store, github, .. } = &*self.engine;
        let mut unlisted = known;
        unlisted.retain(|source| !source.is_tracker());
        for installation in github.installations().await.optional()?.unwrap_or_default() {
            match github.repositories_of(installation).await {
                Ok(repositories) => {
                    for repository in repositories {
                        store
                            .watch_source(&SourceDetails::of(&repository, installation))
                            .await?;
                        unlisted.retain(|source| source.id != repository.source_id());
                    }
                }
                Err(error) => {
                    warn_of_unlisted(installation, &error);
                    // Nothing is removed on a doubt.
                    unlisted.retain(|source| source.access != installation);
                }
            }
        }
        for source in unlisted {
            if github.access_to(&source.name).await.optional()?.is_none() {
                tracing::info!(
                    repository = source.name,
                    "no longer installed here; removing its data"
                );
                store.remove_source(source.id).await?;
            }
        }
        Ok(())
    }
}

fn warn_of_unlisted(access: Access, error: &github::Error) {
    if let Access::Installation(installation) = access
        && !matches!(error, github::Error::NotFound)
    {
        tracing::warn!(installation, "cannot list its repositories: {error}");
    }
}
