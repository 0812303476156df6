//! Repositories and trackers.

use jiff::Timestamp;
use sqlx::{AnyConnection, FromRow, Row, any::AnyRow, query, query_as};

use super::{
    Result, Store,
    encoding::{access_column, access_of, flag, now, source_column, source_of, time_of},
};
use crate::model::{Access, Repository, Source, SourceId};

/// What is known of a source from outside the store.
pub struct SourceDetails {
    pub id: SourceId,
    pub name: String,
    pub access: Access,
    pub is_private: bool,
    /// It is neither archived nor without issues.
    pub takes_issues: bool,
}

impl SourceDetails {
    pub fn of(repository: &Repository, access: Access) -> Self {
        Self {
            id: repository.source_id(),
            name: repository.full_name.clone(),
            access,
            is_private: repository.is_private(),
            takes_issues: repository.takes_issues(),
        }
    }
}

impl FromRow<'_, AnyRow> for Source {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: source_of(row.try_get("id")?),
            name: row.try_get("name")?,
            access: access_of(row.try_get("installation")?),
            is_private: flag(row, "private")?,
            is_watched: flag(row, "watched")?,
            first_seen: time_of(row.try_get("first_seen")?),
            revision: row.try_get("revision")?,
        })
    }
}

/// Adds a source, unwatched, or brings it up to date.
async fn upsert(connection: &mut AnyConnection, details: &SourceDetails) -> Result<()> {
    // A delivery from a repository's own hook names no installation, and must not clear the one that is known.
    let sql = "INSERT INTO sources (id, name, installation, private, first_seen, watched) VALUES ($1, $2, $3, $4, $5, 0)
        ON CONFLICT (id) DO UPDATE
        SET name = $2, private = $4, installation = CASE WHEN $3 = $6 THEN sources.installation ELSE $3 END
        WHERE sources.name <> $2 OR sources.private <> $4 OR (sources.installation <> $3 AND $3 <> $6)";
    query(sql)
        .bind(source_column(details.id))
        .bind(&details.name)
        .bind(access_column(details.access))
        .bind(i64::from(details.is_private))
        .bind(now())
        .bind(access_column(Access::Token))
        .execute(connection)
        .await?;
    Ok(())
}

/// The same, and has the service work on it for as long as it takes issues. Says whether that starts now.
pub(super) async fn watch(connection: &mut AnyConnection, details: &SourceDetails) -> Result<bool> {
    upsert(connection, details).await?;
    if !details.takes_issues {
        for sql in [
            "UPDATE sources SET watched = 0 WHERE id = $1 AND watched = 1",
            "DELETE FROM jobs WHERE source = $1",
        ] {
            query(sql)
                .bind(source_column(details.id))
                .execute(&mut *connection)
                .await?;
        }
        return Ok(false);
    }
    // Its issues so far are from before firstlook was installed, however long ago a command first read them.
    let sql = "UPDATE sources SET watched = 1, first_seen = $2 WHERE id = $1 AND watched = 0";
    let updated = query(sql)
        .bind(source_column(details.id))
        .bind(now())
        .execute(connection)
        .await?;
    Ok(updated.rows_affected() > 0)
}

pub(super) async fn remove(connection: &mut AnyConnection, id: SourceId) -> Result<()> {
    query("DELETE FROM sources WHERE id = $1")
        .bind(source_column(id))
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    pub async fn add_source(&self, details: &SourceDetails) -> Result<Source> {
        upsert(&mut *self.pool.acquire().await?, details).await?;
        self.source(details.id)
            .await?
            .ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn watch_source(&self, details: &SourceDetails) -> Result<Source> {
        watch(&mut *self.pool.acquire().await?, details).await?;
        self.source(details.id)
            .await?
            .ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn source(&self, id: SourceId) -> Result<Option<Source>> {
        let sql = "SELECT * FROM sources WHERE id = $1";
        query_as(sql)
            .bind(source_column(id))
            .fetch_optional(&self.pool)
            .await
    }

    pub async fn sources(&self) -> Result<Vec<Source>> {
        query_as("SELECT * FROM sources ORDER BY name")
            .fetch_all(&self.pool)
            .await
    }

    pub async fn repositories(&self) -> Result<Vec<Source>> {
        let mut sources = self.sources().await?;
        sources.retain(|source| !source.is_tracker());
        Ok(sources)
    }

    /// Removes a source with all of its data.
    pub async fn remove_source(&self, id: SourceId) -> Result<()> {
        remove(&mut *self.pool.acquire().await?, id).await
    }

    /// Moves to now the first sight of the repositories that were seen before this time and never served.
    /// The issues in between existed before firstlook was installed.
    pub async fn reset_first_sight_before(&self, time: Timestamp) -> Result<()> {
        let sql = "UPDATE sources SET first_seen = $1 WHERE served_at = 0 AND first_seen < $2";
        query(sql)
            .bind(now())
            .bind(time.as_millisecond())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
