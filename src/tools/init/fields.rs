//! The fields that a repository's issue templates ask for, as rules.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use toml::{Table, Value};

use regex::regex;

use super::value_labels::{ValueLabel, ValueLabels};
use crate::{
    report::template::{Question, Templates},
    text::first_group,
    text::unused_id,
    text::words::{Words, asks_for_a_name, ends_with_words, heading_key, key},
};

/// How many of its words make a name, unless more are needed to tell it from another.
const WORDS_IN_NAME: usize = 3;
/// A label is a field's name and a value's, and has 50 characters at most.
const LONGEST_NAME: usize = 24;
/// A longer description of a question is more than small print.
const MOST_HINT_LINES: usize = 3;

/// What one field of the vocabulary is about.
#[derive(Deserialize)]
pub(super) struct Topic {
    asks: Words,
    #[serde(default)]
    not: Words,
    #[serde(default)]
    values: IndexMap<String, Table>,
}

impl Topic {
    /// Whether the text names some other program than the project.
    fn is_foreign(&self, text: &str, project: &str) -> bool {
        self.not
            .find(text)
            .into_iter()
            .any(|found| key(project) != key(&text[found.place]))
    }

    fn is_version(&self) -> bool {
        self.values.is_empty()
    }

    fn is_in_hint_of(&self, question: &Question) -> bool {
        question.hint.lines().count() <= MOST_HINT_LINES && self.asks.any_in(&question.hint)
    }

    fn is_asked_by(&self, question: &Question, project: &str) -> bool {
        let heading = heading_key(&question.label);
        self.asks.any_in(&heading) && !self.is_foreign(&heading, project)
    }
}

pub(super) fn to_toml(
    templates: &Templates,
    topics: &IndexMap<String, Topic>,
    project: &str,
    labels: &ValueLabels,
) -> String {
    let Templates {
        questions,
        text: texts,
        ..
    } = templates;
    let mut unclaimed = questions
        .iter()
        .unique_by(|question| heading_key(&question.label))
        .collect_vec();
    let mut output = String::new();
    for (name, topic) in topics {
        let mut asked = unclaimed
            .extract_if(.., |question| topic.is_asked_by(question, project))
            .collect_vec();
        if topic.is_version() {
            let asked = own_version_questions(asked, project);
            output += &version_field(name, &asked, &product_names(&asked, texts, project, topic));
            continue;
        }
        // A form may ask for the platform in the small print of another question.
        if asked.is_empty() {
            asked = questions
                .iter()
                .filter(|question| topic.is_in_hint_of(question))
                .collect();
        }
        output += &choice_field(name, &asked, &topic.values, labels);
    }
    let mut names = topics.keys().cloned().collect_vec();
    for question in unclaimed {
        let heading = heading_key(&question.label);
        if offers_a_choice(question) && !heading.is_empty() && !topics.contains_key(&heading) {
            let name = new_name(&heading, &names);
            output += &choice_field(&name, &[question], &IndexMap::new(), labels);
            names.push(name);
        }
    }
    output
}

/// Whether a question has options that say more than yes or no.
fn offers_a_choice(question: &Question) -> bool {
    let is_yes_or_no = |option: &String| matches!(key(option).as_str(), "yes" | "no");
    question.options.len() > 1 && !question.options.iter().any(is_yes_or_no)
}

/// A short name for a question or an option, which none of `taken` has. It keeps what tells "C++" from "C#".
fn new_name(text: &str, taken: &[String]) -> String {
    let text = text.to_lowercase();
    let words =
        regex!(r"(?:^\.)?[\p{L}\p{M}\p{N}]+(?:[._][\p{L}\p{M}\p{N}]+)*[+#]*").find_iter(&text);
    let words = words.map(|word| word.as_str()).collect_vec();
    let name_of = |count: usize| {
        let name: String = words
            .iter()
            .take(count)
            .join("-")
            .chars()
            .take(LONGEST_NAME)
            .collect();
        name.trim_end_matches('-').to_owned()
    };
    for count in WORDS_IN_NAME..=words.len().max(WORDS_IN_NAME) {
        let name = name_of(count);
        if !taken.contains(&name) {
            return name;
        }
    }
    // The bare stem would be mistaken for another name's start, so it always gets a number.
    let stem = name_of(WORDS_IN_NAME - 1);
    unused_id(&stem, |name| {
        name == stem || taken.iter().any(|other| other == name)
    })
}

/// A name as a key in TOML.
fn toml_key(name: &str) -> String {
    if regex!("^[A-Za-z0-9_-]+$").is_match(name) {
        name.into()
    } else {
        Value::from(name).to_string()
    }
}

/// The lines that every field starts with.
fn opening(name: &str, asked: &[&Question]) -> String {
    let headings = Value::from(
        asked
            .iter()
            .map(|question| question.label.as_str())
            .collect_vec(),
    );
    let noun = if name == "os" {
        "operating system".into()
    } else {
        name.replace('-', " ")
    };
    let ask_for = Value::from(format!("the {noun}"));
    format!(
        "\n[fields.{}]\nheadings = {headings}\n# Uncomment the next line to ask for this when a failure report lacks it.\n# ask_for = {ask_for}\n",
        toml_key(name)
    )
}

fn new_labels(name: &str, placeholder: &str) -> String {
    format!(
        "# Uncomment the next line to label issues with this value.\n# label = \"{name}/{placeholder}\"\n"
    )
}

