//! Which lines of a text are errors, and how telling each is, by the rules' signs alone.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    matching::{normal::message_of, squeezed::SqueezedText},
    rules::{Rules, errors::Sign},
};

pub const MOST_ERRORS: usize = 10;
/// A line with this strength is an exception, a compiler's error or the like.
pub const GRAVE: i32 = 7;
/// A line with this strength calls itself an error.
pub const STRONG: i32 = 6;
/// A line with this strength only has an error's words, such as "not found".
pub const WEAK: i32 = 3;
const FEWEST_POINTS: i32 = 2;
/// An error within so many lines before the run's exit is likely its reason, and gets these points for that.
pub const LINES_BEFORE_EXIT: u64 = 30;
const BEFORE_EXIT_POINTS: i32 = 2;
/// What an error loses for each better one of its kind, so that the first few are not all alike.
const SAME_KIND_PENALTY: i32 = 2;
/// How far after a heading its first line may stand.
const NEXT_LINE_REACH: u64 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct ErrorLine {
    pub line: u64,
    pub text: String,
    /// What the line's own wording is worth: its best sign, less those against it.
    pub strength: i32,
    /// The same with its other signs and its surroundings. Errors are ranked by these.
    pub points: i32,
    /// A program surely wrote it. A person's sentence about a failure is no clear error.
    pub is_clear: bool,
    /// The index of its best sign.
    kind: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Program,
    Person,
}

/// What the signs say of a text. Its lines are counted from 0, and have no text yet.
#[derive(Default)]
pub struct Marks {
    /// In the text's order.
    pub errors: Vec<ErrorLine>,
    /// The last line which shows that a run has failed.
    pub last_stop: Option<u64>,
    pub last_success: Option<u64>,
}

/// A line, with the indices of the signs that it shows.
struct SignedLine {
    line: u64,
    signs: Vec<usize>,
}

/// `voice` tells who wrote each line.
pub fn mark(text: &[u8], voice: impl Fn(u64) -> Voice, rules: &Rules) -> Marks {
    let signs = &rules.errors.signs;
    let mut marks = Marks::default();
    let mut exits = Vec::new();
    // The line of the last sign that points to the next line, and its points.
    let mut heading_line = 0;
    let mut heading_points = 0;
    for SignedLine { line, signs: shown } in signed_lines(text, &voice, rules) {
        let mut error = weigh(line, &shown, signs);
        if line <= heading_line + NEXT_LINE_REACH {
            error.points += heading_points;
        }
        error.is_clear = error.strength >= STRONG || voice(line) == Voice::Program;
        heading_line = line;
        heading_points = 0;
        for spec in shown.iter().map(|&sign| &signs[sign].spec) {
            heading_points = heading_points.max(spec.next.into());
            if spec.stops {
                marks.last_stop = Some(line);
            }
            if spec.succeeds {
                marks.last_success = Some(line);
            }
            if spec.stops && spec.points < 0 {
                exits.push(line);
            }
        }
        if error.points >= FEWEST_POINTS {
            marks.errors.push(error);
        }
    }
    for error in &mut marks.errors {
        let next_exit = exits.get(exits.partition_point(|&exit| exit <= error.line));
        if next_exit.is_some_and(|exit| exit - error.line <= LINES_BEFORE_EXIT) {
            error.points += BEFORE_EXIT_POINTS;
        }
    }
    marks
}

/// The best sign counts in full and each further one a point, so that many weak words do not outweigh one strong shape.
fn weigh(line: u64, shown: &[usize], signs: &[Sign]) -> ErrorLine {
    let points_of = |sign: &usize| i32::from(signs[*sign].spec.points);
    let against: i32 = shown
        .iter()
        .map(points_of)
        .filter(|&points| points < 0)
        .sum();
    let in_favour = shown.iter().filter(|sign| points_of(sign) > 0);
    let further_signs = in_favour.clone().skip(1).count() as i32;
    let best = in_favour.max_by_key(|sign| points_of(sign));
    let strength = best.map_or(0, points_of) + against;
    ErrorLine {
        line,
        text: String::new(),
        strength,
        points: strength + further_signs,
        is_clear: false,
        kind: best.copied(),
    }
}

