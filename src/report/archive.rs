//! Opens whatever was attached, archives within archives included, without touching the disk.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
    time::{Duration, Instant},
};

use super::{
    blocks::{self, Feeder},
    scan::{Gap, Kind, Scan},
    secrets,
};
use crate::{rules::Rules, text};

pub const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The one reason for a gap that may be gone the next time.
pub const DOWNLOAD_FAILED: &str = "the download failed";
const UNPACKED_LIMIT: u64 = 1 << 30;
/// A zip's directory is at its end, so zips that are open at once are held in memory.
const HELD_LIMIT: u64 = 50 << 20;
/// A `.tar.gz` takes two levels.
const DEPTH_LIMIT: usize = 8;
const FILE_LIMIT: usize = 100_000;
const NAME_LIMIT: u64 = 4096;
const GAP_LIMIT: usize = 10;
pub const HEAD_BYTES: u64 = 512;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Gzip,
    Tar,
    Zip,
    OtherArchive,
    Binary,
}

impl Format {
    /// By the first `HEAD_BYTES`, since names lie.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0x1F, 0x8B, ..] => Self::Gzip,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xFD, b'7', b'z', b'X', b'Z', ..]
            | [0x28, 0xB5, 0x2F, 0xFD, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]
            | [b'7', b'z', 0xBC, 0xAF, ..]
            | [b'R', b'a', b'r', b'!', 0x1A, ..] => Self::OtherArchive,
            _ if head.get(257..262) == Some(b"ustar") && head.contains(&0) => Self::Tar,
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Self::Text,
            _ if memchr::memchr_iter(0, head).count() > 2 => Self::Binary,
            _ => Self::Text,
        }
    }
}

/// Scans a log or an archive. What cannot be read becomes a gap, and the rest stands.
pub fn scan(name: &str, mut reader: impl Read, rules: &Rules) -> Scan {
    let budget = Budget {
        unpacked: Cell::new(0),
        exceeded: Cell::new(false),
        deadline: Instant::now() + TIME_LIMIT,
    };
    let mut gaps = Vec::new();
    let scan = blocks::scan(rules, |feeder| {
        let mut walk = Walk {
            rules,
            feeder,
            budget: &budget,
            gaps: &mut gaps,
            files: 0,
            held: 0,
        };
        if let Err(error) = walk.open(name, &mut reader, 0) {
            gaps.insert(
                0,
                Gap {
                    source: name.into(),
                    reason: format!("it was cut short: {}", cause(&error)),
                },
            );
        }
    });
    Scan { gaps, ..scan }
}

fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => error.to_string(),
        io::ErrorKind::UnexpectedEof => "it ends too early".into(),
        io::ErrorKind::TimedOut => DOWNLOAD_FAILED.into(),
        _ => "it is damaged".into(),
    }
}

/// The error for a limit that was passed; its text is shown to the reporter.
pub fn over_limit(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, what.into())
}

struct Budget {
    unpacked: Cell<u64>,
    exceeded: Cell<bool>,
    deadline: Instant,
}

impl Budget {
    fn require(&self, holds: bool, otherwise: &str) -> io::Result<()> {
        self.exceeded.set(self.exceeded.get() || !holds);
        if holds {
            Ok(())
        } else {
            Err(over_limit(otherwise))
        }
    }
}

/// A decompressor's output, charged to the budget.
struct Metered<'a, R>(R, &'a Budget);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(reader, budget) = self;
        budget.require(
            budget.unpacked.get() <= UNPACKED_LIMIT,
            "it unpacks to over 1 GiB",
        )?;
        budget.require(
            Instant::now() < budget.deadline,
            "it took over a minute to read",
        )?;
        let length = reader.read(buffer)?;
        budget.unpacked.set(budget.unpacked.get() + length as u64);
        Ok(length)
    }
}

struct Walk<'a> {
    rules: &'a Rules,
    feeder: &'a mut Feeder,
    budget: &'a Budget,
    gaps: &'a mut Vec<Gap>,
    files: usize,
    held: u64,
}

