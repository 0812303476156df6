//! One issue at a time writes through an installation, so that each is finished before the next starts.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::{Mutex as FairMutex, OwnedMutexGuard};

use crate::model::Access;

#[derive(Default)]
pub struct WriteQueues(Mutex<HashMap<Access, Arc<FairMutex<()>>>>);

impl WriteQueues {
    /// Waits for the issues that came first. The next one writes once the guard is dropped.
    pub(super) async fn enter(&self, access: Access) -> OwnedMutexGuard<()> {
        let queue = self
            .0
            .lock()
            .expect("never poisoned")
            .entry(access)
            .or_default()
            .clone();
        queue.lock_owned().await
    }

    /// How many issues are writing, or waiting to.
    pub fn length(&self, access: Access) -> usize {
        let queues = self.0.lock().expect("never poisoned");
        // Each of them holds a reference, as does the map.
        queues
            .get(&access)
            .map_or(0, |queue| Arc::strong_count(queue) - 1)
    }
}
