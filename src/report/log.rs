//! One log: the last match of each probe in it, and whether that failure was still going on at the end.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    ending::{End, Stretches},
    errors::LINES_BEFORE_EXIT,
    excerpt::excerpt,
    secrets,
};
use crate::{
    matching::{pattern::Match, squeezed::SqueezedText},
    rules::{ProbeId, Purpose, Rules},
    text::time::Moment,
};

/// A failure this near the end, by the clock or else by lines, was still going on.
const FINAL_SECONDS: i64 = 5 * 60;
const FINAL_LINES: usize = 30;
/// A log that goes on this long after any failure has got over it.
const FORGOTTEN_SECONDS: i64 = 24 * 60 * 60;
/// How far into a passage, from either end, a timestamp is looked for.
const EDGE_ROWS: usize = 500;

/// How many rows after a failure may be blank before the line that shows its recovery.
const ROWS_TO_RECOVERY: usize = 3;
/// Room between a denial and its message for the likes of `the error "`, in squeezed bytes.
const DENIAL_SLACK: usize = 12;
const LOGS_PER_GROUP: usize = 20;

/// How much a line means for being there, most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LogKind {
    /// The reporter chose it.
    Pasted,
    /// A bundle's file that describes the present.
    State,
    /// A whole log, past troubles included.
    Whole,
}

impl LogKind {
    /// Whether the reporter's sentence only denies, recalls or searches for a message: `there is no "…" in the log`.
    pub(super) fn disowns(self, squeezed: &SqueezedText, found: &Match, rules: &Rules) -> bool {
        if self != Self::Pasted {
            return false;
        }
        let rows = squeezed.row_at(found.span.start)..squeezed.row_at(found.span.end - 1) + 1;
        let line = squeezed.span(rows);
        let before = &squeezed.bytes()[line.start..found.span.start];
        let after = &squeezed.bytes()[found.span.end..line.end];
        let is_just_before = |phrase: &Vec<u8>| {
            let start = before.len().saturating_sub(phrase.len() + DENIAL_SLACK);
            memchr::memmem::find(&before[start..], phrase).is_some()
        };
        let is_just_after = |phrase: &Vec<u8>| {
            let end = after.len().min(phrase.len() + DENIAL_SLACK);
            memchr::memmem::find(&after[..end], phrase).is_some()
        };
        rules.denials.before.iter().any(is_just_before)
            || rules.denials.after.iter().any(is_just_after)
    }
}

/// Some neighbouring lines of a log.
pub(super) struct Passage<'a> {
    pub text: &'a [u8],
    /// The text past so many bytes is the next passage's, and serves only as context here.
    pub own_bytes: usize,
    pub first_line: u64,
    /// Error lines are looked for around the places where a run stops.
    pub seeks_errors: bool,
}

impl Passage<'_> {
    pub fn owns(&self, squeezed: &SqueezedText, found: &Match) -> bool {
        squeezed.raw_start(squeezed.row_at(found.span.start)) < self.own_bytes
    }
}

/// One file, or one block of a post.
#[derive(Serialize, Deserialize)]
pub struct Log {
    pub source: String,
    pub kind: LogKind,
    /// Each probe's last match.
    pub hits: BTreeMap<ProbeId, Hit>,
    #[serde(skip)]
    pub(super) errors: Stretches,
    #[serde(skip)]
    extent: Extent,
}

/// From when to when a log runs, and to which line.
#[derive(Default)]
struct Extent {
    start: Option<Moment>,
    end: Option<Moment>,
    last_line: u64,
}

impl Extent {
    fn include(&mut self, other: &Self) {
        let other_is_earlier = other.last_line < self.last_line;
        if other.start.is_some() && (other_is_earlier || self.start.is_none()) {
            self.start = other.start;
        }
        self.end = Moment::latest([self.end, other.end].into_iter().flatten());
        self.last_line = self.last_line.max(other.last_line);
    }

