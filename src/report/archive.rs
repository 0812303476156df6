//! Opens whatever was attached, archives within archives included, without touching the disk.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
    time::{Duration, Instant},
};

use super::{
    chunks::{self, LogSink},
    log::LogKind,
    scan::{Gap, Scan},
    secrets,
};
use crate::{rules::Rules, text};

pub const TIME_LIMIT: Duration = Duration::from_secs(60);

const UNPACKED_LIMIT: u64 = 1 << 30;
/// A zip's directory is at its end, so zips that are open at once are held in memory.
const HELD_LIMIT: u64 = 50 << 20;
/// A `.tar.gz` takes two levels.
const DEPTH_LIMIT: usize = 8;
const FILE_LIMIT: usize = 100_000;
const NAME_LIMIT: u64 = 4096;
const GAP_LIMIT: usize = 10;
const LONGEST_SHOWN_NAME: usize = 500;
const UNPACKING_BUFFER: usize = 128 * 1024;
/// Each file of a zip has one such record in its directory.
const ZIP_ENTRY_MARK: &[u8] = b"PK\x01\x02";
/// Where a tar's header says that it is one.
const TAR_MARK: std::ops::Range<usize> = 257..262;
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
            // xz, zstd, bzip2, 7z and rar.
            [0xFD, b'7', b'z', b'X', b'Z', ..]
            | [0x28, 0xB5, 0x2F, 0xFD, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]
            | [b'7', b'z', 0xBC, 0xAF, ..]
            | [b'R', b'a', b'r', b'!', 0x1A, ..] => Self::OtherArchive,
            _ if head.get(TAR_MARK) == Some(b"ustar") && head.contains(&0) => Self::Tar,
            // UTF-16 is full of NULs.
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Self::Text,
            _ if memchr::memchr_iter(0, head).count() > 2 => Self::Binary,
            _ => Self::Text,
        }
    }
}

/// Scans a log or an archive. What cannot be read becomes a gap, and the rest stands.
pub fn scan(name: &str, mut reader: impl Read, rules: &Rules) -> Scan {
    let allowance = Allowance {
        unpacked: Cell::new(0),
        exceeded: Cell::new(false),
        deadline: Instant::now() + TIME_LIMIT,
    };
    let mut gaps = Vec::new();
    let mut scan = chunks::scan(rules, |logs| {
        let mut walk = Walk {
            rules,
            logs,
            allowance: &allowance,
            gaps: &mut gaps,
            files: 0,
            held: 0,
        };
        if let Err(error) = walk.open(name, &mut reader, 0) {
            let mut gap = gap_for(name, &error);
            gap.reason.insert_str(0, "it was cut short: ");
            gaps.insert(0, gap);
        }
    });
    scan.gaps = gaps;
    scan
}

pub fn gap_for(source: &str, error: &io::Error) -> Gap {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => Gap::new(source, error.to_string()),
        io::ErrorKind::UnexpectedEof => Gap::new(source, "it ends too early"),
        io::ErrorKind::ConnectionAborted => Gap {
            is_temporary: true,
            ..Gap::new(source, "the download failed")
        },
        _ => Gap::new(source, "it is damaged"),
    }
}

/// The error for a download that another try may complete.
pub fn download_failed() -> io::Error {
    io::ErrorKind::ConnectionAborted.into()
}

/// The error for a limit that was passed; its text is shown to the reporter.
pub fn over_limit(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, what.into())
}

/// What one scan may still spend.
struct Allowance {
    unpacked: Cell<u64>,
    exceeded: Cell<bool>,
    deadline: Instant,
}

impl Allowance {
    /// Ends the whole scan, for this reason.
    fn exceed(&self, reason: &str) -> io::Error {
        self.exceeded.set(true);
        over_limit(reason)
    }

    fn check_file_count(&self, files: usize) -> io::Result<()> {
        if files > FILE_LIMIT {
            return Err(self.exceed("it holds over 100,000 files"));
        }
        Ok(())
    }
}

/// A decompressor's output, charged to the allowance.
struct Metered<'a, R> {
    reader: R,
    allowance: &'a Allowance,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let allowance = self.allowance;
        if allowance.unpacked.get() > UNPACKED_LIMIT {
            return Err(allowance.exceed("it unpacks to over 1 GiB"));
        }
        if Instant::now() >= allowance.deadline {
            return Err(allowance.exceed("it took over a minute to read"));
        }
        let length = self.reader.read(buffer)?;
        allowance
            .unpacked
            .set(allowance.unpacked.get() + length as u64);
        Ok(length)
    }
}

