//! Scans logs of any length in chunks, on several threads, in memory that does not grow with them.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    sync::Arc,
    thread,
};

use crossbeam_channel::{Receiver, Sender};

use super::{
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
const CHUNKS_QUEUED_PER_THREAD: usize = 4;

struct Chunk {
    /// Which of the scan's logs it is from.
    log_number: usize,
    source: Arc<str>,
    kind: LogKind,
    first_line: u64,
    text: Vec<u8>,
    /// The rest of the text is also the start of the next chunk.
    own_bytes: usize,
    is_whole_log: bool,
}

/// Cuts the logs of one scan into chunks, and hands those to the threads.
pub(super) struct LogSink {
    chunks: Sender<Chunk>,
    logs_so_far: usize,
}

impl LogSink {
    /// Whatever was read before an error is still scanned.
    pub fn add(&mut self, source: &str, kind: LogKind, mut reader: impl Read) -> io::Result<()> {
        self.logs_so_far += 1;
        let source: Arc<str> = source.into();
        let mut shared = Vec::new();
        let mut first_line = 1;
        let mut is_first = true;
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
            let own_lines = memchr::memchr_iter(b'\n', &text[..own_bytes]).count() as u64;
            let chunk = Chunk {
                log_number: self.logs_so_far,
                source: source.clone(),
                kind,
                first_line,
                text,
                own_bytes,
                is_whole_log: is_first && is_last,
            };
            is_first = false;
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
            };
            part.scan.read(log, &passage, rules);
            if chunk.is_whole_log {
                part.small_logs.push(chunk.log_number);
            }
            if part.small_logs.len() >= thin_out_at {
                part.thin_out();
                thin_out_at = 2 * part.small_logs.len() + LOGS_BETWEEN_THINNINGS;
            }
        }
        part
    }

    /// Drops the small logs that tell nothing new, so that memory does not grow with the number of files.
    fn thin_out(&mut self) {
        let numbers = std::mem::take(&mut self.small_logs);
        let kept = Log::representatives(numbers.iter().map(|number| &self.logs_by_number[number]));
        for (place, number) in numbers.into_iter().enumerate() {
            if kept.contains(&place) {
                self.small_logs.push(number);
            } else if let Some(log) = self.logs_by_number.remove(&number) {
                self.note_dropped_end(log.end());
            }
        }
    }

    fn note_dropped_end(&mut self, end: Option<Moment>) {
        self.dropped_end = Moment::latest(self.dropped_end.into_iter().chain(end));
    }

    fn merge(&mut self, other: Self) {
        self.note_dropped_end(other.dropped_end);
        self.scan.seen.extend(other.scan.seen);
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

    fn finish(self) -> Scan {
        let mut scan = self.scan;
        scan.logs = Log::judge_endings(
            self.logs_by_number.into_values().collect(),
            self.dropped_end,
        );
        let values = scan.secret_values.clone();
        scan.mask(&values);
        scan
    }
}

/// Scans the logs that `add_logs` hands over, as one bundle.
pub(super) fn scan(rules: &Rules, add_logs: impl FnOnce(&mut LogSink)) -> Scan {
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
        whole.finish()
    })
}
