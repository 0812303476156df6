//! Everything that firstlook can do to an issue. Each action is one write to GitHub.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    model::{CloseReason, PostId, marker::PostKey},
    text::list,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    CreateLabel {
        name: String,
        color: String,
        description: Option<String>,
    },
    AddLabels {
        labels: Vec<String>,
    },
    RemoveLabel {
        label: String,
    },
    /// `body` starts with the marker that holds `key`.
    Post {
        key: PostKey,
        body: String,
    },
    Edit {
        comment: i64,
        body: String,
    },
    Delete {
        comment: i64,
    },
    /// `original` is an issue's id, not its number.
    Close {
        reason: CloseReason,
        original: Option<i64>,
    },
    Reopen,
    Retitle {
        title: String,
    },
    Assign {
        logins: Vec<String>,
    },
    Unassign {
        logins: Vec<String>,
    },
    React {
        post: PostId,
        reaction: Reaction,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reaction {
    #[serde(rename = "+1")]
    ThumbsUp,
    #[serde(rename = "confused")]
    Confused,
    #[serde(rename = "eyes")]
    Eyes,
    /// One that firstlook never gives.
    #[serde(other)]
    Other,
}

impl Reaction {
    /// Whether this reaction of ours shows that a post's commands have run, and is not a receipt.
    pub fn acknowledges(self, post: PostId) -> bool {
        match self {
            Self::ThumbsUp | Self::Other => true,
            Self::Confused => post != PostId::Body,
            Self::Eyes => false,
        }
    }
}

/// A reaction that shows that one of our posts was made, even after someone has deleted it.
pub struct Receipt {
    pub post: PostId,
    pub reaction: Reaction,
}

impl Receipt {
    /// Only the posts that nobody asked for have one.
    pub fn of(key: &PostKey) -> Option<Self> {
        match *key {
            PostKey::Diagnosis => Some(Self {
                post: PostId::Body,
                reaction: Reaction::Eyes,
            }),
            PostKey::SecretWarning(PostId::Body) => Some(Self {
                post: PostId::Body,
                reaction: Reaction::Confused,
            }),
            PostKey::SecretWarning(post) => Some(Self {
                post,
                reaction: Reaction::Eyes,
            }),
            _ => None,
        }
    }
}

/// What came of an action.
pub enum ActionResult {
    Done,
    /// GitHub would not add these labels. It has added the action's others.
    LabelsRefused(Vec<String>),
    /// GitHub would not do it, and this sentence says so. The rest of the plan goes on.
    Refused(String),
}

impl Action {
    pub fn post(key: PostKey, text: &str) -> Self {
        Self::Post {
            body: key.above(text),
            key,
        }
    }

    pub fn body(&self) -> Option<&str> {
        match self {
            Self::Post { body, .. } | Self::Edit { body, .. } => Some(body),
            _ => None,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CreateLabel { name, .. } => write!(f, "create the label {name}"),
            Self::AddLabels { labels } => write!(f, "add {}", list(labels)),
            Self::RemoveLabel { label } => write!(f, "remove {label}"),
            Self::Post { key, .. } => write!(f, "post a comment ({key})"),
            Self::Edit { comment, .. } => write!(f, "edit comment {comment}"),
            Self::Delete { comment } => write!(f, "delete comment {comment}"),
            Self::Close { reason, .. } => match reason {
                CloseReason::Completed => write!(f, "close as completed"),
                CloseReason::NotPlanned => write!(f, "close as not planned"),
                CloseReason::Duplicate => write!(f, "close as a duplicate"),
            },
            Self::Reopen => write!(f, "reopen"),
            Self::Retitle { .. } => write!(f, "change the title"),
            Self::Assign { logins } => write!(f, "assign {}", list(logins)),
            Self::Unassign { logins } => write!(f, "unassign {}", list(logins)),
            Self::React { reaction, .. } => match reaction {
                Reaction::ThumbsUp => write!(f, "react with 👍"),
                Reaction::Confused => write!(f, "react with 😕"),
                Reaction::Eyes => write!(f, "react with 👀"),
                Reaction::Other => write!(f, "react"),
            },
        }
    }
}
