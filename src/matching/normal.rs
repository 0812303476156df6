//! The forms of a message that are left without its noise.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::noise::{self, COLOURS, compile};

/// The form that a regex sees: no colour codes or escapes, single spaces, and line breaks kept.
pub fn clean(raw: &[u8]) -> Vec<u8> {
    let mut cleaned = Vec::with_capacity(raw.len());
    let mut at = 0;
    for noise in noise::find(raw) {
        add_cleaned(&mut cleaned, &raw[at..noise.start]);
        at = noise.end;
        add_cleaned(&mut cleaned, noise::meaning(&raw[noise]));
    }
    add_cleaned(&mut cleaned, &raw[at..]);
    cleaned
}

fn add_cleaned(cleaned: &mut Vec<u8>, mut text: &[u8]) {
    while let Some((&byte, rest)) = text.split_first() {
        match byte {
            b'\r' => {}
            b' ' | b'\t' => {
                if !matches!(cleaned.last(), None | Some(b' ' | b'\n')) {
                    cleaned.push(b' ');
                }
            }
            b'"' | b'\'' => {
                trim_end(cleaned, b'\\');
                cleaned.push(byte);
            }
            b'\n' => {
                trim_end(cleaned, b' ');
                cleaned.push(byte);
            }
            _ => cleaned.push(byte),
        }
        // Words with single spaces between them stay as they are, and are copied at once.
        let is_plain = |pair: &&[u8]| (pair[1] > b'\'') | ((pair[1] == b' ') & (pair[0] > b' '));
        let plain = text.windows(2).take_while(is_plain).count();
        cleaned.extend_from_slice(&rest[..plain]);
        text = &rest[plain..];
    }
}

fn trim_end(text: &mut Vec<u8>, byte: u8) {
    while text.last() == Some(&byte) {
        text.pop();
    }
}

/// The text as its author saw it on screen.
pub fn uncoloured(raw: &[u8]) -> String {
    String::from_utf8_lossy(&COLOURS.replace_all(raw, b"")).into_owned()
}

/// Only so much of a line is searched for the signs of an error, and quoted.
const LONGEST_LINE: usize = 2048;

/// What a terminal leaves of a line: the part after its last carriage return, up to a length.
fn last_drawn(line: &[u8]) -> &[u8] {
    let mut parts = line.rsplit(|&byte| byte == b'\r');
    let is_drawn = |part: &&[u8]| {
        COLOURS
            .split(part)
            .any(|text| !text.trim_ascii().is_empty())
    };
    let drawn = parts.find(is_drawn).unwrap_or_default();
    &drawn[..drawn.len().min(LONGEST_LINE)]
}

/// One line as its author saw it on screen.
pub fn on_screen(line: &[u8]) -> String {
    uncoloured(last_drawn(line))
}

/// One line, cleaned, without the time, the host and the unit that a logger put before its message.
pub fn message_of(line: &[u8]) -> Vec<u8> {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        let time =
            r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?\]? ?";
        let journal =
            r"(?:[A-Z][a-z]{2} \d+ [\d:.]+ \S+ [\w.@-]+|(?:\S+ )?[\w.@-]+\[\d+\])(?:\[\d+\])?: ";
        // BuildKit's step and seconds, and the edge of Terraform's boxes.
        let margin = r"#\d+ \d+\.\d+ |\xE2\x94\x82 ";
        compile(&format!("^(?:{time})*(?:{journal})?(?:{margin})?"))
    });
    let mut message = clean(last_drawn(line));
    trim_end(&mut message, b' ');
    let prefix_length = PREFIX.find(&message).map_or(0, |prefix| prefix.end());
    message.drain(..prefix_length);
    message
}
