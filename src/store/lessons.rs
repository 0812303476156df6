//! The copy of what maintainers have taught.

use jiff::Timestamp;
use sqlx::{FromRow, Row, any::AnyRow, query, query_as};

use super::{
    Result, Store,
    encoding::{from_json, source_column, time_of, to_json},
};
use crate::{lessons::Lesson, model::SourceId};

/// The lessons of one issue.
pub struct IssueLessons {
    pub number: i64,
    /// When the issue had last changed as they were read.
    pub updated_at: Timestamp,
    pub lessons: Vec<Lesson>,
}

impl FromRow<'_, AnyRow> for IssueLessons {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            number: row.try_get("number")?,
            updated_at: time_of(row.try_get("updated")?),
            lessons: from_json(&row.try_get::<String, _>("lessons")?)?,
        })
    }
}

impl Store {
    /// The newest issue's first.
    pub async fn lessons(&self, source: SourceId) -> Result<Vec<IssueLessons>> {
        let sql =
            "SELECT number, updated, lessons FROM lessons WHERE source = $1 ORDER BY number DESC";
        query_as(sql)
            .bind(source_column(source))
            .fetch_all(&self.pool)
            .await
    }

    pub async fn save_lessons(&self, source: SourceId, issue: &IssueLessons) -> Result<()> {
        let sql = "INSERT INTO lessons VALUES ($1, $2, $3, $4)
            ON CONFLICT (source, number) DO UPDATE SET updated = $3, lessons = $4";
        query(sql)
            .bind(source_column(source))
            .bind(issue.number)
            .bind(issue.updated_at.as_millisecond())
            .bind(to_json(&issue.lessons))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
