//! The checks by which a broken object is known in a dump of YAML or JSON files.

use globset::GlobSet;
use indexmap::IndexMap;
use regex::{Regex, regex};
use serde::Deserialize;
use serde_json::Value;

use super::schema::OneOrMany;

/// `docs/attachments.md` explains each key.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckSpec {
    pub kind: String,
    /// Globs for files that are one object of this kind without saying so.
    pub files: Vec<String>,
    /// The parts of the object that are checked. Without any, the object itself is.
    pub at: Vec<ValuePath>,
    pub has: Requirements,
    pub unless: Requirements,
    pub problem: String,
    pub message: Vec<ValuePath>,
    /// A regex that the message must match. Its groups `name` and `message` replace those.
    pub pattern: Option<String>,
    pub name: Vec<ValuePath>,
    /// The kind of object that the problem is with, if it is not the one that tells of it.
    pub about: Option<String>,
    /// The id of a check whose findings get their message from this one, which is then not listed itself.
    pub explains: Option<String>,
    pub since: Vec<ValuePath>,
    /// How long the problem must have lasted.
    pub minutes: u32,
    pub most_minutes: Option<u32>,
    pub rank: i32,
}

pub struct Check {
    pub id: String,
    pub spec: CheckSpec,
    pub files: GlobSet,
    pub pattern: Option<Regex>,
    /// Within the rank, objects with these names come first, in this order.
    pub first: Vec<String>,
}

/// For each path, the values of which it must lead to one. A value that ends in `*` need only start so.
pub type Requirements = IndexMap<ValuePath, OneOrMany>;

/// A way into an object, such as `status.conditions[type=Ready].message`. It leads through every item of a list.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct ValuePath(Vec<Step>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Key(String),
    /// Only the items in which this key has this value.
    Where {
        key: String,
        value: String,
    },
    Last,
}

impl TryFrom<String> for ValuePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let one_step = regex!(r"^(?:\.?([A-Za-z0-9_/-]+)|\[([A-Za-z0-9_]+)=([^\]]+)\]|\[last\])");
        let mut steps = Vec::new();
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let Some(parts) = one_step.captures(rest) else {
                return Err(format!(
                    "`{text}` is not a valid path; write it like `status.conditions[type=Ready].message`"
                ));
            };
            steps.push(if let Some(key) = parts.get(1) {
                Step::Key(key.as_str().into())
            } else if let Some(key) = parts.get(2) {
                Step::Where {
                    key: key.as_str().into(),
                    value: parts[3].into(),
                }
            } else {
                Step::Last
            });
            rest = &rest[parts.get_match().end()..];
        }
        Ok(Self(steps))
    }
}

impl ValuePath {
    /// All the values that the path leads to.
    pub fn follow<'v>(&self, start: &'v Value) -> Vec<&'v Value> {
        let mut values = items_of(start).iter().collect::<Vec<_>>();
        for step in &self.0 {
            match step {
                Step::Key(key) => {
                    let members = values.iter().filter_map(|value| value.get(key));
                    values = members.flat_map(items_of).collect();
                }
                Step::Where { key, value } => values.retain(|item| item[key] == **value),
                Step::Last => values = values.pop().into_iter().collect(),
            }
        }
        values
    }
}

/// A list's items, or else the value itself.
fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_leads_through_lists_and_filters() {
        let object =
            json!({ "a": { "b": [{ "k": "x", "v": 1 }, { "k": "y", "v": 2 }], "c": null } });
        for (path, expected) in [
            ("a.b.v", json!([1, 2])),
            ("a.b[k=y].v", json!([2])),
            ("a.b[last].k", json!(["y"])),
            ("a.b[k=z].v", json!([])),
            ("a.c", json!([])),
            ("a.b.v.deeper", json!([])),
        ] {
            let parsed = ValuePath::try_from(path.to_owned()).unwrap();
            assert_eq!(json!(parsed.follow(&object)), expected, "{path}");
        }
        for bad in ["a..b", "a[k]", "a.b[", "$.a"] {
            assert!(ValuePath::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_path_of_keys_finds_the_value_that_they_nest(keys in prop::collection::vec("[a-z-]{1,6}", 1..6)) {
            let object = keys.iter().rev().fold(json!(7), |inner, key| json!({ key: [inner] }));
            let path = ValuePath::try_from(keys.join(".")).unwrap();
            prop_assert_eq!(path.follow(&object), [&json!(7)]);
        }
    }
}
