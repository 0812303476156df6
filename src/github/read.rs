//! Everything that is read from a repository.

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Client, Error, Optional, Result,
    client::{local, segment},
};
use crate::{
    labels::Label,
    plan::action::BODY_ID,
    report::template,
    thread::{Comment, Event, Issue, User},
};

const MOST_TEMPLATES: usize = 20;

#[derive(Clone, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: String,
    /// Private unless it says otherwise.
    pub private: Option<bool>,
    pub default_branch: Option<String>,
}

/// One repository, through one client.
#[derive(Clone)]
pub struct Api {
    pub client: Client,
    base: String,
}

/// What the contents API gives for a path.
#[derive(Deserialize)]
#[serde(untagged)]
enum Contents {
    Folder(Vec<FolderEntry>),
    File {
        content: Option<String>,
        size: Option<u64>,
    },
}

#[derive(Deserialize)]
struct FolderEntry {
    name: String,
}

/// A file on the default branch.
pub enum FileContents {
    Text(String),
    Absent,
    /// These credentials may not read the repository's files, so nobody knows whether it is there.
    Forbidden,
    /// It is there, and this is why it cannot be read.
    Unreadable(&'static str),
}

impl From<Contents> for FileContents {
    fn from(contents: Contents) -> Self {
        let Contents::File {
            content: Some(encoded),
            size,
        } = contents
        else {
            return Self::Unreadable("it is not an ordinary file");
        };
        if encoded.is_empty() && size != Some(0) {
            return Self::Unreadable(
                "it is over 1 MB, which GitHub does not send; split it with `include`",
            );
        }
        let Ok(bytes) = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>())
        else {
            return Self::Unreadable("GitHub sent it damaged");
        };
        Self::Text(crate::text::read(bytes.as_slice()).unwrap_or_default())
    }
}

impl Api {
    pub fn new(client: Client, name: &str) -> Self {
        Self {
            client,
            base: format!("/repos/{}", name.split('/').map(segment).join("/")),
        }
    }

    pub(super) fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("{}/{rest}", self.base)
    }

    pub(super) fn reactions_path(&self, number: i64, comment: i64) -> String {
        match comment {
            BODY_ID => self.path(format!("issues/{number}/reactions")),
            _ => self.path(format!("issues/comments/{comment}/reactions")),
        }
    }

    /// The repository as it is now, under a new name if it has one.
    pub async fn repository(&self) -> Result<Repository> {
        match self.client.get(&self.base).await {
            Err(Error::Moved { location }) => self.client.get(&local(&location)).await,
            found => found,
        }
    }

    pub async fn issue(&self, number: i64) -> Result<Issue> {
        self.client
            .get(&self.path(format!("issues/{number}")))
            .await
    }

    pub async fn comments(&self, number: i64) -> Result<Vec<Comment>> {
        self.client
            .all(&self.path(format!("issues/{number}/comments")))
            .await
    }

    pub async fn events(&self, number: i64) -> Result<Vec<Event>> {
        Ok(self
            .client
            .all(&self.path(format!("issues/{number}/events")))
            .await
            .optional()?
            .unwrap_or_default())
    }

    /// The mentions of an issue elsewhere, which only the timeline has.
    pub async fn cross_references(&self, number: i64) -> Result<Vec<Event>> {
        let timeline: Option<Vec<Value>> = self
            .client
            .all(&self.path(format!("issues/{number}/timeline")))
            .await
            .optional()?;
        let references = timeline
            .into_iter()
            .flatten()
            .filter(|item| item["event"] == "cross-referenced");
        Ok(references
            .filter_map(|item| serde_json::from_value(item).ok())
            .collect())
    }

    pub async fn labels(&self) -> Result<Vec<Label>> {
        self.client.all(&self.path("labels")).await
    }

    /// Whether someone has the triage role or a higher one. `permission` shows triage as "read", and
    /// `role_name` may be a custom role's, so both are read.
    pub async fn is_maintainer(&self, login: &str) -> Result<bool> {
        let path = self.path(format!("collaborators/{}/permission", segment(login)));
        let role: Value = self.client.get(&path).await.optional()?.unwrap_or_default();
        let is_enough = |key: &str| {
            matches!(
                role[key].as_str(),
                Some("triage" | "write" | "maintain" | "admin")
            )
        };
        Ok(is_enough("role_name")
            || is_enough("permission")
            || role["user"]["permissions"]["triage"] == true)
    }

    pub async fn has_reacted(&self, number: i64, comment: i64, me: &User) -> Result<bool> {
        #[derive(Deserialize)]
        struct Reaction {
            user: Option<User>,
        }
        let reactions: Option<Vec<Reaction>> = self
            .client
            .all(&self.reactions_path(number, comment))
            .await
            .optional()?;
        Ok(reactions
            .into_iter()
            .flatten()
            .filter_map(|reaction| reaction.user)
            .any(|user| user.is(me)))
    }

    async fn contents(&self, path: &str) -> Result<Contents> {
        let path = path
            .split('/')
            .filter(|part| !matches!(*part, "" | "." | ".."))
            .map(segment)
            .join("/");
        self.client
            .get(&self.path(format!("contents/{path}")))
            .await
    }

    /// Only a 404 means that there is no such file.
    pub async fn file(&self, path: &str) -> Result<FileContents> {
        match self.contents(path).await {
            Ok(contents) => Ok(contents.into()),
            Err(Error::NotFound) => Ok(FileContents::Absent),
            Err(Error::Refused { status: 403, .. }) => Ok(FileContents::Forbidden),
            Err(error) => Err(error),
        }
    }

    /// The name and text of each issue template that can be read.
    pub async fn templates(&self) -> Result<Vec<(String, String)>> {
        let paths: Vec<String> = match self.contents(template::FOLDER).await {
            Ok(Contents::Folder(entries)) => entries
                .iter()
                .map(|entry| format!("{}/{}", template::FOLDER, entry.name))
                .collect(),
            Ok(Contents::File { .. }) => vec![template::FOLDER.into()],
            Err(Error::NotFound) => vec![template::SINGLE_FILES[0].into()],
            Err(Error::Refused { status: 403, .. }) => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut templates = Vec::new();
        for path in paths.into_iter().take(MOST_TEMPLATES) {
            if let FileContents::Text(text) = self.file(&path).await? {
                templates.push((path, text));
            }
        }
        Ok(templates)
    }

    /// The first page of the issues, pull requests among them, that changed at or after `since`, oldest change first.
    pub fn issues_path(&self, since: Option<Timestamp>) -> String {
        self.changes_path("issues?state=all&", since)
    }

    /// The same for the comments of all issues.
    pub fn comments_path(&self, since: Option<Timestamp>) -> String {
        self.changes_path("issues/comments?", since)
    }

    fn changes_path(&self, list: &str, since: Option<Timestamp>) -> String {
        let since = since
            .map(|since| format!("&since={since:.0}"))
            .unwrap_or_default();
        self.path(format!(
            "{list}sort=updated&direction=asc&per_page=100{since}"
        ))
    }

    pub async fn open_issues_by(&self, login: &str) -> Result<Vec<Issue>> {
        self.client
            .get(&self.path(format!(
                "issues?state=open&per_page=100&creator={}",
                segment(login)
            )))
            .await
    }
}
