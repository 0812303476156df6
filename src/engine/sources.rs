//! Finds repositories on GitHub and trackers in the settings, and keeps the store's list of them.

use std::sync::Arc;

use anyhow::Context;

use crate::{
    github::{self, GitHub},
    model::{Access, Source},
    store::{SourceDetails, Store},
    trackers::Tracker,
};

pub struct Sources {
    pub(super) store: Store,
    pub(super) github: Arc<GitHub>,
    pub(super) trackers: Vec<Tracker>,
}

impl Sources {
    /// The repository called `owner/repo`, for a command. The service does not start working on it.
    pub async fn named(&self, name: &str) -> anyhow::Result<Source> {
        Ok(self.store.add_source(&self.find(name).await?).await?)
    }

    /// The same for a repository that firstlook has been set up for.
    pub async fn watch(&self, name: &str) -> anyhow::Result<Source> {
        Ok(self.store.watch_source(&self.find(name).await?).await?)
    }

    async fn find(&self, name: &str) -> anyhow::Result<SourceDetails> {
        let unreadable = || format!("cannot read {name}");
        let access = self.github.access_to(name).await.with_context(unreadable)?;
        let repository = self
            .github
            .api_named(name, access)?
            .repository()
            .await
            .with_context(unreadable)?;
        Ok(SourceDetails::of(&repository, access))
    }

    /// The repository as GitHub has it now: under its new name, or newly private.
    pub async fn refresh(&self, source: &Source) -> anyhow::Result<Source> {
        let repository = self.github.api(source)?.repository().await?;
        // Another repository may have taken the old name.
        anyhow::ensure!(repository.source_id() == source.id, github::Error::NotFound);
        Ok(self
            .store
            .add_source(&SourceDetails::of(&repository, source.access))
            .await?)
    }

    /// Adds the trackers that the settings name for syncing to the store, and returns them.
    pub async fn watch_trackers(&self) -> anyhow::Result<Vec<Source>> {
        let mut sources = Vec::new();
        for tracker in self.trackers.iter().filter(|tracker| tracker.is_synced()) {
            let details = SourceDetails {
                id: tracker.source_id(),
                name: tracker.name(),
                access: Access::Token,
                is_private: false,
                takes_issues: true,
            };
            sources.push(self.store.watch_source(&details).await?);
        }
        Ok(sources)
    }
}
