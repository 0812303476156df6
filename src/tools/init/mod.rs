//! Starter rules from a repository's issue templates and its history. They create no label and ask no question.
//! What the questions and labels mean is in `rules/vocabulary.toml`.

mod fields;
mod habits;
mod value_labels;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Value;

use self::{
    fields::Topic,
    habits::{Habit, Sample},
    value_labels::ValueLabels,
};
use crate::{
    model::Issue,
    report::template::Templates,
    rules::layers::built_in,
    text::words::Words,
    text::{has_name, unused_id},
};

const OPENING: &str = "\
# These are firstlook's rules for this repository. Keep them in .github/firstlook.toml.
# `firstlook rules check` checks them, and `firstlook backtest` shows what they would do.

# This turns off the built-in rules for OpenShift.
pack = \"none\"
";

const NO_NEW_LABELS: &str = "
[triage]
# Only labels that the repository has are added. Remove this line to let firstlook create the others.
create_labels = false
";

const CLOSING: &str = "
# Uncomment this example to reply to an issue, and close it, when a collaborator adds a label.
# [[responses]]
# id = \"question\"
# labelled = \"question\"
# reply = \"@{author} please ask this in Discussions.\"
# close = \"not_planned\"

# A signature recognises a known failure. Paste its error line into `any`, with * for the parts that vary.
# `firstlook rules suggest` finds error lines that keep being reported.
# [[signatures]]
# id = \"disk-full\"
# title = \"The cache disk is full\"
# any = ['write /var/cache/*: no space left on device']
# advice = \"Free some space.\"
";

#[derive(Deserialize)]
struct Vocabulary {
    statuses: Words,
    #[serde(flatten)]
    topics: IndexMap<String, Topic>,
}

/// `project` is the checkout's or the repository's name. The history may be empty.
pub fn rules(templates: &Templates, history: &[Issue], project: &str) -> String {
    let vocabulary = built_in("rules/vocabulary.toml").expect("compiled in");
    let vocabulary: Vocabulary = toml::from_str(&vocabulary.text).expect("a valid vocabulary");
    let fields_with = |labels| fields::to_toml(templates, &vocabulary.topics, project, labels);
    let unlabelled = ValueLabels::default();
    let bare = OPENING.to_owned() + &fields_with(&unlabelled);
    if history.is_empty() {
        return format!(
            "{OPENING}{NO_NEW_LABELS}{}{CLOSING}",
            fields_with(&unlabelled)
        );
    }

    let sample = Sample::of(history);
    let labels = ValueLabels::learn(&sample, &bare, templates);
    let mut text = format!("{OPENING}{NO_NEW_LABELS}{}", fields_with(&labels));
    let habits = habits::learn(&sample, templates, &vocabulary.statuses);
    let checked = sample.later.len();
    if habits.is_empty() {
        text += &format!(
            "\n# No label rule was learnt from the titles, since none passed a test on the newest {checked} issues.\n"
        );
    } else {
        text += &format!(
            "\n# Each response below adds a label when the title has certain words, as the maintainers have done.\n# Its score comes from a test on the last {checked} issues, which were not used to choose the words.\n"
        );
    }
    let mut ids = Vec::new();
    for habit in &habits {
        let id = unused_id(&id_for(&habit.label), |id| has_name(&ids, id));
        text += &response(&id, habit);
        ids.push(id);
    }
    text + CLOSING
}

fn id_for(label: &str) -> String {
    let words = label
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let id = words.collect::<Vec<_>>().join("-").to_lowercase();
    if id.is_empty() { "label".into() } else { id }
}

fn response(id: &str, habit: &Habit) -> String {
    format!(
        "\n[[responses]] # {}\nid = \"{id}\"\ntitle = {}\nlabels = [{}]\n",
        habit.record,
        Value::from(habit.words.clone()),
        Value::from(habit.label.as_str()),
    )
}
