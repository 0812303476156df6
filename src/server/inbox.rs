//! Stores deliveries before they are answered. Those that come together share one commit.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::{
    jobs::{
        intake::{self, Delivery},
        worker::Worker,
    },
    store::{Store, jobs::Task},
};

const MOST_PER_COMMIT: usize = 1024;

struct PendingDelivery {
    delivery: Delivery,
    /// It is dropped unused if the delivery could not be stored.
    on_stored: oneshot::Sender<()>,
}

pub struct Inbox(mpsc::Sender<PendingDelivery>);

impl Inbox {
    pub fn start(store: Store, worker: Arc<Worker>) -> Self {
        let (sender, receiver) = mpsc::channel(MOST_PER_COMMIT);
        tokio::spawn(keep_storing(receiver, store, worker));
        Self(sender)
    }

    /// Says whether the delivery is safely stored.
    pub async fn store(&self, delivery: Delivery) -> bool {
        let (on_stored, stored) = oneshot::channel();
        let sent = self
            .0
            .send(PendingDelivery {
                delivery,
                on_stored,
            })
            .await;
        sent.is_ok() && stored.await.is_ok()
    }
}

async fn keep_storing(
    mut receiver: mpsc::Receiver<PendingDelivery>,
    store: Store,
    worker: Arc<Worker>,
) {
    let mut received = Vec::new();
    while receiver.recv_many(&mut received, MOST_PER_COMMIT).await > 0 {
        let mut deliveries = Vec::new();
        let mut waiting = Vec::new();
        for pending in received.drain(..) {
            deliveries.push(pending.delivery);
            waiting.push(pending.on_stored);
        }
        if let Err(error) = intake::store(&store, &deliveries, &Task::TIMERS).await {
            tracing::error!("cannot store a delivery: {error}");
            continue;
        }
        for on_stored in waiting {
            // Its sender may have hung up.
            on_stored.send(()).ok();
        }
        worker.wake();
    }
}
