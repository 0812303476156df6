//! When the next write may go. One `Pace` is shared by all replicas for each installation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60_000;
/// GitHub allows 80 writes a minute and 500 an hour; the default of 60 a minute gives 480.
const HOURLY_FACTOR: u64 = 8;
/// A longer wait is spent in the queue rather than in a worker.
const LONGEST_WAIT: i64 = 10_000;
const MINUTES_IN_HOUR: i64 = 60;
const LONGEST_BLOCK: i64 = MINUTES_IN_HOUR * MINUTE;
const MOST_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Priority {
    /// New issues and commands, for which someone is waiting.
    Live,
    /// Sweeps and syncs, which yield to those.
    Background,
}

/// Times are in milliseconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    next_write: i64,
    writes_by_minute: BTreeMap<i64, u64>,
    blocked_until: i64,
    /// Rate limits met in a row.
    strikes: u32,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    /// The write may go at this time.
    At(i64),
    /// Nothing was reserved, but a turn may be free at this time, which is soon.
    AskAgain(i64),
    /// There is no turn before this time, which is too far off to wait for.
    Postpone(i64),
}

impl Pace {
    /// Background work takes only turns that are free now, and only half of the hour's.
    pub fn reserve(&mut self, now: i64, per_minute: u32, priority: Priority) -> Turn {
        self.forget_the_future(now);
        self.writes_by_minute
            .retain(|minute, _| *minute >= now / MINUTE - MINUTES_IN_HOUR);
        let mut hourly_limit = u64::from(per_minute) * HOURLY_FACTOR;
        if priority == Priority::Background {
            hourly_limit /= 2;
        }
        let mut at = now.max(self.next_write).max(self.blocked_until);
        if self.writes_by_minute.values().sum::<u64>() >= hourly_limit
            && let Some(oldest_minute) = self.writes_by_minute.keys().next()
        {
            at = at.max((oldest_minute + MINUTES_IN_HOUR + 1) * MINUTE);
        }
        // At a slow pace even the very next turn is far off, and must be waited for if an issue is to be finished.
        let interval = MINUTE / i64::from(per_minute);
        if at - now > LONGEST_WAIT.max(interval) {
            return Turn::Postpone(at);
        }
        if priority == Priority::Background && at > now {
            return Turn::AskAgain(at);
        }
        self.next_write = at + interval;
        *self.writes_by_minute.entry(at / MINUTE).or_default() += 1;
        Turn::At(at)
    }

    /// When a rate limit ends, if one holds.
    pub fn end_of_block(mut self, now: i64) -> Option<i64> {
        self.forget_the_future(now);
        if self.blocked_until > now {
            Some(self.blocked_until)
        } else {
            None
        }
    }

    /// Times further ahead than any that we set are from a clock that was wrong.
    fn forget_the_future(&mut self, now: i64) {
        let horizon = now + 2 * MINUTE;
        if self.next_write > horizon {
            self.next_write = now;
        }
        if self.blocked_until > horizon + LONGEST_BLOCK {
            self.blocked_until = 0;
        }
        self.writes_by_minute
            .retain(|minute, _| *minute <= horizon / MINUTE);
    }

    /// Holds everything until GitHub's time, and longer each time that the limit is met again right away.
    pub fn block(&mut self, now: i64, until: i64) {
        if now >= self.blocked_until {
            let is_right_away = now - self.blocked_until < LONGEST_WAIT;
            self.strikes = if is_right_away { self.strikes + 1 } else { 0 };
        }
        let mut wait = until - now;
        // A minute is what is assumed when GitHub names no time.
        if (MINUTE - 1000..=MINUTE).contains(&wait) {
            wait = (MINUTE << self.strikes.min(MOST_DOUBLINGS)).min(LONGEST_BLOCK);
        }
        self.blocked_until = self.blocked_until.max(now + wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_keeps_inside_githubs_limits() {
        let mut pace = Pace::default();
        let mut now = 0;
        let mut writes = Vec::new();
        while now < 200 * MINUTE {
            match pace.reserve(now, 60, Priority::Live) {
                Turn::At(at) => {
                    writes.push(at);
                    now = at;
                }
                Turn::AskAgain(at) | Turn::Postpone(at) => now = at,
            }
        }
        assert!(writes.len() > 1400);
        assert!(writes.windows(2).all(|pair| pair[1] - pair[0] >= 1000));
        assert!(
            writes
                .windows(501)
                .all(|run| run[500] - run[0] > 60 * MINUTE)
        );
    }

    #[test]
    fn a_clock_that_jumped_ahead_and_back_stops_no_write() {
        let now = 1000 * MINUTE;
        let ahead = now + 120 * MINUTE;
        let mut pace = Pace::default();
        pace.reserve(ahead, 60, Priority::Live);
        pace.block(ahead, ahead + 5000);
        assert_eq!(pace.reserve(now, 60, Priority::Live), Turn::At(now));
        assert_eq!(pace.end_of_block(now), None);
    }

    #[test]
    fn background_work_leaves_room_for_new_issues() {
        let mut pace = Pace::default();
        assert!((0..240).all(
            |second| pace.reserve(second * 1000, 60, Priority::Background)
                == Turn::At(second * 1000)
        ));
        assert!(matches!(
            pace.reserve(240_000, 60, Priority::Background),
            Turn::Postpone(_)
        ));
        assert_eq!(pace.reserve(240_000, 60, Priority::Live), Turn::At(240_000));
    }

    #[test]
    fn a_limit_without_a_time_is_waited_out_ever_longer() {
        let mut pace = Pace::default();
        pace.block(100 * MINUTE, 101 * MINUTE);
        pace.block(101 * MINUTE, 102 * MINUTE);
        assert_eq!(pace.blocked_until, 103 * MINUTE);
    }
}
