//! The queue. An issue has at most one job, which one worker holds at a time on a lease; a hint that
//! comes meanwhile is counted, so the job runs again.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as, query_scalar};

use super::{Result, Store, now, sources};
use crate::github::webhook::Hint;

pub const LEASE_MILLIS: i64 = 15_000;
/// A job that has failed this often is parked: shown, and tried only now and then.
pub const PARKED_AFTER: i64 = 10;
/// A hint brings a waiting job forward, but leaves a write of unknown outcome this long to land.
const SETTLE_MILLIS: i64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Issue(i64),
    CatchUp,
    Sync,
    Sweep,
}

impl Task {
    pub const TIMERS: [Self; 3] = [Self::CatchUp, Self::Sync, Self::Sweep];

    fn of(code: i64) -> Self {
        Self::TIMERS
            .into_iter()
            .find(|timer| timer.code() == code)
            .unwrap_or(Self::Issue(code))
    }

    fn code(self) -> i64 {
        match self {
            Self::Issue(number) => number,
            Self::CatchUp => -1,
            Self::Sync => -2,
            Self::Sweep => -3,
        }
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Issue(number) => write!(f, "#{number}"),
            Self::CatchUp => write!(f, "catch-up"),
            Self::Sync => write!(f, "sync"),
            Self::Sweep => write!(f, "sweep"),
        }
    }
}

/// Work to be queued.
#[derive(Clone)]
pub struct Wish {
    pub source: i64,
    pub task: Task,
    /// The issue was just opened.
    pub is_new: bool,
    /// The issue is due for a step of the sweep.
    pub sweep: bool,
    pub delivery: String,
}

impl Wish {
    pub fn new(source: i64, task: Task) -> Self {
        Self {
            source,
            task,
            is_new: false,
            sweep: false,
            delivery: String::new(),
        }
    }
}

#[derive(Clone, sqlx::FromRow)]
pub struct Job {
    pub source: i64,
    task: i64,
    background: i64,
    is_new: i64,
    sweep: i64,
    pub delivery: String,
    pub created: i64,
    holder: String,
    hints: i64,
    pub attempts: i64,
}

impl Job {
    pub fn task(&self) -> Task {
        Task::of(self.task)
    }

    pub fn is_background(&self) -> bool {
        self.background != 0
    }

    pub fn is_new(&self) -> bool {
        self.is_new != 0
    }

    pub fn sweeps(&self) -> bool {
        self.sweep != 0
    }

    /// An earlier try failed or died, perhaps with a write under way.
    pub fn was_interrupted(&self) -> bool {
        self.attempts > 1
    }
}

/// The issues' jobs that are waiting or parked.
#[derive(sqlx::FromRow)]
pub struct Backlog {
    pub waiting: i64,
    pub parked: i64,
    pub oldest: Option<i64>,
}

async fn enqueue(
    connection: &mut AnyConnection,
    wishes: impl IntoIterator<Item = Wish>,
) -> Result<()> {
    // Sorted, so that replicas lock rows in one order; merged, since a statement may touch a row once.
    let mut merged = BTreeMap::new();
    for wish in wishes {
        let kept = merged
            .entry((wish.source, wish.task))
            .or_insert_with(|| wish.clone());
        (kept.is_new, kept.sweep) = (kept.is_new || wish.is_new, kept.sweep || wish.sweep);
    }
    let mut rest = merged.values().collect_vec();
    while !rest.is_empty() {
        // Batches come in a few sizes only, so that their prepared statements are reused.
        let batch = rest.drain(..1 << rest.len().ilog2().min(7)).collect_vec();
        let row = |index: usize| {
            format!(
                "({}, $1, $1)",
                (0..6)
                    .map(|column| format!("${}", 2 + 6 * index + column))
                    .join(", ")
            )
        };
        let sql = format!(
            "INSERT INTO jobs (source, task, background, is_new, sweep, delivery, created, due) VALUES {}
            ON CONFLICT (source, task) DO UPDATE SET hints = jobs.hints + 1, delivery = excluded.delivery,
                background = jobs.background & excluded.background,
                is_new = jobs.is_new | excluded.is_new, sweep = jobs.sweep | excluded.sweep,
                due = CASE WHEN jobs.holder <> '' OR jobs.due < $1 THEN jobs.due WHEN jobs.attempts = 0 THEN $1
                    WHEN jobs.due < $1 + {SETTLE_MILLIS} THEN jobs.due ELSE $1 + {SETTLE_MILLIS} END",
            (0..batch.len()).map(row).join(", ")
        );
        let mut statement = query(AssertSqlSafe(sql)).bind(now());
        for wish in batch {
            let is_background = wish.sweep || matches!(wish.task, Task::Sync | Task::Sweep);
            let numbers = [
                wish.source,
                wish.task.code(),
                is_background.into(),
                wish.is_new.into(),
                wish.sweep.into(),
            ];
            statement = numbers
                .into_iter()
                .fold(statement, |statement, number| statement.bind(number))
                .bind(&wish.delivery);
        }
        statement.execute(&mut *connection).await?;
    }
    Ok(())
}

