//! The one place where actions become requests.

use http::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Api, Error, Result, client::segment};
use crate::{
    plan::action::Action,
    text::{among, list, quote::code},
    thread::Issue,
};

impl Api {
    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: String,
        body: Value,
    ) -> Result<T> {
        Ok(self
            .client
            .send(
                method,
                &self.path(path),
                Some(body).filter(|body| !body.is_null()),
            )
            .await?
            .items)
    }

    /// Carries out an action with one request. What GitHub declines of a person's command is returned in words.
    pub async fn perform(&self, number: i64, action: &Action) -> Result<Option<String>> {
        let issue = format!("issues/{number}");
        let (method, path, body) = match action {
            Action::CreateLabel {
                name,
                color,
                description,
            } => (
                Method::POST,
                "labels".into(),
                json!({ "name": name, "color": color, "description": description.as_deref().unwrap_or_default() }),
            ),
            Action::AddLabels { labels } => (
                Method::POST,
                format!("{issue}/labels"),
                json!({ "labels": labels }),
            ),
            Action::RemoveLabel { label } => (
                Method::DELETE,
                format!("{issue}/labels/{}", segment(label)),
                Value::Null,
            ),
            Action::Post { body, .. } => (
                Method::POST,
                format!("{issue}/comments"),
                json!({ "body": body }),
            ),
            Action::Edit { comment, body } => (
                Method::PATCH,
                format!("issues/comments/{comment}"),
                json!({ "body": body }),
            ),
            Action::Delete { comment } => (
                Method::DELETE,
                format!("issues/comments/{comment}"),
                Value::Null,
            ),
            Action::Close {
                reason,
                original: None,
            } => (
                Method::PATCH,
                issue,
                json!({ "state": "closed", "state_reason": reason }),
            ),
            Action::Close {
                reason,
                original: Some(id),
            } => (
                Method::PATCH,
                issue,
                json!({ "state": "closed", "state_reason": reason, "duplicate_issue_id": id }),
            ),
            Action::Reopen => (Method::PATCH, issue, json!({ "state": "open" })),
            Action::Retitle { title } => (Method::PATCH, issue, json!({ "title": title })),
            Action::Unassign { logins } => (
                Method::DELETE,
                format!("{issue}/assignees"),
                json!({ "assignees": logins }),
            ),
            Action::Assign { logins } => return self.assign(number, logins).await,
            Action::Answer(answer) => {
                return self
                    .react(number, answer.comment, answer.reaction())
                    .await
                    .map(|()| None);
            }
        };
        match (self.write::<IgnoredAny>(method, path, body).await, action) {
            (Ok(_) | Err(Error::Locked), _)
            // Someone else got there first.
            | (Err(Error::Refused { status: 422, .. }), Action::CreateLabel { .. })
            | (Err(Error::NotFound), Action::RemoveLabel { .. } | Action::Edit { .. } | Action::Delete { .. }) => Ok(None),
            (Err(Error::Refused { status: 422, message }), Action::Reopen | Action::Retitle { .. }) => {
                Ok(Some(format!("GitHub would not {action}: {}.", code(&message))))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// GitHub drops whom it will not assign, without a word.
    async fn assign(&self, number: i64, logins: &[String]) -> Result<Option<String>> {
        let assigned = match self
            .write::<Issue>(
                Method::POST,
                format!("issues/{number}/assignees"),
                json!({ "assignees": logins }),
            )
            .await
        {
            Err(Error::Refused { status: 422, .. }) => Vec::new(),
            other => other?.assignees,
        };
        let dropped = logins
            .iter()
            .filter(|login| !among(assigned.iter().map(|user| &user.login), login));
        let dropped: Vec<_> = dropped.map(|login| code(login)).collect();
        let rule = "It takes members, collaborators and people who have commented, ten at most";
        Ok((!dropped.is_empty())
            .then(|| format!("GitHub would not assign {}. {rule}.", list(&dropped))))
    }

    async fn react(&self, number: i64, comment: i64, reaction: Option<&str>) -> Result<()> {
        let Some(content) = reaction else {
            return Ok(());
        };
        let body = Some(json!({ "content": content }));
        match self
            .client
            .send::<IgnoredAny>(Method::POST, &self.reactions_path(number, comment), body)
            .await
        {
            // The comment is gone, or its author has blocked us; its commands have run all the same.
            Ok(_) | Err(Error::NotFound | Error::Locked | Error::Refused { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn open_issue(&self, title: &str, body: &str) -> Result<()> {
        self.write::<IgnoredAny>(
            Method::POST,
            "issues".into(),
            json!({ "title": title, "body": body }),
        )
        .await
        .map(drop)
    }
}
