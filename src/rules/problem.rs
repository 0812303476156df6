//! Mistakes in rules, told with their file and line.

use std::{fmt, ops::Range, sync::Arc};

use itertools::Itertools;

use regex::regex;

/// A rules file, as read.
pub struct RulesText {
    pub name: String,
    pub text: String,
    /// Compiled in, and checked by the tests rather than at every start.
    pub built_in: bool,
}

impl RulesText {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            text: text.into(),
            built_in: false,
        })
    }
}

/// The place in a file from which something was read.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<RulesText>,
    pub start: usize,
}

impl Place {
    /// A problem on the first line from here on that holds `near`, or else on this line.
    pub fn problem(&self, near: &str, message: impl Into<String>) -> Problem {
        let text = &self.source.text;
        let start = text.floor_char_boundary(self.start);
        let offset = find_value(&text[start..], near.lines().next().unwrap_or_default());
        let at = start + offset.unwrap_or(0);
        Problem {
            file: self.source.name.clone(),
            line: text[..at].matches('\n').count() + 1,
            message: message.into(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().join("\n"))]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn messages(&self) -> Vec<String> {
        self.0.iter().map(Problem::to_string).collect()
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// Where a value stands: in quotes of its own if it does anywhere, since a short one may be part of others.
fn find_value(text: &str, value: &str) -> Option<usize> {
    if value.is_empty() {
        return None;
    }
    let spellings = [format!("'{value}'"), format!("\"{value}\"")];
    let quoted = spellings
        .iter()
        .filter_map(|spelling| text.find(spelling))
        .min();
    quoted.or_else(|| text.find(value))
}

/// The TOML parser's complaint, in the words of the manual.
pub(super) fn from_toml(
    source: &Arc<RulesText>,
    span: Option<Range<usize>>,
    message: &str,
) -> Problem {
    let message = match regex!(r"^unknown field `([^`]*)`, (.*)").captures(message) {
        Some(parts) => {
            let (_, [key, expected]) = parts.extract();
            let known_keys = expected.split('`').skip(1).step_by(2);
            format!("unknown key `{key}`; {}", hint(key, known_keys))
        }
        None => message.replace("missing field", "missing key"),
    };
    let place = Place {
        source: source.clone(),
        start: span.map_or(0, |span| span.start),
    };
    place.problem("", message)
}

/// Names the nearest of `known`, or lists some of them.
pub fn hint<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LIKELY_TYPO: f64 = 0.8;
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    match known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(name) if likeness(name) > LIKELY_TYPO => format!("did you mean `{name}`?"),
        Some(_) => format!(
            "expected one of {}",
            crate::text::clip(&known.join(", "), 200)
        ),
        None => "none is defined".into(),
    }
}
