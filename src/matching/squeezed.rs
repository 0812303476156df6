//! A text in its squeezed form, with the way back to the original lines.
//!
//! Squeezing drops case, white space, quotes and noise, so a message reads the same however it was
//! escaped, spaced or wrapped. The text is held in *rows*: a row is a line, or a piece of a long one.
//! A *message* is a line together with those that a terminal wrapped it onto.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{normal::uncoloured, squeezer::Squeezed};

/// Long lines are held as several rows, which bounds the work done around one match.
const ROW_BYTES: usize = 1024;
/// How many rows a message reaches on either side of a match.
const MESSAGE_ROWS: usize = 8;
/// How far back the line is looked for that others are indented under.
const INDENTED_ROWS: usize = 64;
/// No terminal wraps a shorter line than this.
const WRAP_WIDTH: usize = 28;
/// Only used to reserve memory.
const USUAL_LINE_BYTES: usize = 128;

/// Matches a line that starts a message of its own, and so is not the rest of the line before.
static OPENS_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let indent = r"[\s>]*(?:\x1b\[[0-9;]*m)*";
    let time = r"\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d+ \d\d:|[IWEF]\d{4} |time=";
    let level = r"level=|DEBU|INFO|WARN|ERRO|FATA|FAILED|TASK|PLAY|Normal |Warning |Error:";
    let markup = r"\{|\[|[$#*-] |```|\.\.\.";
    let task_result = r"(?:ok|changed|fatal|failed|skipping): \[";
    Regex::new(&format!(
        "(?-u)^{indent}(?:$|{time}|{level}|{markup}|{task_result})"
    ))
    .expect("a valid built-in regex")
});

/// Where a row starts.
#[derive(Clone, Copy)]
struct Row {
    raw: u32,
    squeezed: u32,
    line: u32,
}

pub struct SqueezedText<'a> {
    raw: &'a [u8],
    squeezed: Vec<u8>,
    /// Ends with one row past the text.
    rows: Vec<Row>,
}

impl<'a> SqueezedText<'a> {
    pub fn new(raw: &'a [u8]) -> Self {
        let squeezed = Squeezed::of(raw);
        let row_at = |at: usize, line: u32| Row {
            raw: at as u32,
            squeezed: squeezed.offset_of(at) as u32,
            line,
        };
        let mut rows = Vec::with_capacity(raw.len() / USUAL_LINE_BYTES + 2);
        let mut at = 0;
        let line_ends = memchr::memchr_iter(b'\n', raw)
            .map(|newline| newline + 1)
            .chain([raw.len()]);
        for (line, line_end) in (0..).zip(line_ends) {
            while at < line_end {
                rows.push(row_at(at, line));
                at = if at + ROW_BYTES < line_end {
                    squeezed.next_safe_cut(at + ROW_BYTES)
                } else {
                    line_end
                };
            }
        }
        rows.push(row_at(raw.len(), u32::MAX));
        Self {
            raw,
            squeezed: squeezed.bytes,
            rows,
        }
    }

    /// The whole text, squeezed. Every offset that this type takes or gives is into these bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.squeezed
    }

    pub fn row_count(&self) -> usize {
        self.rows.len() - 1
    }

    /// The offset of each row that has any text.
    pub fn row_starts(&self) -> impl Iterator<Item = usize> {
        let spans = (0..self.row_count()).map(|row| self.span(row..row + 1));
        spans.filter(|span| !span.is_empty()).map(|span| span.start)
    }

    pub fn row_at(&self, offset: usize) -> usize {
        let rows_so_far =
            self.rows[..self.row_count()].partition_point(|row| row.squeezed as usize <= offset);
        rows_so_far.saturating_sub(1)
    }

    /// The row's line, from 0.
    pub fn line_of(&self, row: usize) -> u64 {
        self.rows[row].line.into()
    }

    pub fn span(&self, rows: Range<usize>) -> Range<usize> {
        self.rows[rows.start].squeezed as usize..self.rows[rows.end].squeezed as usize
    }

    /// Where the row starts in the original text.
    pub fn raw_start(&self, row: usize) -> usize {
        self.rows[row].raw as usize
    }

    /// The original text of these rows.
    pub fn raw(&self, rows: Range<usize>) -> &'a [u8] {
        &self.raw[self.raw_start(rows.start)..self.raw_start(rows.end)]
    }

    pub fn raw_row(&self, row: usize) -> &'a [u8] {
        self.raw(row..row + 1)
    }

    /// The most that the row's message can be.
    pub fn surroundings(&self, row: usize) -> Range<usize> {
        row.saturating_sub(MESSAGE_ROWS)..self.row_count().min(row + 1 + MESSAGE_ROWS)
    }

    /// The rows of the message that `row` is part of.
    pub fn message(&self, row: usize) -> Range<usize> {
        self.widened(row, Self::continues_message)
    }

    /// The rows of the line that `row` is part of, as far as a message reaches.
    pub fn rows_of_line(&self, row: usize) -> Range<usize> {
        self.widened(row, Self::continues_line)
    }

    fn widened(&self, row: usize, continues: impl Fn(&Self, usize) -> bool) -> Range<usize> {
        let limits = self.surroundings(row);
        let mut rows = row..row + 1;
        while rows.start > limits.start && continues(self, rows.start) {
            rows.start -= 1;
        }
        while rows.end < limits.end && continues(self, rows.end) {
            rows.end += 1;
        }
        rows
    }

    /// The row that has this one's timestamp: the start of its line, or of the line that it is indented under.
    pub fn opening_row(&self, row: usize) -> usize {
        let earliest = row.saturating_sub(INDENTED_ROWS);
        let mut opening = row;
        while opening > earliest
            && (self.continues_line(opening) || matches!(self.raw_row(opening), [b' ' | b'\t', ..]))
        {
            opening -= 1;
        }
        opening
    }

    fn continues_line(&self, row: usize) -> bool {
        self.rows[row].line == self.rows[row - 1].line
    }

    fn continues_message(&self, row: usize) -> bool {
        let text = self.raw_row(row);
        let may_be_wrapped = text.starts_with(b" ") || self.raw_row(row - 1).len() > WRAP_WIDTH;
        self.continues_line(row) || (may_be_wrapped && !OPENS_MESSAGE.is_match(text))
    }

    /// The whole lines that a span touches, as far as its message reaches.
    pub fn lines_around(&self, span: &Range<usize>) -> String {
        let first = self.row_at(span.start);
        let last = self.row_at(span.end.saturating_sub(1).max(span.start));
        uncoloured(self.raw(self.rows_of_line(first).start..self.rows_of_line(last).end))
    }
}
