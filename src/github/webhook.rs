//! Deliveries. One is only a hint of what to look at, so little is read from it.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, de::IgnoredAny};
use sha2::Sha256;

use crate::model::{Access, PostId, Repository, SourceId, User, marker::PostKey};

/// GitHub sends nothing larger.
pub const SIZE_LIMIT: usize = 25 << 20;

const EVENTS: [&str; 7] = [
    "issues",
    "issue_comment",
    "installation",
    "installation_repositories",
    "repository",
    "push",
    "label",
];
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
        let Some(Ok(digest)) = signature.strip_prefix("sha256=").map(hex::decode) else {
            return false;
        };
        self.0
            .clone()
            .chain_update(body)
            .verify_slice(&digest)
            .is_ok()
    }
}

/// What a delivery asks of us.
pub enum Hint {
    Issue(IssueHint),
    Repositories {
        access: Access,
        /// Those that are new to us or renamed, or whose files or labels have changed.
        changed: Vec<Repository>,
        removed: Vec<SourceId>,
    },
    Uninstalled(Access),
}

pub struct IssueHint {
    pub access: Access,
    pub repository: Repository,
    pub number: i64,
    pub is_new: bool,
    /// The post that was written or edited, if one was.
    pub post: Option<DeliveredPost>,
}

pub struct DeliveredPost {
    pub id: PostId,
    pub text: String,
    /// The text is as it was first posted here: neither edited nor brought from another repository.
    pub is_original: bool,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    issue: Option<PayloadPost>,
    comment: Option<PayloadPost>,
    repository: Option<Repository>,
    installation: Option<super::Installation>,
    sender: Option<User>,
    changes: Option<Changes>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<Repository>>,
    repositories_removed: Option<Vec<Repository>>,
}

#[derive(Deserialize)]
struct PayloadPost {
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
    match url::form_urlencoded::parse(body).find(|(name, _)| name == "payload") {
        Some((_, payload)) => Ok(payload.into_owned().into_bytes().into()),
        None => Err("the form has no field `payload`".into()),
    }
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
    if !EVENTS.contains(&event) {
        serde_json::from_slice::<IgnoredAny>(json).map_err(malformed)?;
        return Ok(None);
    }
    let payload: Payload = serde_json::from_slice(json).map_err(malformed)?;
    let is_about_issue = match event {
        "issues" => ISSUE_ACTIONS.contains(&payload.action.as_str()),
        "issue_comment" => matches!(payload.action.as_str(), "created" | "edited" | "deleted"),
        _ => false,
    };
    if is_about_issue {
        payload.issue_hint(me)
    } else {
        Ok(payload.repositories_hint(event))
    }
}

impl Payload {
    fn access(&self) -> Access {
        match &self.installation {
            Some(installation) => Access::Installation(installation.id),
            None => Access::Token,
        }
    }

    fn repositories_hint(self, event: &str) -> Option<Hint> {
        let access = self.access();
        let mut changed = Vec::new();
        let mut removed = Vec::new();
        match (event, self.action.as_str()) {
            ("installation", "deleted") => return Some(Hint::Uninstalled(access)),
            ("installation", "created" | "unsuspend" | "new_permissions_accepted")
            | ("installation_repositories", "added" | "removed") => {
                changed = self.repositories.unwrap_or_default();
                removed = self.repositories_removed.unwrap_or_default();
            }
            ("repository", "deleted") => removed.extend(self.repository),
            (
                "repository",
                "renamed" | "transferred" | "edited" | "privatized" | "publicized" | "unarchived",
            )
            | ("label", "created" | "edited" | "deleted") => changed.extend(self.repository),
            ("push", _) if self.is_on_default_branch() => changed.extend(self.repository),
            _ => return None,
        }
        Some(Hint::Repositories {
            access,
            changed,
            removed: removed.iter().map(Repository::source_id).collect(),
        })
    }

    fn is_on_default_branch(&self) -> bool {
        match self
            .repository
            .as_ref()
            .and_then(|repository| repository.default_branch.as_ref())
        {
            Some(default) => self.reference == Some(format!("refs/heads/{default}")),
            None => true,
        }
    }

    /// With a token our login may be a person's too; then only the marker shows a write to be ours.
    fn is_write_by(&self, me: &User) -> bool {
        let comment = self
            .comment
            .as_ref()
            .and_then(|comment| comment.body.as_deref());
        let has_marker = comment.and_then(PostKey::of).is_some();
        let Some(sender) = &self.sender else {
            return false;
        };
        // Should we be mistaken about our login, a bot's post with our marker must still not start another.
        if has_marker {
            sender.is(me) || sender.is_bot(&[])
        } else {
            sender.is(me) && me.is_bot(&[])
        }
    }

    fn issue_hint(self, me: Option<&User>) -> Result<Option<Hint>, String> {
        let access = self.access();
        let is_our_write = me.is_some_and(|me| self.is_write_by(me));
        let (Some(issue), Some(repository)) = (self.issue, self.repository) else {
            return Err("the payload lacks its issue or its repository".into());
        };
        let Some(number @ 1..) = issue.number else {
            return Err("the payload's issue has no number".into());
        };
        if issue.pull_request.is_some() || is_our_write {
            return Ok(None);
        }
        let was_transferred = self
            .changes
            .is_some_and(|changes| changes.old_issue.is_some());
        let action = self.action.as_str();
        let mut post = None;
        if matches!(action, "opened" | "created" | "edited") {
            let is_original = action != "edited" && !was_transferred;
            let delivered = |id, text: Option<String>| DeliveredPost {
                id,
                text: text.unwrap_or_default(),
                is_original,
            };
            post = match self.comment {
                Some(comment) => comment
                    .id
                    .map(|id| delivered(PostId::Comment(id), comment.body)),
                None => Some(delivered(PostId::Body, issue.body)),
            };
        }
        let is_new = action == "opened" && !was_transferred;
        Ok(Some(Hint::Issue(IssueHint {
            access,
            repository,
            number,
            is_new,
            post,
        })))
    }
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
