//! Starter rules from a repository's issue templates. What the questions mean is in `rules/vocabulary.toml`.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use toml::{Table, Value};

use crate::{
    report::template::Question,
    rules::layers::built_in,
    text::{
        regex,
        words::{Words, heading_key, key},
    },
};

const OPENING: &str = "\
# firstlook's rules for this repository. Keep them in .github/firstlook.toml.
# `firstlook rules check --rules .github/firstlook.toml` checks them.

# These rules stand alone.
pack = \"none\"
";

const CLOSING: &str = "
# A known failure: paste its line, with * for what varies. `firstlook rules suggest` finds candidates.
# [[signatures]]
# id = \"disk-full\"
# title = \"The cache disk is full\"
# any = ['write /var/cache/*: no space left on device']
# advice = \"Free some space.\"
";

#[derive(Deserialize)]
struct Topic {
    asks: Words,
    #[serde(default)]
    not: Words,
    #[serde(default)]
    values: IndexMap<String, Table>,
}

/// `texts` are the templates whole, and `project` is the checkout's name.
pub fn rules(questions: &[Question], texts: &str, project: &str) -> String {
    let vocabulary = built_in("rules/vocabulary.toml").expect("compiled in");
    let topics: IndexMap<String, Topic> =
        toml::from_str(&vocabulary.text).expect("a valid vocabulary");
    let mut unclaimed = questions
        .iter()
        .unique_by(|question| heading_key(&question.label))
        .collect_vec();
    let mut output = OPENING.to_owned();
    for (name, topic) in &topics {
        let is_foreign = |text: &str| {
            topic
                .not
                .find(text)
                .into_iter()
                .any(|(_, place)| key(project) != key(&text[place]))
        };
        let is_about = |question: &mut &Question| {
            let label = heading_key(&question.label);
            topic.asks.any_in(&label) && !is_foreign(&label)
        };
        let asked = unclaimed.extract_if(.., is_about).collect_vec();
        if topic.values.is_empty() {
            output += &version_field(name, &asked, texts, project, is_foreign);
        } else {
            // A form may ask for the platform in the small print of another question.
            let hinted = questions.iter().filter(|question| {
                !question.hint.contains('\n') || question.hint.lines().count() <= 3
            });
            let hinted = hinted
                .filter(|question| asked.is_empty() && topic.asks.any_in(&question.hint))
                .collect_vec();
            output += &choice_field(
                name,
                if asked.is_empty() { &hinted } else { &asked },
                &topic.values,
            );
        }
    }
    let is_yes_or_no = |question: &Question| {
        question
            .options
            .iter()
            .any(|option| matches!(key(option).as_str(), "yes" | "no"))
    };
    let dropdowns = unclaimed
        .into_iter()
        .filter(|question| question.options.len() > 1 && !is_yes_or_no(question));
    for (name, question) in dropdowns
        .map(|question| (slug(&heading_key(&question.label)), question))
        .unique_by(|(name, _)| name.clone())
    {
        if !name.is_empty() && !topics.contains_key(&name) {
            output += &choice_field(&name, &[question], &IndexMap::new());
        }
    }
    output + CLOSING
}

fn slug(text: &str) -> String {
    key(text)
        .split(' ')
        .filter(|word| word.is_ascii())
        .take(3)
        .join("-")
}

fn opening(name: &str, asked: &[&Question], label: &str) -> String {
    let headings = Value::from(
        asked
            .iter()
            .map(|question| question.label.as_str())
            .collect_vec(),
    );
    let ask = format!(
        "ask_for = {}",
        Value::from(format!(
            "the {}",
            if name == "os" {
                "operating system".into()
            } else {
                name.replace('-', " ")
            }
        ))
    );
    let ask = match asked.iter().any(|question| question.required) {
        true => format!(
            "# The form requires it, so a failure report without it is asked for it.\n{ask}"
        ),
        false => format!("# To ask for it when a failure report lacks it:\n# {ask}"),
    };
    format!("\n[fields.{name}]\nheadings = {headings}\nlabel = \"{name}/{label}\"\n{ask}\n")
}

fn version_field(
    name: &str,
    asked: &[&Question],
    texts: &str,
    project: &str,
    is_foreign: impl Fn(&str) -> bool,
) -> String {
    let first_group =
        |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned());
    let commands = regex!(r"(?:`|\$ )([a-z][a-z0-9-]*) -{0,2}version|rpm -q ([a-z][a-z0-9-]*)")
        .captures_iter(texts)
        .filter_map(first_group);
    let named = regex!(r"(?i)version of ([a-z][a-z0-9.-]*)|^([a-z][a-z0-9.-]*) version");
    let in_labels = asked
        .iter()
        .filter_map(|question| first_group(named.captures(&question.label)?));
    let in_project = regex!(r"([A-Za-z][A-Za-z0-9-]*) version")
        .captures_iter(texts)
        .filter_map(first_group);
    let in_project = in_project.filter(|name| key(project).ends_with(&key(name)));
    let is_name = |name: &String| {
        (name.contains('-') || !is_foreign(name))
            && !matches!(
                name.to_lowercase().as_str(),
                "what" | "which" | "the" | "your" | "this"
            )
    };
    let names = in_labels
        .chain(commands)
        .chain(in_project)
        .filter(is_name)
        .unique_by(|name| name.to_lowercase())
        .collect_vec();
    if asked.is_empty() && names.is_empty() {
        return String::new();
    }
    opening(name, asked, "{major}.{minor}")
        + &format!(
            "# A number after one of these names is this project's version.\nnames = {}\n",
            Value::from(names)
        )
}

/// A dropdown's options become the values; otherwise the vocabulary's do.
fn choice_field(name: &str, asked: &[&Question], known: &IndexMap<String, Table>) -> String {
    let options = asked
        .iter()
        .flat_map(|question| &question.options)
        .collect_vec();
    let mut values = if options.is_empty() {
        known.clone()
    } else {
        IndexMap::new()
    };
    for option in &options {
        let spells = |(value, spec): &(&String, &Table)| {
            let aliases = spec
                .get("aliases")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            Words::from(
                aliases
                    .chain([value.as_str()])
                    .map(String::from)
                    .collect_vec(),
            )
            .any_in(option)
        };
        let (value, mut spec) = known.iter().find(spells).map_or_else(
            || (slug(option), Table::new()),
            |(value, spec)| (value.clone(), spec.clone()),
        );
        spec.remove("beats");
        if spec.is_empty() && value != option.to_lowercase() {
            spec.insert("aliases".into(), vec![option.as_str()].into());
        }
        if !matches!(value.as_str(), "" | "other" | "none" | "n-a") {
            values.entry(value).or_insert(spec);
        }
    }
    if asked.is_empty() || values.is_empty() {
        return String::new();
    }
    let answers_only = if options.is_empty() {
        ""
    } else {
        "answers_only = true\n"
    };
    let lines = values
        .into_iter()
        .map(|(value, spec)| format!("values.{value} = {}\n", Value::from(spec)))
        .join("");
    opening(name, asked, "{value}") + answers_only + &lines
}
