//! The history of issues and bugs. Each change is numbered, so a replica can read on from where it was.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AnyConnection, AssertSqlSafe, FromRow, Row, any::AnyRow, query, query_as, query_scalar,
};

use super::{
    Result, Store,
    encoding::{from_json, from_json_or_default, source_column, to_json},
};
use crate::{
    duplicates::terms::Terms,
    history::{DiagnosisSummary, IssueRecord},
    model::{Activity, Issue, SourceId},
};

const PAGE_ROWS: usize = 1000;
// The values of the column `state`. The statements below spell them out too.
const CLOSED: i64 = 0;
const OPEN: i64 = 1;
const GONE: i64 = 2;

pub enum HistoryChange<'a> {
    /// The issue as listed. What only its thread tells stays as it was.
    Issue(&'a IssueRecord),
    /// What its thread tells. `None` leaves a thing as it was.
    Thread {
        number: i64,
        activity: &'a Activity,
        duplicate_of: Option<i64>,
        summary: Option<&'a DiagnosisSummary>,
    },
    Gone(i64),
}

/// A place in the order in which a history's rows were last changed.
#[derive(Clone, Copy, Default)]
pub struct HistoryPosition {
    change: i64,
    number: i64,
}

#[derive(Clone, Copy)]
pub enum Selection {
    All,
    Open,
    One(i64),
    /// Those within so many numbers of the highest.
    Newest(i64),
    /// What changed after this position, gone issues included.
    ChangedAfter(HistoryPosition),
}

/// Which of the large columns are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Brief,
    WithTerms,
    WithBody,
}

pub struct HistoryRow {
    pub number: i64,
    change: i64,
    state: i64,
    duplicate_of: Option<i64>,
    issue: String,
    summary: String,
    activity: Option<String>,
    swept: Option<String>,
    terms: String,
    body: String,
}

impl FromRow<'_, AnyRow> for HistoryRow {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            number: row.try_get("number")?,
            change: row.try_get("change")?,
            state: row.try_get("state")?,
            duplicate_of: row.try_get("duplicate_of")?,
            issue: row.try_get("issue")?,
            summary: row.try_get("summary")?,
            activity: row.try_get("activity")?,
            swept: row.try_get("swept")?,
            terms: row.try_get("terms")?,
            body: row.try_get("body")?,
        })
    }
}

impl HistoryRow {
    pub fn position(&self) -> HistoryPosition {
        HistoryPosition {
            change: self.change,
            number: self.number,
        }
    }

    /// `None` for an issue that is gone.
    pub fn record(&self) -> Result<Option<IssueRecord>> {
        if self.state == GONE {
            return Ok(None);
        }
        Ok(Some(IssueRecord {
            issue: Issue {
                body: self.body.clone(),
                duplicate_of: self.duplicate_of,
                ..from_json(&self.issue)?
            },
            terms: Terms::decode(&self.terms),
            summary: from_json(&self.summary)?,
            activity: from_json_or_default(self.activity.as_deref())?,
            ..IssueRecord::default()
        }))
    }

    /// What the last sweep noted.
    pub fn swept<T: DeserializeOwned>(&self) -> Option<T> {
        from_json(self.swept.as_ref()?).ok()
    }
}

/// Writes the rows of one numbered change.
struct ChangeWriter<'a> {
    connection: &'a mut AnyConnection,
    source: i64,
    change: i64,
}

impl ChangeWriter<'_> {
    /// An older copy never replaces a newer one. Reopening an issue ends its being a duplicate.
    async fn save_issue(&mut self, record: &IssueRecord) -> Result<()> {
        let sql = "INSERT INTO history (source, number, change, state, updated, issue, outcome, terms, body)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (source, number) DO UPDATE
            SET change = $3, state = $4, updated = $5, issue = $6, outcome = $7, terms = $8, body = $9,
                duplicate_of = CASE WHEN $4 = 1 AND history.state = 0 THEN NULL ELSE history.duplicate_of END
            WHERE history.updated <= $5";
        let issue = &record.issue;
        query(sql)
            .bind(self.source)
            .bind(issue.number)
            .bind(self.change)
            .bind(if issue.is_open() { OPEN } else { CLOSED })
            .bind(issue.updated_at.as_millisecond())
            .bind(to_json(&Issue {
                body: String::new(),
                ..issue.clone()
            }))
            .bind(to_json(&record.summary))
            .bind(record.terms.encode())
            .bind(&issue.body)
            .execute(&mut *self.connection)
            .await?;
        Ok(())
    }

    async fn save_thread(
        &mut self,
        number: i64,
        activity: &Activity,
        duplicate_of: Option<i64>,
        summary: Option<&DiagnosisSummary>,
    ) -> Result<()> {
        // A bound NULL has no type that PostgreSQL accepts everywhere, so 0 and '' stand for none.
        let sql = "UPDATE history SET change = $3, talk = $4,
                duplicate_of = COALESCE(NULLIF($5, 0), duplicate_of), diagnosed = COALESCE(NULLIF($6, ''), diagnosed)
            WHERE source = $1 AND number = $2 AND state < 2";
        query(sql)
            .bind(self.source)
            .bind(number)
            .bind(self.change)
            .bind(to_json(activity))
            .bind(duplicate_of.unwrap_or(0))
            .bind(summary.map(to_json).unwrap_or_default())
            .execute(&mut *self.connection)
            .await?;
        Ok(())
    }

    /// An empty row stays, which tells replicas to forget the issue.
    async fn erase(&mut self, number: i64) -> Result<()> {
        let sql = "UPDATE history SET change = $3, state = 2, duplicate_of = NULL, issue = '', outcome = '',
                diagnosed = NULL, talk = NULL, terms = '', body = ''
            WHERE source = $1 AND number = $2";
        query(sql)
            .bind(self.source)
            .bind(number)
            .bind(self.change)
            .execute(&mut *self.connection)
            .await?;
        for sql in [
            "DELETE FROM scans WHERE source = $1 AND number = $2",
            "DELETE FROM lessons WHERE source = $1 AND number = $2",
            "DELETE FROM orders WHERE source = $1 AND number = $2",
        ] {
            query(sql)
                .bind(self.source)
                .bind(number)
                .execute(&mut *self.connection)
                .await?;
        }
        Ok(())
    }
}

