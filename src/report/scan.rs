//! What the rules' probes find in logs. A scan holds no secret, so it can be stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use regex::regex;

use super::secrets::{self, SecretValues};
use crate::{
    rules::{ProbeId, Purpose, Rules, pattern::Match},
    text::{
        page::{Page, squeeze},
        time::Moment,
    },
};

/// A failure this near the end, by the clock or else by lines, was still going on.
const FINAL_SECONDS: i64 = 5 * 60;
/// A log that goes on this long after any failure has got over it.
const FORGOTTEN_SECONDS: i64 = 24 * 60 * 60;
const FINAL_LINES: u64 = 30;
/// How far into a block, from either end, a timestamp is looked for.
const EDGE_ROWS: usize = 500;
const EXCERPT_BYTES: usize = 240;

#[derive(Default, Serialize, Deserialize)]
pub struct Scan {
    /// The presence and secret probes that matched.
    pub seen: BTreeSet<ProbeId>,
    pub shows_subject: bool,
    pub logs: Vec<Log>,
    /// What was cut short or could not be read.
    pub gaps: Vec<Gap>,
    #[serde(skip)]
    pub secret_values: SecretValues,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub source: String,
    pub reason: String,
}

impl Scan {
    pub fn unreadable(source: &str, reason: impl Into<String>) -> Self {
        Self {
            gaps: vec![Gap {
                source: source.into(),
                reason: reason.into(),
            }],
            ..Self::default()
        }
    }

    /// Whether reading the same again might read more.
    pub fn may_improve(&self) -> bool {
        self.gaps
            .iter()
            .any(|gap| gap.reason.ends_with(super::archive::DOWNLOAD_FAILED))
    }

    /// Masks secrets that were found elsewhere in the report, and says whether there were any to mask.
    pub fn mask(&mut self, values: &SecretValues) -> bool {
        let mut has_changed = false;
        for hit in self.logs.iter_mut().flat_map(|log| log.hits.values_mut()) {
            let masked = values.mask_excerpt(&hit.text);
            has_changed |= masked != hit.text;
            hit.text = masked;
        }
        has_changed
    }

    pub fn shows(&self, probes: &[ProbeId]) -> bool {
        probes.iter().any(|probe| self.seen.contains(probe))
    }
}

/// How much a line means for being there, most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// The reporter chose it.
    Pasted,
    /// A bundle's file that describes the present.
    State,
    /// A whole log, past troubles included.
    Whole,
}

/// One file, or one passage of a post.
#[derive(Serialize, Deserialize)]
pub struct Log {
    pub source: String,
    pub kind: Kind,
    /// Each probe's last match.
    pub hits: BTreeMap<ProbeId, Hit>,
    #[serde(skip)]
    extent: Extent,
}

#[derive(Default)]
struct Extent {
    start: Option<Moment>,
    end: Option<Moment>,
    last_line: u64,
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
    pub fn new(source: &str, kind: Kind) -> Self {
        Self {
            source: source.into(),
            kind,
            hits: BTreeMap::new(),
            extent: Extent::default(),
        }
    }

    /// Reads a block of lines, in any order of blocks. Text past `own` bytes is the next block's, and
    /// serves only as context. What belongs to no one log goes into `scan`.
    pub fn read(
        &mut self,
        rules: &Rules,
        text: &[u8],
        own: usize,
        first_line: u64,
        scan: &mut Scan,
    ) {
        let page = Page::new(text);
        scan.shows_subject = scan.shows_subject || rules.shows_subject(&page);
        let seen = &mut scan.seen;
        let is_own = |row: usize| page.raw_span(row..row).start < own;
        let time_of = |row: usize| Moment::of(page.text(row..row + 1));
        rules.search(&page, |probe, matches| {
            let is_pasted = self.kind == Kind::Pasted;
            let mut matches = matches.filter(|found| {
                is_own(page.row_at(found.span.start))
                    && !(is_pasted && is_disowned(&page, found, rules))
            });
            match rules.probes[probe].purpose {
                Purpose::Presence if seen.contains(&probe) => {}
                Purpose::Presence => seen.extend(matches.next().map(|_| probe)),
                Purpose::Secret(kind) => {
                    let secret = &rules.secrets[kind];
                    for found in matches {
                        let row = page.row_at(found.span.start);
                        if !secret.is_excepted(page.text(row..row + 1))
                            && scan.secret_values.collect(&found, secret, rules)
                        {
                            seen.insert(probe);
                        }
                    }
                }
                purpose => {
                    let Some(mut found) = matches.next() else {
                        return;
                    };
                    let row = page.row_at(found.span.start);
                    let is_evidence = purpose == Purpose::Evidence;
                    let hit = Hit {
                        line: first_line + page.line_of(row),
                        text: if is_evidence {
                            excerpt(&page, &found, rules)
                        } else {
                            secrets::scrubbed(&found.values.pop().unwrap_or_default(), rules)
                        },
                        recovered: is_evidence && recovered(&page, row, rules),
                        ongoing: true,
                        time: time_of(page.opening_row(row)),
                    };
                    self.keep_later(probe, hit);
                }
            }
        });
        let rows = 0..page.row_count();
        self.extend(Extent {
            start: rows.clone().take(EDGE_ROWS).find_map(time_of),
            end: Moment::latest(
                rows.clone()
                    .rev()
                    .take(EDGE_ROWS)
                    .filter_map(time_of)
                    .take(FINAL_LINES as usize),
            ),
            last_line: first_line + rows.last().map_or(0, |row| page.line_of(row)),
        });
    }

