//! Opens whatever was attached, archives within archives included, without touching the disk.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Cursor, Read},
    time::{Duration, Instant},
};

use super::{
    chunks::{self, ErrorSearch, LogSink, Scanned},
    format::{Format, HEAD_BYTES},
    health::Dump,
    log::LogKind,
    objects::starts_like_objects,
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
/// A larger file of objects is scanned only as a log.
const OBJECT_FILE_LIMIT: u64 = 32 << 20;
/// A file within so many folders was chosen by the reporter. One that lies deeper is part of a bundle.
const SHALLOW_FOLDERS: usize = 3;

/// One file of a folder, by its path within it.
pub struct FolderFile<R> {
    pub path: String,
    pub opened: io::Result<R>,
}

/// Scans a log or an archive. What cannot be read becomes a gap, and the rest stands.
pub fn scan(name: &str, mut reader: impl Read, rules: &Rules) -> Scan {
    walk(name, rules, |walk| walk.open(name, &mut reader, 0))
}

/// Scans a folder's files as if they were an archive's.
pub fn scan_folder<R: Read>(
    name: &str,
    files: impl Iterator<Item = FolderFile<R>>,
    rules: &Rules,
) -> Scan {
    walk(name, rules, |walk| {
        for file in files {
            match file.opened {
                Ok(mut reader) => walk.member(name, &file.path, &mut reader, 0)?,
                Err(error) => walk.add_gap(Gap::new(
                    &format!("{name}/{}", file.path),
                    error.kind().to_string(),
                )),
            }
        }
        Ok(())
    })
}

fn walk(name: &str, rules: &Rules, visit: impl FnOnce(&mut Walk) -> io::Result<()>) -> Scan {
    let allowance = Allowance {
        unpacked: Cell::new(0),
        exceeded: Cell::new(false),
        deadline: Instant::now() + TIME_LIMIT,
    };
    let mut found = Found {
        gaps: Vec::new(),
        dump: Dump::new(rules),
        has_text: false,
    };
    let Scanned { mut scan, end } = chunks::scan(rules, |logs| {
        let mut walk = Walk {
            rules,
            logs,
            allowance: &allowance,
            found: &mut found,
            files: 0,
            held: 0,
        };
        if let Err(error) = visit(&mut walk) {
            let mut gap = gap_for(name, &error);
            gap.reason.push_str(", so the rest was not read");
            found.gaps.insert(0, gap);
        }
    });
    scan.gaps = found.gaps;
    scan.has_text = found.has_text;
    found.dump.conclude(&mut scan, end);
    // Containers die and come back all the time in a cluster whose objects are healthy.
    if found.dump.has_objects() && scan.unhealthy.is_empty() {
        for log in &mut scan.errors {
            log.has_failed &= is_shallow(&log.source);
        }
    }
    scan
}

fn is_shallow(path: &str) -> bool {
    path.matches('/').count() <= SHALLOW_FOLDERS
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

/// What a walk finds apart from the logs.
struct Found<'r> {
    gaps: Vec<Gap>,
    dump: Dump<'r>,
    has_text: bool,
}

/// One pass through an attachment and the archives in it.
struct Walk<'a, 'r> {
    rules: &'a Rules,
    logs: &'a mut LogSink,
    allowance: &'a Allowance,
    found: &'a mut Found<'r>,
    files: usize,
    /// The size of the zips that are open.
    held: u64,
}

impl Walk<'_, '_> {
    fn open(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut reader = BufReader::new(reader);
        skip_nuls(&mut reader)?;
        let mut head = Vec::new();
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Ok(());
        }
        let mut reader = head.as_slice().chain(reader);
        match Format::of(&head) {
            Format::Text if starts_like_objects(&head) || self.found.dump.knows_file(path) => {
                self.objects(path, text::decoded(reader))?;
            }
            Format::Text if is_shallow(path) => {
                self.log(path, ErrorSearch::Wide, text::decoded(reader))?
            }
            Format::Text => self.log(path, ErrorSearch::Narrow, text::decoded(reader))?,
            // Screenshots and programs are to be expected in an archive.
            Format::Binary if self.files > 0 => {}
            Format::Binary => self.add_gap(Gap::new(path, "it is not text")),
            Format::OtherArchive => {
                self.add_gap(Gap::new(path, "7z and rar are not read; use zip or tar"))
            }
            _ if depth >= DEPTH_LIMIT => {
                self.add_gap(Gap::new(path, "its archives are nested too deeply"))
            }
            Format::Compressed(compression) => {
                let unpacked = Metered {
                    reader: compression.open(reader)?,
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

    fn log(&mut self, path: &str, search: ErrorSearch, text: impl Read) -> io::Result<()> {
        self.found.has_text = true;
        if self.rules.state_files.is_match(path) {
            self.logs
                .add(path, LogKind::State, ErrorSearch::Nowhere, text)
        } else if self.is_skipped(path) {
            Ok(())
        } else {
            self.logs.add(path, LogKind::Whole, search, text)
        }
    }

    /// Only files inside an archive or a folder are ever skipped.
    fn is_skipped(&self, path: &str) -> bool {
        self.files > 0 && self.rules.skipped_files.is_match(path)
    }

    /// Signatures and fields are looked for in such a file too, but it has no error lines.
    fn objects(&mut self, path: &str, mut text: impl Read) -> io::Result<()> {
        let mut start = Vec::new();
        let read = text
            .by_ref()
            .take(OBJECT_FILE_LIMIT)
            .read_to_end(&mut start);
        if start.len() as u64 == OBJECT_FILE_LIMIT {
            self.add_gap(Gap::new(
                path,
                "only its first 32 MiB were checked for broken objects",
            ));
        }
        if let Err(gap) = self.found.dump.read(path, &String::from_utf8_lossy(&start)) {
            self.add_gap(gap);
        }
        self.log(path, ErrorSearch::Nowhere, start.as_slice().chain(text))?;
        read.map(drop)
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
        let may_hold_objects = regex::regex!(r"(?i-u)\.(?:ya?ml|json)$").is_match(&path);
        if self.is_skipped(&path) && !may_hold_objects && !self.rules.state_files.is_match(&path) {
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
        let gaps = &mut self.found.gaps;
        if gaps.len() < GAP_LIMIT && !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }
}

/// A log that was emptied while its program went on writing starts with a hole.
fn skip_nuls(reader: &mut impl BufRead) -> io::Result<()> {
    loop {
        let nuls = reader
            .fill_buf()?
            .iter()
            .take_while(|&&byte| byte == 0)
            .count();
        if nuls == 0 {
            return Ok(());
        }
        reader.consume(nuls);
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
