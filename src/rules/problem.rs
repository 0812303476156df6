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
            // The TOML parser would keep carriage returns in a text of several lines.
            text: text.into().replace("\r\n", "\n"),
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
        None => in_plain_words(message),
    };
    let place = Place {
        source: source.clone(),
        start: span.map_or(0, |span| span.start),
    };
    place.problem("", message)
}

/// The commonest mistakes in TOML, by what the parser says of them.
fn in_plain_words(message: &str) -> String {
    let says = |words: &str| message.contains(words);
    let plain = if says("escape") || says("unicode value") {
        "a backslash is special between double quotes; put the text in 'single quotes'"
    } else if says("must be quoted") || says("invalid boolean") || says("invalid float") {
        "a text needs straight quotes around it, as in id = \"my-failure\""
    } else if says("invalid basic string") || says("invalid literal string") {
        "a quote is not closed on this line; a text of several lines goes between three quotes, \"\"\""
    } else if says("missing comma") {
        "a comma is missing in this list, or a text holds the kind of quote that it stands between"
    } else if says("key with no value") {
        "write a setting as key = value, and start a remark with #"
    } else if says("duplicate key") {
        "this key is given twice; a new rule starts with its own [[signatures]] or [[responses]] line"
    } else if says("invalid type: map, expected a sequence") {
        "this is a list of rules, so its name takes double brackets, as in [[signatures]]"
    } else if says("invalid type: string") && says("expected a sequence") {
        "this key takes a list, so put brackets around the text, as in ['a text']"
    } else {
        return message.replace("missing field", "missing key");
    };
    plain.into()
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

#[cfg(test)]
mod tests {
    use crate::rules::layers::Stack;

    #[test]
    fn common_mistakes_in_toml_are_told_in_plain_words() {
        for (line, expected) in [
            (r#"any = ["C:\Users"]"#, "single quotes"),
            (r#"any = ["a \d b"]"#, "single quotes"),
            ("id = foo", "straight quotes"),
            ("id = “a”", "straight quotes"),
            ("id = \"a", "not closed"),
            ("any = ['it's']", "kind of quote"),
            ("id: \"a\"", "key = value"),
            ("id = 'a'\nid = 'b'", "given twice"),
            ("any = 'x'", "takes a list"),
            ("[responses]", "double brackets"),
        ] {
            let text = format!("[[signatures]]\n{line}\n").replace("[[signatures]]\n[r", "[r");
            let said = Stack::of_text("rules", &text).err().unwrap().to_string();
            assert!(said.contains(expected), "{line}: {said}");
        }
    }
}
