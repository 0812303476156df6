//! What a rules file may say about reports. `policy` has what it may say about behaviour.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use regex::regex;

use super::{
    errors::SignSpec,
    objects::CheckSpec,
    policy::{Commands, Duplicates, LabelStyle, Sweep, Triage},
    responses::ResponseSpec,
};
use crate::matching::pattern::PatternSpec;
use crate::text::words::Words;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RulesFile {
    pub pack: Option<String>,
    pub include: Vec<String>,
    pub disable: Vec<String>,
    pub subject: Vec<PatternSpec>,
    pub success: Vec<PatternSpec>,
    pub recoveries: Vec<RecoverySpec>,
    pub bundles: Bundles,
    pub wording: Wording,
    pub fields: IndexMap<String, FieldSpec>,
    pub secrets: IndexMap<String, SecretSpec>,
    pub errors: IndexMap<String, SignSpec>,
    pub unhealthy: IndexMap<String, CheckSpec>,
    pub evidence: Vec<EvidenceSpec>,
    pub signatures: Vec<Spanned<SignatureSpec>>,
    pub responses: Vec<Spanned<ResponseSpec>>,
    pub labels: IndexMap<String, LabelStyle>,
    pub triage: Triage,
    pub duplicates: Duplicates,
    pub commands: Commands,
    pub sweep: Sweep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Cause,
    Symptom,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureSpec {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub any: Vec<PatternSpec>,
    #[serde(default)]
    pub all: Vec<PatternSpec>,
    #[serde(default)]
    pub unless: Vec<PatternSpec>,
    #[serde(default)]
    pub except: Vec<PatternSpec>,
    #[serde(default)]
    pub passed: Vec<PatternSpec>,
    #[serde(default)]
    pub items: ItemsSpec,
    #[serde(default)]
    pub when: Conditions,
    #[serde(default)]
    pub needs: Conditions,
    #[serde(default)]
    pub supersedes: Vec<String>,
    #[serde(default)]
    pub transient: bool,
    #[serde(default)]
    pub explanation: Variants,
    #[serde(default)]
    pub advice: Variants,
    #[serde(default)]
    pub ask_for: Variants,
    /// The versions that a report is asked for although it has this cause.
    #[serde(default)]
    pub depends_on: Vec<String>,
    #[serde(default)]
    pub links: Vec<LinkSpec>,
    pub fixed_in: Option<String>,
    pub issue: Option<i64>,
    /// The same for an issue that has the answer already, and so is not told it.
    pub answered_in: Option<i64>,
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    pub examples: Vec<String>,
    #[serde(default)]
    pub counter_examples: Vec<String>,
}

/// Regexes that capture the names of things that fail, and of those that have come right.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ItemsSpec {
    pub failing: Vec<PatternSpec>,
    pub settled: Vec<PatternSpec>,
}

impl SignatureSpec {
    /// The conditions on the signature itself, on its texts and on its links.
    pub fn conditions(&self) -> impl Iterator<Item = &Conditions> {
        let texts = [&self.explanation, &self.advice, &self.ask_for];
        let of_texts = texts.into_iter().flat_map(Variants::scopes);
        let of_links = self.links.iter().filter_map(LinkSpec::scope);
        of_texts.chain(of_links).chain([&self.when, &self.needs])
    }
}

/// A text, or several of which the first that fits the report is used.
#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a text, or a list such as [{ os = \"linux\", text = \"…\" }, \"…\"]"
)]
pub enum Variants {
    Many(Vec<Variant>),
    One(Variant),
}

impl Default for Variants {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Variants {
    pub fn all(&self) -> &[Variant] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }

    pub fn scopes(&self) -> impl Iterator<Item = &Conditions> {
        self.all().iter().filter_map(Variant::scope)
    }
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Variant {
    Plain(String),
    Scoped {
        text: String,
        #[serde(flatten)]
        scope: Conditions,
    },
}

impl Variant {
    pub fn text(&self) -> &str {
        let (Self::Plain(text) | Self::Scoped { text, .. }) = self;
        text
    }

    /// The fields' values that the text is for.
    pub fn scope(&self) -> Option<&Conditions> {
        match self {
            Self::Plain(_) => None,
            Self::Scoped { scope, .. } => Some(scope),
        }
    }
}

/// For each field's name, the values or version ranges that it may have.
pub type Conditions = IndexMap<String, OneOrMany>;

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a link: \"https://…\" or { url = \"https://…\", title = \"…\" }"
)]
pub enum LinkSpec {
    Url(String),
    Scoped {
        url: String,
        title: Option<String>,
        #[serde(flatten)]
        scope: Conditions,
    },
}

