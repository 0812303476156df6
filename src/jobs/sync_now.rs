//! A whole sync for a command that waits for it, without the queue.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::retry::{self, FailureKind};
use crate::{engine::sync::Syncer, model::Source, store::jobs::Task};

/// Someone is waiting, so it gives up sooner than a job would.
const MOST_TRIES: i64 = 4;
const LONGEST_WAIT: Duration = Duration::from_mins(2);

/// Returns the numbers that were read. After each step, `show` is told what is being read, and the numbers so far.
pub async fn sync(
    syncer: &Syncer,
    source: &Source,
    show: impl Fn(&'static str, &BTreeSet<i64>),
) -> anyhow::Result<BTreeSet<i64>> {
    let mut read = BTreeSet::new();
    let mut failed_tries = 0;
    loop {
        match syncer.step(source).await {
            Ok(progress) => {
                failed_tries = 0;
                read.extend(progress.numbers);
                show(progress.what, &read);
                if progress.is_finished {
                    return Ok(read);
                }
            }
            Err(error) => {
                failed_tries += 1;
                let failure = FailureKind::of(&error);
                let may_pass = matches!(failure, FailureKind::Limit { .. } | FailureKind::Outage);
                let wait =
                    retry::next_try(failure, Task::Sync, failed_tries, Timestamp::now()).wait;
                if !may_pass || failed_tries >= MOST_TRIES || wait > LONGEST_WAIT {
                    return Err(error.context(format!(
                        "the sync of {} stopped, and resumes when run again",
                        source.name
                    )));
                }
                tokio::time::sleep(wait).await;
            }
        }
    }
}
