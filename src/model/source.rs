//! Where issues come from: a repository on GitHub, or a product in a bug tracker.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SourceId {
    /// GitHub's id, which outlives a renaming.
    Repository(i64),
    /// A hash of the tracker's address and product.
    Tracker(u32),
}

/// The credentials through which a repository is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The operator's token, or no credentials at all.
    Token,
    Installation(i64),
}

#[derive(Clone)]
pub struct Source {
    pub id: SourceId,
    pub name: String,
    pub access: Access,
    pub is_private: bool,
    /// The service works on it. Only a delivery, an installation or the settings make it so.
    pub is_watched: bool,
    /// Issues and commands from before this are from before firstlook came.
    pub first_seen: Timestamp,
    /// Counts up when its rules, templates or labels may have changed.
    pub revision: i64,
}

impl Source {
    pub fn is_tracker(&self) -> bool {
        matches!(self.id, SourceId::Tracker(_))
    }

    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

/// A repository, as GitHub describes it.
#[derive(Clone, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: String,
    private: Option<bool>,
    pub default_branch: Option<String>,
    archived: Option<bool>,
    has_issues: Option<bool>,
    /// What the account that asked may do there.
    permissions: Option<HashMap<String, bool>>,
}

impl Repository {
    pub fn source_id(&self) -> SourceId {
        SourceId::Repository(self.id)
    }

    /// Whether its issues can change.
    pub fn takes_issues(&self) -> bool {
        self.archived != Some(true) && self.has_issues != Some(false)
    }

    /// Whether GitHub says that the account which asked may not set labels there.
    pub fn forbids_triage(&self) -> bool {
        let Some(permissions) = &self.permissions else {
            return false;
        };
        !["triage", "push", "admin"]
            .iter()
            .any(|&name| permissions.get(name) == Some(&true))
    }

    /// It is private unless GitHub says otherwise.
    pub fn is_private(&self) -> bool {
        self.private.unwrap_or(true)
    }
}
