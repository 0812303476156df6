//! How a repository wants firstlook to behave.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::model::CloseReason;

fn strings<const N: usize>(items: [&str; N]) -> Vec<String> {
    items.map(String::from).into()
}

/// A date with or without quotes.
fn date<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<jiff::civil::Date>, D::Error> {
    let text = toml::Value::deserialize(value)?.to_string();
    let without_time = text
        .trim_matches('"')
        .get(.."YYYY-MM-DD".len())
        .unwrap_or_default();
    match without_time.parse() {
        Ok(date) => Ok(Some(date)),
        Err(_) => Err(serde::de::Error::custom("write the date like 2027-01-31")),
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Plans are logged, and nothing is written.
    Shadow,
    Labels,
    #[default]
    Full,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Triage {
    pub mode: Mode,
    pub create_labels: bool,
    pub needs_information: String,
    pub skip_labels: Vec<String>,
    pub skip_authors: Vec<String>,
    pub skip_titles: Vec<String>,
}

impl Default for Triage {
    fn default() -> Self {
        Self {
            mode: Mode::Full,
            create_labels: true,
            needs_information: "triage/needs-information".into(),
            skip_labels: Vec::new(),
            skip_authors: Vec::new(),
            skip_titles: Vec::new(),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabelStyle {
    pub color: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Duplicates {
    pub textual: bool,
    /// Stands in for the gate that firstlook sets by itself.
    pub min_score: Option<f32>,
    pub repositories: Vec<String>,
}

impl Default for Duplicates {
    fn default() -> Self {
        Self {
            textual: true,
            min_score: None,
            repositories: Vec::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    pub prow: bool,
    pub close: Option<bool>,
    pub lifecycle: Option<bool>,
    pub label: Option<bool>,
    pub assign: Option<bool>,
    pub retitle: Option<bool>,
    pub help: Option<bool>,
    /// Robots that post with a person's kind of account.
    pub robots: Vec<String>,
    pub prefixes: Vec<String>,
    pub additional_labels: Vec<String>,
    /// For each label, the only logins that may set or remove it.
    pub restricted_labels: IndexMap<String, Vec<String>>,
}

impl Default for Commands {
    fn default() -> Self {
        Self {
            prow: false,
            close: None,
            lifecycle: None,
            label: None,
            assign: None,
            retitle: None,
            help: None,
            robots: Vec::new(),
            prefixes: strings([
                "area",
                "committee",
                "kind",
                "language",
                "priority",
                "sig",
                "triage",
                "wg",
            ]),
            additional_labels: Vec::new(),
            restricted_labels: IndexMap::new(),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SweepScope {
    /// A maintainer has spoken since the reporter last did.
    #[default]
    AwaitingReporter,
    NeedsInformation,
    All,
}

pub const FROZEN: &str = "lifecycle/frozen";
pub const HELP_WANTED: &str = "help wanted";
pub const GOOD_FIRST_ISSUE: &str = "good first issue";

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "these are the switches of the rules file"
)]
pub struct Sweep {
    pub enabled: bool,
    pub scope: SweepScope,
    /// The most issues that one run changes.
    pub limit: usize,
    /// Quiet days before each step. A negative number leaves the step out.
    pub stale_days: i32,
    pub rotten_days: i32,
    pub close_days: i32,
    /// Other days for the issues with a label. The first label that an issue has counts.
    pub by_label: IndexMap<String, SweepDays>,
    pub stale_label: String,
    pub rotten_label: String,
    pub close_label: Option<String>,
    pub close_reason: CloseReason,
    pub stale_message: Option<String>,
    pub rotten_message: Option<String>,
    pub close_message: Option<String>,
    #[serde(deserialize_with = "date")]
    pub start_date: Option<jiff::civil::Date>,
    pub ignore_updates: bool,
    pub only_labels: Vec<String>,
    pub any_of_labels: Vec<String>,
    pub only_types: Vec<String>,
    pub only_assigned: bool,
    pub exempt_labels: Vec<String>,
    pub exempt_from_closing: Vec<String>,
    /// An issue with so many 👍 is spared. 0 spares none.
    pub exempt_upvotes: u32,
    pub exempt_types: Vec<String>,
    pub exempt_authors: Vec<String>,
    pub exempt_all_assignees: bool,
    pub exempt_assignees: Vec<String>,
    pub exempt_all_milestones: bool,
    pub exempt_milestones: Vec<String>,
    pub revive: bool,
    pub add_on_revival: Vec<String>,
    pub remove_on_revival: Vec<String>,
    pub remove_on_stale: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SweepDays {
    pub stale_days: Option<i32>,
    pub rotten_days: Option<i32>,
    pub close_days: Option<i32>,
}

impl Default for Sweep {
    fn default() -> Self {
        Self {
            enabled: false,
            scope: SweepScope::default(),
            limit: 30,
            stale_days: 90,
            rotten_days: 30,
            close_days: 30,
            by_label: IndexMap::new(),
            stale_label: "lifecycle/stale".into(),
            rotten_label: "lifecycle/rotten".into(),
            close_label: None,
            close_reason: CloseReason::NotPlanned,
            stale_message: None,
            rotten_message: None,
            close_message: None,
            start_date: None,
            ignore_updates: false,
            only_labels: Vec::new(),
            any_of_labels: Vec::new(),
            only_types: Vec::new(),
            only_assigned: false,
            exempt_labels: strings([
                "lifecycle/active",
                "triage/accepted",
                "pinned",
                HELP_WANTED,
                GOOD_FIRST_ISSUE,
            ]),
            exempt_from_closing: strings([
                "priority/critical-urgent",
                "priority/important-soon",
                "priority/important-longterm",
            ]),
            exempt_upvotes: 10,
            exempt_types: Vec::new(),
            exempt_authors: Vec::new(),
            exempt_all_assignees: true,
            exempt_assignees: Vec::new(),
            exempt_all_milestones: true,
            exempt_milestones: Vec::new(),
            revive: true,
            add_on_revival: Vec::new(),
            remove_on_revival: Vec::new(),
            remove_on_stale: Vec::new(),
        }
    }
}

impl Sweep {
    /// Whether this label keeps an issue from being swept or closed.
    pub fn protects(&self, label: &str) -> bool {
        let labels = self
            .exempt_labels
            .iter()
            .chain(&self.exempt_from_closing)
            .map(String::as_str);
        crate::text::has_name(labels.chain([FROZEN]), label)
    }
}
