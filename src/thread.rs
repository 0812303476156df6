//! An issue with its comments and events, in GitHub's REST shape.
//!
//! Nearly every key may be absent or null: GitHub leaves out more than its documentation says, and a
//! file needs only a title or a body.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};

use crate::text::has_name;

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

/// For keys that other exports use differently, such as an id that is text.
fn number_or_zero<'de, D: Deserializer<'de>, T: TryFrom<i64> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(serde_json::Value::deserialize(json)?
        .as_i64()
        .and_then(|number| number.try_into().ok())
        .unwrap_or_default())
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(deserialize_with = "number_or_zero")]
    pub id: i64,
    pub login: String,
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub kind: String,
}

impl User {
    /// By id where both have one, since a deleted account's login can be taken again.
    pub fn is(&self, other: &Self) -> bool {
        match (self.id, other.id) {
            (0, _) | (_, 0) => {
                !self.login.is_empty() && self.login.eq_ignore_ascii_case(&other.login)
            }
            (id, other_id) => id == other_id,
        }
    }

    /// GitHub shows a deleted account's posts as `ghost`'s, or as nobody's.
    pub fn is_deleted(&self) -> bool {
        self.login.is_empty() || self.login == "ghost"
    }

    /// `robots` are the logins of programs that use a person's kind of account.
    pub fn is_bot(&self, robots: &[String]) -> bool {
        self.kind == "Bot" || self.login.ends_with("[bot]") || has_name(robots, &self.login)
    }
}

/// A label, milestone or issue type.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "NameOrObject")]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name, or an object with a name")]
enum NameOrObject {
    Name(String),
    Object {
        #[serde(alias = "title")]
        name: String,
    },
}

impl From<NameOrObject> for Named {
    fn from((NameOrObject::Name(name) | NameOrObject::Object { name }): NameOrObject) -> Self {
        Self { name }
    }
}

impl AsRef<str> for Named {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Reactions {
    pub total_count: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    #[serde(deserialize_with = "or_default")]
    pub number: i64,
    #[serde(deserialize_with = "number_or_zero")]
    pub id: i64,
    #[serde(deserialize_with = "or_default")]
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    #[serde(deserialize_with = "or_default")]
    pub author_association: String,
    #[serde(deserialize_with = "or_default")]
    pub state: String,
    pub state_reason: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub labels: Vec<Named>,
    #[serde(deserialize_with = "or_default")]
    pub assignees: Vec<User>,
    pub milestone: Option<Named>,
    #[serde(rename = "type")]
    pub kind: Option<Named>,
    #[serde(deserialize_with = "or_default")]
    pub locked: bool,
    #[serde(deserialize_with = "number_or_zero")]
    pub comments: u32,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Timestamp,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub html_url: Option<String>,
    /// Not GitHub's: histories mark their duplicates with it.
    pub duplicate_of: Option<i64>,
    /// Nor this: an exported history says with it whether a maintainer has answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<bool>,
    #[serde(skip_serializing)]
    pub pull_request: Option<IgnoredAny>,
    #[serde(skip_serializing)]
    pub reactions: Option<Reactions>,
    #[serde(skip_serializing)]
    pub sub_issues_summary: Option<SubIssues>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SubIssues {
    pub total: u32,
    pub completed: u32,
}

impl Issue {
    pub fn has_open_sub_issues(&self) -> bool {
        self.sub_issues_summary
            .as_ref()
            .is_some_and(|summary| summary.completed < summary.total)
    }

    pub fn is_open(&self) -> bool {
        !self.state.eq_ignore_ascii_case("closed")
    }