impl Store {
    pub async fn enqueue(&self, wishes: impl IntoIterator<Item = Wish>) -> Result<()> {
        enqueue(&mut *self.pool.acquire().await?, wishes).await
    }

    /// Records deliveries, each with its id, all or none. A new repository gets the timers named.
    pub async fn record(&self, deliveries: &[(String, Hint)], timers: &[Task]) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let (mut wishes, mut seen) = (Vec::new(), BTreeSet::new());
        let timers_of = |source| timers.iter().map(move |&timer| Wish::new(source, timer));
        for (delivery, hint) in deliveries {
            match hint {
                Hint::Issue(hint) => {
                    let source = hint.repository.id;
                    if seen.insert(source)
                        && sources::watch(&mut transaction, &hint.repository, hint.installation)
                            .await?
                    {
                        wishes.extend(timers_of(source));
                    }
                    if let Some((comment, lines)) = &hint.order {
                        let insert = query(
                            "INSERT INTO orders VALUES ($1, $2, $3, $4) ON CONFLICT (source, number, comment) DO UPDATE SET lines = $4 WHERE orders.lines = ''",
                        );
                        insert
                            .bind(source)
                            .bind(hint.number)
                            .bind(comment)
                            .bind(lines)
                            .execute(&mut *transaction)
                            .await?;
                    }
                    wishes.push(Wish {
                        is_new: hint.is_new,
                        delivery: delivery.clone(),
                        ..Wish::new(source, Task::Issue(hint.number))
                    });
                }
                Hint::Repositories {
                    installation,
                    added,
                    removed,
                } => {
                    for repository in added {
                        let is_new =
                            sources::watch(&mut transaction, repository, *installation).await?;
                        wishes.extend(
                            timers_of(repository.id)
                                .filter(|wish| is_new || wish.task == Task::CatchUp),
                        );
                        query("UPDATE sources SET revision = revision + 1 WHERE id = $1")
                            .bind(repository.id)
                            .execute(&mut *transaction)
                            .await?;
                    }
                    for source in removed {
                        enqueue(&mut transaction, wishes.drain(..)).await?;
                        query("DELETE FROM sources WHERE id = $1")
                            .bind(source)
                            .execute(&mut *transaction)
                            .await?;
                        seen.clear();
                    }
                }
                Hint::Uninstalled { installation } => {
                    enqueue(&mut transaction, wishes.drain(..)).await?;
                    query("DELETE FROM sources WHERE installation = $1 AND id > 0")
                        .bind(installation)
                        .execute(&mut *transaction)
                        .await?;
                    seen.clear();
                }
            }
        }
        enqueue(&mut transaction, wishes).await?;
        transaction.commit().await
    }

    /// The next job of each source that has one: live work first, then the source that has waited longest.
    pub async fn due_jobs(&self) -> Result<Vec<Job>> {
        let sql = "SELECT jobs.* FROM sources
            CROSS JOIN (SELECT 0 AS background UNION ALL SELECT 1) AS kinds
            CROSS JOIN jobs WHERE jobs.source = sources.id AND jobs.task = (
                SELECT task FROM jobs AS next WHERE next.source = sources.id AND next.background = kinds.background
                AND next.due <= $1 ORDER BY next.due LIMIT 1)
            ORDER BY jobs.background, sources.served_at LIMIT 64";
        query_as(sql).bind(now()).fetch_all(&self.pool).await
    }

    /// Takes a job, unless another worker just did. The try is counted now, in case it ends in a crash.
    pub async fn claim(&self, job: &Job) -> Result<Option<Job>> {
        let mut transaction = self.pool.begin().await?;
        query("UPDATE sources SET served_at = $2 WHERE id = $1")
            .bind(job.source)
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        let sql = "UPDATE jobs SET holder = $3, due = $4 + $5, attempts = attempts + 1 WHERE source = $1 AND task = $2 AND due <= $4 RETURNING *";
        let holder = format!("{:x}", fastrand::u64(..));
        let claimed = query_as(sql)
            .bind(job.source)
            .bind(job.task)
            .bind(holder)
            .bind(now())
            .bind(LEASE_MILLIS)
            .fetch_all(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(claimed.into_iter().next())
    }

    /// Says whether the lease is still ours.
    pub async fn renew(&self, job: &Job) -> Result<bool> {
        let renew =
            query("UPDATE jobs SET due = $4 WHERE source = $1 AND task = $2 AND holder = $3");
        Ok(renew
            .bind(job.source)
            .bind(job.task)
            .bind(&job.holder)
            .bind(now() + LEASE_MILLIS)
            .execute(&self.pool)
            .await?
            .rows_affected()
            > 0)
    }

    /// Ends a job that went well. It runs again at `next`, or at once if a hint came meanwhile.
    pub async fn finish(&self, job: &Job, next: Option<i64>) -> Result<()> {
        let bound = |sql: &'static str| {
            query(sql)
                .bind(job.source)
                .bind(job.task)
                .bind(&job.holder)
                .bind(job.hints)
        };
        let delete =
            "DELETE FROM jobs WHERE source = $1 AND task = $2 AND holder = $3 AND hints = $4";
        if next.is_none() && bound(delete).execute(&self.pool).await?.rows_affected() > 0 {
            return Ok(());
        }
        let release =
            "UPDATE jobs SET holder = '', attempts = 0, error = '', sweep = CASE WHEN hints = $4 THEN 0 ELSE sweep END,
                due = CASE WHEN hints = $4 THEN $6 ELSE $5 END, created = CASE WHEN hints = $4 THEN $6 ELSE $5 END
            WHERE source = $1 AND task = $2 AND holder = $3";
        bound(release)
            .bind(now())
            .bind(next.unwrap_or_default())
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// Gives a job back, to be tried again at `due`.
    pub async fn postpone(&self, job: &Job, due: i64, attempts: i64, error: &str) -> Result<()> {
        let sql = "UPDATE jobs SET holder = '', due = $4, attempts = $5, error = $6 WHERE source = $1 AND task = $2 AND holder = $3";
        let statement = query(sql)
            .bind(job.source)
            .bind(job.task)
            .bind(&job.holder)
            .bind(due)
            .bind(attempts);
        statement
            .bind(error.replace('\0', " "))
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// The name and last error of each job that has failed at least so often.
    pub async fn failures(&self, least_attempts: i64) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, task, error FROM jobs JOIN sources ON id = source WHERE attempts >= $1 AND error <> '' ORDER BY created LIMIT 500";
        let rows: Vec<(String, i64, String)> = query_as(sql)
            .bind(least_attempts)
            .fetch_all(&self.pool)
            .await?;
        Ok(rows
            .into_iter()
            .map(|(name, task, error)| (format!("{name} {}", Task::of(task)), error))
            .collect())
    }

    /// Between runs of the Action: drops the timers, and keeps unfinished issues for after the next run's own.
    pub async fn shelve_jobs(&self) -> Result<()> {
        query("DELETE FROM jobs WHERE task < 0")
            .execute(&self.pool)
            .await?;
        query("UPDATE jobs SET background = 1, holder = ''")
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// Makes every failing job due now, and says how many there were.
    pub async fn retry_failing(&self) -> Result<u64> {
        let sql = "UPDATE jobs SET attempts = 1, due = $1 WHERE holder = '' AND attempts > 2";
        Ok(query(sql)
            .bind(now())
            .execute(&self.pool)
            .await?
            .rows_affected())
    }

    pub async fn next_due(&self) -> Result<Option<i64>> {
        query_scalar("SELECT MIN(due) FROM jobs")
            .fetch_one(&self.pool)
            .await
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let sql = "SELECT COUNT(CASE WHEN attempts < $1 AND task > 0 THEN 1 END) AS waiting, COUNT(CASE WHEN attempts >= $1 THEN 1 END) AS parked,
            MIN(CASE WHEN attempts < $1 AND task > 0 THEN created END) AS oldest FROM jobs";
        query_as(sql).bind(PARKED_AFTER).fetch_one(&self.pool).await
    }
}
