//! What is read of a repository's issues, labels and people.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    client::{Asked, Client, Page, local, segment},
    error::{Error, Optional, Result},
};
use crate::{
    model::{Comment, Event, Issue, PostId, Repository, User, labels::Label},
    plan::action::Reaction,
};

/// Background work stops with this part of the hour's requests left.
const RESERVE_PERCENT: i64 = 20;

/// One repository, through one client.
#[derive(Clone)]
pub struct Api {
    pub(super) client: Client,
    base: String,
}

impl Api {
    pub(super) fn new(client: Client, name: &str) -> Self {
        Self {
            client,
            base: format!("/repos/{}", name.split('/').map(segment).join("/")),
        }
    }

    pub(super) fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("{}/{rest}", self.base)
    }

    pub(super) fn reactions_path(&self, number: i64, post: PostId) -> String {
        match post {
            PostId::Body => self.path(format!("issues/{number}/reactions")),
            PostId::Comment(id) => self.path(format!("issues/comments/{id}/reactions")),
        }
    }

    /// Fails when only the last of the hour's requests are left, which are for new issues and commands.
    pub fn check_background_budget(&self) -> Result<()> {
        let budget = self.client.budget();
        if budget.remaining * 100 < budget.limit * RESERVE_PERCENT
            && budget.reset > Timestamp::now()
        {
            return Err(Error::HeldBack {
                until: budget.reset,
            });
        }
        Ok(())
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

    /// `None` if the issue was deleted or transferred, or never was.
    pub async fn issue_if_there(&self, number: i64) -> Result<Option<Issue>> {
        match self.issue(number).await {
            Ok(issue) => Ok(Some(issue)),
            Err(error) if error.is_gone() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn comments(&self, number: i64) -> Result<Vec<Comment>> {
        self.client
            .all(&self.path(format!("issues/{number}/comments")), Asked::Once)
            .await
    }

    /// A list that not every server has.
    async fn all_or_none<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self
            .client
            .all(path, Asked::Once)
            .await
            .optional()?
            .unwrap_or_default())
    }

    pub async fn events(&self, number: i64) -> Result<Vec<Event>> {
        self.all_or_none(&self.path(format!("issues/{number}/events")))
            .await
    }

    /// The mentions of an issue elsewhere, which only the timeline has.
    pub async fn cross_references(&self, number: i64) -> Result<Vec<Event>> {
        let timeline: Vec<Value> = self
            .all_or_none(&self.path(format!("issues/{number}/timeline")))
            .await?;
        let references = timeline
            .into_iter()
            .filter(|item| item["event"] == "cross-referenced");
        Ok(references
            .filter_map(|item| serde_json::from_value(item).ok())
            .collect())
    }

    pub async fn labels(&self) -> Result<Vec<Label>> {
        self.client.all(&self.path("labels"), Asked::Often).await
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

    /// Our reactions to a post.
    pub async fn reactions_by(
        &self,
        me: &User,
        number: i64,
        post: PostId,
    ) -> Result<Vec<Reaction>> {
        #[derive(Deserialize)]
        struct Listed {
            user: Option<User>,
            content: Option<Reaction>,
        }
        let mut listed: Vec<Listed> = self.all_or_none(&self.reactions_path(number, post)).await?;
        listed.retain(|reaction| reaction.user.as_ref().is_some_and(|user| user.is(me)));
        Ok(listed
            .into_iter()
            .map(|reaction| reaction.content.unwrap_or(Reaction::Other))
            .collect())
    }

    pub async fn page<T: DeserializeOwned>(&self, path: &str) -> Result<Page<Vec<T>>> {
        self.client.page(path).await
    }

    /// The same for a list that is read again and again, and mostly has not changed.
    pub async fn poll<T: DeserializeOwned>(&self, path: &str) -> Result<Page<Vec<T>>> {
        self.client.poll(path).await
    }

    /// The first page of the issues, pull requests among them, that changed at or after `since`, oldest change first.
    pub fn issues_path(&self, since: Option<Timestamp>) -> String {
        self.changes_path("issues?state=all&", since)
    }

    /// The first page of all issues and pull requests, oldest first.
    pub fn all_issues_path(&self) -> String {
        self.path("issues?state=all&direction=asc&per_page=100")
    }

    /// Like `issues_path`, for the comments of all issues.
    pub fn comments_path(&self, since: Option<Timestamp>) -> String {
        self.changes_path("issues/comments?", since)
    }

    fn changes_path(&self, list: &str, since: Option<Timestamp>) -> String {
        let mut path = self.path(format!("{list}sort=updated&direction=asc&per_page=100"));
        if let Some(since) = since {
            path += &format!("&since={since:.0}");
        }
        path
    }

    pub async fn issues_with_label(&self, label: &str) -> Result<Vec<Issue>> {
        let path = self.path(format!("issues?state=all&labels={}", segment(label)));
        let mut issues: Vec<Issue> = self.client.all(&path, Asked::Often).await?;
        issues.retain(|issue| issue.has_label(label) && !issue.is_pull_request());
        Ok(issues)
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
