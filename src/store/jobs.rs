//! The queue. An issue has at most one job, which one worker holds at a time on a lease; a hint that
//! comes meanwhile is counted, so the job runs again.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use sqlx::{
    Any, AnyConnection, FromRow, Row,
    any::{AnyArguments, AnyRow},
    query,
    query::Query,
    query_as, query_scalar,
};

use super::{
    Result, Store,
    encoding::{access_of, flag, now, source_column, source_of, time_of},
};
use crate::{
    github::pacing::Priority,
    model::{Access, SourceId},
};

pub const LEASE: Duration = Duration::from_secs(15);
/// A job that has failed this often is parked: shown, and tried only now and then.
pub const PARKED_AFTER: i64 = 10;
/// How long a write of unknown outcome is left to land before its job runs again.
const SETTLE_MILLIS: i64 = 2_000;
/// The clocks of replicas differ by less than this.
const MOST_SKEW_MILLIS: i64 = 5 * 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Issue(i64),
    CatchUp,
    Sync,
    Sweep,
}

impl Task {
    /// The tasks that recur for a whole repository.
    pub const TIMERS: [Self; 3] = [Self::CatchUp, Self::Sync, Self::Sweep];

    /// A timer is a negative task.
    fn column(self) -> i64 {
        match self {
            Self::Issue(number) => number,
            Self::CatchUp => -1,
            Self::Sync => -2,
            Self::Sweep => -3,
        }
    }

    fn of(column: i64) -> Self {
        let timer = Self::TIMERS
            .into_iter()
            .find(|timer| timer.column() == column);
        timer.unwrap_or(Self::Issue(column))
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Issue(number) => write!(f, "#{number}"),
            Self::CatchUp => write!(f, "catch-up"),
            Self::Sync => write!(f, "sync"),
            Self::Sweep => write!(f, "sweep"),
        }
    }
}

/// Work to be queued.
pub struct NewJob {
    pub source: SourceId,
    pub task: Task,
    pub is_new_issue: bool,
    pub is_due_for_sweep: bool,
    /// The id of the delivery that led to it, for the logs.
    pub delivery: String,
}

impl NewJob {
    pub fn new(source: SourceId, task: Task) -> Self {
        Self {
            source,
            task,
            is_new_issue: false,
            is_due_for_sweep: false,
            delivery: String::new(),
        }
    }

    fn is_background(&self) -> bool {
        self.is_due_for_sweep || matches!(self.task, Task::Sync | Task::Sweep)
    }
}

#[derive(Clone)]
pub struct Job {
    pub source: SourceId,
    pub task: Task,
    pub priority: Priority,
    pub is_new_issue: bool,
    pub is_due_for_sweep: bool,
    pub delivery: String,
    pub created: Timestamp,
    /// Counts the present try too, once the job is claimed.
    pub attempts: i64,
    /// A random name for the present claim.
    holder: String,
    /// How many hints it had had when it was read.
    hints: i64,
}

impl FromRow<'_, AnyRow> for Job {
    fn from_row(row: &AnyRow) -> Result<Self> {
        let priority = if flag(row, "background")? {
            Priority::Background
        } else {
            Priority::Live
        };
        Ok(Self {
            source: source_of(row.try_get("source")?),
            task: Task::of(row.try_get("task")?),
            priority,
            is_new_issue: flag(row, "is_new")?,
            is_due_for_sweep: flag(row, "sweep")?,
            delivery: row.try_get("delivery")?,
            created: time_of(row.try_get("created")?),
            attempts: row.try_get("attempts")?,
            holder: row.try_get("holder")?,
            hints: row.try_get("hints")?,
        })
    }
}

impl Job {
    /// An earlier try failed or died, perhaps with a write under way.
    pub fn was_interrupted(&self) -> bool {
        self.attempts > 1
    }

    /// A statement whose first three values are this job's source, task and holder.
    fn statement(&self, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        query(sql)
            .bind(source_column(self.source))
            .bind(self.task.column())
            .bind(self.holder.clone())
    }
}

/// A job that can be claimed.
pub struct DueJob {
    pub job: Job,
    pub access: Access,
}

impl DueJob {
    /// Its last worker died, or was stuck until the lease ran out.
    pub fn was_abandoned(&self) -> bool {
        !self.job.holder.is_empty()
    }
}

