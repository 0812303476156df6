//! A bug, and a sync's place among them, as every kind of tracker gives them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Comment, Issue};

#[derive(Default)]
pub struct Bug {
    /// `1779866` or `OCPBUGS-12`.
    pub key: String,
    pub title: String,
    pub description: String,
    /// The public comments after the description.
    pub comments: Vec<String>,
    pub is_open: bool,
    pub resolution: String,
    pub fixed_in: Vec<String>,
    pub duplicate_of: Option<String>,
    pub created: Timestamp,
    pub updated: Timestamp,
}

impl Bug {
    /// The bug in the shape that the history keeps.
    pub fn into_issue(self) -> Option<Issue> {
        let comment = |body| Comment {
            body,
            ..Comment::default()
        };
        Some(Issue {
            comments: self
                .comments
                .into_iter()
                .map(comment)
                .collect::<Vec<_>>()
                .into(),
            number: self.key.rsplit('-').next()?.parse().ok()?,
            title: self.title,
            body: self.description,
            state: if self.is_open { "open" } else { "closed" }.into(),
            created_at: self.created,
            updated_at: self.updated,
            ..Issue::default()
        })
    }
}

/// Where a sync stands.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BugCursor {
    pub(super) since: Timestamp,
    /// When the present pass began, while one is under way.
    pub(super) started: Option<Timestamp>,
    pub(super) offset: usize,
    pub(super) token: Option<String>,
}

impl BugCursor {
    pub(super) fn since(since: Timestamp) -> Self {
        Self {
            since,
            ..Self::default()
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.started.is_some()
    }
}

pub(super) struct BugPage {
    pub bugs: Vec<Bug>,
    /// How many the tracker sent, restricted ones included.
    pub received: usize,
    pub next_token: Option<String>,
    pub is_last: bool,
}