impl Walk<'_> {
    fn open(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut head = Vec::new();
        reader.take(HEAD_BYTES).read_to_end(&mut head)?;
        let format = Format::of(&head);
        let mut reader = head.as_slice().chain(reader);
        match format {
            _ if head.is_empty() => {}
            Format::Text => {
                let kind = if self.rules.state_files.is_match(path) {
                    Kind::State
                } else {
                    Kind::Whole
                };
                self.feeder.feed(path, kind, text::decoded(reader))?;
            }
            Format::Binary if depth > 1 => {}
            Format::Binary => self.gap(path, "it is not text"),
            Format::OtherArchive => self.gap(path, "only gzip, tar and zip archives are read"),
            _ if depth >= DEPTH_LIMIT => self.gap(path, "its archives are nested too deeply"),
            Format::Gzip => {
                let unpacked = Metered(flate2::read::MultiGzDecoder::new(reader), self.budget);
                self.open(
                    path,
                    &mut BufReader::with_capacity(1 << 17, unpacked),
                    depth + 1,
                )?;
            }
            Format::Tar => self.tar(path, &mut reader, depth)?,
            Format::Zip => self.zip(path, &mut reader, depth)?,
        }
        Ok(())
    }

    /// Entries are taken raw, because the library would read a long name of any size into memory.
    fn tar(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut long_name = None;
        for entry in tar::Archive::new(reader).entries()?.raw(true) {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            if kind.is_gnu_longname() || kind.is_pax_local_extensions() {
                let mut data = Vec::new();
                entry.take(NAME_LIMIT).read_to_end(&mut data)?;
                let pax_path = tar::PaxExtensions::new(&data)
                    .map_while(Result::ok)
                    .find(|pair| pair.key() == Ok("path"));
                long_name = if kind.is_gnu_longname() {
                    Some(data)
                } else {
                    pax_path.map(|pair| pair.value_bytes().to_vec())
                };
                continue;
            }
            let name = long_name
                .take()
                .unwrap_or_else(|| entry.path_bytes().into_owned());
            if kind.is_file() {
                self.member(path, &String::from_utf8_lossy(&name), &mut entry, depth)?;
            }
        }
        Ok(())
    }

    fn zip(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut bytes = Vec::new();
        let size = reader
            .take(HELD_LIMIT - self.held + 1)
            .read_to_end(&mut bytes)? as u64;
        if self.held + size > HELD_LIMIT {
            return Err(over_limit("a zip may hold 50 MiB; a .tar.gz may be larger"));
        }
        let entries = memchr::memmem::find_iter(&bytes, b"PK\x01\x02").count();
        self.budget
            .require(entries <= FILE_LIMIT, "it holds over 100,000 files")?;
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        self.held += size;
        for index in 0..archive.len() {
            match archive.by_index(index) {
                Ok(file) => {
                    let name = String::from_utf8_lossy(file.name_raw()).into_owned();
                    self.member(path, &name, &mut Metered(file, self.budget), depth)?;
                }
                Err(_) => self.gap(
                    path,
                    "some of its files are encrypted or packed in an unusual way",
                ),
            }
        }
        self.held -= size;
        Ok(())
    }

    /// One damaged file costs only itself; a spent budget ends the whole scan.
    fn member(
        &mut self,
        archive: &str,
        name: &str,
        reader: &mut dyn Read,
        depth: usize,
    ) -> io::Result<()> {
        self.files += 1;
        self.budget
            .require(self.files <= FILE_LIMIT, "it holds over 100,000 files")?;
        let name = text::clip(name.trim_end_matches('\0').trim_start_matches("./"), 500);
        let path = format!("{archive}/{}", secrets::redact(&name, self.rules).text);
        if self.rules.skipped_files.is_match(&path) && !self.rules.state_files.is_match(&path) {
            return Ok(());
        }
        match self.open(&path, reader, depth + 1) {
            Err(error) if !self.budget.exceeded.get() => self.gap(&path, &cause(&error)),
            outcome => outcome?,
        }
        Ok(())
    }

    fn gap(&mut self, source: &str, reason: &str) {
        let gap = Gap {
            source: source.into(),
            reason: reason.into(),
        };
        if self.gaps.len() < GAP_LIMIT && !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }
}