impl LinkSpec {
    pub fn url(&self) -> &str {
        let (Self::Url(url) | Self::Scoped { url, .. }) = self;
        url
    }

    pub fn title(&self) -> Option<&str> {
        match self {
            Self::Url(_) => None,
            Self::Scoped { title, .. } => title.as_deref(),
        }
    }

    /// The fields' values that the link is for.
    pub fn scope(&self) -> Option<&Conditions> {
        match self {
            Self::Url(_) => None,
            Self::Scoped { scope, .. } => Some(scope),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldSpec {
    pub headings: Vec<String>,
    pub label: Option<String>,
    /// Only a report whose earlier fields have these values has this field.
    pub needs: Conditions,
    /// What to ask for when a failure report lacks the field. Without it the field is optional.
    pub ask_for: Variants,
    pub ask_unless: Vec<PatternSpec>,
    /// A field with values is a choice among them.
    pub values: IndexMap<String, ValueSpec>,
    /// The value of a report that names none.
    pub default: Option<String>,
    /// Phrases that hold a value's name but mean something else. For a version, other programs' names.
    pub ignore: Vec<String>,
    /// Values count only as answers to the headings, as a dropdown's do.
    pub answers_only: bool,
    pub pattern: Option<String>,
    pub telling: Option<String>,
    pub names: Vec<String>,
    pub clues: Vec<PatternSpec>,
}

impl FieldSpec {
    /// Whether a field without values is a version. If nothing says so, it is free text.
    pub fn is_version(&self, name: &str) -> bool {
        let speaks_of_version = |text: &str| regex!(r"(?i-u)version|release").is_match(text);
        self.label.is_some()
            || self.pattern.is_some()
            || self.telling.is_some()
            || !self.names.is_empty()
            || !self.clues.is_empty()
            || speaks_of_version(name)
            || self
                .headings
                .iter()
                .any(|heading| heading.split(' ').count() <= 4 && speaks_of_version(heading))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ValueSpec {
    pub aliases: Vec<String>,
    /// Stands in for the field's label.
    pub label: Option<String>,
    /// The value's name is an everyday word, so it counts only as the answer to a heading.
    pub common_word: bool,
    /// Questions that are asked only of this value's users.
    pub headings: Vec<String>,
    pub clues: Vec<PatternSpec>,
    /// Values that this one runs on, and wins over when both are named.
    pub beats: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretSpec {
    pub name: String,
    /// What these capture is masked, and its author is warned.
    #[serde(default)]
    pub any: Vec<PatternSpec>,
    /// What these capture is only masked.
    #[serde(default)]
    pub maybe: Vec<PatternSpec>,
    /// Nobody is warned of a line that has one of these.
    #[serde(default)]
    pub except: Vec<PatternSpec>,
    /// Nobody is warned of a value that does not look random.
    #[serde(default)]
    pub random: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecoverySpec {
    pub line: PatternSpec,
    pub next: PatternSpec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bundles {
    pub state: Vec<String>,
    pub skip: Vec<String>,
    pub clocks: Vec<String>,
    /// For each kind of object, the names of those that others depend on.
    pub first: IndexMap<String, Vec<String>>,
}

/// What to ask for when a failure report of this kind has no log.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvidenceSpec {
    #[serde(default)]
    pub needs: Conditions,
    /// The report must use one of these, if there are any.
    pub words: Option<Words>,
    pub ask_for: String,
}

/// The words by which prose is understood. `rules/common.toml` and `rules/secrets.toml` explain each list.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wording {
    pub headings: Vec<String>,
    pub examples: Words,
    pub elsewhere: Words,
    pub success: Words,
    pub negations: Words,
    pub contrasts: Words,
    pub places: Words,
    pub fillers: Words,
    pub qualifiers: Words,
    pub failures: Words,
    pub troubles: Words,
    pub requests: Words,
    pub request_openers: Words,
    pub placeholders: Words,
    pub default_secrets: Vec<String>,
    pub secret_cues: Words,
    pub non_answers: Words,
    pub advisories: Words,
    pub log_links: Words,
    pub general_words: Words,
    pub everyday_words: Vec<String>,
    pub denials_before: Vec<String>,
    pub denials_after: Vec<String>,
}