    /// A time before the log's start comes from another clock, and tells nothing.
    fn has(&self, time: Moment) -> bool {
        self.start
            .is_none_or(|start| time.since(start) >= -FINAL_SECONDS)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Hit {
    pub line: u64,
    /// For evidence, the line; for a regex clue, what it captured.
    pub text: String,
    /// The next line showed that it ended well, or the log went on for days.
    pub recovered: bool,
    /// It was still going on when the log or bundle ended.
    pub ongoing: bool,
    #[serde(skip)]
    time: Option<Moment>,
}

impl Log {
    pub(super) fn new(source: &str, kind: LogKind) -> Self {
        Self {
            source: source.into(),
            kind,
            hits: BTreeMap::new(),
            errors: Stretches::default(),
            extent: Extent::default(),
        }
    }

    pub(super) fn add_hit(
        &mut self,
        probe: ProbeId,
        squeezed: &SqueezedText,
        found: &Match,
        passage: &Passage,
        rules: &Rules,
    ) {
        let row = squeezed.row_at(found.span.start);
        let mut hit = Hit {
            line: passage.first_line + squeezed.line_of(row),
            text: String::new(),
            recovered: false,
            ongoing: true,
            time: Moment::of(squeezed.raw_row(squeezed.opening_row(row))),
        };
        if rules.probes[probe].purpose == Purpose::Evidence {
            hit.text = excerpt(squeezed, found, rules);
            hit.recovered = is_followed_by_recovery(squeezed, row, rules);
        } else if let Some(captured) = found.values.last() {
            hit.text = secrets::scrubbed(captured, rules);
        }
        self.keep_if_later(probe, hit);
    }

    pub(super) fn add_errors_around(
        &mut self,
        squeezed: &SqueezedText,
        stop: &Match,
        passage: &Passage,
        rules: &Rules,
    ) {
        let reach = LINES_BEFORE_EXIT as usize;
        let row = squeezed.row_at(stop.span.start);
        let first = squeezed.opening_row(row.saturating_sub(reach));
        // A traceback's exception comes after it.
        let end = squeezed.row_count().min(row + 2 * reach);
        let first_line = passage.first_line + squeezed.line_of(first);
        self.errors
            .merge(Stretches::read(squeezed.raw(first..end), first_line, rules));
    }

    /// Where the log ends, in a bundle that ends at this time.
    pub(super) fn ending(&self, bundle_end: Option<Moment>, rules: &Rules) -> End {
        let signs_of_success = rules
            .success
            .iter()
            .filter_map(|probe| self.hits.get(probe));
        End {
            line: self.extent.last_line,
            time: bundle_end,
            success_line: signs_of_success.map(|sign| sign.line).max().unwrap_or(0),
        }
    }

    /// To be called when all of the log has been read.
    pub(super) fn rank_errors(&mut self, rules: &Rules) {
        self.errors.rank(&self.ending(None, rules));
    }

    fn keep_if_later(&mut self, probe: ProbeId, hit: Hit) {
        if self
            .hits
            .get(&probe)
            .is_none_or(|kept| kept.line <= hit.line)
        {
            self.hits.insert(probe, hit);
        }
    }

    /// Notes the times and lines that a passage covers.
    pub(super) fn extend_over(&mut self, squeezed: &SqueezedText, passage: &Passage) {
        let time_of = |row| Moment::of(squeezed.raw_row(row));
        let rows = 0..squeezed.row_count();
        let last_times = rows
            .clone()
            .rev()
            .take(EDGE_ROWS)
            .filter_map(time_of)
            .take(FINAL_LINES);
        // Blank lines after a failure do not show that the program went on.
        let last_row = rows
            .clone()
            .rfind(|&row| !squeezed.raw_row(row).trim_ascii().is_empty());
        self.extent.include(&Extent {
            start: rows.clone().take(EDGE_ROWS).find_map(time_of),
            end: Moment::latest(last_times),
            last_line: last_row.map_or(0, |row| passage.first_line + squeezed.line_of(row)),
        });
    }

    /// Takes in what another thread found in other passages of the same log.
    pub(super) fn merge(&mut self, other: Self) {
        self.extent.include(&other.extent);
        self.errors.merge(other.errors);
        for (probe, hit) in other.hits {
            self.keep_if_later(probe, hit);
        }
    }

    pub(super) fn end(&self) -> Option<Moment> {
        self.extent.end
    }

    /// The places of the logs that stand for all of these. Of those in which one probe matched alike, they
    /// are the first few and the one where it matched last.
    pub(super) fn representatives<'a>(logs: impl Iterator<Item = &'a Self>) -> BTreeSet<usize> {
        let mut groups = BTreeMap::<HitGroup, Vec<(usize, &Hit)>>::new();
        for (place, log) in logs.enumerate() {
            for (&probe, hit) in &log.hits {
                // A sign of success is a hit without a text.
                let is_later_sign = |other: &Hit| other.text.is_empty() && other.line > hit.line;
                let group = HitGroup {
                    probe,
                    kind: log.kind,
                    may_have_passed: hit.recovered || log.hits.values().any(is_later_sign),
                    is_near_end: hit.is_near_end(&log.extent),
                };
                groups.entry(group).or_default().push((place, hit));
            }
        }
        let mut places = BTreeSet::new();
        for hits in groups.values() {
            places.extend(hits.iter().take(LOGS_PER_GROUP).map(|(place, _)| place));
            let latest = Moment::latest(hits.iter().filter_map(|(_, hit)| hit.time));
            places.extend(
                hits.iter()
                    .find(|(_, hit)| hit.time == latest)
                    .map(|(place, _)| place),
            );
        }
        places
    }

    /// Decides, for logs that were gathered together, which failures were still going on at the end.
    /// Logs without a hit are dropped.
    pub(super) fn judge_endings(mut logs: Vec<Self>, bundle_end: Option<Moment>) -> Vec<Self> {
        logs.retain(|log| !log.hits.is_empty());
        for log in logs.iter_mut().filter(|log| log.kind == LogKind::Whole) {
            for hit in log.hits.values_mut() {
                hit.judge_ending(&log.extent, bundle_end);
            }
        }
        logs
    }
}

/// Hits that a signature would most likely judge alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HitGroup {
    probe: ProbeId,
    kind: LogKind,
    may_have_passed: bool,
    is_near_end: bool,
}

impl Hit {
    fn is_near_end(&self, log: &Extent) -> bool {
        self.line + FINAL_LINES as u64 >= log.last_line
    }

    fn judge_ending(&mut self, log: &Extent, bundle_end: Option<Moment>) {
        self.ongoing = self.is_near_end(log);
        let Some(time) = self.time.filter(|&time| log.has(time)) else {
            return;
        };
        if let Some(end) = bundle_end {
            self.ongoing = end.since(time) <= FINAL_SECONDS;
        }
        if log
            .end
            .is_some_and(|end| end.since(time) > FORGOTTEN_SECONDS)
        {
            self.recovered = true;
        }
    }
}

fn is_followed_by_recovery(squeezed: &SqueezedText, row: usize, rules: &Rules) -> bool {
    let message = squeezed.message(row);
    let mut following = (message.end..squeezed.row_count()).take(ROWS_TO_RECOVERY);
    let Some(next_row) = following.find(|&row| !squeezed.span(row..row + 1).is_empty()) else {
        return false;
    };
    rules.is_recovery(squeezed.raw(message), squeezed.raw_row(next_row))
}