impl Store {
    /// How many issues or bugs are stored for a source.
    pub async fn history_size(&self, source: SourceId) -> Result<usize> {
        let sql = "SELECT COUNT(*) FROM history WHERE source = $1 AND state < $2";
        let size: i64 = sqlx::query_scalar(sql)
            .bind(source_column(source))
            .bind(GONE)
            .fetch_one(&self.pool)
            .await?;
        Ok(size as usize)
    }

    pub async fn change_history(
        &self,
        source: SourceId,
        changes: &[HistoryChange<'_>],
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let source = source_column(source);
        let mut transaction = self.pool.begin().await?;
        // The row's lock makes changes commit in the order of their numbers.
        let sql = "UPDATE sources SET changes = changes + 1 WHERE id = $1 RETURNING changes";
        let mut numbered: Vec<i64> = query_scalar(sql)
            .bind(source)
            .fetch_all(&mut *transaction)
            .await?;
        let Some(change) = numbered.pop() else {
            return Ok(());
        };
        let mut writer = ChangeWriter {
            connection: &mut transaction,
            source,
            change,
        };
        for change in changes {
            match *change {
                HistoryChange::Issue(record) => writer.save_issue(record).await?,
                HistoryChange::Thread {
                    number,
                    activity,
                    duplicate_of,
                    summary,
                } => {
                    writer
                        .save_thread(number, activity, duplicate_of, summary)
                        .await?
                }
                HistoryChange::Gone(number) => writer.erase(number).await?,
            }
        }
        transaction.commit().await
    }

    /// The next rows after the issue numbered `after`. Reading in pages leaves room for other queries.
    pub async fn history_page(
        &self,
        source: SourceId,
        selection: Selection,
        columns: Columns,
        after: i64,
    ) -> Result<Vec<HistoryRow>> {
        let (condition, values) = match selection {
            Selection::All => ("number > $2 AND state < $3 ORDER BY number", [after, GONE]),
            Selection::Open => ("number > $2 AND state = $3 ORDER BY number", [after, OPEN]),
            Selection::Newest(count) => (
                "number > $2 AND number > (SELECT MAX(number) FROM history WHERE source = $1) - $3 ORDER BY number",
                [after, count],
            ),
            Selection::One(number) => ("number = $2 AND number > $3", [number, after]),
            Selection::ChangedAfter(position) => (
                "(change, number) > ($2, $3) ORDER BY change, number",
                [position.change, position.number],
            ),
        };
        let large_columns = match columns {
            Columns::Brief => "'' AS terms, '' AS body",
            Columns::WithTerms => "terms, '' AS body",
            Columns::WithBody => "'' AS terms, body",
        };
        let sql = format!(
            "SELECT number, change, state, duplicate_of, issue, COALESCE(diagnosed, outcome) AS summary,
                talk AS activity, swept, {large_columns}
            FROM history WHERE source = $1 AND {condition} LIMIT {PAGE_ROWS}"
        );
        query_as(AssertSqlSafe(sql))
            .bind(source_column(source))
            .bind(values[0])
            .bind(values[1])
            .fetch_all(&self.pool)
            .await
    }

    /// What `pick` takes from each issue. The rest is never all in memory.
    pub async fn pick_history<T>(
        &self,
        source: SourceId,
        selection: Selection,
        columns: Columns,
        pick: impl Fn(&HistoryRow, IssueRecord) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        let mut after = 0;
        loop {
            let rows = self.history_page(source, selection, columns, after).await?;
            for row in &rows {
                if let Some(record) = row.record()? {
                    picked.extend(pick(row, record));
                }
                after = row.number;
            }
            if rows.len() < PAGE_ROWS {
                return Ok(picked);
            }
        }
    }

    /// One issue, without its large columns.
    pub async fn record(&self, source: SourceId, number: i64) -> Result<Option<IssueRecord>> {
        Ok(self
            .history(source, Selection::One(number), Columns::Brief)
            .await?
            .pop())
    }

    pub async fn history(
        &self,
        source: SourceId,
        selection: Selection,
        columns: Columns,
    ) -> Result<Vec<IssueRecord>> {
        self.pick_history(source, selection, columns, |_, record| Some(record))
            .await
    }

    /// Drops the diagnoses of whole threads that found no cause, so that changed rules can have their say.
    pub async fn forget_unexplained(&self, source: SourceId) -> Result<()> {
        let sql = r#"UPDATE history SET diagnosed = NULL
            WHERE source = $1 AND diagnosed LIKE '%"is_cause":false,"withdrawn":[]%'"#;
        query(sql)
            .bind(source_column(source))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Whether another issue was closed in this one's favour.
    pub async fn is_original(&self, source: SourceId, number: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM history WHERE source = $1 AND duplicate_of = $2 LIMIT 1";
        let row = query(sql)
            .bind(source_column(source))
            .bind(number)
            .fetch_optional(&self.pool)
            .await?;
        Ok(row.is_some())
    }

    pub async fn save_swept(
        &self,
        source: SourceId,
        number: i64,
        swept: &impl Serialize,
    ) -> Result<()> {
        let sql = "UPDATE history SET swept = $3 WHERE source = $1 AND number = $2";
        query(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(to_json(swept))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
