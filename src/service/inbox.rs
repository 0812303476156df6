//! Stores deliveries before they are answered. Those that come together share one commit.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::worker::Worker;
use crate::{github::webhook::Hint, store::jobs::Task};

const MOST_PER_COMMIT: usize = 1024;

type Letter = ((String, Hint), oneshot::Sender<bool>);

pub struct Inbox(mpsc::Sender<Letter>);

impl Inbox {
    pub fn new(worker: Arc<Worker>) -> Self {
        let (sender, mut receiver) = mpsc::channel::<Letter>(MOST_PER_COMMIT);
        tokio::spawn(async move {
            let mut letters = Vec::new();
            while receiver.recv_many(&mut letters, MOST_PER_COMMIT).await > 0 {
                let (deliveries, receipts): (Vec<_>, Vec<_>) = letters.drain(..).unzip();
                let stored = worker.engine.store.record(&deliveries, &Task::TIMERS).await;
                let is_stored = stored
                    .inspect_err(|error| tracing::error!("cannot store a delivery: {error}"))
                    .is_ok();
                receipts
                    .into_iter()
                    .for_each(|receipt| receipt.send(is_stored).unwrap_or_default());
                worker.wake();
            }
        });
        Self(sender)
    }

    /// Says whether the delivery is safely stored.
    pub async fn store(&self, delivery: String, hint: Hint) -> bool {
        let (receipt, stored) = oneshot::channel();
        self.0.send(((delivery, hint), receipt)).await.is_ok() && stored.await.unwrap_or(false)
    }
}
