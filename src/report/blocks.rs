//! Scans logs of any length in blocks, on several threads, in memory that does not grow with them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    io::{self, Read},
    sync::Arc,
    thread,
};

use super::scan::{Kind, Log, Scan};
use crate::rules::Rules;

const BLOCK_BYTES: usize = 256 * 1024;
/// Lines, within so many bytes, that a block shares with the next, for a message that spans the two.
const SHARED_LINES: usize = 9;
const SHARED_BYTES: usize = 16 * 1024;
const MOST_THREADS: usize = 4;

struct Block {
    /// Which of the scan's logs it is from.
    log: usize,
    source: Arc<str>,
    kind: Kind,
    first_line: u64,
    text: Vec<u8>,
    own: usize,
}

/// Takes the logs of one scan.
pub(super) struct Feeder {
    blocks: crossbeam_channel::Sender<Block>,
    logs: usize,
}

impl Feeder {
    /// Whatever was read before an error is still scanned.
    pub fn feed(&mut self, source: &str, kind: Kind, mut reader: impl Read) -> io::Result<()> {
        let source: Arc<str> = source.into();
        let (mut shared, mut first_line) = (Vec::new(), 1);
        self.logs += 1;
        loop {
            let mut text = Vec::with_capacity(BLOCK_BYTES);
            text.append(&mut shared);
            let outcome = reader
                .by_ref()
                .take((BLOCK_BYTES - text.len()) as u64)
                .read_to_end(&mut text);
            let is_last = outcome.is_err() || text.len() < BLOCK_BYTES;
            let own = if is_last {
                text.len()
            } else {
                shared_from(&text)
            };
            shared.extend(&text[own..]);
            let lines = memchr::memchr_iter(b'\n', &text[..own]).count() as u64;
            let block = Block {
                log: self.logs,
                source: source.clone(),
                kind,
                first_line,
                text,
                own,
            };
            self.blocks
                .send(block)
                .map_err(|_| io::Error::other("the scan stopped"))?;
            first_line += lines;
            if is_last {
                return outcome.map(drop);
            }
        }
    }
}

fn shared_from(text: &[u8]) -> usize {
    let earliest = text.len() - SHARED_BYTES;
    let line_starts =
        memchr::memrchr_iter(b'\n', &text[earliest..]).map(|newline| earliest + newline + 1);
    line_starts.take(SHARED_LINES).last().unwrap_or(earliest)
}

/// Scans the logs that `feed` hands over, as one bundle.
pub(super) fn scan(rules: &Rules, feed: impl FnOnce(&mut Feeder)) -> Scan {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (blocks, queue) = crossbeam_channel::bounded::<Block>(4 * threads);
    let work = move || {
        let (mut logs, mut scan) = (BTreeMap::new(), Scan::default());
        for block in &queue {
            let log = logs
                .entry(block.log)
                .or_insert_with(|| Log::new(&block.source, block.kind));
            log.read(rules, &block.text, block.own, block.first_line, &mut scan);
        }
        (logs, scan)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = itertools::repeat_n(work, threads)
            .map(|work| scope.spawn(work))
            .collect();
        feed(&mut Feeder { blocks, logs: 0 });
        let (mut logs, mut scan) = (BTreeMap::<usize, Log>::new(), Scan::default());
        for worker in workers {
            let (found, part) = worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            scan.seen.extend(part.seen);
            scan.secret_values.extend(&part.secret_values);
            scan.shows_subject |= part.shows_subject;
            for (index, log) in found {
                match logs.entry(index) {
                    Entry::Occupied(mut kept) => kept.get_mut().merge(log),
                    Entry::Vacant(free) => drop(free.insert(log)),
                }
            }
        }
        scan.logs = Log::settled(logs.into_values().collect());
        let values = scan.secret_values.clone();
        scan.mask(&values);
        scan
    })
}
