//! The signs by which an error line is known when no signature matches it.

use serde::Deserialize;

use super::ProbeId;
use crate::matching::{pattern::PatternSpec, sieve::Sieve};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignSpec {
    pub any: Vec<PatternSpec>,
    /// What it adds to its line. They are negative for a sign that the line is no error.
    pub points: i16,
    /// What it adds to the line after it.
    pub next: i16,
    /// The line shows that a run has failed.
    pub stops: bool,
    /// The line shows that a run has succeeded.
    pub succeeds: bool,
    /// A person's sentence may look the same, so it does not count there.
    pub logs_only: bool,
}

impl SignSpec {
    /// Whether all that it does is to take points from its line.
    pub fn only_lowers(&self) -> bool {
        self.points < 0 && self.next == 0 && !self.stops && !self.succeeds
    }
}

pub struct Sign {
    pub spec: SignSpec,
    pub probes: Vec<ProbeId>,
}

pub struct ErrorSigns {
    pub signs: Vec<Sign>,
    /// Apart from the other probes, since most signs are common words and are tried only near a failure.
    pub sieve: Sieve,
}
