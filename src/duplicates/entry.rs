//! An issue's dates, links and ending, as the search holds them.

use smallvec::SmallVec;

use crate::model::Ending;

const SECONDS_IN_DAY: f32 = 86_400.0;

/// What the search knows of an issue besides its terms. Times are in seconds.
#[derive(Clone, Default)]
pub struct Entry {
    pub number: i64,
    pub created: i64,
    pub closed: Option<i64>,
    /// A hash of the login.
    pub author: Option<u32>,
    pub duplicate_of: Option<i64>,
    pub parent: Option<i64>,
    pub cause: Option<Box<str>>,
    /// The fingerprints of its error lines.
    pub lines: SmallVec<[u32; 4]>,
    pub ending: Ending,
}

impl Entry {
    pub fn is_before(&self, other: &Self) -> bool {
        (self.created, self.number) < (other.created, other.number)
    }

    /// For how many days it had been closed at that time, if it had.
    pub fn days_closed(&self, time: i64) -> Option<f32> {
        match self.closed {
            Some(closed) if closed <= time => Some((time - closed) as f32 / SECONDS_IN_DAY),
            _ => None,
        }
    }

    pub fn is_open_at(&self, time: i64) -> bool {
        self.days_closed(time).is_none()
    }

    pub fn days_old(&self, time: i64) -> f32 {
        (time - self.created).max(0) as f32 / SECONDS_IN_DAY
    }

    /// From 1 for a new, open issue down towards 0, since duplicates mostly repeat what is recent and unfixed.
    pub(super) fn recency(&self, time: i64) -> f32 {
        const PER_LOG_DAY_OLD: f32 = 0.04;
        const FOR_BEING_CLOSED: f32 = 0.15;
        const PER_LOG_DAY_CLOSED: f32 = 0.06;
        let mut penalty = PER_LOG_DAY_OLD * self.days_old(time).ln_1p();
        if let Some(days) = self.days_closed(time) {
            penalty += FOR_BEING_CLOSED + PER_LOG_DAY_CLOSED * days.ln_1p();
        }
        (-penalty).exp()
    }
}