/// One pass through an attachment and the archives in it.
struct Walk<'a> {
    rules: &'a Rules,
    logs: &'a mut LogSink,
    allowance: &'a Allowance,
    gaps: &'a mut Vec<Gap>,
    files: usize,
    /// The size of the zips that are open.
    held: u64,
}

impl Walk<'_> {
    fn open(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut head = Vec::new();
        reader.take(HEAD_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Ok(());
        }
        let mut reader = head.as_slice().chain(reader);
        match Format::of(&head) {
            Format::Text => {
                let kind = if self.rules.state_files.is_match(path) {
                    LogKind::State
                } else {
                    LogKind::Whole
                };
                self.logs.add(path, kind, text::decoded(reader))?;
            }
            // Deep in a bundle, binary files are to be expected.
            Format::Binary if depth > 1 => {}
            Format::Binary => self.add_gap(Gap::new(path, "it is not text")),
            Format::OtherArchive => {
                self.add_gap(Gap::new(path, "only gzip, tar and zip archives are read"))
            }
            _ if depth >= DEPTH_LIMIT => {
                self.add_gap(Gap::new(path, "its archives are nested too deeply"))
            }
            Format::Gzip => {
                let unpacked = Metered {
                    reader: flate2::read::MultiGzDecoder::new(reader),
                    allowance: self.allowance,
                };
                self.open(
                    path,
                    &mut BufReader::with_capacity(UNPACKING_BUFFER, unpacked),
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
        // A long name comes in an entry of its own, before the file's.
        let mut long_name = None;
        for entry in tar::Archive::new(reader).entries()?.raw(true) {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            if kind.is_gnu_longname() {
                long_name = Some(read_name_entry(entry)?);
            } else if kind.is_pax_local_extensions() {
                long_name = pax_path(&read_name_entry(entry)?);
            } else {
                let name = long_name
                    .take()
                    .unwrap_or_else(|| entry.path_bytes().into_owned());
                if kind.is_file() {
                    self.member(path, &String::from_utf8_lossy(&name), &mut entry, depth)?;
                }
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
        self.allowance
            .check_file_count(memchr::memmem::find_iter(&bytes, ZIP_ENTRY_MARK).count())?;
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        self.held += size;
        for index in 0..archive.len() {
            match archive.by_index(index) {
                Ok(file) => {
                    let name = String::from_utf8_lossy(file.name_raw()).into_owned();
                    self.member(
                        path,
                        &name,
                        &mut Metered {
                            reader: file,
                            allowance: self.allowance,
                        },
                        depth,
                    )?;
                }
                Err(_) => self.add_gap(Gap::new(
                    path,
                    "some of its files are encrypted or packed in an unusual way",
                )),
            }
        }
        self.held -= size;
        Ok(())
    }

    /// One damaged file costs only itself; a spent allowance ends the whole scan.
    fn member(
        &mut self,
        archive: &str,
        name: &str,
        reader: &mut dyn Read,
        depth: usize,
    ) -> io::Result<()> {
        self.files += 1;
        self.allowance.check_file_count(self.files)?;
        let name = text::clip(
            name.trim_end_matches('\0').trim_start_matches("./"),
            LONGEST_SHOWN_NAME,
        );
        let path = format!("{archive}/{}", secrets::redact(&name, self.rules).text);
        if self.rules.skipped_files.is_match(&path) && !self.rules.state_files.is_match(&path) {
            return Ok(());
        }
        if let Err(error) = self.open(&path, reader, depth + 1) {
            if self.allowance.exceeded.get() {
                return Err(error);
            }
            self.add_gap(gap_for(&path, &error));
        }
        Ok(())
    }

    fn add_gap(&mut self, gap: Gap) {
        if self.gaps.len() < GAP_LIMIT && !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }
}

fn read_name_entry(entry: impl Read) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    entry.take(NAME_LIMIT).read_to_end(&mut data)?;
    Ok(data)
}

fn pax_path(extensions: &[u8]) -> Option<Vec<u8>> {
    let mut pairs = tar::PaxExtensions::new(extensions).map_while(Result::ok);
    let path = pairs.find(|pair| pair.key() == Ok("path"))?;
    Some(path.value_bytes().to_vec())
}
