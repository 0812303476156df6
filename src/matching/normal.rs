//! What terminals, JSON and editors add to a message, and the forms of it that are left without them.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Colour codes: whole, spelled out, or with the escape byte lost on the way.
const COLOUR: &str = r"(?:\x1b|\^\[|\xEF\xBF\xBD|\\u001[bB]|\\033|\\x1[bB])\[[0-9;?]*[A-Za-z]|\[(?:0|00|1|01|3[0-9])(?:m|;[0-9;]*m)";
/// The escapes of JSON and HTML, and typographic spaces and quotes.
const ESCAPES: &str =
    r"\\[nrt]|\\u00[0-9a-fA-F]{2}|&(?:lt|gt|amp|quot|#39);|\xC2\xA0|\xE2\x80[\x8B\x98\x99\x9C\x9D]";

pub(super) static NOISE: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("{COLOUR}|{ESCAPES}")));
static COLOURS: LazyLock<Regex> = LazyLock::new(|| compile(COLOUR));

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid built-in regex")
}

/// The character that a piece of noise stands for, if any.
fn meaning(noise: &[u8]) -> &'static [u8] {
    match noise {
        br"\n" | br"\r" | br"\t" | b"\xC2\xA0" => b" ",
        br"\u003c" | b"&lt;" => b"<",
        br"\u003e" | b"&gt;" => b">",
        br"\u0026" | b"&amp;" => b"&",
        br"\u0022" | b"&quot;" | b"\xE2\x80\x9C" | b"\xE2\x80\x9D" => b"\"",
        br"\u0027" | b"&#39;" | b"\xE2\x80\x98" | b"\xE2\x80\x99" => b"'",
        _ => b"",
    }
}

/// The form that a regex sees: no colour codes or escapes, single spaces, and line breaks kept.
pub fn clean(raw: &[u8]) -> Vec<u8> {
    let text = NOISE.replace_all(raw, |noise: &Captures| meaning(&noise[0]));
    let mut cleaned = Vec::with_capacity(text.len());
    for &byte in text.iter() {
        match byte {
            b'\r' => {}
            b' ' | b'\t' => {
                if !matches!(cleaned.last(), None | Some(b' ' | b'\n')) {
                    cleaned.push(b' ');
                }
            }
            b'"' | b'\'' => {
                trim_end(&mut cleaned, b'\\');
                cleaned.push(byte);
            }
            b'\n' => {
                trim_end(&mut cleaned, b' ');
                cleaned.push(byte);
            }
            _ => cleaned.push(byte),
        }
    }
    cleaned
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
