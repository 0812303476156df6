//! The database. Every query runs as it stands on both SQLite and PostgreSQL.

mod history;
mod issues;
pub mod jobs;
mod sources;

use std::time::Duration;

use anyhow::Context;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{Migration, MigrationType, Migrator},
};

pub use self::{
    history::{Change, Detail, Row, Select},
    sources::Source,
};

/// Released migrations are never edited; a change is a new file.
const MIGRATIONS: [&str; 2] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
];
pub const IN_MEMORY: &str = "sqlite::memory:";

pub type Result<T> = sqlx::Result<T>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
}

/// The time as the store keeps it.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
}

impl Store {
    /// Opens the database, creating and migrating it as needed.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(5));
        let pool = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => options
                .max_connections(10)
                .connect(url)
                .await
                .context("cannot connect to PostgreSQL")?,
            Some(("sqlite", path)) => {
                // SQLite has one writer anyway, and waiting for a connection is fairer than its busy loop.
                let options = options
                    .max_connections(1)
                    .idle_timeout(None)
                    .max_lifetime(None)
                    .test_before_acquire(false);
                let pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST";
                let options = options.after_connect(move |connection, _| {
                    Box::pin(async move { connection.execute(pragmas).await.map(drop) })
                });
                let url = if url == IN_MEMORY || url.contains('?') {
                    url.into()
                } else {
                    format!("{url}?mode=rwc")
                };
                options.connect(&url).await.with_context(|| {
                    format!("cannot open the database {}", path.trim_start_matches("//"))
                })?
            }
            _ => anyhow::bail!("the database URL must start with sqlite:// or postgres://"),
        };
        let migration = |(version, sql): (i64, &'static str)| {
            Migration::new(
                version,
                "".into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        };
        let migrator = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
        migrator
            .run(&pool)
            .await
            .context("cannot migrate the database; was it written by a later firstlook?")?;
        Ok(Self { pool })
    }

    /// Fails unless a write would succeed.
    pub async fn check(&self) -> Result<()> {
        const NOBODY: i64 = -1;
        self.update_pace(NOBODY, |_| ()).await
    }

    /// Ends cleanly, so that SQLite leaves one file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}