    pub fn has_label(&self, label: &str) -> bool {
        has_name(&self.labels, label)
    }
}

/// Whether GitHub's `author_association` suggests a maintainer. It grants no right.
pub fn is_insider(association: &str) -> bool {
    matches!(association, "OWNER" | "MEMBER" | "COLLABORATOR")
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: i64,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub author_association: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub issue_url: String,
    pub reactions: Option<Reactions>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub event: String,
    #[serde(deserialize_with = "or_default")]
    pub actor: User,
    pub label: Option<Named>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Timestamp,
    pub source: Option<EventSource>,
}

#[derive(Clone, Deserialize)]
pub struct EventSource {
    pub issue: Option<Issue>,
}

/// The last edit of an issue's body, which REST does not tell.
#[derive(Default)]
pub enum BodyEdit {
    #[default]
    Unknown,
    Never,
    By {
        login: String,
        at: Timestamp,
    },
}

#[derive(Default)]
pub struct Thread {
    pub body_edit: BodyEdit,
    pub issue: Issue,
    /// Oldest first, as are the events.
    pub comments: Vec<Comment>,
    pub events: Vec<Event>,
    /// The account that firstlook writes as.
    pub me: User,
    /// The logins, among those who took part, with the triage role or a higher one.
    pub maintainers: HashSet<String>,
}

impl Thread {
    pub fn is_maintainer(&self, user: &User) -> bool {
        self.maintainers.contains(&user.login)
    }

    pub fn is_reporter(&self, user: &User) -> bool {
        self.issue.user.is(user)
    }

    /// A post is ours by key and author together: with a token, our login may also be a person's.
    pub fn our_key<'a>(&self, comment: &'a Comment) -> Option<&'a str> {
        crate::plan::marker::key(&comment.body).filter(|_| comment.user.is(&self.me))
    }

    pub fn our_post(&self, key: &str) -> Option<&Comment> {
        self.comments
            .iter()
            .find(|comment| self.our_key(comment) == Some(key))
    }

    /// The comments that people wrote.
    pub fn replies<'a>(
        &'a self,
        robots: &'a [String],
    ) -> impl DoubleEndedIterator<Item = &'a Comment> {
        self.comments
            .iter()
            .filter(|comment| !comment.user.is_bot(robots) && self.our_key(comment).is_none())
    }

    /// A comment's text with blank lines where it quotes an earlier post of the thread, such as ours.
    pub fn own_words(&self, comment: &Comment) -> String {
        let earlier = || {
            self.comments
                .iter()
                .take_while(|other| other.id != comment.id)
                .map(|other| &other.body)
                .chain([&self.issue.body])
        };
        let is_quoted = |line: &str| {
            line.starts_with('>')
                && earlier()
                    .any(|text| text.contains(line.trim_start_matches(['>', ' ']).trim_end()))
        };
        itertools::join(
            comment
                .body
                .lines()
                .map(|line| if is_quoted(line) { "" } else { line }),
            "\n",
        )
    }

    /// When the reporter last edited the title, the body or one of their comments.
    pub fn reporters_last_edit(&self) -> Option<Timestamp> {
        let mut edits = Vec::new();
        match &self.body_edit {
            BodyEdit::By { login, at } if login.eq_ignore_ascii_case(&self.issue.user.login) => {
                edits.push(*at)
            }
            BodyEdit::By { .. } | BodyEdit::Never => {}
            BodyEdit::Unknown => edits.extend(self.unexplained_update()),
        }
        for comment in &self.comments {
            if self.is_reporter(&comment.user) && comment.updated_at > comment.created_at {
                edits.push(comment.updated_at);
            }
        }
        for event in &self.events {
            if event.event == "renamed" && self.is_reporter(&event.actor) {
                edits.push(event.created_at);
            }
        }
        edits.into_iter().max()
    }

    /// The issue's last update, if no comment or event accounts for it. That is most likely an edit of the body.
    fn unexplained_update(&self) -> Option<Timestamp> {
        const LAG: SignedDuration = SignedDuration::from_secs(5);
        let comments = self.comments.iter().map(|comment| comment.updated_at);
        // A mention elsewhere does not update the issue.
        let events = self
            .events
            .iter()
            .filter(|event| event.source.is_none())
            .map(|event| event.created_at);
        let explained = comments
            .chain(events)
            .fold(self.issue.created_at, Timestamp::max);
        if self.issue.updated_at.duration_since(explained) > LAG {
            Some(self.issue.updated_at)
        } else {
            None
        }
    }

    /// The last event of one of these kinds.
    pub fn last_event(&self, kinds: &[&str]) -> Option<&Event> {
        self.events
            .iter()
            .rfind(|event| kinds.contains(&event.event.as_str()))
    }

    /// The last time that this label was added or removed.
    pub fn label_event(&self, label: &str) -> Option<&Event> {
        self.events
            .iter()
            .rfind(|event| has_name(&event.label, label))
    }
}
