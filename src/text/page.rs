//! A block of text in its squeezed form, with the way back to the original lines.
//!
//! Squeezing drops case, white space, quotes and noise, so a message reads the same however it was
//! escaped, spaced or wrapped.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::normal::{FOLD, NOISE, uncoloured};

/// Long lines are held as several rows, which bounds the work done around one match.
const ROW_BYTES: usize = 1024;
/// How many rows a record reaches on either side of a match.
const RECORD_ROWS: usize = 8;
/// No terminal wraps a shorter line than this.
const WRAP_WIDTH: usize = 28;

static OPENS_RECORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?-u)^[\s>]*(?:\x1b\[[0-9;]*m)*(?:$|\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d+ \d\d:|[IWEF]\d{4} |time=|level=",
        r"|\{|\[|[$#*-] |```|(?:DEBU|INFO|WARN|ERRO|FATA|FAILED|TASK|PLAY|Normal |Warning |Error:)|(?:ok|changed|fatal|failed|skipping): \[|\.\.\.)",
    ))
    .expect("a valid built-in regex")
});

#[derive(Clone, Copy)]
struct Row {
    raw: u32,
    squeezed: u32,
    line: u32,
}

pub struct Page<'a> {
    raw: &'a [u8],
    squeezed: Vec<u8>,
    /// Ends with one row past the text.
    rows: Vec<Row>,
}

/// The squeezed form of a short text, such as a pattern.
pub fn squeeze(raw: &[u8]) -> Vec<u8> {
    if let [byte] = raw {
        return Vec::from_iter(Some(FOLD[usize::from(*byte)]).filter(|&folded| folded != 0));
    }
    Page::new(raw).squeezed
}

/// Appends the bytes of at most one row that tell something. The loop has no branch, not even a bounds check.
fn fold_into(squeezed: &mut Vec<u8>, scratch: &mut [u8; ROW_BYTES], raw: &[u8]) {
    let mut length = 0;
    let mut fold = |&byte: &u8| {
        let folded = FOLD[usize::from(byte)];
        scratch[length % ROW_BYTES] = folded;
        length += usize::from(folded != 0);
    };
    let (words, rest) = raw.as_chunks::<8>();
    words
        .iter()
        .for_each(|word| word.iter().for_each(&mut fold));
    rest.iter().for_each(fold);
    squeezed.extend_from_slice(&scratch[..length]);
}

impl<'a> Page<'a> {
    pub fn new(raw: &'a [u8]) -> Self {
        let (mut squeezed, mut scratch) = (Vec::with_capacity(raw.len()), [0; ROW_BYTES]);
        let mut rows = Vec::with_capacity(raw.len() / 128 + 2);
        let mut noise = NOISE.find_iter(raw).peekable();
        let (mut at, mut line) = (0, 0);
        for line_end in memchr::memchr_iter(b'\n', raw)
            .map(|newline| newline + 1)
            .chain([raw.len()])
        {
            while at < line_end {
                rows.push(Row {
                    raw: at as u32,
                    squeezed: squeezed.len() as u32,
                    line,
                });
                let row_end = line_end.min(at + ROW_BYTES);
                while let Some(skipped) = noise.next_if(|next| next.start() < row_end) {
                    fold_into(&mut squeezed, &mut scratch, &raw[at..skipped.start()]);
                    at = skipped.end();
                }
                fold_into(&mut squeezed, &mut scratch, &raw[at.min(row_end)..row_end]);
                at = at.max(row_end);
            }
            line += 1;
        }
        rows.push(Row {
            raw: raw.len() as u32,
            squeezed: squeezed.len() as u32,
            line: u32::MAX,
        });
        Self {
            raw,
            squeezed,
            rows,
        }
    }

    pub fn squeezed(&self) -> &[u8] {
        &self.squeezed
    }

    pub fn row_count(&self) -> usize {
        self.rows.len() - 1
    }

    /// The squeezed offset of each row that has any text.
    pub fn row_starts(&self) -> impl Iterator<Item = usize> {
        self.rows
            .windows(2)
            .filter(|pair| pair[0].squeezed < pair[1].squeezed)
            .map(|pair| pair[0].squeezed as usize)
    }

    /// The row that holds this squeezed offset.
    pub fn row_at(&self, offset: usize) -> usize {
        self.rows[..self.row_count()]
            .partition_point(|row| row.squeezed as usize <= offset)
            .saturating_sub(1)
    }

    /// The row's line, from 0.
    pub fn line_of(&self, row: usize) -> u64 {
        self.rows[row].line.into()
    }

    pub fn raw_span(&self, rows: Range<usize>) -> Range<usize> {
        self.rows[rows.start].raw as usize..self.rows[rows.end].raw as usize
    }

    pub fn squeezed_span(&self, rows: Range<usize>) -> Range<usize> {
        self.rows[rows.start].squeezed as usize..self.rows[rows.end].squeezed as usize
    }

    pub fn text(&self, rows: Range<usize>) -> &'a [u8] {
        &self.raw[self.raw_span(rows)]
    }

    /// The most that the row's record can be.
    pub fn surroundings(&self, row: usize) -> Range<usize> {
        row.saturating_sub(RECORD_ROWS)..self.row_count().min(row + 1 + RECORD_ROWS)
    }

    /// The rows of the message that `row` is part of: its line, with those that it wraps from or onto.
    pub fn record(&self, row: usize) -> Range<usize> {
        let before = (1..=row)
            .rev()
            .take(RECORD_ROWS)
            .take_while(|&row| self.continues(row))
            .count();
        let after = (row + 1..self.row_count())
            .take(RECORD_ROWS)
            .take_while(|&row| self.continues(row))
            .count();
        row - before..row + 1 + after
    }

    /// The row on which this one's message begins: the start of its line, or of the line that it is indented under.
    pub fn opening_row(&self, row: usize) -> usize {
        let goes_on = |&row: &usize| {
            self.rows[row].line == self.rows[row - 1].line
                || matches!(self.text(row..row + 1), [b' ' | b'\t', ..])
        };
        row - (1..=row)
            .rev()
            .take(RECORD_ROWS * RECORD_ROWS)
            .take_while(goes_on)
            .count()
    }

    fn continues(&self, row: usize) -> bool {
        let text = self.text(row..row + 1);
        let may_wrap = text.starts_with(b" ") || self.text(row - 1..row).len() > WRAP_WIDTH;
        self.rows[row].line == self.rows[row - 1].line || (may_wrap && !OPENS_RECORD.is_match(text))
    }

    /// The whole lines that a squeezed span touches, as far as its record reaches.
    pub fn lines_around(&self, span: &Range<usize>) -> String {
        let (first, last) = (
            self.row_at(span.start),
            self.row_at(span.end.saturating_sub(1).max(span.start)),
        );
        let same_line = |a: usize, b: usize| self.rows[a].line == self.rows[b].line;
        let start = self
            .record(first)
            .find(|&row| same_line(row, first))
            .unwrap_or(first);
        let end = self
            .record(last)
            .rfind(|&row| same_line(row, last))
            .unwrap_or(last);
        uncoloured(self.text(start..end + 1))
    }
}
