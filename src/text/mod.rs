//! Small tools for text: reading it, wording it, finding words in it, and quoting it safely.

pub mod quote;
pub mod time;
pub mod words;

use std::{hash::Hasher, io::Read};

use sha2::{Digest, Sha256};

/// Wraps a reader so that it yields UTF-8, whatever byte-order mark it starts with.
pub fn decoded(reader: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader)
}

/// Reads a whole text. Bytes that are not UTF-8 become U+FFFD.
pub fn read(reader: impl Read) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    decoded(reader).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A short, stable fingerprint.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// A quick hash. Its values are stored, so it must never change.
pub fn stable_hash(parts: &[&[u8]]) -> u32 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part);
        hasher.write_u8(0);
    }
    let hash = hasher.finish();
    (hash ^ (hash >> 32)) as u32
}

/// At most `limit` characters, with an ellipsis where some were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// Stands where `clip_middle` has left something out.
pub const CUT: &str = " … ";

/// The first `start` characters and the last `end`, if there is enough between them to leave out.
pub fn clip_middle(text: &str, start: usize, end: usize) -> String {
    let length = text.chars().count();
    if length <= start + CUT.chars().count() + end {
        return text.to_owned();
    }
    let first: String = text.chars().take(start).collect();
    let last: String = text.chars().skip(length - end).collect();
    format!("{}{CUT}{}", first.trim_end(), last.trim_start())
}

/// "1 issue", "2 issues".
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else {
        format!("{number} {noun}s")
    }
}

/// "a", "a and b", "a, b and c".
pub fn list<S: AsRef<str>>(items: &[S]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Whether `names` holds `name`. GitHub ignores case in logins and labels.
pub fn has_name<S: AsRef<str>>(names: impl IntoIterator<Item = S>, name: &str) -> bool {
    names
        .into_iter()
        .any(|other| other.as_ref().eq_ignore_ascii_case(name))
}

/// Adds a name to a list, unless it is there in any letter case.
pub fn add_name(names: &mut Vec<String>, name: &str) {
    if !has_name(&*names, name) {
        names.push(name.into());
    }
}

/// What the first of a regex's groups took that took anything.
pub fn first_group<'t>(captures: &regex::Captures<'t>) -> Option<&'t str> {
    let group = captures.iter().skip(1).flatten().next()?;
    Some(group.as_str())
}

/// The stem, or if that is taken, the first free one of `stem-2`, `stem-3` and so on.
pub fn unused_id(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut id = stem.to_owned();
    let mut number = 1;
    while is_taken(&id) {
        number += 1;
        id = format!("{stem}-{number}");
    }
    id
}
