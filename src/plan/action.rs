//! Everything that firstlook can do to an issue.

use std::fmt;

use serde::Serialize;

use crate::{rules::policy::CloseReason, text::list};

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
        key: String,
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
    /// Ends one comment's commands.
    Answer(Answer),
}

/// What the sender of some commands gets: a reaction, one reply, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    /// `BODY_ID` for the issue's own text.
    pub comment: i64,
    pub sender: String,
    pub succeeded: bool,
    pub notes: Vec<String>,
    /// GitHub may add its own while the commands are carried out.
    pub refusals: Vec<String>,
    pub may_reply: bool,
}

/// Stands for the body where a comment's id is expected.
pub const BODY_ID: i64 = 0;

pub fn reply_key(comment: i64) -> String {
    format!("reply:{comment}")
}

impl Answer {
    pub fn reply(&self) -> Option<Action> {
        let refusals = match self.refusals.as_slice() {
            [] => None,
            [one] => Some(one.clone()),
            many => Some(
                many.iter()
                    .fold("some of that was not done:\n".to_owned(), |text, line| {
                        format!("{text}\n- {line}")
                    }),
            ),
        };
        let parts: Vec<String> = self.notes.iter().cloned().chain(refusals).collect();
        let text = format!("@{} {}", self.sender, parts.join("\n\n"));
        (self.may_reply && !parts.is_empty()).then(|| Action::post(reply_key(self.comment), &text))
    }

    pub fn reaction(&self) -> Option<&'static str> {
        let unanswered = !self.refusals.is_empty() && !self.may_reply;
        if self.succeeded {
            Some("+1")
        } else {
            unanswered.then_some("confused")
        }
    }
}

impl Action {
    pub fn post(key: String, text: &str) -> Self {
        Self::Post {
            body: super::marker::post(&key, text),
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
            Self::Close {
                reason: CloseReason::Completed,
                ..
            } => write!(f, "close as completed"),
            Self::Close {
                reason: CloseReason::NotPlanned,
                ..
            } => write!(f, "close as not planned"),
            Self::Close {
                reason: CloseReason::Duplicate,
                ..
            } => write!(f, "close as a duplicate"),
            Self::Reopen => write!(f, "reopen"),
            Self::Retitle { .. } => write!(f, "change the title"),
            Self::Assign { logins } => write!(f, "assign {}", list(logins)),
            Self::Unassign { logins } => write!(f, "unassign {}", list(logins)),
            Self::Answer(answer) => write!(f, "answer {}'s commands", answer.sender),
        }
    }
}
