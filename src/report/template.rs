//! A repository's issue templates and forms: their questions, and their own words, which are no answer.

use std::collections::HashSet;

use serde::Deserialize;

use regex::regex;

use super::heading::{Heading, Style};
use crate::{
    rules::schema::OneOrMany,
    text::{has_name, words::heading_key},
};

/// Where GitHub looks for a repository's templates.
pub const FOLDER: &str = ".github/ISSUE_TEMPLATE";
pub const SINGLE_FILES: [&str; 3] = [
    ".github/ISSUE_TEMPLATE.md",
    "ISSUE_TEMPLATE.md",
    "docs/ISSUE_TEMPLATE.md",
];
/// A shorter line might well be an answer too.
const SHORTEST_PROMPT: usize = 12;

#[derive(Default)]
pub struct Question {
    pub label: String,
    /// The text that goes with it.
    pub hint: String,
    pub options: Vec<String>,
}

#[derive(Default)]
pub struct Templates {
    pub questions: Vec<Question>,
    /// All of them, one after another.
    pub text: String,
    labelling: Vec<Labelling>,
    headings: HashSet<String>,
    prompts: HashSet<String>,
    /// The headings of each issue form. GitHub writes all of them into a report, answered or not.
    forms: Vec<HashSet<String>>,
}

/// The labels that one template sets, and the headings by which its reports are known.
struct Labelling {
    labels: Vec<String>,
    headings: Vec<String>,
}

/// The part that a form and a Markdown template's front matter have in common.
#[derive(Deserialize)]
struct Head {
    labels: OneOrMany,
}

fn labels_set_by(yaml: &str) -> Vec<String> {
    let Ok(Head { labels }) = serde_saphyr::from_str(yaml) else {
        return Vec::new();
    };
    let names = labels.as_slice().iter().flat_map(|list| list.split(','));
    names.map(|name| name.trim().to_owned()).collect()
}

fn front_matter() -> &'static regex::Regex {
    regex!(r"(?s)\A\s*---\s*\n(.*?\n)---\s*\n")
}

#[derive(Deserialize)]
struct Form {
    body: Option<Vec<Element>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Element {
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    label: Option<String>,
    description: Option<String>,
    value: Option<String>,
    options: Vec<FormOption>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FormOption {
    Dropdown(String),
    Checkbox {
        label: String,
        #[serde(default)]
        required: bool,
    },
    Other(serde_json::Value),
}

/// A box to tick with more words than this is a promise, such as "I have searched the other issues".
const MOST_WORDS_IN_OPTION: usize = 5;

/// What a dropdown or a group of boxes lets one choose from. A checklist of promises is no choice.
fn choices(options: Vec<FormOption>) -> Vec<String> {
    let mut choices = Vec::new();
    for option in options {
        match option {
            FormOption::Dropdown(text) => choices.push(text),
            FormOption::Checkbox { label, required } => {
                let is_promise = label.starts_with("I ")
                    || label.starts_with("I'")
                    || label.split_whitespace().count() > MOST_WORDS_IN_OPTION;
                if required || is_promise {
                    return Vec::new();
                }
                choices.push(label);
            }
            FormOption::Other(value) => choices.extend(value.as_number().map(ToString::to_string)),
        }
    }
    choices
}

impl Templates {
    /// Adds a template, which is a form if its name says so.
    pub fn add(&mut self, name: &str, text: &str) -> Result<(), String> {
        let name = name.to_lowercase();
        let first = self.questions.len();
        let mut labels = Vec::new();
        if name.ends_with(".yml") || name.ends_with(".yaml") {
            let form: Option<Form> =
                serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
            labels = labels_set_by(text);
            for element in form.and_then(|form| form.body).unwrap_or_default() {
                self.add_element(element);
            }
            self.forms.push(
                self.questions[first..]
                    .iter()
                    .map(|question| heading_key(&question.label))
                    .collect(),
            );
        } else {
            if let Some(front) = front_matter().captures(text) {
                labels = labels_set_by(&front[1]);
            }
            self.add_markdown(text);
        }
        let headings = self.questions[first..]
            .iter()
            .map(|question| heading_key(&question.label))
            .collect();
        self.labelling.push(Labelling { labels, headings });
        self.text += text;
        Ok(())
    }

    fn add_element(&mut self, Element { attributes }: Element) {
        self.add_prompts(attributes.value.as_deref().unwrap_or_default());
        let Some(label) = attributes.label else {
            return;
        };
        self.headings.insert(heading_key(&label));
        self.questions.push(Question {
            label,
            hint: attributes.description.unwrap_or_default(),
            options: choices(attributes.options),
        });
    }

    fn add_markdown(&mut self, text: &str) {
        let text = front_matter().replace(text, "");
        self.add_prompts(&text);
        for line in text.lines() {
            let is_checkbox = regex!(r"^\s*[-*+] \[[ xX]?\]").is_match(line);
            if is_checkbox {
                continue;
            }
            if let Some(heading) = Heading::parse(line)
                && heading.style != Style::Bare
                && heading.answer.is_empty()
            {
                if heading.style != Style::Item {
                    self.headings.insert(heading.key);
                }
                self.questions.push(Question {
                    label: heading.question.trim().into(),
                    ..Question::default()
                });
            } else if let Some(question) = self.questions.last_mut() {
                question.hint.extend([line, "\n"]);
            }
        }
    }

    fn add_prompts(&mut self, text: &str) {
        for part in regex!(r"\n|<!--|-->").split(text) {
            let prompt = part.trim().trim_start_matches(['>', ' ']);
            if prompt.len() >= SHORTEST_PROMPT {
                self.prompts.insert(prompt.into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.headings.is_empty()
    }

    /// Whether a report with these headings was filled in from one of the forms, and has kept all its questions.
    pub fn is_whole_form<'a>(&self, headings: impl Iterator<Item = &'a str>) -> bool {
        let known: HashSet<String> = headings
            .filter(|heading| self.has_heading(heading))
            .map(String::from)
            .collect();
        !known.is_empty() && self.forms.contains(&known)
    }

    pub fn may_set_label(&self, label: &str) -> bool {
        self.labelling
            .iter()
            .any(|template| has_name(&template.labels, label))
    }

    /// Whether a report was written from a template that sets the label. `lines` are the keys of its lines.
    pub fn sets_label(&self, label: &str, lines: &HashSet<String>) -> bool {
        let kept = |template: &&Labelling| {
            template
                .headings
                .iter()
                .filter(|heading| lines.contains(*heading))
                .count()
        };
        let most_kept = self
            .labelling
            .iter()
            .map(|template| kept(&template))
            .max()
            .unwrap_or(0);
        let mut closest = self
            .labelling
            .iter()
            .filter(|template| kept(template) == most_kept);
        most_kept > 0 && closest.any(|template| has_name(&template.labels, label))
    }

    pub fn has_heading(&self, key: &str) -> bool {
        self.headings.contains(key)
    }

    /// What the reporter added to a line: all of it, what follows a prompt, or nothing.
    pub fn without_prompt<'a>(&self, line: &'a str) -> &'a str {
        const MOST_SENTENCES: usize = 20;
        let text = line.trim();
        let sentence_ends = text
            .match_indices(['.', ':', '?'])
            .map(|(at, _)| at + 1)
            .take(MOST_SENTENCES);
        let mut added = line;
        for end in sentence_ends.chain([text.len()]) {
            if self.prompts.contains(&text[..end]) {
                added = text[end..].trim_start();
            }
        }
        added
    }
}