    fn keep_later(&mut self, probe: ProbeId, hit: Hit) {
        if self
            .hits
            .get(&probe)
            .is_none_or(|kept| kept.line <= hit.line)
        {
            self.hits.insert(probe, hit);
        }
    }

    fn extend(&mut self, other: Extent) {
        let Extent {
            start,
            end,
            last_line,
        } = &mut self.extent;
        *start = if other.last_line < *last_line {
            other.start.or(*start)
        } else {
            start.or(other.start)
        };
        *end = Moment::latest(end.iter().copied().chain(other.end));
        *last_line = other.last_line.max(*last_line);
    }

    /// Takes in what another thread found in other blocks of the same log.
    pub(super) fn merge(&mut self, other: Self) {
        self.extend(other.extent);
        other
            .hits
            .into_iter()
            .for_each(|(probe, hit)| self.keep_later(probe, hit));
    }

    /// Decides, for logs that were gathered together, which failures were still going on at the end.
    pub(super) fn settled(mut logs: Vec<Self>) -> Vec<Self> {
        let end = Moment::latest(logs.iter().filter_map(|log| log.extent.end));
        logs.retain(|log| !log.hits.is_empty());
        for log in logs.iter_mut().filter(|log| log.kind == Kind::Whole) {
            for hit in log.hits.values_mut() {
                // A time before the log's start comes from another clock, and tells nothing.
                let time = hit.time.filter(|time| {
                    log.extent
                        .start
                        .is_none_or(|start| time.since(start) >= -FINAL_SECONDS)
                });
                hit.recovered |= time
                    .zip(log.extent.end)
                    .is_some_and(|(time, end)| end.since(time) > FORGOTTEN_SECONDS);
                hit.ongoing = match time.zip(end) {
                    Some((time, end)) => end.since(time) <= FINAL_SECONDS,
                    None => hit.line + FINAL_LINES >= log.extent.last_line,
                };
            }
        }
        logs
    }
}

/// Whether the sentence around a message only denies, recalls or searches for it: `there is no "…" in the log`.
fn is_disowned(page: &Page, found: &Match, rules: &Rules) -> bool {
    /// Room for the likes of `the error "`, in squeezed bytes.
    const SLACK: usize = 12;
    let (first, last) = (
        page.row_at(found.span.start),
        page.row_at(found.span.end - 1),
    );
    let line = page.squeezed_span(first..last + 1);
    let (before, after) = (
        &page.squeezed()[line.start..found.span.start],
        &page.squeezed()[found.span.end..line.end],
    );
    let holds = |text: &[u8], phrase: &Vec<u8>| memchr::memmem::find(text, phrase).is_some();
    let [leading, trailing] = &rules.denials;
    leading.iter().any(|phrase| {
        holds(
            &before[before.len().saturating_sub(phrase.len() + SLACK)..],
            phrase,
        )
    }) || trailing
        .iter()
        .any(|phrase| holds(&after[..after.len().min(phrase.len() + SLACK)], phrase))
}

fn recovered(page: &Page, row: usize, rules: &Rules) -> bool {
    let record = page.record(row);
    let Some(next) = (record.end..page.row_count())
        .take(3)
        .find(|&row| !page.squeezed_span(row..row + 1).is_empty())
    else {
        return false;
    };
    let (line, next) = (page.text(record), page.text(next..next + 1));
    rules
        .recoveries
        .iter()
        .any(|recovery| recovery.next.is_in(next) && recovery.line.is_in(line))
}

/// The matched line, without secrets, and cut down to the part around the match.
fn excerpt(page: &Page, found: &Match, rules: &Rules) -> String {
    let line = secrets::scrubbed(
        page.lines_around(&found.span)
            .trim_matches([' ', '>', '\t', '\r', '\n']),
        rules,
    );
    let line = regex!(r"[ \t\r]*\n[> \t]*|^```|```$").replace_all(&line, " ");
    let line = line.trim();
    if line.len() <= EXCERPT_BYTES {
        return line.into();
    }
    // The match's place in the line is where the squeezed line, cut there, first holds its opening.
    let opening =
        &page.squeezed()[found.span.start..page.squeezed().len().min(found.span.start + 16)];
    let holds_match =
        |end: usize| memchr::memmem::find(&squeeze(&line.as_bytes()[..end]), opening).is_some();
    let cuts: Vec<usize> = (0..line.len()).step_by(16).collect();
    let at = cuts
        .get(cuts.partition_point(|&end| !holds_match(end)))
        .copied();
    let at = at.unwrap_or(if holds_match(line.len()) {
        line.len()
    } else {
        0
    });
    let lead = (EXCERPT_BYTES.saturating_sub(found.span.len()) / 2).clamp(40, 130);
    let start = line.floor_char_boundary(at.saturating_sub(lead).min(line.len() - EXCERPT_BYTES));
    let end = line.floor_char_boundary(start + EXCERPT_BYTES);
    // A cut falls between words or fields, where there is such a place near.
    let is_gap = |at: &usize| matches!(line.as_bytes().get(*at), Some(b' ' | b',') | None);
    let start = if start == 0 {
        0
    } else {
        (start..start + 20)
            .find(is_gap)
            .map_or(start, |gap| gap + 1)
    };
    let end = (end - 20..=end).rfind(is_gap).unwrap_or(end);
    let dots = |cut: bool| if cut { "…" } else { "" };
    format!(
        "{}{}{}",
        dots(start > 0),
        line[start..end].trim(),
        dots(end < line.len())
    )
}
