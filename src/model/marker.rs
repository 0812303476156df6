//! The hidden first line of every post of ours: its key, and for the diagnosis, what must outlive the database.
//!
//! Markers that were once posted stay on GitHub, so their spelling never changes.

use std::fmt;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::issue::PostId;
use crate::text::{add_name, quote};

const OPENING: &str = "<!-- firstlook:";

/// One of the steps by which an idle issue is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SweepStep {
    Stale,
    Rotten,
    Close,
}

/// Says which post of ours this is. An issue has at most one post with each key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum PostKey {
    Diagnosis,
    /// The reply to the commands in a post.
    Reply(PostId),
    SecretWarning(PostId),
    /// Tells of a cause, by its signature's id, that was found after the diagnosis was posted.
    NewCause(String),
    /// The sweep's notice. The second at which the issue fell quiet tells one cycle from the next.
    Notice {
        step: SweepStep,
        quiet_since: i64,
    },
    /// Confirms the answer that the comment with this id teaches.
    Lesson(i64),
    /// The reply of the response with this id to a collaborator's label.
    Response(String),
    HelpWanted,
    GoodFirstIssue,
    /// The issue that we open about a repository's rules.
    BrokenRules,
    /// A key from a later version of firstlook, or a forged one.
    Unknown(String),
}

impl PostKey {
    pub fn of(body: &str) -> Option<Self> {
        let key = body.strip_prefix(OPENING)?.split_whitespace().next()?;
        Some(key.to_owned().into())
    }

    fn parse(key: &str) -> Option<Self> {
        let (kind, detail) = key.split_once(':').unwrap_or((key, ""));
        let number = detail.parse::<i64>().ok();
        let notice = |step| {
            Some(Self::Notice {
                step,
                quiet_since: number?,
            })
        };
        match kind {
            "diagnosis" => Some(Self::Diagnosis),
            "reply" => Some(Self::Reply(number?.into())),
            "secret" => Some(Self::SecretWarning(number?.into())),
            "cause" => Some(Self::NewCause(detail.into())),
            "response" => Some(Self::Response(detail.into())),
            "lesson" => Some(Self::Lesson(number?)),
            "stale" => notice(SweepStep::Stale),
            "rotten" => notice(SweepStep::Rotten),
            "closed" => notice(SweepStep::Close),
            "help-wanted" => Some(Self::HelpWanted),
            "good-first-issue" => Some(Self::GoodFirstIssue),
            "broken-rules" => Some(Self::BrokenRules),
            _ => None,
        }
    }

    /// The step that this is the notice of.
    pub fn sweep_step(&self) -> Option<SweepStep> {
        match self {
            Self::Notice { step, .. } => Some(*step),
            _ => None,
        }
    }

    /// A whole post with this key.
    pub fn above(&self, text: &str) -> String {
        compose(&self.to_string(), text)
    }

    /// The same with data in its marker.
    pub fn with_contents(&self, contents: &impl Serialize, text: &str) -> String {
        let json = serde_json::to_string(contents).expect("plain data");
        // A text in it must not end the HTML comment.
        let json = json.replace('>', r"\u003e").replace("--", r"-\u002d");
        compose(&format!("{self} {json}"), text)
    }
}

impl fmt::Display for PostKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Diagnosis => write!(f, "diagnosis"),
            Self::Reply(post) => write!(f, "reply:{}", i64::from(*post)),
            Self::SecretWarning(post) => write!(f, "secret:{}", i64::from(*post)),
            Self::NewCause(id) => write!(f, "cause:{id}"),
            Self::Notice {
                step: SweepStep::Stale,
                quiet_since,
            } => write!(f, "stale:{quiet_since}"),
            Self::Notice {
                step: SweepStep::Rotten,
                quiet_since,
            } => write!(f, "rotten:{quiet_since}"),
            Self::Notice {
                step: SweepStep::Close,
                quiet_since,
            } => write!(f, "closed:{quiet_since}"),
            Self::Lesson(command) => write!(f, "lesson:{command}"),
            Self::Response(id) => write!(f, "response:{id}"),
            Self::HelpWanted => write!(f, "help-wanted"),
            Self::GoodFirstIssue => write!(f, "good-first-issue"),
            Self::BrokenRules => write!(f, "broken-rules"),
            Self::Unknown(key) => write!(f, "{key}"),
        }
    }
}

impl From<String> for PostKey {
    fn from(key: String) -> Self {
        Self::parse(&key).unwrap_or(Self::Unknown(key))
    }
}

