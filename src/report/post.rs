//! One post, read line by line.
//!
//! A strict Markdown parser would lose too much: fences are left open or nested, and swallow the
//! headings after them. Here a known heading starts a section wherever it stands.

use std::{borrow::Cow, sync::Arc};

use regex::regex;

use super::{
    heading::{Heading, Style},
    scan::{Kind, Log, Scan},
    secrets::{self, SecretValues},
    template::Templates,
};
use crate::{
    rules::{Field, FieldKind, Rules},
    text::{normal::uncoloured, words::heading_key},
};

/// A longer passage is a whole log, not lines that the reporter chose.
const CHOSEN_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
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
    pub voice: Voice,
    /// The key of the heading that it stands under.
    pub section: Arc<str>,
    /// The key of the `Key: value` item that it answers, and where in `text` the answer starts.
    pub item: Option<(Arc<str>, usize)>,
    /// Counts up at blank lines and headings.
    pub paragraph: usize,
}

impl Line {
    /// What the line says in answer to one of these headings.
    pub fn answer_to(&self, headings: &[String]) -> Option<&str> {
        let asked = |key: &str| headings.iter().any(|heading| heading == key);
        match &self.item {
            Some((key, start)) if asked(key) => Some(&self.text[*start..]),
            _ => asked(&self.section).then_some(&self.text),
        }
    }
}

pub struct Post {
    pub source: String,
    /// Without blank lines, headings or the template's words.
    pub lines: Vec<Line>,
    pub headings: Vec<Arc<str>>,
    /// It was filled in from one of the repository's issue forms.
    pub is_whole_form: bool,
    pub scan: Scan,
}

/// A fenced block, or the text between such blocks and headings: lines that came from one run.
#[derive(Default)]
struct Passage {
    first_line: u64,
    text: String,
}

struct Reader<'a> {
    rules: &'a Rules,
    templates: &'a Templates,
    lines: Vec<Line>,
    headings: Vec<Arc<str>>,
    passages: Vec<Passage>,
    is_title: bool,
    fenced: bool,
    section: Arc<str>,
    /// An item with nothing after its colon, which the next lines answer.
    open_item: Option<Arc<str>>,
    /// The questions of the table that is being read.
    columns: Vec<Arc<str>>,
    paragraph: usize,
}

impl Post {
    pub fn read(source: &str, text: &str, rules: &Rules, templates: &Templates) -> Self {
        let text = regex!(r"\r*\n|\r").replace_all(text, "\n");
        let redacted = secrets::redact(&text, rules);
        let mut reader = Reader {
            rules,
            templates,
            lines: Vec::new(),
            headings: Vec::new(),
            passages: vec![Passage {
                first_line: 1,
                text: String::new(),
            }],
            is_title: source == super::TITLE,
            fenced: false,
            section: "".into(),
            open_item: None,
            columns: Vec::new(),
            paragraph: 0,
        };
        let (visible, hidden) = split_comments(&redacted.text);
        // Signatures are matched on the text as it was posted, so that no mask can hide a message.
        let (unmasked, _) = split_comments(&text);
        let lines = itertools::izip!(
            1..,
            visible.split('\n'),
            hidden.split('\n'),
            unmasked.split('\n')
        );
        for (number, line, hidden, unmasked) in lines {
            reader.read(number, line, unmasked);
            if !templates.is_empty() && !templates.without_prompt(hidden).trim().is_empty() {
                reader.push(number, hidden, Voice::Hidden, None);
            }
        }
        let mut scan = Scan {
            seen: redacted.probes,
            secret_values: redacted.values,
            ..Scan::default()
        };
        for Passage { first_line, text } in reader
            .passages
            .iter()
            .filter(|passage| !passage.text.trim().is_empty())
        {
            let kind = if text.lines().count() > CHOSEN_LINES {
                Kind::Whole
            } else {
                Kind::Pasted
            };
            let mut log = Log::new(source, kind);
            log.read(rules, text.as_bytes(), text.len(), *first_line, &mut scan);
            scan.logs.extend(Log::settled(vec![log]));
        }
        Self {
            source: source.into(),
            is_whole_form: templates
                .is_whole_form(reader.headings.iter().map(|heading| &**heading)),
            lines: reader.lines,
            headings: reader.headings,
            scan,
        }
    }

