//! Something that is kept in memory for each source, behind a lock of its own.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::model::{Source, SourceId};

#[derive(Default)]
pub(super) struct PerSource<T>(std::sync::Mutex<HashMap<SourceId, Arc<Mutex<T>>>>);

impl<T: Default> PerSource<T> {
    pub async fn lock(&self, source: SourceId) -> OwnedMutexGuard<T> {
        let slot = self
            .0
            .lock()
            .expect("never poisoned")
            .entry(source)
            .or_default()
            .clone();
        slot.lock_owned().await
    }

    pub fn forget_all_but(&self, sources: &[Source]) {
        let mut slots = self.0.lock().expect("never poisoned");
        slots.retain(|id, _| sources.iter().any(|source| source.id == *id));
    }
}
