//! Small things that are kept for each source, as JSON.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_scalar};

use super::{
    Result, Store,
    encoding::{from_json_or_default, source_column, to_json},
};
use crate::model::SourceId;

#[derive(Clone, Copy)]
pub enum Note {
    IssuesCursor,
    CommentsCursor,
    CatchUpCursor,
    BugsCursor,
    /// The digest of the rules with which the history was diagnosed.
    IndexedWith,
    LastGoodRules,
    /// What is wrong with the present rules.
    RuleProblems,
    /// Whether an issue has been opened about that.
    ProblemsReported,
    SeenLabels,
    /// How far the search for issues that are gone has come.
    ListWalk,
    /// Since when the Action's scheduled runs have been writing, and not only logging.
    LiveSince,
}

impl Note {
    fn name(self) -> &'static str {
        match self {
            Self::IssuesCursor => "issues",
            Self::CommentsCursor => "comments",
            Self::CatchUpCursor => "catch-up",
            Self::BugsCursor => "bugs",
            Self::IndexedWith => "indexed-with",
            Self::LastGoodRules => "rules",
            Self::RuleProblems => "broken-rules",
            Self::ProblemsReported => "complained",
            Self::SeenLabels => "labels",
            Self::ListWalk => "list-walk",
            Self::LiveSince => "live-since",
        }
    }
}

impl Store {
    /// A digest that changes when the store gains something worth saving. A cursor that has moved past nothing is not.
    pub async fn fingerprint(&self) -> Result<String> {
        let sql = "SELECT source || name || value FROM notes WHERE name NOT IN ('issues', 'comments', 'catch-up', 'bugs')
            UNION ALL SELECT id || ' ' || changes FROM sources
            UNION ALL SELECT source || '#' || task FROM jobs
            UNION ALL SELECT source || ' ' || updated || lessons FROM lessons
            ORDER BY 1";
        let parts: Vec<String> = query_scalar(sql).fetch_all(&self.pool).await?;
        Ok(crate::text::digest(&parts.join("\n")))
    }

    pub async fn note<T: DeserializeOwned + Default>(
        &self,
        source: SourceId,
        note: Note,
    ) -> Result<T> {
        let sql = "SELECT value FROM notes WHERE source = $1 AND name = $2";
        let value: Option<String> = query_scalar(sql)
            .bind(source_column(source))
            .bind(note.name())
            .fetch_optional(&self.pool)
            .await?;
        from_json_or_default(value.as_deref())
    }

    pub async fn set_note(
        &self,
        source: SourceId,
        note: Note,
        value: &impl Serialize,
    ) -> Result<()> {
        let sql = "INSERT INTO notes VALUES ($1, $2, $3)
            ON CONFLICT (source, name) DO UPDATE SET value = $3 WHERE notes.value <> $3";
        query(sql)
            .bind(source_column(source))
            .bind(note.name())
            .bind(to_json(value))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
