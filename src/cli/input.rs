//! Tells what a file is: issues as JSON, one report, or a log or archive.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use anyhow::{Context, bail};
use serde_json::Value;

use regex::regex;

use crate::{
    report::archive::{Format, HEAD_BYTES},
    text,
    thread::Issue,
};

/// A longer text is a log, and is streamed.
const LONGEST_REPORT: u64 = 1 << 20;

pub enum Input {
    Issues(Vec<Issue>),
    Report(String),
    Log(Box<dyn Read>),
}

/// The file's first bytes, and a reader of all of it. `-` is standard input.
fn open(path: &Path, head_bytes: u64) -> anyhow::Result<(Vec<u8>, Box<dyn Read>)> {
    let peek = || {
        let mut reader: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut head = Vec::new();
        reader.by_ref().take(head_bytes).read_to_end(&mut head)?;
        io::Result::Ok((
            head.clone(),
            Box::new(Cursor::new(head).chain(reader)) as Box<dyn Read>,
        ))
    };
    peek().with_context(|| format!("cannot read {}", path.display()))
}

fn format_of(head: &[u8]) -> Format {
    Format::of(&head[..head.len().min(HEAD_BYTES as usize)])
}

pub fn read(path: &Path) -> anyhow::Result<Input> {
    let name = path.to_string_lossy().to_lowercase();
    let is_named = |endings: &[&str]| {
        endings
            .iter()
            .any(|ending| name.trim_end_matches(".gz").ends_with(ending))
    };
    if is_named(&[".json", ".jsonl", ".ndjson"]) {
        return issues(path).map(Input::Issues);
    }
    if is_named(&[".log"]) {
        return Ok(Input::Log(open(path, 1)?.1));
    }
    let (head, reader) = open(path, LONGEST_REPORT + 1)?;
    if format_of(&head) != Format::Text {
        return Ok(Input::Log(reader));
    }
    let opening = text::read(head.as_slice())?;
    let is_json = regex!(r#"\A\s*\[?\s*\{\s*"[^"]*"\s*:"#).is_match(&opening);
    // A log may be JSON Lines too, but has no titles or bodies.
    let first = || {
        serde_json::Deserializer::from_str(opening.trim_start().trim_start_matches('['))
            .into_iter::<Value>()
            .next()
    };
    Ok(match is_json.then(first).flatten() {
        Some(Ok(first)) if is_issue(&first) => Input::Issues(parse(path, &text::read(reader)?)?),
        _ if head.len() as u64 > LONGEST_REPORT => Input::Log(reader),
        _ => Input::Report(opening),
    })
}

fn is_issue(value: &Value) -> bool {
    value.get("title").or(value.get("body")).is_some()
}

/// The issues in a file of JSON or JSON Lines, which may be gzipped.
pub fn issues(path: &Path) -> anyhow::Result<Vec<Issue>> {
    let (head, reader) = open(path, HEAD_BYTES)?;
    let json = if format_of(&head) == Format::Gzip {
        text::read(flate2::read::MultiGzDecoder::new(reader))
    } else {
        text::read(reader)
    };
    parse(
        path,
        &json.with_context(|| format!("cannot read {}", path.display()))?,
    )
}

/// The same as a history: without pull requests, and with a number for each issue.
pub fn history(path: &Path) -> anyhow::Result<Vec<Issue>> {
    let numbered = |(position, issue): (i64, Issue)| Issue {
        number: if issue.number == 0 {
            position
        } else {
            issue.number
        },
        ..issue
    };
    Ok((1..)
        .zip(issues(path)?)
        .map(numbered)
        .filter(|issue| issue.pull_request.is_none())
        .collect())
}

fn parse(path: &Path, json: &str) -> anyhow::Result<Vec<Issue>> {
    let (mut values, mut issues) = (
        serde_json::Deserializer::from_str(json).into_iter::<Value>(),
        Vec::new(),
    );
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
        for value in listed {
            if !is_issue(&value) {
                bail!("{}: an issue needs a `title` or a `body`", place());
            }
            issues.push(serde_path_to_error::deserialize(value).with_context(|| {
                format!("{}: this is not an issue in GitHub's REST shape", place())
            })?);
        }
    }
}
