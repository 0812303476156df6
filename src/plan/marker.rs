//! The hidden first line of every post: its key, and for the diagnosis, what must outlive the database.

use serde::{Deserialize, Serialize};

use crate::text::quote;

const OPENING: &str = "<!-- firstlook:";
pub const DIAGNOSIS: &str = "diagnosis";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What firstlook has decided about an issue and must stand by.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The labels that we added for a diagnosis, and so may remove.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Vec<String>,
    /// Those of them that a person took off.
    #[serde(skip_serializing_if = "is_default")]
    pub yielded: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: Vec<String>,
    /// The causes that the reporter has been notified of.
    #[serde(skip_serializing_if = "is_default")]
    pub told: Vec<String>,
    /// What we have asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: Vec<String>,
    /// The thread's last comment when we first asked.
    #[serde(skip_serializing_if = "is_default")]
    pub asked_after: i64,
    /// The thread's last comment when a diagnosis was last requested.
    #[serde(skip_serializing_if = "is_default")]
    pub requested_after: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub off: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marker {
    /// Of the text that we last wrote. Other bots edit comments, so the live text is not compared.
    pub digest: String,
    /// The signature that the comment leads with.
    #[serde(skip_serializing_if = "is_default")]
    pub lead: Option<String>,
    #[serde(flatten)]
    pub record: Record,
}

impl Marker {
    pub fn of(body: &str) -> Option<Self> {
        let data = body
            .lines()
            .next()?
            .strip_prefix(OPENING)?
            .strip_prefix(DIAGNOSIS)?
            .trim_end()
            .strip_suffix("-->")?;
        serde_json::from_str(data).ok()
    }

    /// The diagnosis comment with this marker.
    pub fn above(&self, text: &str) -> String {
        let data = serde_json::to_string(self)
            .expect("plain data")
            .replace('>', r"\u003e")
            .replace("--", r"-\u002d");
        post(&format!("{DIAGNOSIS} {data}"), text)
    }
}

pub fn key(body: &str) -> Option<&str> {
    body.strip_prefix(OPENING)?.split_whitespace().next()
}

/// A post's whole body. Everything that firstlook writes passes through here.
pub fn post(key: &str, text: &str) -> String {
    format!("{OPENING}{key} -->\n{}", quote::without_commands(text))
}

/// A post without its marker.
pub fn text(body: &str) -> &str {
    body.split_once('\n')
        .filter(|_| key(body).is_some())
        .map_or(body, |(_, text)| text)
}