    pub(super) fn mask(&mut self, values: &SecretValues) {
        self.scan.mask(values);
        for line in &mut self.lines {
            let answer_start = line.item.as_ref().map_or(0, |(_, start)| *start);
            let (question, answer) = line.text.split_at(answer_start);
            let question = values.mask(question);
            if let Some((_, start)) = &mut line.item {
                *start = question.len();
            }
            line.text = question + &values.mask(answer);
        }
    }
}

/// The text outside HTML comments and the text inside them, each with all of the line breaks.
/// A comment that is never closed ends with its paragraph, or where a log starts.
fn split_comments(text: &str) -> (String, String) {
    let (mut visible, mut hidden) = (String::new(), String::new());
    let breaks = |text: &str| "\n".repeat(text.matches('\n').count());
    for (index, part) in text.split("<!--").enumerate() {
        let (comment, rest) = match part.split_once("-->") {
            _ if index == 0 => ("", part),
            Some(closed) => closed,
            None => {
                let mut line_ends = part.match_indices('\n').map(|(at, _)| at);
                let ends_it = |&at: &usize| {
                    part[at + 1..]
                        .lines()
                        .next()
                        .is_none_or(|next| next.is_empty() || looks_like_code(next))
                };
                part.split_at(line_ends.find(ends_it).unwrap_or(part.len()))
            }
        };
        visible.extend([&breaks(comment), rest]);
        hidden.extend([comment, &breaks(rest)]);
    }
    (visible, hidden)
}

/// Whether an unfenced line is a program's rather than a person's.
pub fn looks_like_code(line: &str) -> bool {
    regex!(r"(?-u)^(?:    |\t)|^[>*\s]*(?:[$%?] |-- |\+ |\[[\w.-]+@|[\w.-]+@[\w.-]+[: ]|[A-Z]:\\|PS |\./|\{|\[ *[0-9]|#?[\w.]+=[!-~]|\d{4}[-/]\d\d[-/]\d\d|[A-Z][a-z]{2} +\d+ \d\d:|[IWEF]\d{4} |(?:DEBU|INFO|WARN|ERRO|FATA|FAILED|TASK|PLAY)[A-Z]*\b|(?:[Ee]rror|fatal|panic|failed|ok|changed|skipping): )")
    .is_match(line)
}

