//! The error lines of one log, and whether it ends in a failure or only has a running system's noise.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{
    errors::{self, ErrorLine, GRAVE, STRONG, Voice},
    secrets::{self, SecretValues},
};
use crate::{
    matching::normal::on_screen,
    rules::Rules,
    text::{clip_middle, time::Moment},
};

/// A log ends in a failure if a run stops within so many lines of its end, or if it has an error in its very last lines.
const STOP_LINES: u64 = 200;
pub(super) const LAST_LINES: u64 = 10;
/// Unless it, or the rest of its bundle, went on for so long afterwards.
const FINAL_SECONDS: i64 = 5 * 60;
/// How far before a line its time is looked for. A stack trace has none of its own.
const LINES_TO_TIME: usize = 50;
const MOST_DISTANCE_PENALTY: u32 = 3;
/// Of a long error, so many characters are kept. A chain of errors, or Ansible's result, has its reason at the end.
const KEPT_OF_START: usize = 400;
const KEPT_OF_END: usize = 160;

/// The errors in some stretches of a log. Their text has not been masked yet.
#[derive(Default)]
pub(super) struct Stretches {
    errors: Vec<ErrorLine>,
    /// The best of them, once the log has been read.
    ranked: Vec<ErrorLine>,
    last_stop: Option<Place>,
    last_strong_error: Option<Place>,
    last_success: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    line: u64,
    time: Option<Moment>,
}

/// Where a log ends.
pub(super) struct End {
    pub line: u64,
    /// Of the whole bundle.
    pub time: Option<Moment>,
    /// The last line which shows that all before it has passed, or 0.
    pub success_line: u64,
}

/// The best error lines of one log of an attachment.
#[derive(Serialize, Deserialize)]
pub struct LogErrors {
    pub source: String,
    pub has_failed: bool,
    pub errors: Vec<ErrorLine>,
}

fn later(one: Option<Place>, other: Option<Place>) -> Option<Place> {
    one.into_iter().chain(other).max_by_key(|place| place.line)
}

impl Stretches {
    pub fn read(text: &[u8], first_line: u64, rules: &Rules) -> Self {
        let lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').collect();
        let place = |line: u64| {
            let mut lines_up_to = lines[..=line as usize].iter().rev().take(LINES_TO_TIME);
            Place {
                line: first_line + line,
                time: lines_up_to.find_map(|text| Moment::of(text)),
            }
        };
        let mut marks = errors::mark(text, |_| Voice::Program, rules);
        let last_strong_error = marks.errors.iter().rfind(|error| error.strength >= STRONG);
        let last_strong_error = last_strong_error.map(|error| place(error.line));
        let last_grave_error = marks.errors.iter().rfind(|error| error.strength >= GRAVE);
        let last_stop = marks
            .last_stop
            .max(last_grave_error.map(|error| error.line));
        for error in &mut marks.errors {
            error.text = on_screen(lines[error.line as usize]);
            error.line += first_line;
        }
        Self {
            errors: marks.errors,
            ranked: Vec::new(),
            last_stop: last_stop.map(place),
            last_success: marks.last_success.map(place),
            last_strong_error,
        }
    }

    /// Takes in another stretch. Of very many errors, the best and latest are kept.
    pub fn merge(&mut self, other: Self) {
        const MOST_KEPT: usize = 5000;
        self.last_stop = later(self.last_stop, other.last_stop);
        self.last_strong_error = later(self.last_strong_error, other.last_strong_error);
        self.last_success = later(self.last_success, other.last_success);
        self.ranked.extend(other.ranked);
        self.errors.extend(other.errors);
        self.errors
            .sort_by_key(|error| Reverse((error.points, error.line)));
        self.errors.truncate(MOST_KEPT);
    }

    /// Keeps the best errors of a log that has been read to this end.
    pub fn rank(&mut self, end: &End) {
        let mut standing = std::mem::take(&mut self.errors);
        standing.retain(|error| error.line > end.success_line);
        standing.sort_by_key(|error| error.line);
        for error in &mut standing {
            // A point less for each tenfold distance from the end.
            let distance = end.line.saturating_sub(error.line) + 1;
            error.points -= distance.ilog10().min(MOST_DISTANCE_PENALTY) as i32;
        }
        self.ranked.extend(errors::best(standing, |error| error));
    }

    /// The points of the best error, once they are ranked.
    pub fn best_points(&self) -> Option<i32> {
        self.ranked.first().map(|error| error.points)
    }

    pub fn has_failed(&self, end: &End) -> bool {
        let is_final = |place: Option<Place>, lines: u64| {
            let Some(place) = place else { return false };
            let seconds_to_end = place.time.zip(end.time).map(|(time, end)| end.since(time));
            place.line > end.success_line
                && self
                    .last_success
                    .is_none_or(|success| place.line > success.line)
                && place.line + lines > end.line
                && seconds_to_end.is_none_or(|seconds| seconds <= FINAL_SECONDS)
        };
        is_final(self.last_stop, STOP_LINES) || is_final(self.last_strong_error, LAST_LINES)
    }

    /// The ranked errors, as they may be stored and quoted.
    pub fn masked(&self, values: &SecretValues, rules: &Rules) -> Vec<ErrorLine> {
        let mut errors = self.ranked.clone();
        for error in &mut errors {
            error.text = quotable(&values.mask(&error.text), rules);
        }
        errors
    }
}

/// A message without secrets, and short enough to quote.
pub fn quotable(message: &str, rules: &Rules) -> String {
    let scrubbed = secrets::scrubbed(message, rules);
    clip_middle(scrubbed.trim(), KEPT_OF_START, KEPT_OF_END)
}
