//! The Markdown and HTML around a post's words: comments, fences and tags.

use std::sync::LazyLock;

use regex::{Regex, regex};

use crate::matching::normal::uncoloured;

/// A text as two of the same number of lines.
pub struct Layers {
    /// What stands outside HTML comments.
    pub visible: String,
    /// What stands inside them.
    pub hidden: String,
}

impl Layers {
    pub fn of(text: &str) -> Self {
        let mut parts = text.split("<!--");
        let first = parts.next().unwrap_or_default();
        let mut layers = Self {
            visible: first.into(),
            hidden: line_breaks(first),
        };
        for part in parts {
            let (comment, rest) = part
                .split_once("-->")
                .unwrap_or_else(|| part.split_at(end_of_unclosed_comment(part)));
            layers.visible.extend([&line_breaks(comment), rest]);
            layers.hidden.extend([comment, &line_breaks(rest)]);
        }
        layers
    }
}

fn line_breaks(text: &str) -> String {
    "\n".repeat(text.matches('\n').count())
}

/// A comment that is never closed ends with its paragraph, or where a log starts.
fn end_of_unclosed_comment(text: &str) -> usize {
    for (line_end, _) in text.match_indices('\n') {
        let next_line = text[line_end + 1..].lines().next().unwrap_or_default();
        if next_line.is_empty() || looks_like_code(next_line) {
            return line_end;
        }
    }
    text.len()
}

/// Whether an unfenced line is a program's rather than a person's.
pub fn looks_like_code(line: &str) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let prompt = r"[$%?] |-- |\+ |\[[\w.-]+@|[\w.-]+@[\w.-]+[: ]|[A-Z]:\\|PS |\./";
        let data = r"\{|\[ *[0-9]|#?[\w.]+=[!-~]";
        let time = r"\d{4}[-/]\d\d[-/]\d\d|[A-Z][a-z]{2} +\d+ \d\d:|[IWEF]\d{4} ";
        let level = r"(?:DEBU|INFO|WARN|ERRO|FATA|FAILED|TASK|PLAY)[A-Z]*\b|(?:[Ee]rror|fatal|panic|failed|ok|changed|skipping): ";
        let pattern = format!(r"(?-u)^(?:    |\t)|^[>*\s]*(?:{prompt}|{data}|{time}|{level})");
        Regex::new(&pattern).expect("a valid built-in regex")
    });
    CODE.is_match(line)
}

/// A line without its colours, tags, quote marks, struck-out words and fences.
pub struct BareLine {
    pub text: String,
    /// It opens a fenced block, or closes one.
    pub toggles_fence: bool,
    /// Its fence says that the block holds Markdown, which a person wrote.
    pub announces_markdown: bool,
}

impl BareLine {
    pub fn of(line: &str) -> Self {
        let line = uncoloured(line.as_bytes())
            .replace('\u{A0}', " ")
            .replace(['\u{200B}', '\u{FEFF}'], "");
        let markup = regex!(
            r"(?i-u)</?(?:details|summary|p|b|br|code|em|strong) ?/?>|^(?: {0,3}> ?)+|~~[!-}][ -}]*~~"
        );
        let line = markup.replace_all(&line, "");
        let fence = regex!(r"(?-u)(?:`{3,}|^\s*~{3,})(?:[a-z-]*\s*$)?|^\s*``\s*$|</?pre>");
        let fences = fence.find_iter(&line).count();
        let text = if fences == 0 {
            line.trim_end().into()
        } else {
            fence.replace_all(&line, " ").trim().into()
        };
        Self {
            text,
            toggles_fence: fences % 2 == 1,
            announces_markdown: fences == 1
                && regex!(r"(?-u)[`~](?:markdown|md|release-notes?)\s*$").is_match(&line),
        }
    }
}