impl From<PostKey> for String {
    fn from(key: PostKey) -> Self {
        key.to_string()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Stands among the withdrawn signatures for the links to similar issues. No signature can have this id.
const SIMILAR_ISSUES: &str = "(likeness)";

/// What firstlook has decided about an issue and must stand by.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decisions {
    /// The labels that we added for a diagnosis, and so may remove.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Vec<String>,
    /// The labels that a person has taken over or taken off.
    #[serde(skip_serializing_if = "is_default")]
    pub yielded: Vec<String>,
    /// The ids of the signatures that people have called wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: Vec<String>,
    /// The causes that the reporter has been notified of.
    #[serde(skip_serializing_if = "is_default")]
    pub told: Vec<String>,
    /// The fields and signatures for which we have asked the reporter something.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: Vec<String>,
    /// The responses whose replies the comment has held.
    #[serde(skip_serializing_if = "is_default")]
    pub replied: Vec<String>,
    /// The thread's last reply when we first asked.
    #[serde(skip_serializing_if = "is_default")]
    pub asked_after: i64,
    /// The thread's last reply when a diagnosis was last requested.
    #[serde(skip_serializing_if = "is_default")]
    pub requested_after: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub off: bool,
}

impl Decisions {
    pub fn was_ever_requested(&self) -> bool {
        self.requested_after.is_some()
    }

    /// Withdraws a comment's leading signature, if it had one, and its links to similar issues.
    pub fn withdraw(&mut self, lead: Option<&str>) {
        if let Some(id) = lead {
            add_name(&mut self.withdrawn, id);
        }
        add_name(&mut self.withdrawn, SIMILAR_ISSUES);
    }

    pub fn shows_similar_issues(&self) -> bool {
        !self.withdrawn.iter().any(|id| id == SIMILAR_ISSUES)
    }

    pub fn withdrawn_signatures(&self) -> impl Iterator<Item = &String> {
        self.withdrawn.iter().filter(|id| *id != SIMILAR_ISSUES)
    }

    /// Takes in the decisions from another copy, which may be older or newer.
    pub fn merge(&mut self, other: &Self) {
        let add_all = |names: &mut Vec<String>, more: &[String]| {
            for name in more {
                add_name(names, name);
            }
        };
        add_all(&mut self.labels, &other.labels);
        add_all(&mut self.yielded, &other.yielded);
        add_all(&mut self.withdrawn, &other.withdrawn);
        add_all(&mut self.told, &other.told);
        add_all(&mut self.asked, &other.asked);
        add_all(&mut self.replied, &other.replied);
        self.asked_after = self.asked_after.max(other.asked_after);
        self.requested_after = self.requested_after.max(other.requested_after);
        self.off |= other.off;
    }
}

/// What the diagnosis comment's first line holds besides its key.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marker {
    /// Of the text that we last wrote. Other bots edit comments, so the live text is not compared.
    pub digest: String,
    /// The signature that the comment leads with.
    #[serde(skip_serializing_if = "is_default")]
    pub lead: Option<String>,
    #[serde(flatten)]
    pub decisions: Decisions,
}

impl Marker {
    pub fn of(body: &str) -> Option<Self> {
        if PostKey::of(body)? == PostKey::Diagnosis {
            contents(body)
        } else {
            None
        }
    }

    /// The diagnosis comment with this marker.
    pub fn above(&self, text: &str) -> String {
        PostKey::Diagnosis.with_contents(self, text)
    }
}

/// The data in a post's marker.
pub fn contents<T: DeserializeOwned>(body: &str) -> Option<T> {
    let first_line = body.lines().next()?.trim_end();
    let inside = first_line.strip_prefix(OPENING)?.strip_suffix("-->")?;
    let (_key, json) = inside.split_once(' ')?;
    serde_json::from_str(json).ok()
}

/// A post's whole body. Everything that firstlook writes passes through here.
fn compose(hidden: &str, text: &str) -> String {
    format!("{OPENING}{hidden} -->\n{}", quote::without_commands(text))
}

/// A post without its marker.
pub fn visible_text(body: &str) -> &str {
    match body.split_once('\n') {
        Some((_, text)) if PostKey::of(body).is_some() => text,
        _ => body,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_their_released_spelling() {
        for (spelling, key) in [
            ("diagnosis", PostKey::Diagnosis),
            ("reply:0", PostKey::Reply(PostId::Body)),
            ("secret:71", PostKey::SecretWarning(PostId::Comment(71))),
            ("cause:disk-full", PostKey::NewCause("disk-full".into())),
            (
                "stale:5",
                PostKey::Notice {
                    step: SweepStep::Stale,
                    quiet_since: 5,
                },
            ),
            (
                "rotten:5",
                PostKey::Notice {
                    step: SweepStep::Rotten,
                    quiet_since: 5,
                },
            ),
            (
                "closed:5",
                PostKey::Notice {
                    step: SweepStep::Close,
                    quiet_since: 5,
                },
            ),
            ("help-wanted", PostKey::HelpWanted),
            ("good-first-issue", PostKey::GoodFirstIssue),
            ("broken-rules", PostKey::BrokenRules),
            ("reply:soon", PostKey::Unknown("reply:soon".into())),
        ] {
            let body = format!("<!-- firstlook:{spelling} -->\nText");
            assert_eq!(key.above("Text"), body);
            assert_eq!(PostKey::of(&body), Some(key));
        }
    }
}
