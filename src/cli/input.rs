//! Tells what a file is: issues as JSON, one report, or a log or archive.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use anyhow::{Context, bail};
use regex::regex;
use serde_json::Value;

use super::gh_export;
use crate::{
    model::Issue,
    report::{
        archive::FolderFile,
        format::{Format, HEAD_BYTES},
        objects::starts_like_objects,
    },
    text,
};

/// A longer text is a log, and is streamed.
const LONGEST_REPORT: u64 = 1 << 20;

pub enum Input {
    Issues(Vec<Issue>),
    Report(String),
    Log(Box<dyn Read>),
}

/// A file whose first bytes have been read, and which can still be read from its start.
struct PeekedFile {
    head: Vec<u8>,
    whole: Box<dyn Read>,
}

impl PeekedFile {
    /// `-` is standard input.
    fn open(path: &Path, head_bytes: u64) -> anyhow::Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let mut rest: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(unreadable)?)
        };
        let mut head = Vec::new();
        rest.by_ref()
            .take(head_bytes)
            .read_to_end(&mut head)
            .with_context(unreadable)?;
        let whole = Box::new(Cursor::new(head.clone()).chain(rest));
        Ok(Self { head, whole })
    }

    /// As much of the start as can be had, once it is no longer compressed.
    fn unpacked_head(&self) -> Vec<u8> {
        let mut head = Vec::new();
        let reader = match self.format() {
            Format::Compressed(compression) => compression.open(self.head.as_slice()),
            _ => Ok(Box::new(self.head.as_slice()) as Box<dyn Read>),
        };
        // Damage is reported when the file itself is read.
        reader
            .and_then(|reader| reader.take(HEAD_BYTES).read_to_end(&mut head))
            .ok();
        head
    }

    fn format(&self) -> Format {
        Format::of(&self.head[..self.head.len().min(HEAD_BYTES as usize)])
    }
}

pub fn read(path: &Path) -> anyhow::Result<Input> {
    let name = path.to_string_lossy().to_lowercase();
    let file = PeekedFile::open(path, LONGEST_REPORT + 1)?;
    if starts_like_objects(&file.unpacked_head()) && !name.ends_with(".md") {
        return Ok(Input::Log(file.whole));
    }
    match name.trim_end_matches(".gz").rsplit_once('.') {
        Some((_, "json" | "jsonl" | "ndjson")) => return Ok(Input::Issues(issues_in(file, path)?)),
        Some((_, "log")) => return Ok(Input::Log(file.whole)),
        _ => {}
    }
    if file.format() != Format::Text {
        return Ok(Input::Log(file.whole));
    }
    let opening = text::read(file.head.as_slice())?;
    Ok(if starts_with_issue(&opening) {
        Input::Issues(parse(path, &text::read(file.whole)?)?)
    } else if file.head.len() as u64 > LONGEST_REPORT {
        Input::Log(file.whole)
    } else {
        Input::Report(opening)
    })
}

/// A log may be JSON Lines too, but has no titles or bodies.
fn starts_with_issue(text: &str) -> bool {
    if !regex!(r#"\A\s*\[?\s*\{\s*"[^"]*"\s*:"#).is_match(text) {
        return false;
    }
    let objects = text.trim_start().trim_start_matches('[');
    let first = serde_json::Deserializer::from_str(objects)
        .into_iter::<Value>()
        .next();
    matches!(first, Some(Ok(value)) if is_issue(&value))
}

fn is_issue(value: &Value) -> bool {
    value.get("title").or(value.get("body")).is_some()
}

/// The files under a folder, in the order of their names. Links are not followed.
pub fn folder_files(folder: &Path) -> impl Iterator<Item = FolderFile<File>> {
    let within = move |path: &Path| {
        path.strip_prefix(folder)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != ".git");
    entries.filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_file() => Some(FolderFile {
            path: within(entry.path()),
            opened: File::open(entry.path()),
        }),
        Ok(_) => None,
        Err(error) => Some(FolderFile {
            path: within(error.path().unwrap_or(folder)),
            opened: Err(error.into()),
        }),
    })
}

/// The issues in a file of JSON or JSON Lines, which may be compressed.
pub fn issues(path: &Path) -> anyhow::Result<Vec<Issue>> {
    issues_in(PeekedFile::open(path, HEAD_BYTES)?, path)
}

fn issues_in(file: PeekedFile, path: &Path) -> anyhow::Result<Vec<Issue>> {
    let json = match file.format() {
        Format::Compressed(compression) => compression.open(file.whole).and_then(text::read),
        _ => text::read(file.whole),
    };
    let json = json.with_context(|| format!("cannot read {}", path.display()))?;
    parse(path, &json)
}

/// The same as a history: oldest first, without pull requests, and with a number for each issue.
pub fn history(path: &Path) -> anyhow::Result<Vec<Issue>> {
    let mut history = issues(path)?;
    put_oldest_first(&mut history);
    for (position, issue) in (1..).zip(&mut history) {
        if issue.number == 0 {
            issue.number = position;
        }
    }
    history.retain(|issue| !issue.is_pull_request());
    Ok(history)
}

fn put_oldest_first(issues: &mut [Issue]) {
    // A transferred issue has a new number and its old date, so either order will do.
    let is_by_number = issues.is_sorted_by(|a, b| a.number < b.number);
    let has_dates = issues.iter().all(Issue::is_dated);
    if is_by_number || (has_dates && issues.is_sorted_by_key(|issue| issue.created_at)) {
        return;
    }
    if has_dates {
        issues.sort_by_key(|issue| (issue.created_at, issue.number));
    } else if issues.iter().all(|issue| issue.number != 0) {
        issues.sort_by_key(|issue| issue.number);
    }
}

fn parse(path: &Path, json: &str) -> anyhow::Result<Vec<Issue>> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
    let mut issues = Vec::new();
    loop {
        let start = json.len() - json[values.byte_offset()..].trim_start().len();
        let place = || {
            format!(
                "{}:{}",
                path.display(),
                json[..start].matches('\n').count() + 1
            )
        };
        let Some(value) = values.next() else {
            return Ok(issues);
        };
        let listed = match value.with_context(|| format!("{}: this is not JSON", place()))? {
            Value::Array(listed) => listed,
            one => vec![one],
        };
        for mut value in listed {
            if !is_issue(&value) {
                bail!("{}: an issue needs a `title` or a `body`", place());
            }
            gh_export::to_rest(&mut value);
            issues.push(serde_path_to_error::deserialize(value).with_context(|| {
                format!(
                    "{}: this is not an issue in the format of GitHub's REST API",
                    place()
                )
            })?);
        }
    }
}
