//! Repositories and trackers, their notes, and each installation's pace.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, query, query_as, query_scalar};

use super::{Result, Store, decode, encode, now};
use crate::github::{Repository, TOKEN, pacing::Pace};

#[derive(Clone, sqlx::FromRow)]
pub struct Source {
    pub id: i64,
    pub name: String,
    pub installation: i64,
    private: i64,
    first_seen: i64,
    pub revision: i64,
    watched: i64,
}

impl Source {
    pub fn is_private(&self) -> bool {
        self.private != 0
    }

    /// Whether the service works on it. Only a delivery, an installation or the settings make it so.
    pub fn is_watched(&self) -> bool {
        self.watched != 0
    }

    pub fn is_tracker(&self) -> bool {
        self.id < 0
    }

    pub fn first_seen(&self) -> Timestamp {
        Timestamp::from_millisecond(self.first_seen).unwrap_or_default()
    }
}

/// Adds a repository, unwatched, or brings it up to date.
async fn upsert(
    connection: &mut AnyConnection,
    repository: &Repository,
    installation: i64,
) -> Result<()> {
    // A delivery from a repository's own hook names no installation.
    let sql = "INSERT INTO sources (id, name, installation, private, first_seen, watched) VALUES ($1, $2, $3, $4, $5, 0)
        ON CONFLICT (id) DO UPDATE
        SET name = $2, private = $4, installation = CASE WHEN $3 = $6 THEN sources.installation ELSE $3 END
        WHERE sources.name <> $2 OR sources.private <> $4 OR (sources.installation <> $3 AND $3 <> $6)";
    query(sql)
        .bind(repository.id)
        .bind(&repository.full_name)
        .bind(installation)
        .bind(i64::from(repository.private.unwrap_or(true)))
        .bind(now())
        .bind(TOKEN)
        .execute(connection)
        .await?;
    Ok(())
}

/// The same, and has the service work on it. Says whether that starts now.
pub(super) async fn watch(
    connection: &mut AnyConnection,
    repository: &Repository,
    installation: i64,
) -> Result<bool> {
    upsert(connection, repository, installation).await?;
    // Its issues so far are from before firstlook was installed, however long ago a command first read them.
    let sql = "UPDATE sources SET watched = 1, first_seen = $2 WHERE id = $1 AND watched = 0";
    let updated = query(sql)
        .bind(repository.id)
        .bind(now())
        .execute(connection)
        .await?;
    Ok(updated.rows_affected() > 0)
}

impl Store {
    pub async fn add_source(&self, repository: &Repository, installation: i64) -> Result<Source> {
        upsert(&mut *self.pool.acquire().await?, repository, installation).await?;
        self.source(repository.id)
            .await?
            .ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn watch_source(&self, repository: &Repository, installation: i64) -> Result<Source> {
        watch(&mut *self.pool.acquire().await?, repository, installation).await?;
        self.source(repository.id)
            .await?
            .ok_or(sqlx::Error::RowNotFound)
    }

    pub async fn source(&self, id: i64) -> Result<Option<Source>> {
        query_as("SELECT * FROM sources WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.pool)
            .await
    }

    pub async fn sources(&self) -> Result<Vec<Source>> {
        query_as("SELECT * FROM sources ORDER BY name")
            .fetch_all(&self.pool)
            .await
    }

    /// Removes a source with all of its data.
    pub async fn remove_source(&self, id: i64) -> Result<()> {
        query("DELETE FROM sources WHERE id = $1")
            .bind(id)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// Moves the first sight of repositories that were synced long ago, and never served, to now.
    /// The issues in between existed before firstlook was installed.
    pub async fn forget_early_sight(&self, before: i64) -> Result<()> {
        let sql = "UPDATE sources SET first_seen = $1 WHERE served_at = 0 AND first_seen < $2";
        query(sql)
            .bind(now())
            .bind(before)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    pub async fn note<T: DeserializeOwned + Default>(&self, source: i64, name: &str) -> Result<T> {
        let sql = "SELECT value FROM notes WHERE source = $1 AND name = $2";
        let value: Option<String> = query_scalar(sql)
            .bind(source)
            .bind(name)
            .fetch_optional(&self.pool)
            .await?;
        value.map_or_else(|| Ok(T::default()), |value| decode(&value))
    }

    /// Says whether the note changed, which only one of several replicas will be told.
    pub async fn set_note(&self, source: i64, name: &str, value: &impl Serialize) -> Result<bool> {
        let sql = "INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (source, name) DO UPDATE SET value = $3 WHERE notes.value <> $3";
        Ok(query(sql)
            .bind(source)
            .bind(name)
            .bind(encode(value))
            .execute(&self.pool)
            .await?
            .rows_affected()
            > 0)
    }

    async fn versioned_pace(&self, installation: i64) -> Result<(i64, Pace)> {
        let sql = "SELECT version, pace FROM pacing WHERE installation = $1";
        let row: Option<(i64, String)> = query_as(sql)
            .bind(installation)
            .fetch_optional(&self.pool)
            .await?;
        row.map_or_else(
            || Ok((0, Pace::default())),
            |(version, pace)| Ok((version, decode(&pace)?)),
        )
    }

    pub async fn pace(&self, installation: i64) -> Result<Pace> {
        Ok(self.versioned_pace(installation).await?.1)
    }

    /// Applies `change`, again if another worker changed the pace meanwhile.
    pub async fn update_pace<T>(
        &self,
        installation: i64,
        change: impl Fn(&mut Pace) -> T,
    ) -> Result<T> {
        let sql = "INSERT INTO pacing VALUES ($1, $2 + 1, $3)
            ON CONFLICT (installation) DO UPDATE SET version = $2 + 1, pace = $3 WHERE pacing.version = $2";
        loop {
            let (version, mut pace) = self.versioned_pace(installation).await?;
            let outcome = change(&mut pace);
            if query(sql)
                .bind(installation)
                .bind(version)
                .bind(encode(&pace))
                .execute(&self.pool)
                .await?
                .rows_affected()
                > 0
            {
                return Ok(outcome);
            }
        }
    }
}
