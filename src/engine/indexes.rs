//! Each source's search index, kept in memory and in step with the store.

use jiff::Timestamp;
use tokio::sync::OwnedMutexGuard;

use super::per_source::PerSource;
use crate::{
    duplicates::query::History,
    model::Source,
    store::{Columns, HistoryPosition, Selection, Store},
};

pub(super) struct Indexes {
    store: Store,
    loaded: PerSource<LoadedIndex>,
}

#[derive(Default)]
pub(super) struct LoadedIndex {
    pub history: History,
    /// How far into the store's changes it has read.
    position: HistoryPosition,
    /// Tells a repository that was removed and added again from its former self.
    first_seen: Timestamp,
}

impl Indexes {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            loaded: PerSource::default(),
        }
    }

    /// The source's index, with all that any replica has stored so far.
    pub async fn get(&self, source: &Source) -> sqlx::Result<OwnedMutexGuard<LoadedIndex>> {
        let mut loaded = self.loaded.lock(source.id).await;
        if loaded.first_seen != source.first_seen {
            *loaded = LoadedIndex {
                first_seen: source.first_seen,
                ..LoadedIndex::default()
            };
        }
        loop {
            let rows = self
                .store
                .history_page(
                    source.id,
                    Selection::ChangedAfter(loaded.position),
                    Columns::WithTerms,
                    0,
                )
                .await?;
            if rows.is_empty() {
                return Ok(loaded);
            }
            for row in &rows {
                match row.record()? {
                    Some(record) => loaded
                        .history
                        .index
                        .insert(record.index_entry(), &record.terms),
                    None => loaded.history.index.remove(row.number),
                }
                loaded.position = row.position();
            }
        }
    }

    pub fn forget_all_but(&self, sources: &[Source]) {
        self.loaded.forget_all_but(sources);
    }
}
