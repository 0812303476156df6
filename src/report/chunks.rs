//! Scans logs of any length in chunks, on several threads, in memory that does not grow with them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    io::{self, Read},
    sync::Arc,
    thread,
};

use crossbeam_channel::{Receiver, Sender};
use itertools::Itertools;

use super::{
    ending::{LAST_LINES, LogErrors, Stretches},
    errors::MOST_ERRORS,
    log::{Log, LogKind, Passage},
    scan::Scan,
};
use crate::{rules::Rules, text::time::Moment};

const CHUNK_BYTES: usize = 256 * 1024;
/// Lines, within so many bytes, that a chunk shares with the next, for a message that spans the two.
const SHARED_LINES: usize = 9;
const SHARED_BYTES: usize = 16 * 1024;
const MOST_THREADS: usize = 4;
/// After this many more small logs, a thread keeps only those that stand for the rest.
const LOGS_BETWEEN_THINNINGS: usize = 200;
const CHUNKS_QUEUED_PER_THREAD: usize = 8;

/// How many chunks before a log's last one are searched for error lines throughout.
const ENDING_CHUNKS: usize = 2;
const ENDING_BYTES: usize = ENDING_CHUNKS * (CHUNK_BYTES - SHARED_BYTES);

/// Where in a log error lines are looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ErrorSearch {
    Nowhere,
    /// In its last few lines, and around the places where a run stops.
    Narrow,
    /// The same, and throughout its last half megabyte.
    Wide,
}

struct Chunk {
    /// Which of the scan's logs it is from.
    log_number: usize,
    source: Arc<str>,
    kind: LogKind,
    search: ErrorSearch,
    first_line: u64,
    text: Arc<Vec<u8>>,
    /// The rest of the text is also the start of the next chunk.
    own_bytes: usize,
    is_whole_log: bool,
    /// The log's last chunk brings this along.
    ending: Option<Ending>,
}

/// The last lines of a log.
struct Ending {
    first_line: u64,
    text: Vec<u8>,
}

/// A chunk's text, up to where the next chunk starts.
struct OwnText {
    text: Arc<Vec<u8>>,
    length: usize,
}