/// The program whose version a question asks for, if it names one.
fn program_in(question: &Question) -> Option<String> {
    let named = regex!(r"(?i)version of ([a-z][a-z0-9.-]*)|^([a-z][a-z0-9.-]*) version")
        .captures(&question.label)?;
    let name = first_group(&named)?;
    if is_determiner(name) {
        None
    } else {
        Some(name.into())
    }
}

fn is_determiner(word: &str) -> bool {
    matches!(
        word.to_lowercase().as_str(),
        "what" | "which" | "the" | "your" | "this"
    )
}

/// Whether the checkout is called after this program, as "golang-go" is after "Go".
fn is_project(program: &str, project: &str) -> bool {
    ends_with_words(project, program)
}

/// Of the questions about a version, those about the project's. The first program that is named is taken to be
/// the project, unless another has the checkout's name.
fn own_version_questions<'a>(mut asked: Vec<&'a Question>, project: &str) -> Vec<&'a Question> {
    asked.retain(|question| !asks_for_a_name(&heading_key(&question.label)));
    let programs = asked
        .iter()
        .filter_map(|question| program_in(question))
        .collect_vec();
    let own = programs
        .iter()
        .find(|program| is_project(program, project))
        .or(programs.first());
    asked.retain(|question| {
        program_in(question).is_none_or(|program| own.is_some_and(|own| key(own) == key(&program)))
    });
    asked
}

/// The names that stand before the project's version: in its questions, in the commands that the templates
/// give, and the checkout's own.
fn product_names(asked: &[&Question], texts: &str, project: &str, topic: &Topic) -> Vec<String> {
    let mut names = asked
        .iter()
        .filter_map(|question| program_in(question))
        .collect_vec();
    let commands = regex!(r"(?:`|\$ )([a-z][a-z0-9-]*) -{0,2}version|rpm -q ([a-z][a-z0-9-]*)");
    names.extend(
        commands
            .captures_iter(texts)
            .filter_map(|found| first_group(&found))
            .map(String::from),
    );
    for found in regex!(r"[A-Za-z][A-Za-z0-9-]*").find_iter(texts) {
        let is_asked_for = texts[found.end()..].starts_with(" version");
        let is_whole_name = !asked.is_empty() && key(found.as_str()) == key(project);
        if is_whole_name || (is_asked_for && is_project(found.as_str(), project)) {
            names.push(found.as_str().into());
        }
    }
    names.retain(|name| {
        !is_determiner(name) && (name.contains('-') || !topic.is_foreign(name, project))
    });
    names
        .into_iter()
        .unique_by(|name| name.to_lowercase())
        .collect()
}

fn version_field(name: &str, asked: &[&Question], product_names: &[String]) -> String {
    if asked.is_empty() && product_names.is_empty() {
        return String::new();
    }
    format!(
        "{}{}# A number after one of these names is this project's version.\nnames = {}\n",
        opening(name, asked),
        new_labels(name, "{major}.{minor}"),
        Value::from(product_names.to_vec())
    )
}

/// A dropdown's options become the values; otherwise the vocabulary's do.
fn choice_field(
    name: &str,
    asked: &[&Question],
    known: &IndexMap<String, Table>,
    labels: &ValueLabels,
) -> String {
    let options = asked
        .iter()
        .flat_map(|question| &question.options)
        .unique()
        .collect_vec();
    let values = if options.is_empty() {
        known.clone()
    } else {
        values_of(&options, known)
    };
    if asked.is_empty() || values.is_empty() {
        return String::new();
    }
    let mut text = opening(name, asked);
    if !labels.has_field(name) {
        text += &new_labels(name, "{value}");
    }
    if !options.is_empty() {
        text += "answers_only = true\n";
    }
    for (value, spec) in values {
        text += &value_lines(&value, spec, labels.get(name, &value));
    }
    text
}

/// A value with a label of the project's gets a line for each key, so that the label can be commented out.
fn value_lines(value: &str, spec: Table, own: Option<&ValueLabel>) -> String {
    let path = format!("values.{}", toml_key(value));
    let Some(ValueLabel { label, record }) = own else {
        return format!("{path} = {}\n", Value::from(spec));
    };
    let label = Value::from(label.as_str());
    let switch = if record.holds() { "" } else { "# " };
    let mut text = format!("{switch}{path}.label = {label} # {record}\n");
    if spec.is_empty() {
        text += &format!("{path}.aliases = []\n");
    }
    for (key, setting) in spec {
        text += &format!("{path}.{key} = {setting}\n");
    }
    text
}

fn values_of(options: &[&String], known: &IndexMap<String, Table>) -> IndexMap<String, Table> {
    let mut values = IndexMap::<String, Table>::new();
    for option in options {
        if let Some((value, spec)) = known
            .iter()
            .find(|(value, spec)| spellings(value, spec).any_in(option))
        {
            let mut spec = spec.clone();
            spec.remove("beats");
            values.insert(value.clone(), spec);
        } else if !matches!(key(option).as_str(), "" | "other" | "none" | "n a") {
            let value = new_name(option, &values.keys().cloned().collect_vec());
            let mut spec = Table::new();
            if value != option.to_lowercase() {
                spec.insert("aliases".into(), vec![option.as_str()].into());
            }
            values.insert(value, spec);
        }
    }
    values
}

/// The name and the aliases of one of the vocabulary's values.
fn spellings(value: &str, spec: &Table) -> Words {
    let aliases = spec
        .get("aliases")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    aliases
        .chain([value])
        .map(String::from)
        .collect_vec()
        .into()
}
