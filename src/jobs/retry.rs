//! When failed work is tried again.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    github,
    store::jobs::{PARKED_AFTER, Task},
};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
const MOST_JITTER: f64 = 0.25;
pub const PARKED_WAIT: Duration = Duration::from_hours(6);
/// GitHub can refuse a comment on an issue that was just created, and take it a moment later.
const BAD_REQUEST_TRIES: i64 = 4;
/// Even a limit that has just ended is not run into again at once.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// A rate limit, which is no fault of the work's.
    Limit {
        until: Timestamp,
    },
    /// It will end by itself.
    Outage,
    /// GitHub will most likely refuse the same request again.
    BadRequest,
    Other,
}

impl FailureKind {
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(&(github::Error::RateLimited { until } | github::Error::HeldBack { until })) => {
                Self::Limit { until }
            }
            Some(github::Error::Unavailable(_)) => Self::Outage,
            Some(github::Error::Refused {
                status: 400 | 422, ..
            }) => Self::BadRequest,
            _ => Self::Other,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct NextTry {
    pub wait: Duration,
    /// How many tries count as failed.
    pub attempts: i64,
}

/// `attempts` includes the try that has just failed.
pub fn next_try(failure: FailureKind, task: Task, attempts: i64, now: Timestamp) -> NextTry {
    let attempts = match failure {
        FailureKind::Limit { until } => {
            let wait = until
                .duration_since(now)
                .try_into()
                .unwrap_or(Duration::ZERO);
            return NextTry {
                wait: wait.max(SHORTEST_WAIT),
                attempts: attempts - 1,
            };
        }
        FailureKind::BadRequest if attempts >= BAD_REQUEST_TRIES => attempts.max(PARKED_AFTER),
        FailureKind::BadRequest | FailureKind::Outage | FailureKind::Other => attempts,
    };
    // An outage ends by itself, and the timers must be there when it does.
    let may_be_parked = failure != FailureKind::Outage && matches!(task, Task::Issue(_));
    if may_be_parked && attempts >= PARKED_AFTER {
        return NextTry {
            wait: PARKED_WAIT,
            attempts,
        };
    }
    let doublings = (attempts - 1).clamp(0, PARKED_AFTER) as u32;
    let backoff = FIRST_BACKOFF * 2u32.pow(doublings);
    NextTry {
        wait: backoff.min(LONGEST_BACKOFF),
        attempts,
    }
}

/// A backoff, a little longer by chance, so that jobs that failed together do not return together.
pub fn with_jitter(wait: Duration) -> Duration {
    if wait >= LONGEST_BACKOFF {
        return wait;
    }
    wait.mul_f64(1.0 + MOST_JITTER * fastrand::f64())
        .min(LONGEST_BACKOFF)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_follows_the_kind_of_failure_and_the_tries_so_far() {
        let now = Timestamp::UNIX_EPOCH;
        let seconds = Duration::from_secs;
        let issue = Task::Issue(1);
        let limit = FailureKind::Limit {
            until: now + seconds(90),
        };
        let past_limit = FailureKind::Limit {
            until: now - seconds(90),
        };
        for (failure, task, tries, wait, attempts) in [
            (FailureKind::Other, issue, 1, seconds(1), 1),
            (FailureKind::Other, issue, 4, seconds(8), 4),
            (
                FailureKind::Other,
                issue,
                PARKED_AFTER,
                PARKED_WAIT,
                PARKED_AFTER,
            ),
            (FailureKind::Other, Task::Sync, 50, LONGEST_BACKOFF, 50),
            (FailureKind::Outage, issue, 50, LONGEST_BACKOFF, 50),
            (FailureKind::BadRequest, issue, 1, seconds(1), 1),
            (
                FailureKind::BadRequest,
                issue,
                BAD_REQUEST_TRIES,
                PARKED_WAIT,
                PARKED_AFTER,
            ),
            (limit, issue, 3, seconds(90), 2),
            (past_limit, issue, 1, SHORTEST_WAIT, 0),
        ] {
            assert_eq!(
                next_try(failure, task, tries, now),
                NextTry { wait, attempts },
                "{failure:?} of {task} at try {tries}"
            );
        }
    }
}