impl Reader<'_> {
    fn read(&mut self, number: u64, masked: &str, raw: &str) {
        let line = uncoloured(masked.as_bytes())
            .replace('\u{A0}', " ")
            .replace(['\u{200B}', '\u{FEFF}'], "");
        let line = regex!(r"(?i-u)</?(?:details|summary|p|b|br|code|em|strong) ?/?>|^(?: {0,3}> ?)+|~~[!-}][ -}]*~~")
            .replace_all(&line, "");
        let fences = regex!(r"(?-u)(?:`{3,}|^\s*~{3,})(?:[a-z-]*\s*$)?|^\s*``\s*$|</?pre>");
        let toggles = fences.find_iter(&line).count() % 2 == 1;
        let has_fence = fences.is_match(&line);
        let line = fences.replace_all(&line, " ");
        let line = if has_fence {
            line.trim()
        } else {
            line.trim_end()
        };

        if toggles && !self.fenced {
            self.start_passage(number);
        }
        let is_code = !self.is_title && (self.fenced || toggles || looks_like_code(line));
        let heading = Heading::parse(line).filter(|heading| self.starts_section(heading, is_code));
        if let Some(heading) = &heading {
            self.fenced = false;
            self.start_passage(number);
            self.section = self.section_key(heading).into();
            self.headings.push(self.section.clone());
            self.open_item = None;
            self.paragraph += 1;
            self.push(
                number,
                self.templates.without_prompt(heading.answer),
                Voice::Prose,
                None,
            );
        } else {
            self.read_text(number, line, is_code);
        }
        let is_prompt = heading.is_none() && self.templates.without_prompt(line).is_empty();
        let passage = self
            .passages
            .last_mut()
            .expect("one is there from the start");
        passage
            .text
            .extend([if is_prompt { "" } else { raw }, "\n"]);
        if toggles {
            if self.fenced {
                self.start_passage(number + 1);
            }
            self.fenced = !self.fenced;
        }
    }

    fn section_key(&self, heading: &Heading) -> String {
        if !self.rules.headings.contains(&heading.key)
            && let Some(known) = self.rules.reworded_heading(heading.question)
        {
            return known;
        }
        heading.key.clone()
    }

    /// Whether the line is the first under a field's heading, where a dropdown's answer such as "Logs" stands.
    fn awaits_option(&self, text: &str) -> bool {
        let is_answered = self
            .lines
            .last()
            .is_some_and(|last| last.section == self.section);
        let offers_it = |field: &Field| match &field.kind {
            FieldKind::Choice(choice) => {
                field.headings.iter().any(|own| **own == *self.section) && choice.words.starts(text)
            }
            _ => false,
        };
        !is_answered && self.rules.fields.iter().any(offers_it)
    }

    fn start_passage(&mut self, first_line: u64) {
        self.passages.push(Passage {
            first_line,
            text: String::new(),
        });
    }

    fn starts_section(&self, heading: &Heading, is_code: bool) -> bool {
        let known = || {
            self.rules.headings.contains(&heading.key) || self.templates.has_heading(&heading.key)
        };
        // In code, `# version` is a shell's comment; a template's headings are capitalised.
        let capitalised = heading.question.starts_with(char::is_uppercase);
        match heading.style {
            _ if self.is_title => false,
            Style::Marked => !is_code || (capitalised && known()),
            // In bold, right under a heading, it is more likely the answer.
            Style::Bold if !is_code => {
                known()
                    || self.headings.is_empty()
                    || self
                        .lines
                        .last()
                        .is_some_and(|last| last.section == self.section)
            }
            Style::Bold => capitalised && known(),
            Style::Question => {
                known()
                    || (!is_code && heading.answer.is_empty() && heading.key.starts_with("what "))
            }
            Style::Bare => {
                !is_code && capitalised && known() && !self.awaits_option(heading.question)
            }
            Style::Item => false,
        }
    }

    fn read_text(&mut self, number: u64, line: &str, is_code: bool) {
        if line.trim().is_empty() {
            self.paragraph += 1;
            let answered = self
                .lines
                .last()
                .and_then(|last| last.item.as_ref())
                .is_some_and(|(_, start)| *start == 0);
            self.open_item.take_if(|_| answered);
            return;
        }
        if !is_code && self.read_table_row(number, line) {
            return;
        }
        let is_item =
            |heading: &Heading| !is_code && matches!(heading.style, Style::Item | Style::Question);
        let (text, item) = match Heading::parse(line).filter(is_item) {
            Some(heading) => {
                let key: Arc<str> = heading.key.into();
                self.open_item = heading.answer.is_empty().then(|| key.clone());
                if heading.answer.is_empty() {
                    return self.push(
                        number,
                        self.templates.without_prompt(line),
                        Voice::Prose,
                        None,
                    );
                }
                // The question's asides name examples, so only its plain words are kept.
                let (question, answer) = line.split_at(line.rfind(heading.answer).unwrap_or(0));
                let question = regex!(r" \([^()]*\)").replace_all(question, "");
                (
                    Cow::Owned(format!("{question}{answer}")),
                    Some((key, question.len())),
                )
            }
            None => (
                self.templates.without_prompt(line).into(),
                self.open_item.clone().map(|key| (key, 0)),
            ),
        };
        if !self.templates.without_prompt(line).is_empty() {
            self.push(
                number,
                &text,
                if is_code { Voice::Code } else { Voice::Prose },
                item,
            );
        }
    }

    /// Reads a row of a table whose first row holds the questions, and says whether the line was one.
    fn read_table_row(&mut self, number: u64, line: &str) -> bool {
        let Some(cells) = line
            .trim()
            .strip_prefix('|')
            .map(|row| row.split('|').map(str::trim))
        else {
            self.columns.clear();
            return false;
        };
        if self.columns.is_empty() {
            let keys: Vec<Arc<str>> = cells.map(|cell| heading_key(cell).into()).collect();
            if keys
                .iter()
                .filter(|key| self.rules.headings.contains(&***key))
                .count()
                > 1
            {
                self.columns = keys;
            }
        } else {
            cells
                .zip(self.columns.clone())
                .for_each(|(cell, key)| self.push(number, cell, Voice::Prose, Some((key, 0))));
        }
        !self.columns.is_empty()
    }

    fn push(&mut self, number: u64, text: &str, voice: Voice, item: Option<(Arc<str>, usize)>) {
        let says_nothing = regex!(r"(?-u)^\s*(?:$|[-*+] \[ ?\]|_No response_)").is_match(text);
        if !says_nothing {
            let (section, paragraph) = (self.section.clone(), self.paragraph);
            self.lines.push(Line {
                number,
                text: text.into(),
                voice,
                section,
                item,
                paragraph,
            });
        }
    }
}
