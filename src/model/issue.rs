//! Issues, comments and events, in GitHub's REST shape.
//!
//! Nearly every key may be absent or null: GitHub leaves out more than its documentation says, and a
//! file needs only a title or a body.

use jiff::Timestamp;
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
    let number = serde_json::Value::deserialize(json)?.as_i64().unwrap_or(0);
    Ok(number.try_into().unwrap_or_default())
}

/// One of an issue's posts. In JSON and in markers it has the number that `store` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub enum PostId {
    Body,
    Comment(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    Completed,
    NotPlanned,
    Duplicate,
}

impl CloseReason {
    /// As GitHub's `state_reason` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::NotPlanned => "not_planned",
            Self::Duplicate => "duplicate",
        }
    }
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

/// The account behind the token of every GitHub Actions workflow.
pub const WORKFLOW_LOGIN: &str = "github-actions[bot]";

impl User {
    pub fn is_workflow(&self) -> bool {
        self.login == WORKFLOW_LOGIN
    }

    pub fn named(login: &str) -> Self {
        Self {
            login: login.into(),
            ..Self::default()
        }
    }

    /// By id where both have one, since a deleted account's login can be taken again.
    pub fn is(&self, other: &Self) -> bool {
        if self.id != 0 && other.id != 0 {
            return self.id == other.id;
        }
        !self.login.is_empty() && self.login.eq_ignore_ascii_case(&other.login)
    }

    /// GitHub shows a deleted account's posts as `ghost`'s, or as nobody's.
    pub fn is_deleted(&self) -> bool {
        self.login.is_empty() || self.login == "ghost"
    }

    /// A text of the rules, with this user's login for `{author}`. A deleted account is never mentioned.
    pub fn named_in(&self, text: &str) -> String {
        if self.is_deleted() {
            return text
                .replace("@{author}", "{author}")
                .replace("{author}", "reporter");
        }
        text.replace("{author}", &self.login)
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
    fn from(named: NameOrObject) -> Self {
        match named {
            NameOrObject::Name(name) | NameOrObject::Object { name } => Self { name },
        }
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
    #[serde(rename = "+1")]
    pub upvotes: u32,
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
    #[serde(deserialize_with = "or_default")]
    pub comments: Comments,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Timestamp,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub html_url: Option<String>,
    /// Not GitHub's: histories mark their duplicates with it.
    pub duplicate_of: Option<i64>,
    /// Nor this, the number of the pull request that closed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_by_pull: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_issue_url: Option<String>,
    /// Nor this, the id of the maintainer's comment that it was closed with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing_answer: Option<i64>,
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

/// GitHub's lists only count an issue's comments, while a history in a file may have them all. Only the count is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "CountOrList", into = "usize")]
pub struct Comments {
    pub count: usize,
    pub listed: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a list of comments")]
enum CountOrList {
    Count(usize),
    List(Vec<Comment>),
    Connection {
        #[serde(rename = "totalCount")]
        total_count: usize,
    },
}

impl From<CountOrList> for Comments {
    fn from(comments: CountOrList) -> Self {
        match comments {
            CountOrList::Count(count) | CountOrList::Connection { total_count: count } => Self {
                count,
                listed: Vec::new(),
            },
            CountOrList::List(listed) => listed.into(),
        }
    }
}

impl From<Vec<Comment>> for Comments {
    fn from(listed: Vec<Comment>) -> Self {
        Self {
            count: listed.len(),
            listed,
        }
    }
}

impl From<Comments> for usize {
    fn from(comments: Comments) -> Self {
        comments.count
    }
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

    pub fn upvotes(&self) -> u32 {
        self.reactions
            .as_ref()
            .map_or(0, |reactions| reactions.upvotes)
    }

    pub fn has_type_among(&self, types: &[String]) -> bool {
        self.kind
            .as_ref()
            .is_some_and(|kind| has_name(types, &kind.name))
    }

    /// A file may give no dates.
    pub fn is_dated(&self) -> bool {
        self.created_at != Timestamp::UNIX_EPOCH
    }

    /// The number of the issue that it is a sub-issue of.
    pub fn parent(&self) -> Option<i64> {
        self.parent_issue_url
            .as_ref()?
            .rsplit('/')
            .next()?
            .parse()
            .ok()
    }

    pub fn close_reason(&self) -> Option<CloseReason> {
        let given = self.state_reason.as_ref()?;
        let reasons = [
            CloseReason::Completed,
            CloseReason::NotPlanned,
            CloseReason::Duplicate,
        ];
        reasons
            .into_iter()
            .find(|reason| given.eq_ignore_ascii_case(reason.as_str()))
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn is_assigned_to(&self, login: &str) -> bool {
        has_name(self.assignees.iter().map(|user| &user.login), login)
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
    #[serde(deserialize_with = "number_or_zero")]
    pub id: i64,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub author_association: String,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Timestamp,
    #[serde(deserialize_with = "or_default")]
    pub updated_at: Timestamp,
    pub issue_url: String,
    pub reactions: Option<Reactions>,
}

impl Comment {
    /// The number of the issue that it is on.
    pub fn issue_number(&self) -> Option<i64> {
        self.issue_url.rsplit('/').next()?.parse().ok()
    }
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
