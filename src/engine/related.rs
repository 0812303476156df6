//! What a comment can point to: earlier issues, similar bugs, and the present state of linked bugs.

use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use tokio::{sync::OwnedMutexGuard, time::timeout};

use super::Engine;
use crate::{
    diagnosis::Diagnosis,
    duplicates::{
        index::Index,
        query::{Query, gathering_issue},
        related::{self, MOST_SUGGESTED, Related},
    },
    history::Record,
    plan::comment::References,
    store::{Change, Detail, Select, Source},
    text::has_name,
    trackers::Tracker,
};

/// The most that all trackers together may delay a comment.
const TRACKER_PATIENCE: Duration = Duration::from_millis(1500);

/// A source's index, and how far into the store's changes it has read.
#[derive(Default)]
pub(super) struct Shelf {
    index: Index,
    position: (i64, i64),
    /// Tells a repository that was removed and added again from its former self.
    first_seen: Timestamp,
}

impl Engine {
    /// The source's index, with all that any replica has stored so far.
    pub(super) async fn shelf(&self, source: &Source) -> sqlx::Result<OwnedMutexGuard<Shelf>> {
        let mut shelf = self.shelves.lock(source.id).await;
        if shelf.first_seen != source.first_seen() {
            *shelf = Shelf {
                first_seen: source.first_seen(),
                ..Shelf::default()
            };
        }
        loop {
            let rows = self
                .store
                .history_page(
                    source.id,
                    Select::ChangedAfter(shelf.position),
                    Detail::Terms,
                    0,
                )
                .await?;
            let Some(last) = rows.last() else {
                return Ok(shelf);
            };
            for row in &rows {
                match row.record()? {
                    Some(record) => shelf.index.insert(record.entry(), &record.terms),
                    None => shelf.index.remove(row.number),
                }
            }
            shelf.position = last.position();
        }
    }

    pub(super) async fn references(
        &self,
        source: &Source,
        record: &Record,
        diagnosis: &Diagnosis<'_>,
    ) -> anyhow::Result<References> {
        let (own, settings) = (record.entry(), &diagnosis.rules.duplicates);
        let gathering_issue = gathering_issue(diagnosis, own.number);
        let now = Timestamp::now().as_second().max(own.created);
        let mut query = Query {
            entry: own.clone(),
            terms: &record.terms,
            gathering_issue,
            now,
            settings,
            model: &self.model,
        };
        let mut related = query.search(&self.shelf(source).await?.index, |other| {
            (other.created, other.number) < (own.created, own.number)
        });
        query.gathering_issue = None;

        for other in self.neighbours(source, &settings.repositories).await? {
            let found = query.search(&self.shelf(&other).await?.index, |other| {
                other.created < own.created
            });
            // A delivery that says it went private may have been lost, so GitHub is asked.
            if !found.is_empty()
                && self
                    .refreshed(&other)
                    .await
                    .is_ok_and(|other| !other.is_private())
            {
                related.extend(found.into_iter().map(|found| Related {
                    name: format!("{}{}", other.name, found.name),
                    ..found
                }));
            }
        }
        let mut bugs = Vec::new();
        for tracker in self
            .settings
            .trackers
            .iter()
            .filter(|tracker| diagnosis.on_subject && tracker.serves(&source.name))
        {
            let Some(stored) = self.store.source(tracker.source_id()).await? else {
                continue;
            };
            let found = query.search(&self.shelf(&stored).await?.index, |_| true);
            bugs.extend(
                found
                    .into_iter()
                    .take(MOST_SUGGESTED)
                    .filter(|bug| bug.suggested)
                    .map(|bug| self.confirm(tracker, bug))
                    .collect_vec(),
            );
        }
        let links = diagnosis
            .lead()
            .into_iter()
            .flat_map(|lead| &lead.links)
            .map(|link| self.state_of(link.url))
            .collect_vec();
        let (bugs, states) = tokio::join!(join_all(bugs), join_all(links));

        let related = related::merged(related, bugs.into_iter().flatten().collect());
        Ok(References {
            related,
            bugs: states.into_iter().flatten().collect(),
        })
    }

    /// The other repositories to search: those that the rules name, of the same owner, and public.
    async fn neighbours(&self, source: &Source, names: &[String]) -> sqlx::Result<Vec<Source>> {
        let owner = |source: &Source| source.name.split('/').next().map(str::to_lowercase);
        let is_neighbour = |other: &Source| {
            other.id != source.id
                && has_name(names, &other.name)
                && owner(other) == owner(source)
                && !other.is_private()
        };
        let mut sources = if names.is_empty() {
            Vec::new()
        } else {
            self.store.sources().await?
        };
        sources.retain(is_neighbour);
        Ok(sources)
    }

    /// A synced bug as it is now. It may have been restricted since, so only a fresh answer supplies its title.
    async fn confirm(&self, tracker: &Tracker, found: Related) -> Option<Related> {
        let key = tracker.key_of(found.number);
        let (name, url) = tracker.link(&key);
        let plain = Related {
            name,
            url: Some(url),
            state: None,
            ..found
        };
        match self.ask(tracker, &key).await {
            Some(Some((title, state))) => Some(Related {
                title,
                state: Some(state),
                ..plain
            }),
            Some(None) => self
                .store
                .change_history(tracker.source_id(), &[Change::Gone(plain.number)])
                .await
                .ok()
                .and(None),
            None => Some(plain),
        }
    }

    async fn state_of(&self, url: &str) -> Option<(String, String)> {
        let (tracker, key) = self
            .settings
            .trackers
            .iter()
            .find_map(|tracker| Some((tracker, tracker.key_in(url)?)))?;
        Some((url.into(), self.ask(tracker, &key).await??.1))
    }

    /// A bug's title and state. The outer `None` is a tracker that failed or was slow; the inner, a bug that is not public.
    async fn ask(&self, tracker: &Tracker, key: &str) -> Option<Option<(String, String)>> {
        let answer = async {
            let Some(bug) = tracker.lookup(&self.tracker_http, key).await? else {
                return Ok(None);
            };
            let title = crate::report::secrets::scrubbed(&bug.title, &self.rules);
            anyhow::Ok(Some((
                title,
                tracker.describe(&self.tracker_http, bug).await,
            )))
        };
        let answer = timeout(TRACKER_PATIENCE, answer)
            .await
            .map_err(anyhow::Error::from)
            .flatten();
        answer
            .inspect_err(|error| {
                tracing::warn!(tracker = tracker.label(), "cannot look up {key}: {error}")
            })
            .ok()
    }
}
