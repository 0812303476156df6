//! Read, decide, apply: the one path that the service, the Action and the CLI share.

mod apply;
mod attachments;
mod config;
mod look;
pub mod metrics;
mod related;
pub mod sweep;
mod sync;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::Context;
use tokio::sync::Semaphore;

pub use self::{
    config::{BROKEN_RULES, Config},
    look::{Intent, Looked},
};
use self::{metrics::Metrics, related::Shelf};
use crate::{
    duplicates::model::Model,
    github::{
        self, Api, GitHub, Repository,
        attachments::Attachments,
        webhook::{Hint, IssueHint},
    },
    rules::{Rules, layers::Stack},
    settings::Settings,
    store::{Source, Store},
    trackers,
};

/// Each scan uses several threads and may hold a zip in memory.
const SCANS_AT_ONCE: usize = 2;

pub struct Engine {
    pub settings: Settings,
    pub github: GitHub,
    pub store: Store,
    pub metrics: Metrics,
    pub tracker_http: trackers::Http,
    /// The operator's rules, on which a repository's are laid.
    pub stack: Stack,
    pub rules: Arc<Rules>,
    model: Model,
    attachments: Attachments,
    scans: Semaphore,
    configs: PerSource<Option<Arc<Config>>>,
    shelves: PerSource<Shelf>,
}

/// Something kept in memory for each source, behind a lock of its own.
#[derive(Default)]
struct PerSource<T>(Mutex<HashMap<i64, Arc<tokio::sync::Mutex<T>>>>);

impl<T: Default> PerSource<T> {
    async fn lock(&self, source: i64) -> tokio::sync::OwnedMutexGuard<T> {
        let slot = self
            .0
            .lock()
            .expect("never poisoned")
            .entry(source)
            .or_default()
            .clone();
        slot.lock_owned().await
    }

    fn retain(&self, sources: &[Source]) {
        self.0
            .lock()
            .expect("never poisoned")
            .retain(|id, _| sources.iter().any(|source| source.id == *id));
    }
}

impl Engine {
    pub async fn new(settings: Settings, stack: Stack, model: Model) -> anyhow::Result<Self> {
        Ok(Self {
            rules: Arc::new(Rules::compile(&stack)?),
            github: GitHub::new(&settings.github)?,
            attachments: Attachments::new(&settings.github)?,
            store: Store::open(&settings.database_url()).await?,
            metrics: Metrics::default(),
            tracker_http: trackers::Http::new()?,
            scans: Semaphore::new(SCANS_AT_ONCE),
            configs: PerSource::default(),
            shelves: PerSource::default(),
            settings,
            stack,
            model,
        })
    }

    pub fn api(&self, source: &Source) -> github::Result<Api> {
        Ok(Api::new(
            self.github.client(source.installation)?,
            &source.name,
        ))
    }

    /// The repository called `owner/repo`, for a command. The service does not start working on it.
    pub async fn source_named(&self, name: &str) -> anyhow::Result<Source> {
        let (repository, installation) = self.find_repository(name).await?;
        Ok(self.store.add_source(&repository, installation).await?)
    }

    /// The same for a repository that firstlook has been set up for.
    pub async fn watch_named(&self, name: &str) -> anyhow::Result<Source> {
        let (repository, installation) = self.find_repository(name).await?;
        Ok(self.store.watch_source(&repository, installation).await?)
    }

    async fn find_repository(&self, name: &str) -> anyhow::Result<(Repository, i64)> {
        let unreadable = || format!("cannot read {name}");
        let installation = self
            .github
            .installation_of(name)
            .await
            .with_context(unreadable)?;
        let api = Api::new(self.github.client(installation)?, name);
        Ok((
            api.repository().await.with_context(unreadable)?,
            installation,
        ))
    }

    /// The repository as GitHub has it now: under its new name, or newly private.
    pub async fn refreshed(&self, source: &Source) -> anyhow::Result<Source> {
        let repository = self.api(source)?.repository().await?;
        // Another repository may have taken the old name.
        anyhow::ensure!(repository.id == source.id, github::Error::NotFound);
        Ok(self
            .store
            .add_source(&repository, source.installation)
            .await?)
    }

    /// Makes the store's trackers those that the settings name for syncing, and returns them.
    pub async fn tracker_sources(&self) -> anyhow::Result<Vec<Source>> {
        let mut sources = Vec::new();
        for tracker in self
            .settings
            .trackers
            .iter()
            .filter(|tracker| tracker.product.is_some())
        {
            let source = Repository {
                id: tracker.source_id(),
                full_name: tracker.label(),
                private: Some(false),
                default_branch: None,
            };
            sources.push(self.store.watch_source(&source, github::TOKEN).await?);
        }
        Ok(sources)
    }

    /// The hint without any secret that its command lines hold, as it may be stored.
    pub fn scrubbed(&self, mut hint: Hint) -> Hint {
        if let Hint::Issue(IssueHint {
            order: Some((_, lines)),
            ..
        }) = &mut hint
        {
            *lines = crate::report::secrets::scrubbed(lines, &self.rules);
        }
        hint
    }

    /// Frees what is held in memory for sources that the store no longer has.
    pub fn forget_all_but(&self, sources: &[Source]) {
        self.configs.retain(sources);
        self.shelves.retain(sources);
    }
}
