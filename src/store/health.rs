//! Whether the database can be relied on.

use std::sync::atomic::Ordering;

use sqlx::query_scalar;

use super::Store;

/// SQLite's codes for a corrupt file, and for one that is no database.
const DAMAGE_CODES: [i32; 2] = [11, 26];

#[derive(Debug, thiserror::Error)]
#[error("the database is damaged; restore a backup, or move it away and run `firstlook sync`")]
struct Damaged;

pub fn is_damage(error: &anyhow::Error) -> bool {
    let has_damage_code = |error: &sqlx::Error| {
        let Some(code) = error.as_database_error().and_then(|error| error.code()) else {
            return false;
        };
        // The low byte is the primary code. PostgreSQL's codes have five characters.
        code.len() < 5
            && code
                .parse()
                .is_ok_and(|code: i32| DAMAGE_CODES.contains(&(code & 0xFF)))
    };
    error
        .chain()
        .any(|cause| cause.is::<Damaged>() || cause.downcast_ref().is_some_and(has_damage_code))
}

impl Store {
    /// Fails unless a write would succeed, or if a query has met damage. It is quick.
    pub async fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.has_met_damage.load(Ordering::Relaxed), Damaged);
        Ok(self.try_a_write().await?)
    }

    pub fn note_if_damaged(&self, error: &anyhow::Error) {
        self.has_met_damage
            .fetch_or(is_damage(error), Ordering::Relaxed);
    }

    /// Reads the whole of an SQLite file. PostgreSQL looks after itself.
    pub async fn check_integrity(&self) -> anyhow::Result<()> {
        let mut connection = self.pool.acquire().await?;
        if connection.backend_name() != "SQLite" {
            return Ok(());
        }
        let verdict = query_scalar::<_, String>("PRAGMA quick_check(1)")
            .fetch_one(&mut *connection)
            .await;
        match verdict.map_err(anyhow::Error::from) {
            Ok(verdict) if verdict == "ok" => Ok(()),
            Err(error) if !is_damage(&error) => Err(error),
            _ => Err(Damaged.into()),
        }
    }
}
