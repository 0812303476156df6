//! One post, read line by line.
//!
//! A strict Markdown parser would lose too much: fences are left open or nested, and swallow the
//! headings after them. Here a known heading starts a section wherever it stands.

use std::{fmt, sync::Arc};

use itertools::Itertools;
use regex::regex;

use super::{
    errors::{self, ErrorLine, Voice, WEAK},
    heading::{Heading, Style},
    log::{Log, LogKind, Passage},
    markup::{BareLine, Layers, looks_like_code},
    scan::Scan,
    secrets::{self, SecretValues},
    template::Templates,
};
use crate::{
    rules::{Field, FieldKind, Rules},
    text::words::heading_key,
};

/// A longer block is a whole log, not lines that the reporter chose.
const MOST_CHOSEN_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum PostKind {
    Title,
    Body,
    Comment(i64),
}

impl fmt::Display for PostKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Title => write!(f, "title"),
            Self::Body => write!(f, "body"),
            Self::Comment(id) => write!(f, "comment {id}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Prose,
    /// Logs, commands and configuration, fenced or not.
    Code,
    /// Inside an HTML comment, and not the template's own words.
    Hidden,
}

pub struct Line {
    /// From 1.
    pub number: u64,
    pub text: String,
    pub kind: LineKind,
    /// The key of the heading that it stands under.
    pub section: Arc<str>,
    /// Counts up at blank lines and headings.
    pub paragraph: usize,
    item: Option<Item>,
}

/// The `Key: value` item that a line answers.
struct Item {
    key: Arc<str>,
    /// Where in the line's text the answer starts.
    answer_start: usize,
}

impl Item {
    /// For a line that is all answer, because the question stood above it.
    fn asked_above(key: Arc<str>) -> Self {
        Self {
            key,
            answer_start: 0,
        }
    }
}

impl Line {
    /// What the line says in answer to one of these headings.
    pub fn answer_to(&self, headings: &[String]) -> Option<&str> {
        let is_asked = |key: &str| headings.iter().any(|heading| heading == key);
        match &self.item {
            Some(item) if is_asked(&item.key) => Some(&self.text[item.answer_start..]),
            _ if is_asked(&self.section) => Some(&self.text),
            _ => None,
        }
    }

    fn mask(&mut self, values: &SecretValues) {
        let Some(item) = &mut self.item else {
            self.text = values.mask(&self.text);
            return;
        };
        let (question, answer) = self.text.split_at(item.answer_start);
        let question = values.mask(question);
        item.answer_start = question.len();
        self.text = question + &values.mask(answer);
    }
}

pub struct Post {
    pub kind: PostKind,
    /// Without blank lines, headings or the template's words.
    pub lines: Vec<Line>,
    pub headings: Vec<Arc<str>>,
    /// The headings whose answers stand under further headings.
    pub subdivided: Vec<Arc<str>>,
    /// In the post's order.
    pub errors: Vec<ErrorLine>,
    /// It was filled in from one of the repository's issue forms.
    pub is_whole_form: bool,
    pub scan: Scan,
}

impl Post {
    pub fn read(kind: PostKind, text: &str, rules: &Rules, templates: &Templates) -> Self {
        let text = regex!(r"\r{0,4}\n|\r").replace_all(text, "\n");
        let redacted = secrets::redact(&text, rules);
        let masked = Layers::of(&redacted.text);
        // Signatures are matched on the text as it was posted, so that no mask can hide a message.
        let unmasked = Layers::of(&text);

        let mut reader = PostReader::new(kind, rules, templates);
        let lines = itertools::izip!(
            masked.visible.split('\n'),
            masked.hidden.split('\n'),
            unmasked.visible.split('\n')
        );
        for (visible, hidden, unmasked) in lines {
            reader.read_line(visible, unmasked);
            reader.read_hidden(hidden);
        }

        let mut scan = Scan {
            seen: redacted.probes,
            secret_values: redacted.values,
            ..Scan::default()
        };
        for block in &reader.blocks {
            block.scan_into(&mut scan, kind, rules);
        }
        Self {
            kind,
            is_whole_form: templates
                .is_whole_form(reader.headings.iter().map(|heading| &**heading)),
            errors: error_lines(&reader.lines, kind, rules),
            lines: reader.lines,
            headings: reader.headings,
            subdivided: reader.subdivided,
            scan,
        }
    }

    pub(super) fn mask(&mut self, values: &SecretValues) {
        self.scan.mask(values);
        for line in &mut self.lines {
            line.mask(values);
        }
        for error in &mut self.errors {
            error.text = values.mask(&error.text);
        }
    }

    pub fn visible_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Hidden)
    }

    /// The error lines that a program surely wrote.
    pub fn clear_errors(&self) -> impl Iterator<Item = &ErrorLine> {
        self.errors.iter().filter(|error| error.is_clear)
    }
}

