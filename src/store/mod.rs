//! The database. Every query runs as it stands on both SQLite and PostgreSQL.

mod batch;
mod encoding;
mod health;
mod history;
mod issues;
pub mod jobs;
mod lessons;
mod notes;
mod pacing;
mod sources;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::Context;
use sqlx::{
    AnyConnection, AnyPool, Connection, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{Migration, MigrationType, Migrator},
};

pub use self::{
    batch::Batch,
    health::is_damage,
    history::{Columns, HistoryChange, HistoryPosition, HistoryRow, Selection},
    lessons::IssueLessons,
    notes::Note,
    sources::SourceDetails,
};

/// Released migrations are never edited; a change is a new file.
const MIGRATIONS: [&str; 3] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];
pub const IN_MEMORY: &str = "sqlite::memory:";
const CONNECTION_WAIT: Duration = Duration::from_secs(5);
const POSTGRES_CONNECTIONS: u32 = 10;

pub type Result<T> = sqlx::Result<T>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// A query has failed because the file is damaged.
    has_met_damage: Arc<AtomicBool>,
}

impl Store {
    /// Opens the database, creating and migrating it as needed.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(CONNECTION_WAIT);
        let pool = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => options
                .max_connections(POSTGRES_CONNECTIONS)
                .connect(url)
                .await
                .context("cannot connect to PostgreSQL")?,
            Some(("sqlite", path)) => open_sqlite(url, options).await.with_context(|| {
                format!("cannot open the database {}", path.trim_start_matches("//"))
            })?,
            _ => anyhow::bail!("the database URL must start with sqlite:// or postgres://"),
        };
        let mut migrations = Vec::new();
        for (version, sql) in (1..).zip(MIGRATIONS) {
            migrations.push(Migration::new(
                version,
                "".into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            ));
        }
        Migrator::with_migrations(migrations)
            .run(&pool)
            .await
            .context("cannot migrate the database; was it written by a later firstlook?")?;
        Ok(Self {
            pool,
            has_met_damage: Arc::default(),
        })
    }

    /// Ends cleanly, so that SQLite leaves one file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

async fn open_sqlite(url: &str, options: AnyPoolOptions) -> Result<AnyPool> {
    const PRAGMAS: &str =
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";
    let mut url = url.to_owned();
    if url != IN_MEMORY && !url.contains('?') {
        url += "?mode=rwc";
    }
    // The pool would try again until its time is up, and then report only that.
    let mut first = AnyConnection::connect(&url).await?;
    first.execute(PRAGMAS).await?;
    first.close().await?;
    // SQLite has one writer anyway, and waiting for a connection is fairer than its busy loop.
    options
        .max_connections(1)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(PRAGMAS).await.map(drop) })
        })
        .connect(&url)
        .await
}
