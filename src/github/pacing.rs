//! When the next write may go. One `Pace` is shared by all replicas for each installation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60_000;
/// GitHub allows 80 writes a minute and 500 an hour; the default of 60 a minute gives 480.
const HOURLY_FACTOR: u64 = 8;
/// A longer wait is spent in the queue rather than in a worker.
const LONGEST_WAIT: i64 = 10_000;
const LONGEST_BLOCK: i64 = 60 * MINUTE;

/// Times are in milliseconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    next_write: i64,
    writes_by_minute: BTreeMap<i64, u64>,
    pub blocked_until: i64,
    /// Rate limits met in a row.
    strikes: u32,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    At(i64),
    /// Nothing was reserved.
    AskAgain(i64),
    Postpone(i64),
}

impl Pace {
    /// Background work takes only turns that are free now, and only half of the hour's.
    pub fn reserve(&mut self, now: i64, per_minute: u32, is_background: bool) -> Turn {
        self.writes_by_minute
            .retain(|minute, _| *minute >= now / MINUTE - 60);
        let hourly = u64::from(per_minute) * HOURLY_FACTOR / if is_background { 2 } else { 1 };
        let oldest = self
            .writes_by_minute
            .keys()
            .next()
            .filter(|_| self.writes_by_minute.values().sum::<u64>() >= hourly);
        let at = self
            .next_write
            .max(self.blocked_until)
            .max(oldest.map_or(now, |minute| (minute + 61) * MINUTE));
        if at - now > LONGEST_WAIT {
            return Turn::Postpone(at);
        }
        if is_background && at > now {
            return Turn::AskAgain(at);
        }
        self.next_write = at + MINUTE / i64::from(per_minute);
        *self.writes_by_minute.entry(at / MINUTE).or_default() += 1;
        Turn::At(at)
    }

    /// Holds everything until GitHub's time, and longer each time that the limit is met again right away.
    pub fn block(&mut self, now: i64, until: i64) {
        if now >= self.blocked_until {
            self.strikes = if now - self.blocked_until < LONGEST_WAIT {
                self.strikes + 1
            } else {
                0
            };
        }
        let is_open_ended = (MINUTE - 1000..=MINUTE).contains(&(until - now));
        let wait = if is_open_ended {
            (MINUTE << self.strikes.min(6)).min(LONGEST_BLOCK)
        } else {
            until - now
        };
        self.blocked_until = self.blocked_until.max(now + wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_keeps_inside_githubs_limits() {
        let (mut pace, mut now, mut writes) = (Pace::default(), 0, Vec::new());
        while now < 200 * MINUTE {
            let turn = pace.reserve(now, 60, false);
            let (Turn::At(next) | Turn::AskAgain(next) | Turn::Postpone(next)) = turn;
            writes.extend((turn == Turn::At(next)).then_some(next));
            now = next;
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
    fn background_work_leaves_room_for_new_issues() {
        let mut pace = Pace::default();
        assert!(
            (0..240).all(|second| pace.reserve(second * 1000, 60, true) == Turn::At(second * 1000))
        );
        assert!(matches!(pace.reserve(240_000, 60, true), Turn::Postpone(_)));
        assert_eq!(pace.reserve(240_000, 60, false), Turn::At(240_000));
    }

    #[test]
    fn a_limit_without_a_time_is_waited_out_ever_longer() {
        let mut pace = Pace::default();
        pace.block(100 * MINUTE, 101 * MINUTE);
        pace.block(101 * MINUTE, 102 * MINUTE);
        assert_eq!(pace.blocked_until, 103 * MINUTE);
    }
}