fn error_lines(lines: &[Line], post: PostKind, rules: &Rules) -> Vec<ErrorLine> {
    let visible = lines
        .iter()
        .filter(|line| line.kind != LineKind::Hidden)
        .collect_vec();
    let text = visible.iter().map(|line| &line.text).join("\n");
    let voice = |index: u64| match visible[index as usize].kind {
        LineKind::Code => Voice::Program,
        LineKind::Prose | LineKind::Hidden => Voice::Person,
    };
    let mut errors = errors::mark(text.as_bytes(), voice, rules).errors;
    for error in &mut errors {
        let line = visible[error.line as usize];
        error.line = line.number;
        error.text = line.text.clone();
    }
    // Most sentences about a failure have an error's words, and quote none.
    let quotes = regex!(r#"[`"“]|: "#);
    errors.retain(|error| {
        let may_quote_one = post == PostKind::Title || quotes.is_match(&error.text);
        let is_announced = error.points > error.strength + WEAK;
        error.is_clear
            || is_announced
            || error.strength > WEAK
            || (error.strength == WEAK && may_quote_one)
    });
    errors
}

/// A fenced block, or the text between such blocks and headings: lines that came from one run.
struct Block {
    first_line: u64,
    text: String,
}

impl Block {
    fn scan_into(&self, scan: &mut Scan, post: PostKind, rules: &Rules) {
        if self.text.trim().is_empty() {
            return;
        }
        let kind = if self.text.lines().count() > MOST_CHOSEN_LINES {
            LogKind::Whole
        } else {
            LogKind::Pasted
        };
        let mut log = Log::new(&post.to_string(), kind);
        let passage = Passage {
            text: self.text.as_bytes(),
            own_bytes: self.text.len(),
            first_line: self.first_line,
            seeks_errors: false,
        };
        scan.read(&mut log, &passage, rules);
        let end = log.end();
        scan.logs.extend(Log::judge_endings(vec![log], end));
    }
}

struct PostReader<'a> {
    post: PostKind,
    rules: &'a Rules,
    templates: &'a Templates,
    lines: Vec<Line>,
    headings: Vec<Arc<str>>,
    subdivided: Vec<Arc<str>>,
    /// That of the present section's heading.
    depth: usize,
    /// Even a placeholder counts here.
    has_text_in_section: bool,
    blocks: Vec<Block>,
    line_number: u64,
    /// What the open fenced block holds.
    fence: Option<LineKind>,
    section: Arc<str>,
    /// An item with nothing after its colon, which the next lines answer.
    open_item: Option<Arc<str>>,
    /// The questions of the table that is being read.
    columns: Vec<Arc<str>>,
    paragraph: usize,
}

impl<'a> PostReader<'a> {
    fn new(post: PostKind, rules: &'a Rules, templates: &'a Templates) -> Self {
        Self {
            post,
            rules,
            templates,
            lines: Vec::new(),
            headings: Vec::new(),
            subdivided: Vec::new(),
            depth: 0,
            has_text_in_section: false,
            blocks: vec![Block {
                first_line: 1,
                text: String::new(),
            }],
            line_number: 0,
            fence: None,
            section: "".into(),
            open_item: None,
            columns: Vec::new(),
            paragraph: 0,
        }
    }

    fn read_line(&mut self, masked: &str, unmasked: &str) {
        self.line_number += 1;
        let line = BareLine::of(masked);
        if line.toggles_fence && self.fence.is_none() {
            self.start_block(self.line_number);
        }
        let is_code = self.post != PostKind::Title
            && (self.fence == Some(LineKind::Code)
                || line.toggles_fence
                || looks_like_code(&line.text));
        let kind = if is_code {
            LineKind::Code
        } else {
            LineKind::Prose
        };

        match Heading::parse(&line.text) {
            Some(heading) if self.starts_section(&heading, kind) => {
                self.start_section(&heading);
                self.add_to_block(unmasked);
            }
            heading => {
                self.read_text(&line.text, heading, kind);
                let is_prompt = self.templates.without_prompt(&line.text).is_empty();
                self.add_to_block(if is_prompt { "" } else { unmasked });
            }
        }

        if line.toggles_fence {
            if self.fence.take().is_some() {
                self.start_block(self.line_number + 1);
            } else if line.announces_markdown {
                self.fence = Some(LineKind::Prose);
            } else {
                self.fence = Some(LineKind::Code);
            }
        }
    }

    /// Without the templates there is no telling their comments from what a reporter typed into them.
    fn read_hidden(&mut self, text: &str) {
        if !self.templates.is_empty() && !self.templates.without_prompt(text).trim().is_empty() {
            self.push(text, LineKind::Hidden, None);
        }
    }

    fn start_block(&mut self, first_line: u64) {
        self.blocks.push(Block {
            first_line,
            text: String::new(),
        });
    }

    fn add_to_block(&mut self, line: &str) {
        let block = self.blocks.last_mut().expect("one is there from the start");
        block.text.extend([line, "\n"]);
    }

