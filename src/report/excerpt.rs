//! The piece of a matched line that a comment quotes.

use std::ops::Range;

use regex::regex;

use super::secrets;
use crate::{
    matching::{pattern::Match, squeezed::SqueezedText, squeezer::squeeze},
    rules::Rules,
};

const EXCERPT_BYTES: usize = 240;
/// How much is shown before the match: half of the room that it leaves, within these bounds.
const LEAST_BEFORE: usize = 40;
const MOST_BEFORE: usize = 130;
/// A match's opening is this many of its first bytes. It is found again in its line to within as many.
const OPENING_BYTES: usize = 16;
/// How far a cut is moved so that it falls between words.
const WORD_REACH: usize = 20;

/// The matched line, without secrets, and cut down to the part around the match.
pub fn excerpt(squeezed: &SqueezedText, found: &Match, rules: &Rules) -> String {
    let line = quotable_line(&squeezed.lines_around(&found.span), rules);
    if line.len() <= EXCERPT_BYTES {
        return line;
    }
    // Masking has moved the offsets, so the match is found again: whole, or by its opening if part of it is masked.
    let matched = &squeezed.bytes()[found.span.clone()];
    let opening = &matched[..matched.len().min(OPENING_BYTES)];
    let start = last_place_of(matched, &line).or_else(|| last_place_of(opening, &line));
    let window = window_around(&line, start.unwrap_or(0), matched.len());
    let window = between_words(&line, window);

    let mut excerpt = line[window.clone()].trim().to_owned();
    if window.start > 0 {
        excerpt.insert(0, '…');
    }
    if window.end < line.len() {
        excerpt.push('…');
    }
    excerpt
}

/// The lines as one, without secrets or the Markdown that quoted them.
fn quotable_line(lines: &str, rules: &Rules) -> String {
    let scrubbed = secrets::scrubbed(lines.trim_matches([' ', '>', '\t', '\r', '\n']), rules);
    let joined = regex!(r"[ \t\r]*\n[> \t]*|^```|```$").replace_all(&scrubbed, " ");
    joined.trim().into()
}

/// Roughly where a squeezed text starts in a line that is not squeezed. A line's last match is the one that is quoted.
fn last_place_of(squeezed_text: &[u8], line: &str) -> Option<usize> {
    let comes_after = |&start: &usize| {
        memchr::memmem::find(&squeeze(&line.as_bytes()[start..]), squeezed_text).is_some()
    };
    let starts: Vec<usize> = (0..line.len()).step_by(OPENING_BYTES).collect();
    let last = starts.partition_point(comes_after).checked_sub(1)?;
    Some(starts[last] + OPENING_BYTES)
}

/// `EXCERPT_BYTES` of the line, with the match near their middle. `near_start` is a little after the match's start.
fn window_around(line: &str, near_start: usize, match_length: usize) -> Range<usize> {
    let before = (EXCERPT_BYTES.saturating_sub(match_length) / 2).clamp(LEAST_BEFORE, MOST_BEFORE);
    let latest_start = line.len() - EXCERPT_BYTES;
    let start = line.floor_char_boundary(near_start.saturating_sub(before).min(latest_start));
    start..line.floor_char_boundary(start + EXCERPT_BYTES)
}

/// Narrows a window so that its cuts fall between words or fields, where there is such a place near.
fn between_words(line: &str, mut window: Range<usize>) -> Range<usize> {
    let is_gap = |at: &usize| matches!(line.as_bytes().get(*at), Some(b' ' | b',') | None);
    if window.start > 0
        && let Some(gap) = (window.start..window.start + WORD_REACH).find(is_gap)
    {
        window.start = gap + 1;
    }
    if let Some(gap) = (window.end - WORD_REACH..=window.end).rfind(is_gap) {
        window.end = gap;
    }
    window
}