impl FromRow<'_, AnyRow> for DueJob {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            job: Job::from_row(row)?,
            access: access_of(row.try_get("installation")?),
        })
    }
}

/// The issues' jobs that are waiting or parked.
pub struct Backlog {
    pub waiting: i64,
    pub parked: i64,
    pub oldest: Option<Timestamp>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct FailingJob {
    /// The source's name and the task.
    pub name: String,
    pub error: String,
}

/// Adds each job, or gives one more hint to the job that is there for its source and task.
pub(super) async fn enqueue(connection: &mut AnyConnection, jobs: &[NewJob]) -> Result<()> {
    const SQL: &str = "
        INSERT INTO jobs (source, task, background, is_new, sweep, delivery, created, due)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $7)
        ON CONFLICT (source, task) DO UPDATE SET
            hints = jobs.hints + 1,
            delivery = excluded.delivery,
            -- It is background work only if both are, and has every reason that either has.
            background = jobs.background & excluded.background,
            is_new = jobs.is_new | excluded.is_new,
            sweep = jobs.sweep | excluded.sweep,
            -- The seventh value is now, and the eighth is when a write under way will have landed.
            due = CASE
                -- For a job that a worker holds, this is the end of the lease.
                WHEN jobs.holder <> '' THEN jobs.due
                -- One that is due already keeps its place in line.
                WHEN jobs.due < $7 THEN jobs.due
                -- One that waits without having failed is due now.
                WHEN jobs.attempts = 0 THEN $7
                -- One that has failed is tried as soon as its last write has had time to land.
                WHEN jobs.due < $8 THEN jobs.due
                ELSE $8
            END";
    let now = now();
    let settled = now + SETTLE_MILLIS;
    for job in jobs {
        query(SQL)
            .bind(source_column(job.source))
            .bind(job.task.column())
            .bind(i64::from(job.is_background()))
            .bind(i64::from(job.is_new_issue))
            .bind(i64::from(job.is_due_for_sweep))
            .bind(&job.delivery)
            .bind(now)
            .bind(settled)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

fn end_of_new_lease() -> i64 {
    (Timestamp::now() + LEASE).as_millisecond()
}

impl Store {
    /// Each source's next live job and next background job: live work first, then the source that has waited longest.
    pub async fn due_jobs(&self) -> Result<Vec<DueJob>> {
        let sql = "SELECT jobs.*, sources.installation FROM sources
            CROSS JOIN (SELECT 0 AS background UNION ALL SELECT 1) AS kinds
            CROSS JOIN jobs WHERE jobs.source = sources.id AND jobs.task = (
                SELECT task FROM jobs AS next WHERE next.source = sources.id AND next.background = kinds.background
                AND next.due <= $1 ORDER BY next.due LIMIT 1)
            ORDER BY jobs.background, sources.served_at LIMIT 1024";
        query_as(sql).bind(now()).fetch_all(&self.pool).await
    }

    /// Takes a job, unless another worker just did. The try is counted now, in case it ends in a crash.
    pub async fn claim(&self, job: &Job) -> Result<Option<Job>> {
        let source = source_column(job.source);
        let mut transaction = self.pool.begin().await?;
        query("UPDATE sources SET served_at = $2 WHERE id = $1")
            .bind(source)
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        let sql = "UPDATE jobs SET holder = $3, due = $4, attempts = attempts + 1
            WHERE source = $1 AND task = $2 AND due <= $5 RETURNING *";
        let mut claimed: Vec<Job> = query_as(sql)
            .bind(source)
            .bind(job.task.column())
            .bind(format!("{:x}", fastrand::u64(..)))
            .bind(end_of_new_lease())
            .bind(now())
            .fetch_all(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(claimed.pop())
    }

    /// Says whether the lease is still ours.
    pub async fn renew(&self, job: &Job) -> Result<bool> {
        let sql = "UPDATE jobs SET due = $4 WHERE source = $1 AND task = $2 AND holder = $3";
        let renewed = job
            .statement(sql)
            .bind(end_of_new_lease())
            .execute(&self.pool)
            .await?;
        Ok(renewed.rows_affected() > 0)
    }

    /// Ends a job that went well. It runs again at `next`, or at once if a hint came meanwhile.
    pub async fn finish(&self, job: &Job, next: Option<Timestamp>) -> Result<()> {
        if next.is_none() {
            let sql =
                "DELETE FROM jobs WHERE source = $1 AND task = $2 AND holder = $3 AND hints = $4";
            let deleted = job
                .statement(sql)
                .bind(job.hints)
                .execute(&self.pool)
                .await?;
            if deleted.rows_affected() > 0 {
                return Ok(());
            }
        }
        let sql = "UPDATE jobs SET holder = '', attempts = 0, error = '',
                sweep = CASE WHEN hints = $4 THEN 0 ELSE sweep END,
                due = CASE WHEN hints = $4 THEN $5 ELSE $6 END,
                created = CASE WHEN hints = $4 THEN $5 ELSE $6 END
            WHERE source = $1 AND task = $2 AND holder = $3";
        let next = next.unwrap_or_default().as_millisecond();
        job.statement(sql)
            .bind(job.hints)
            .bind(next)
            .bind(now())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Gives a job back, to be tried again at `due`.
    pub async fn postpone(
        &self,
        job: &Job,
        due: Timestamp,
        attempts: i64,
        error: &str,
    ) -> Result<()> {
        let sql = "UPDATE jobs SET holder = '', due = $4, attempts = $5, error = $6
            WHERE source = $1 AND task = $2 AND holder = $3";
        job.statement(sql)
            .bind(due.as_millisecond())
            .bind(attempts)
            .bind(error.replace('\0', " "))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The jobs whose last try did not succeed. A timer that only waits for a rate limit is not among them.
    pub async fn failing_jobs(&self) -> Result<Vec<FailingJob>> {
        self.jobs_failed_at_least(0).await
    }

    pub async fn parked_jobs(&self) -> Result<Vec<FailingJob>> {
        self.jobs_failed_at_least(PARKED_AFTER).await
    }

    async fn jobs_failed_at_least(&self, attempts: i64) -> Result<Vec<FailingJob>> {
        let sql = "SELECT name, task, error FROM jobs JOIN sources ON id = source
            WHERE attempts >= $1 AND error <> '' AND (task > 0 OR attempts > 0) ORDER BY created LIMIT 500";
        let rows: Vec<(String, i64, String)> =
            query_as(sql).bind(attempts).fetch_all(&self.pool).await?;
        let mut jobs = Vec::new();
        for (source_name, task, error) in rows {
            jobs.push(FailingJob {
                name: format!("{source_name} {}", Task::of(task)),
                error,
            });
        }
        Ok(jobs)
    }

    /// Between runs of the Action: drops the timers, and keeps unfinished issues for after the next run's own.
    pub async fn set_jobs_aside(&self) -> Result<()> {
        query("DELETE FROM jobs WHERE task < 0")
            .execute(&self.pool)
            .await?;
        query("UPDATE jobs SET background = 1, holder = ''")
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Makes every job that keeps failing due now, and says how many there were.
    pub async fn retry_failing(&self) -> Result<u64> {
        let sql = "UPDATE jobs SET attempts = 1, due = $1 WHERE holder = '' AND attempts > 2";
        Ok(query(sql)
            .bind(now())
            .execute(&self.pool)
            .await?
            .rows_affected())
    }

    /// Makes due the issues' jobs that were queued while the clock was far ahead.
    pub async fn pull_back_future_jobs(&self) -> Result<()> {
        let sql =
            "UPDATE jobs SET due = $1, created = $1, holder = '' WHERE task > 0 AND created > $2";
        query(sql)
            .bind(now())
            .bind(now() + MOST_SKEW_MILLIS)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn next_due(&self) -> Result<Option<Timestamp>> {
        let due: Option<i64> = query_scalar("SELECT MIN(due) FROM jobs")
            .fetch_one(&self.pool)
            .await?;
        Ok(due.map(time_of))
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let sql = "SELECT COUNT(CASE WHEN attempts < $1 AND task > 0 THEN 1 END),
                COUNT(CASE WHEN attempts >= $1 THEN 1 END),
                MIN(CASE WHEN attempts < $1 AND task > 0 THEN created END)
            FROM jobs";
        let (waiting, parked, oldest): (i64, i64, Option<i64>) = query_as(sql)
            .bind(PARKED_AFTER)
            .fetch_one(&self.pool)
            .await?;
        Ok(Backlog {
            waiting,
            parked,
            oldest: oldest.map(time_of),
        })
    }
}
