//! Noise is what terminals, JSON and editors add to a message: colour codes, escapes and typographic signs.

use std::{ops::Range, sync::LazyLock};

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use regex::bytes::Regex;

/// Colour codes: whole, spelled out, or with the escape byte lost on the way.
const COLOUR: &str = r"(?:\x1b|\^\[|\xEF\xBF\xBD|\\u001[bB]|\\033|\\x1[bB])\[[0-9;?]*[A-Za-z]|\[(?:0|00|1|01|3[0-9])(?:m|;[0-9;]*m)";
/// A terminal's short codes, which choose a character set or a keypad mode, or save the cursor. `tput` prints them.
const TERMINAL_CODE: &str = r"\x1b(?:[()][0AB]|[=>78])";
/// The escapes of JSON and HTML, and typographic spaces and quotes.
const ESCAPES: &str =
    r"\\[nrt]|\\u00[0-9a-fA-F]{2}|&(?:lt|gt|amp|quot|#39);|\xC2\xA0|\xE2\x80[\x8B\x98\x99\x9C\x9D]";

pub(super) static COLOURS: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("{COLOUR}|{TERMINAL_CODE}")));
static NOISE_AT_START: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"\A(?:{})", any_noise())));

const LANES: usize = 64;
/// Whether noise may start at a place shows in the three bytes after it.
const WINDOW: usize = LANES + 3;

fn any_noise() -> String {
    format!("{COLOUR}|{TERMINAL_CODE}|{ESCAPES}")
}

pub(super) fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid built-in regex")
}

/// The character that a piece of noise stands for, if any.
pub(super) fn meaning(noise: &[u8]) -> &'static [u8] {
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

/// The place of each piece of noise, in order. The regex runs only where one may start, which in most logs is
/// almost nowhere.
pub(super) fn find(raw: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut last_end = 0;
    dispatch!(Level::new(), simd => {
        for window_start in (0..raw.len()).step_by(LANES) {
            let mut starts = possible_starts(simd, &raw[window_start..]);
            while starts != 0 {
                let start = window_start + starts.trailing_zeros() as usize;
                starts &= starts - 1;
                if start >= last_end && let Some(noise) = NOISE_AT_START.find(&raw[start..]) {
                    last_end = start + noise.len();
                    found.push(start..last_end);
                }
            }
        }
    });
    found
}

/// One bit for each of the first `LANES` bytes at which noise may start. It must be inlined to get the
/// instructions that `dispatch!` has chosen.
#[inline(always)]
fn possible_starts<S: Simd>(simd: S, text: &[u8]) -> u64 {
    let mut padded = [b' '; WINDOW];
    let window = text.first_chunk().unwrap_or_else(|| {
        padded[..text.len()].copy_from_slice(text);
        &padded
    });
    let first = u8x64::from_slice(simd, &window[..LANES]);
    let second = u8x64::from_slice(simd, &window[1..][..LANES]);
    let third = u8x64::from_slice(simd, &window[2..][..LANES]);
    let fourth = u8x64::from_slice(simd, &window[3..][..LANES]);

    // Logs are full of `\"` and of `[1234]`, which are no noise.
    let may_be_escape = first.simd_eq(b'\\') & second.simd_ne(b'"') & second.simd_ne(b'\\');
    let ends_number =
        third.simd_eq(b'm') | third.simd_eq(b';') | fourth.simd_eq(b'm') | fourth.simd_eq(b';');
    let may_be_colour = first.simd_eq(b'[') & second.simd_le(b'3') & ends_number;
    let mut may_start = may_be_escape | may_be_colour;
    for &byte in b"\x1b^&\xC2\xE2\xEF" {
        may_start |= first.simd_eq(byte);
    }
    may_start.to_bitmask()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, string::bytes_regex, test_runner::RngSeed};

    use super::*;

    fn piece() -> impl Strategy<Value = Vec<u8>> {
        let noise = bytes_regex(&format!("(?-u){}", any_noise())).unwrap();
        let near_noise = bytes_regex(r#"[\[\\"013;mnu &^]{0,20}"#).unwrap();
        prop_oneof![noise, near_noise]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_noise_is_skipped(pieces in vec(piece(), 0..30)) {
            static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| compile(&any_noise()));
            let raw = pieces.concat();
            let expected: Vec<_> = ANYWHERE.find_iter(&raw).map(|noise| noise.range()).collect();
            prop_assert_eq!(find(&raw), expected);
        }
    }
}