    fn starts_section(&self, heading: &Heading, kind: LineKind) -> bool {
        if self.post == PostKind::Title {
            return false;
        }
        let is_known =
            self.rules.headings.contains(&heading.key) || self.templates.has_heading(&heading.key);
        let is_capitalised = heading.question.starts_with(char::is_uppercase);
        match (heading.style, kind) {
            (Style::Item, _) | (Style::Bare, LineKind::Code) => false,
            // In code, `# version` is a shell's comment; a template's headings are capitalised.
            (Style::Marked | Style::Bold, LineKind::Code) => is_known && is_capitalised,
            (Style::Question, LineKind::Code) => is_known,
            (Style::Marked, _) => true,
            // In bold, right under a heading, it is more likely the answer.
            (Style::Bold, _) => is_known || self.headings.is_empty() || self.is_section_answered(),
            (Style::Question, _) => {
                is_known || (heading.answer.is_empty() && heading.key.starts_with("what "))
            }
            (Style::Bare, _) => is_known && is_capitalised && !self.awaits_option(heading.question),
        }
    }

    fn is_section_answered(&self) -> bool {
        self.lines
            .last()
            .is_some_and(|last| last.section == self.section)
    }

    /// Whether the line is the first under a field's heading, where a dropdown's answer such as "Logs" stands.
    fn awaits_option(&self, text: &str) -> bool {
        let offers_it = |field: &Field| match &field.kind {
            FieldKind::Choice(choice) => {
                field.headings.iter().any(|own| **own == *self.section) && choice.words.starts(text)
            }
            _ => false,
        };
        !self.is_section_answered() && self.rules.fields.iter().any(offers_it)
    }

    fn start_section(&mut self, heading: &Heading) {
        self.fence = None;
        self.start_block(self.line_number);
        // Where the templates are known, any other heading is the reporter's own.
        let is_reporters_own = !self.rules.headings.contains(&heading.key)
            && !self.templates.has_heading(&heading.key)
            && (!self.templates.is_empty() || heading.depth != self.depth);
        if heading.depth > self.depth || (is_reporters_own && !self.has_text_in_section) {
            self.subdivided.push(self.section.clone());
        }
        self.depth = heading.depth;
        self.has_text_in_section = false;
        self.section = heading.key.as_str().into();
        if !self.rules.headings.contains(&heading.key)
            && let Some(known) = self.rules.reworded_heading(heading.question)
        {
            self.section = known.into();
        }
        self.headings.push(self.section.clone());
        self.open_item = None;
        self.paragraph += 1;
        self.push(
            self.templates.without_prompt(heading.answer),
            LineKind::Prose,
            None,
        );
    }

    fn read_text(&mut self, line: &str, heading: Option<Heading>, kind: LineKind) {
        if line.trim().is_empty() {
            self.end_paragraph();
            return;
        }
        self.has_text_in_section = true;
        if kind == LineKind::Prose {
            if self.read_table_row(line) {
                return;
            }
            if let Some(heading) = heading
                && matches!(heading.style, Style::Item | Style::Question)
            {
                self.read_item(line, &heading);
                return;
            }
        }
        let item = self.open_item.clone().map(Item::asked_above);
        self.push(self.templates.without_prompt(line), kind, item);
    }

    /// An open item that has had its answer ends with the paragraph.
    fn end_paragraph(&mut self) {
        self.paragraph += 1;
        let last_item = self.lines.last().and_then(|last| last.item.as_ref());
        if last_item.is_some_and(|item| item.answer_start == 0) {
            self.open_item = None;
        }
    }

    fn read_item(&mut self, line: &str, heading: &Heading) {
        let key: Arc<str> = heading.key.as_str().into();
        let own_words = self.templates.without_prompt(line);
        if heading.answer.is_empty() {
            self.open_item = Some(key);
            self.push(own_words, LineKind::Prose, None);
            return;
        }
        self.open_item = None;
        if !own_words.is_empty() {
            // The question's asides name examples, so only its plain words are kept.
            let (question, answer) = line.split_at(line.rfind(heading.answer).unwrap_or(0));
            let question = regex!(r" \([^()]*\)").replace_all(question, "");
            let item = Item {
                key,
                answer_start: question.len(),
            };
            self.push(&format!("{question}{answer}"), LineKind::Prose, Some(item));
        }
    }

    /// Reads a row of a table whose first row holds the questions, and says whether the line was one.
    fn read_table_row(&mut self, line: &str) -> bool {
        let Some(row) = line.trim().strip_prefix('|') else {
            self.columns.clear();
            return false;
        };
        let cells = row.split('|').map(str::trim);
        if self.columns.is_empty() {
            let keys: Vec<String> = cells.map(heading_key).collect();
            let questions = keys
                .iter()
                .filter(|key| self.rules.headings.contains(*key))
                .count();
            if questions > 1 {
                self.columns = keys.into_iter().map(Arc::from).collect();
            }
            return questions > 1;
        }
        for (cell, key) in cells.zip(self.columns.clone()) {
            self.push(cell, LineKind::Prose, Some(Item::asked_above(key)));
        }
        true
    }

    fn push(&mut self, text: &str, kind: LineKind, item: Option<Item>) {
        let says_nothing = regex!(r"(?-u)^\s*(?:$|[-*+] \[ ?\]|_No response_)").is_match(text);
        if !says_nothing {
            self.lines.push(Line {
                number: self.line_number,
                text: text.into(),
                kind,
                section: self.section.clone(),
                paragraph: self.paragraph,
                item,
            });
        }
    }
}
