//! Deliveries. One is only a hint of what to look at, so little is read from it.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, de::IgnoredAny};
use sha2::Sha256;

use super::{Installation, Repository, TOKEN};
use crate::{
    plan::{action::BODY_ID, commands::parse, marker},
    thread::User,
};

/// GitHub sends nothing larger.
pub const SIZE_LIMIT: usize = 25 << 20;

const ISSUE_ACTIONS: [&str; 18] = [
    "opened",
    "edited",
    "closed",
    "reopened",
    "deleted",
    "transferred",
    "labeled",
    "unlabeled",
    "assigned",
    "unassigned",
    "milestoned",
    "demilestoned",
    "locked",
    "unlocked",
    "pinned",
    "unpinned",
    "typed",
    "untyped",
];

#[derive(Clone)]
pub struct Verifier(Hmac<Sha256>);

impl Verifier {
    pub fn new(secret: &str) -> Self {
        Self(Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length"))
    }

    /// Checks `X-Hub-Signature-256` against the raw body, in constant time.
    pub fn accepts(&self, signature: &str, body: &[u8]) -> bool {
        let digest = signature
            .strip_prefix("sha256=")
            .and_then(|digest| hex::decode(digest).ok());
        digest.is_some_and(|digest| {
            self.0
                .clone()
                .chain_update(body)
                .verify_slice(&digest)
                .is_ok()
        })
    }
}

/// What a delivery asks of us.
pub enum Hint {
    Issue(IssueHint),
    /// Repositories that are new to us, renamed, or whose files or labels changed.
    Repositories {
        installation: i64,
        added: Vec<Repository>,
        removed: Vec<i64>,
    },
    Uninstalled {
        installation: i64,
    },
}

pub struct IssueHint {
    pub installation: i64,
    pub repository: Repository,
    pub number: i64,
    pub is_new: bool,
    /// A comment's id and its command lines, as first posted. After an edit they are unknown, and empty.
    pub order: Option<(i64, String)>,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    issue: Option<Post>,
    comment: Option<Post>,
    repository: Option<Repository>,
    installation: Option<Installation>,
    sender: Option<User>,
    changes: Option<Changes>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<Repository>>,
    repositories_removed: Option<Vec<Repository>>,
}

#[derive(Deserialize)]
struct Post {
    id: Option<i64>,
    number: Option<i64>,
    body: Option<String>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Changes {
    old_issue: Option<IgnoredAny>,
}

/// The JSON of a delivery, which is either the body or its form field `payload`.
pub fn json<'a>(content_type: &str, body: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    if !content_type.starts_with("application/x-www-form-urlencoded") {
        return Ok(body.into());
    }
    let payload = url::form_urlencoded::parse(body).find(|(name, _)| name == "payload");
    Ok(payload
        .ok_or("the form has no field `payload`")?
        .1
        .into_owned()
        .into_bytes()
        .into())
}

/// `None` for what is no business of ours. `me` is our account, if it is known yet.
pub fn read(event: &str, json: &[u8], me: Option<&User>) -> Result<Option<Hint>, String> {
    let malformed = |error: serde_json::Error| {
        format!(
            "the payload is not what GitHub sends, at line {} column {}",
            error.line(),
            error.column()
        )
    };
    if !matches!(
        event,
        "issues"
            | "issue_comment"
            | "installation"
            | "installation_repositories"
            | "repository"
            | "push"
            | "label"
    ) {
        return serde_json::from_slice::<IgnoredAny>(json)
            .map(|_| None)
            .map_err(malformed);
    }
    let payload: Payload = serde_json::from_slice(json).map_err(malformed)?;
    let installation = payload
        .installation
        .map_or(TOKEN, |installation| installation.id);
    let repositories = |added: Vec<Repository>, removed: Vec<Repository>| {
        Ok(Some(Hint::Repositories {
            installation,
            added,
            removed: removed.iter().map(|repository| repository.id).collect(),
        }))
    };
    let is_on_default_branch = || {
        let default = payload
            .repository
            .as_ref()
            .and_then(|repository| repository.default_branch.as_deref());
        default.is_none_or(|default| {
            payload
                .reference
                .as_deref()
                .and_then(|name| name.strip_prefix("refs/heads/"))
                == Some(default)
        })
    };
    match (event, payload.action.as_str()) {
        ("issues", action) if ISSUE_ACTIONS.contains(&action) => {
            issue_hint(payload, installation, me)
        }
        ("issue_comment", "created" | "edited" | "deleted") => {
            issue_hint(payload, installation, me)
        }
        ("installation", "deleted") => Ok(Some(Hint::Uninstalled { installation })),
        ("installation", "created" | "unsuspend" | "new_permissions_accepted")
        | ("installation_repositories", "added" | "removed") => repositories(
            payload.repositories.unwrap_or_default(),
            payload.repositories_removed.unwrap_or_default(),
        ),
        ("repository", "deleted") => repositories(Vec::new(), Vec::from_iter(payload.repository)),
        ("push", _) if !is_on_default_branch() => Ok(None),
        (
            "repository",
            "renamed" | "transferred" | "edited" | "privatized" | "publicized" | "unarchived",
        )
        | ("label", "created" | "edited" | "deleted")
        | ("push", _) => repositories(Vec::from_iter(payload.repository), Vec::new()),
        _ => Ok(None),
    }
}

fn issue_hint(
    payload: Payload,
    installation: i64,
    me: Option<&User>,
) -> Result<Option<Hint>, String> {
    let (Some(issue), Some(repository)) = (payload.issue, payload.repository) else {
        return Err("the payload lacks its issue or its repository".into());
    };
    let number = issue
        .number
        .filter(|&number| number > 0)
        .ok_or("the payload's issue has no number")?;
    let text = |post: &Post| post.body.clone().unwrap_or_default();
    // With a token our login may be a person's too; then only the marker shows a write to be ours.
    let is_our_write = payload.sender.zip(me).is_some_and(|(sender, me)| {
        sender.is(me)
            && (me.is_bot(&[])
                || payload
                    .comment
                    .as_ref()
                    .is_some_and(|comment| marker::key(&text(comment)).is_some()))
    });
    if issue.pull_request.is_some() || is_our_write {
        return Ok(None);
    }
    let was_transferred = payload
        .changes
        .is_some_and(|changes| changes.old_issue.is_some());
    let is_new = payload.action == "opened" && !was_transferred;
    let (id, post) = payload
        .comment
        .as_ref()
        .map_or((Some(BODY_ID), &issue), |comment| (comment.id, comment));
    let lines = parse::lines(post.body.as_deref().unwrap_or_default())
        .join("\n")
        .replace('\0', " ");
    let order = id
        .filter(|_| !lines.is_empty())
        .and_then(|id| match payload.action.as_str() {
            "created" | "opened" if !was_transferred => Some((id, lines)),
            "edited" | "opened" => Some((id, String::new())),
            _ => None,
        });
    Ok(Some(Hint::Issue(IssueHint {
        installation,
        repository,
        number,
        is_new,
        order,
    })))
}

#[cfg(test)]
mod tests {
    #[test]
    fn githubs_test_vector_verifies() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let verifier = super::Verifier::new("It's a Secret to Everybody");
        assert!(verifier.accepts(signature, b"Hello, World!"));
        assert!(!verifier.accepts(signature, b"Hello, World?"));
    }
}
