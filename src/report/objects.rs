//! Reads the objects in a YAML or JSON file. Parsing is slow, so only the items that may be broken are parsed.

use regex::bytes::regex;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// A file that is one object, a list of them, or several YAML documents.
pub struct ObjectFile<'a> {
    /// The kind of the items that name none themselves, as in a `PodList`.
    item_kind: Option<&'a str>,
    text: &'a str,
    is_json: bool,
}

#[derive(Deserialize)]
struct JsonList<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Whether a file starts as an object or a list of them does. People rename such files to `.txt` to attach them.
pub fn starts_like_objects(head: &[u8]) -> bool {
    let yaml = regex!(
        r"(?-u)\A(?:\xEF\xBB\xBF)?(?:\s|#.*\n|---)*(?:- )?(?:apiVersion|kind|items|metadata):"
    );
    let json = regex!(
        r#"(?-u)\A(?:\xEF\xBB\xBF)?\s*\[?\s*\{\s*"(?:apiVersion|kind|items|metadata)"\s*:\s*["\[{]"#
    );
    yaml.is_match(head) || json.is_match(head)
}

impl<'a> ObjectFile<'a> {
    pub fn new(text: &'a str) -> Self {
        let list_kind = regex::regex!(r#"(?-u)kind"?: ?"?([A-Za-z]+)List\b"#).captures(text);
        Self {
            item_kind: list_kind.and_then(|parts| Some(parts.get(1)?.as_str())),
            text,
            is_json: text.trim_start().starts_with(['{', '[']),
        }
    }

    pub fn item_kind(&self) -> Option<&str> {
        self.item_kind
    }

    /// The objects of each piece whose text `is_wanted`, or `None` for one that cannot be parsed.
    pub fn objects(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = Option<Vec<Value>>> {
        let pieces = if self.is_json {
            json_pieces(self.text)
        } else {
            yaml_pieces(self.text)
        };
        pieces
            .into_iter()
            .filter(move |piece| is_wanted(piece))
            .map(|piece| self.parse(piece))
    }

    fn parse(&self, piece: &str) -> Option<Vec<Value>> {
        if !self.is_json {
            return serde_saphyr::from_str(piece).ok().map(items);
        }
        let mut objects = Vec::new();
        for document in serde_json::Deserializer::from_str(piece).into_iter() {
            objects.extend(items(document.ok()?));
        }
        Some(objects)
    }
}

/// The objects of a list, or else the one object.
fn items(mut value: Value) -> Vec<Value> {
    if let Some(listed) = value.get_mut("items") {
        value = listed.take();
    }
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        one => vec![one],
    }
}

fn json_pieces(text: &str) -> Vec<&str> {
    let items = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::from_str(text).map(|list: JsonList| list.items)
    };
    match items {
        Ok(items) => items.into_iter().map(RawValue::get).collect(),
        Err(_) => vec![text],
    }
}

/// Each document, or each item where a document has its list at the margin, as kubectl writes it.
fn yaml_pieces(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    for document in regex::regex!(r"(?m)^---[ \r]*$").split(text) {
        let Some(list) = regex::regex!(r"(?m)^items:\s*\n- ").find(document) else {
            pieces.push(document);
            continue;
        };
        // An item runs to the next line that starts at the margin.
        let mut rest = &document[list.end() - "- ".len()..];
        while rest.starts_with("- ") {
            let next = regex::regex!(r"\n[!-~]").find(rest);
            let (item, after) = rest.split_at(next.map_or(rest.len(), |next| next.start() + 1));
            pieces.push(item);
            rest = after;
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn objects(text: &str) -> Value {
        assert!(starts_like_objects(text.as_bytes()), "{text}");
        ObjectFile::new(text)
            .objects(|_| true)
            .flatten()
            .flatten()
            .collect()
    }

    #[test]
    fn every_layout_gives_the_same_objects() {
        for text in [
            "apiVersion: v1\nitems:\n- kind: A\n  l:\n  - 1\n- kind: B\nkind: List\n",
            "---\r\napiVersion: v1\r\nitems:\r\n- kind: A\r\n  l: [1]\r\n\r\n- kind: B\r\n",
            "items:\n  - kind: A\n    l: [1]\n  - kind: B\n",
            "# saved by hand\nkind: A\nl:\n- 1\n---\nkind: B\n---\n{{ not yaml\n",
            "- kind: A\n  l: [1]\n- kind: B\n",
            r#"{"kind": "A", "l": [1]} {"kind": "B"}"#,
            r#"{"kind": "List", "items": [{"kind": "A", "l": [1]}, {"kind": "B"}]}"#,
            "[\n  {\"kind\": \"A\", \"l\": [1]},\n  {\"kind\": \"B\"}\n]",
        ] {
            assert_eq!(
                objects(text),
                json!([{ "kind": "A", "l": [1] }, { "kind": "B" }]),
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn cutting_a_list_gives_what_parsing_it_whole_gives(messages in prop::collection::vec("[a-z][a-z:#\n -]{0,30}", 1..5)) {
            let mut text = String::from("items:\n");
            for message in messages {
                text += &format!("- message: |\n    {}\n", message.replace('\n', "\n    "));
            }
            text += "kind: List\n";
            let whole: Value = serde_saphyr::from_str(&text).unwrap();
            prop_assert_eq!(&objects(&text), &whole["items"]);
        }
    }
}
