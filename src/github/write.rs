//! The one place where actions become requests.

use http::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{
    client::segment,
    error::{Error, Result},
    read::Api,
};
use crate::{
    model::{Issue, PostId, labels::Label},
    plan::action::{Action, ActionResult, Reaction},
    text::{has_name, list, quote::code},
};

pub struct Performed {
    pub result: ActionResult,
    pub created_label: Option<Label>,
}

impl From<ActionResult> for Performed {
    fn from(result: ActionResult) -> Self {
        Self {
            result,
            created_label: None,
        }
    }
}

/// GitHub answers 422 for an archived label, and 403 or 404 to someone who may not set labels.
fn is_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::NotFound | Error::Locked | Error::Refused { .. }
    )
}

/// What an error means for an action. It is passed on if the plan cannot go on without the action.
fn result_of_refusal(action: &Action, error: Error) -> Result<ActionResult> {
    match (error, action) {
        // The issue has just been locked, or someone else has removed the thing first.
        (Error::Locked, _)
        | (
            Error::NotFound,
            Action::RemoveLabel { .. } | Action::Edit { .. } | Action::Delete { .. },
        ) => Ok(ActionResult::Done),
        (Error::Refused { message, .. }, Action::RemoveLabel { .. })
        | (
            Error::Refused {
                status: 422,
                message,
            },
            Action::Reopen | Action::Retitle { .. },
        ) => Ok(ActionResult::Refused(format!(
            "GitHub would not {action}: {}.",
            code(&message)
        ))),
        (error, _) => Err(error),
    }
}

impl Api {
    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T> {
        let body = if body.is_null() { None } else { Some(body) };
        Ok(self
            .client
            .send(method, &self.path(path), body)
            .await?
            .items)
    }

    async fn write_only(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.write::<IgnoredAny>(method, path, body).await?;
        Ok(())
    }

    pub async fn perform(&self, number: i64, action: &Action) -> Result<Performed> {
        let issue = format!("issues/{number}");
        let written = match action {
            Action::CreateLabel {
                name,
                color,
                description,
            } => {
                return self.create_label(name, color, description.as_deref()).await;
            }
            Action::AddLabels { labels } => {
                return Ok(self.add_labels(number, labels).await?.into());
            }
            Action::RemoveLabel { label } => {
                self.write_only(
                    Method::DELETE,
                    &format!("{issue}/labels/{}", segment(label)),
                    Value::Null,
                )
                .await
            }
            Action::Post { body, .. } => {
                self.write_only(
                    Method::POST,
                    &format!("{issue}/comments"),
                    json!({ "body": body }),
                )
                .await
            }
            Action::Edit { comment, body } => {
                self.write_only(
                    Method::PATCH,
                    &format!("issues/comments/{comment}"),
                    json!({ "body": body }),
                )
                .await
            }
            Action::Delete { comment } => {
                self.write_only(
                    Method::DELETE,
                    &format!("issues/comments/{comment}"),
                    Value::Null,
                )
                .await
            }
            Action::Close { reason, original } => {
                let mut change = json!({ "state": "closed", "state_reason": reason });
                if let Some(id) = original {
                    change["duplicate_issue_id"] = json!(id);
                }
                self.write_only(Method::PATCH, &issue, change).await
            }
            Action::Reopen => {
                self.write_only(Method::PATCH, &issue, json!({ "state": "open" }))
                    .await
            }
            Action::Retitle { title } => {
                self.write_only(Method::PATCH, &issue, json!({ "title": title }))
                    .await
            }
            Action::Assign { logins } => return Ok(self.assign(number, logins).await?.into()),
            Action::Unassign { logins } => {
                self.write_only(
                    Method::DELETE,
                    &format!("{issue}/assignees"),
                    json!({ "assignees": logins }),
                )
                .await
            }
            Action::React { post, reaction } => self.react(number, *post, *reaction).await,
        };
        match written {
            Ok(()) => Ok(ActionResult::Done.into()),
            Err(error) => Ok(result_of_refusal(action, error)?.into()),
        }
    }

    async fn create_label(
        &self,
        name: &str,
        color: &str,
        description: Option<&str>,
    ) -> Result<Performed> {
        let label =
            json!({ "name": name, "color": color, "description": description.unwrap_or_default() });
        match self.write(Method::POST, "labels", label).await {
            Ok(created) => Ok(Performed {
                result: ActionResult::Done,
                created_label: Some(created),
            }),
            // Someone else got there first, or we may not. Adding the label will tell which.
            Err(error) if is_refusal(&error) => Ok(ActionResult::Done.into()),
            Err(error) => Err(error),
        }
    }

    /// One refused label fails the whole request, so each is then tried alone.
    async fn add_labels(&self, number: i64, labels: &[String]) -> Result<ActionResult> {
        if self.try_labels(number, labels).await? {
            return Ok(ActionResult::Done);
        }
        let mut refused = Vec::new();
        for label in labels {
            if labels.len() == 1 || !self.try_labels(number, std::slice::from_ref(label)).await? {
                refused.push(label.clone());
            }
        }
        Ok(if refused.is_empty() {
            ActionResult::Done
        } else {
            ActionResult::LabelsRefused(refused)
        })
    }

    /// Says whether GitHub added them.
    async fn try_labels(&self, number: i64, labels: &[String]) -> Result<bool> {
        let path = format!("issues/{number}/labels");
        match self
            .write_only(Method::POST, &path, json!({ "labels": labels }))
            .await
        {
            Ok(()) => Ok(true),
            Err(error) if is_refusal(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// GitHub drops whom it will not assign, without a word.
    async fn assign(&self, number: i64, logins: &[String]) -> Result<ActionResult> {
        let path = format!("issues/{number}/assignees");
        let assigned = match self
            .write::<Issue>(Method::POST, &path, json!({ "assignees": logins }))
            .await
        {
            Ok(issue) => issue.assignees,
            Err(Error::Refused { status: 422, .. }) => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut dropped = Vec::new();
        for login in logins {
            if !has_name(assigned.iter().map(|user| &user.login), login) {
                dropped.push(code(login));
            }
        }
        if dropped.is_empty() {
            return Ok(ActionResult::Done);
        }
        let rule = "Only members, collaborators and people who have commented can be assigned, and ten at most";
        Ok(ActionResult::Refused(format!(
            "GitHub would not assign {}. {rule}.",
            list(&dropped)
        )))
    }

    async fn react(&self, number: i64, post: PostId, reaction: Reaction) -> Result<()> {
        let body = Some(json!({ "content": reaction }));
        match self
            .client
            .send::<IgnoredAny>(Method::POST, &self.reactions_path(number, post), body)
            .await
        {
            Ok(_) => Ok(()),
            // The comment is gone, or its author has blocked us; its commands have run all the same.
            Err(error) if is_refusal(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn open_issue(&self, title: &str, body: &str) -> Result<()> {
        self.write_only(
            Method::POST,
            "issues",
            json!({ "title": title, "body": body }),
        )
        .await
    }
}
