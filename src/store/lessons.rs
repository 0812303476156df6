//! The copy of what maintainers have taught.

use jiff::Timestamp;
use sqlx::{query, query_as};

use super::{
    Result, Store,
    encoding::{from_json, source_column, to_json},
};
use crate::{lessons::Lesson, model::SourceId};

/// The lessons of one issue.
pub struct IssueLessons {
    pub number: i64,
    /// When the issue had last changed as they were read.
    pub updated_at: Timestamp,
    pub lessons: Vec<Lesson>,
}

#[derive(sqlx::FromRow)]
struct Row {
    number: i64,
    updated: i64,
    lessons: String,
}

impl Store {
    /// The newest issue's first.
    pub async fn lessons(&self, source: SourceId) -> Result<Vec<IssueLessons>> {
        let sql =
            "SELECT number, updated, lessons FROM lessons WHERE source = $1 ORDER BY number DESC";
        let rows: Vec<Row> = query_as(sql)
            .bind(source_column(source))
            .fetch_all(&self.pool)
            .await?;
        let mut all = Vec::new();
        for row in rows {
            all.push(IssueLessons {
                number: row.number,
                updated_at: Timestamp::from_millisecond(row.updated).unwrap_or_default(),
                lessons: from_json(&row.lessons)?,
            });
        }
        Ok(all)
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