/// Every line that is not blank.
fn signed_lines(text: &[u8], voice: impl Fn(u64) -> Voice, rules: &Rules) -> Vec<SignedLine> {
    let squeezed = SqueezedText::new(text);
    let lines = text.split(|&byte| byte == b'\n').collect_vec();
    let mut candidates = vec![Vec::new(); lines.len()];
    for hit in rules.errors.sieve.candidates(&squeezed) {
        let row = squeezed.row_at(hit.at);
        let probes = &mut candidates[squeezed.line_of(row) as usize];
        let pattern = &rules.probes[hit.probe].pattern;
        if probes.last() != Some(&hit.probe)
            && pattern.may_be_in(&squeezed, squeezed.rows_of_line(row))
        {
            probes.push(hit.probe);
        }
    }

    let all_signs = &rules.errors.signs;
    let (only_against, telling): (Vec<_>, Vec<_>) =
        (0..all_signs.len()).partition(|&sign| all_signs[sign].spec.only_lowers());
    let mut signed: Vec<SignedLine> = Vec::new();
    for (line, raw, probes) in itertools::izip!(0.., &lines, candidates) {
        let message = message_of(raw);
        if message.is_empty() {
            continue;
        }
        let is_shown = |&index: &usize| {
            let sign = &all_signs[index];
            let mut own = probes.iter().filter(|probe| sign.probes.contains(probe));
            (!sign.spec.logs_only || voice(line) == Voice::Program)
                && own.any(|&probe| rules.probes[probe].pattern.is_in_message(&message))
        };
        let mut signs = telling.iter().copied().filter(is_shown).collect_vec();
        // Most lines have nothing in their favour, and then what speaks against them does not matter.
        let follows_heading = signed
            .last()
            .is_some_and(|last| last.signs.iter().any(|&sign| all_signs[sign].spec.next > 0));
        if !signs.is_empty() || follows_heading {
            signs.extend(only_against.iter().copied().filter(is_shown));
        }
        let calls_itself_error = signs
            .iter()
            .any(|&sign| i32::from(all_signs[sign].spec.points) >= STRONG);
        let next = lines.get(line as usize + 1);
        if calls_itself_error && next.is_some_and(|next| rules.is_recovery(raw, next)) {
            signs.clear();
        }
        signed.push(SignedLine { line, signs });
    }
    signed
}

/// A message's letters, which stay the same when its times, numbers and quoting do not.
pub fn letters(line: &str) -> Vec<u8> {
    let mut message = message_of(line.as_bytes());
    message.retain(u8::is_ascii_alphabetic);
    message.to_ascii_lowercase()
}

/// The best few of these, best first, each message once. Of equals, the earlier wins.
pub fn best<T>(mut items: Vec<T>, error_of: impl Fn(&T) -> &ErrorLine) -> Vec<T> {
    /// Enough that the penalty for being alike has others to choose from.
    const MOST_COMPARED: usize = 5 * MOST_ERRORS;
    items.sort_by_key(|item| Reverse(error_of(item).points));
    let distinct = items
        .into_iter()
        .unique_by(|item| letters(&error_of(item).text));
    let compared = distinct.take(MOST_COMPARED).collect_vec();
    let kinds = compared
        .iter()
        .map(|item| error_of(item).kind)
        .collect_vec();
    let worth = |place: usize, error: &ErrorLine| {
        let better_alike = kinds[..place].iter().filter(|kind| **kind == error.kind);
        error.points - SAME_KIND_PENALTY * better_alike.count() as i32
    };
    let ranked = compared
        .into_iter()
        .enumerate()
        .sorted_by_key(|(place, item)| Reverse(worth(*place, error_of(item))));
    ranked.map(|(_, item)| item).take(MOST_ERRORS).collect()
}