impl Ending {
    /// `last_line` is the one that the text ends in.
    fn of(chunks: &VecDeque<OwnText>, last_line: u64, search: ErrorSearch) -> Option<Self> {
        let mut text = Vec::new();
        for chunk in chunks.iter().rev() {
            let own = &chunk.text[..chunk.length];
            let start = match search {
                ErrorSearch::Nowhere => return None,
                ErrorSearch::Narrow => {
                    let missing_lines = LAST_LINES - count_lines(&text);
                    memchr::memrchr_iter(b'\n', own).nth(missing_lines as usize)
                }
                ErrorSearch::Wide => {
                    let too_early = (own.len() + text.len()).saturating_sub(ENDING_BYTES);
                    memchr::memrchr(b'\n', &own[..too_early.min(own.len())])
                }
            };
            text = [&own[start.unwrap_or(0)..], &text].concat();
            if start.is_some() {
                break;
            }
        }
        Some(Self {
            first_line: last_line - count_lines(&text),
            text,
        })
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// Cuts the logs of one scan into chunks, and hands those to the threads.
pub(super) struct LogSink {
    chunks: Sender<Chunk>,
    logs_so_far: usize,
}

impl LogSink {
    /// Whatever was read before an error is still scanned.
    pub fn add(
        &mut self,
        source: &str,
        kind: LogKind,
        search: ErrorSearch,
        mut reader: impl Read,
    ) -> io::Result<()> {
        self.logs_so_far += 1;
        let source: Arc<str> = source.into();
        let mut shared = Vec::new();
        let mut first_line = 1;
        let mut recent = VecDeque::new();
        loop {
            let mut text = Vec::with_capacity(CHUNK_BYTES);
            text.append(&mut shared);
            let room = CHUNK_BYTES - text.len();
            let read = reader.by_ref().take(room as u64).read_to_end(&mut text);
            let is_last = read.is_err() || text.len() < CHUNK_BYTES;
            let own_bytes = if is_last {
                text.len()
            } else {
                start_of_shared_lines(&text)
            };
            shared.extend(&text[own_bytes..]);
            let own_lines = count_lines(&text[..own_bytes]);
            let text = Arc::new(text);
            if recent.len() > ENDING_CHUNKS {
                recent.pop_front();
            }
            recent.push_back(OwnText {
                text: text.clone(),
                length: own_bytes,
            });
            let mut ending = None;
            if is_last {
                ending = Ending::of(&recent, first_line + own_lines, search);
            }
            let chunk = Chunk {
                log_number: self.logs_so_far,
                source: source.clone(),
                kind,
                search,
                first_line,
                text,
                own_bytes,
                is_whole_log: is_last && recent.len() == 1,
                ending,
            };
            self.chunks
                .send(chunk)
                .map_err(|_| io::Error::other("the scan stopped"))?;
            first_line += own_lines;
            if is_last {
                read?;
                return Ok(());
            }
        }
    }
}

fn start_of_shared_lines(text: &[u8]) -> usize {
    let earliest = text.len() - SHARED_BYTES;
    let line_starts =
        memchr::memrchr_iter(b'\n', &text[earliest..]).map(|newline| earliest + newline + 1);
    line_starts.take(SHARED_LINES).last().unwrap_or(earliest)
}

/// What one thread has found, or several together.
#[derive(Default)]
struct PartialScan {
    scan: Scan,
    logs_by_number: BTreeMap<usize, Log>,
    /// The logs that came in one chunk, of which no other thread has a part.
    small_logs: Vec<usize>,
    /// When the logs ended that have been dropped.
    dropped_end: Option<Moment>,
}

impl PartialScan {
    fn of(chunks: &Receiver<Chunk>, rules: &Rules) -> Self {
        let mut part = Self::default();
        let mut thin_out_at = LOGS_BETWEEN_THINNINGS;
        for chunk in chunks {
            let log = part
                .logs_by_number
                .entry(chunk.log_number)
                .or_insert_with(|| Log::new(&chunk.source, chunk.kind));
            let passage = Passage {
                text: &chunk.text,
                own_bytes: chunk.own_bytes,
                first_line: chunk.first_line,
                seeks_errors: chunk.search != ErrorSearch::Nowhere,
            };
            part.scan.read(log, &passage, rules);
            if let Some(ending) = &chunk.ending {
                log.errors
                    .merge(Stretches::read(&ending.text, ending.first_line, rules));
            }
            if chunk.is_whole_log {
                log.rank_errors(rules);
                part.small_logs.push(chunk.log_number);
            }
            if part.small_logs.len() >= thin_out_at {
                part.thin_out(rules);
                thin_out_at = 2 * part.small_logs.len() + LOGS_BETWEEN_THINNINGS;
            }
        }
        part
    }

    /// Drops the small logs that tell nothing new, so that memory does not grow with the number of files.
    fn thin_out(&mut self, rules: &Rules) {
        let numbers = std::mem::take(&mut self.small_logs);
        let logs = numbers
            .iter()
            .map(|number| &self.logs_by_number[number])
            .collect_vec();
        let mut kept = Log::representatives(logs.iter().copied());
        kept.extend(with_best_errors(&logs, self.end(), rules));
        for (place, number) in numbers.into_iter().enumerate() {
            if kept.contains(&place) {
                self.small_logs.push(number);
            } else if let Some(log) = self.logs_by_number.remove(&number) {
                self.note_dropped_end(log.end());
            }
        }
    }

    /// When the logs end that have been read so far.
    fn end(&self) -> Option<Moment> {
        let ends = self.logs_by_number.values().filter_map(Log::end);
        Moment::latest(ends.chain(self.dropped_end))
    }

    fn note_dropped_end(&mut self, end: Option<Moment>) {
        self.dropped_end = Moment::latest(self.dropped_end.into_iter().chain(end));
    }

    fn merge(&mut self, other: Self) {
        self.note_dropped_end(other.dropped_end);
        self.scan.seen.extend(other.scan.seen);
        for (probe, hashes) in other.scan.items {
            self.scan.add_items(probe, hashes);
        }
        self.scan.secret_values.extend(&other.scan.secret_values);
        self.scan.shows_subject |= other.scan.shows_subject;
        for (number, log) in other.logs_by_number {
            if let Some(kept) = self.logs_by_number.get_mut(&number) {
                kept.merge(log);
            } else {
                self.logs_by_number.insert(number, log);
            }
        }
    }

    fn finish(self, rules: &Rules) -> Scanned {
        let end = self.end();
        let mut scan = self.scan;
        let mut logs = self.logs_by_number.into_values().collect_vec();
        for log in &mut logs {
            log.rank_errors(rules);
        }
        for place in with_best_errors(&logs.iter().collect_vec(), end, rules) {
            let log = &logs[place];
            scan.errors.push(LogErrors {
                source: log.source.clone(),
                has_failed: log.errors.has_failed(&log.ending(end, rules)),
                errors: log.errors.masked(&scan.secret_values, rules),
            });
        }
        scan.logs = Log::judge_endings(logs, end);
        let values = scan.secret_values.clone();
        scan.mask(&values);
        Scanned { scan, end }
    }
}

/// The places of the logs with the best error lines, those first that end in a failure.
fn with_best_errors(logs: &[&Log], end: Option<Moment>, rules: &Rules) -> Vec<usize> {
    let mut places = logs
        .iter()
        .positions(|log| log.errors.best_points().is_some())
        .collect_vec();
    places.sort_by_cached_key(|&place| {
        let errors = &logs[place].errors;
        Reverse((
            errors.has_failed(&logs[place].ending(end, rules)),
            errors.best_points(),
        ))
    });
    places.truncate(MOST_ERRORS);
    places
}

pub(super) struct Scanned {
    pub scan: Scan,
    /// The latest time in any of the logs.
    pub end: Option<Moment>,
}

/// Scans the logs that `add_logs` hands over, as one bundle.
pub(super) fn scan(rules: &Rules, add_logs: impl FnOnce(&mut LogSink)) -> Scanned {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (sender, receiver) = crossbeam_channel::bounded(CHUNKS_QUEUED_PER_THREAD * threads);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for receiver in itertools::repeat_n(receiver, threads) {
            workers.push(scope.spawn(move || PartialScan::of(&receiver, rules)));
        }
        // The sink is dropped after this statement, which ends the threads.
        add_logs(&mut LogSink {
            chunks: sender,
            logs_so_far: 0,
        });
        let mut whole = PartialScan::default();
        for worker in workers {
            whole.merge(
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        whole.finish(rules)
    })
}
