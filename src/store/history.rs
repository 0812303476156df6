//! The history of issues and bugs. Each change is numbered, so a replica can read on from where it was.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as, query_scalar};

use super::{Result, Store, decode, encode};
use crate::{
    duplicates::terms::Terms,
    history::{Outcome, Record, Talk},
    thread::Issue,
};

const PAGE_ROWS: usize = 1000;
const GONE: i64 = 2;

pub enum Change<'a> {
    /// The issue as listed. What only its thread tells stays as it was.
    Listed(&'a Record),
    /// What its thread tells. `None` leaves a thing as it was.
    Heard {
        number: i64,
        talk: &'a Talk,
        original: Option<i64>,
        diagnosed: Option<&'a Outcome>,
    },
    Gone(i64),
}

#[derive(Clone, Copy)]
pub enum Select {
    All,
    Open,
    One(i64),
    /// Those within so many numbers of the highest.
    Newest(i64),
    /// What changed after this row's `position`, gone issues included.
    ChangedAfter((i64, i64)),
}

/// Which of the large columns are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Terms,
    Body,
}

#[derive(sqlx::FromRow)]
pub struct Row {
    pub number: i64,
    change: i64,
    state: i64,
    duplicate_of: Option<i64>,
    issue: String,
    outcome: String,
    talk: Option<String>,
    swept: Option<String>,
    terms: String,
    body: String,
}

impl Row {
    pub fn position(&self) -> (i64, i64) {
        (self.change, self.number)
    }

    /// `None` for an issue that is gone.
    pub fn record(&self) -> Result<Option<Record>> {
        if self.state == GONE {
            return Ok(None);
        }
        Ok(Some(Record {
            issue: Issue {
                body: self.body.clone(),
                duplicate_of: self.duplicate_of,
                ..decode(&self.issue)?
            },
            terms: Terms::decode(&self.terms),
            outcome: decode(&self.outcome)?,
            talk: self
                .talk
                .as_deref()
                .map(decode)
                .transpose()?
                .unwrap_or_default(),
        }))
    }

    /// What the last sweep noted.
    pub fn swept<T: DeserializeOwned>(&self) -> Option<T> {
        decode(self.swept.as_ref()?).ok()
    }
}

async fn apply(
    connection: &mut AnyConnection,
    source: i64,
    count: i64,
    change: &Change<'_>,
) -> Result<()> {
    let bound = |sql: &'static str, number: i64| query(sql).bind(source).bind(number).bind(count);
    match *change {
        Change::Listed(Record {
            issue,
            terms,
            outcome,
            ..
        }) => {
            let sql = "INSERT INTO history (source, number, change, state, updated, issue, outcome, terms, body)
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (source, number) DO UPDATE
                SET change = $3, state = $4, updated = $5, issue = $6, outcome = $7, terms = $8, body = $9,
                    duplicate_of = CASE WHEN $4 = 1 AND history.state = 0 THEN NULL ELSE history.duplicate_of END
                WHERE history.updated <= $5";
            let brief = encode(&Issue {
                body: String::new(),
                ..issue.clone()
            });
            let statement = bound(sql, issue.number)
                .bind(i64::from(issue.is_open()))
                .bind(issue.updated_at.as_millisecond());
            statement
                .bind(brief)
                .bind(encode(outcome))
                .bind(terms.encode())
                .bind(&issue.body)
                .execute(connection)
                .await?;
        }
        Change::Heard {
            number,
            talk,
            original,
            diagnosed,
        } => {
            let sql = "UPDATE history SET change = $3, talk = $4, duplicate_of = COALESCE(NULLIF($5, 0), duplicate_of),
                diagnosed = COALESCE(NULLIF($6, ''), diagnosed) WHERE source = $1 AND number = $2 AND state < 2";
            let statement = bound(sql, number)
                .bind(encode(talk))
                .bind(original.unwrap_or(0));
            statement
                .bind(diagnosed.map(encode).unwrap_or_default())
                .execute(connection)
                .await?;
        }
        Change::Gone(number) => {
            let sql = "UPDATE history SET change = $3, state = 2, duplicate_of = NULL, issue = '', outcome = '', diagnosed = NULL,
                talk = NULL, terms = '', body = '' WHERE source = $1 AND number = $2";
            bound(sql, number).execute(&mut *connection).await?;
            for sql in [
                "DELETE FROM scans WHERE source = $1 AND number = $2",
                "DELETE FROM orders WHERE source = $1 AND number = $2",
            ] {
                query(sql)
                    .bind(source)
                    .bind(number)
                    .execute(&mut *connection)
                    .await?;
            }
        }
    }
    Ok(())
}

impl Store {
    pub async fn change_history(&self, source: i64, changes: &[Change<'_>]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut transaction = self.pool.begin().await?;
        // The row's lock makes changes commit in the order of their numbers.
        let counted = query_scalar(
            "UPDATE sources SET changes = changes + 1 WHERE id = $1 RETURNING changes",
        );
        let Some(count) = counted
            .bind(source)
            .fetch_all(&mut *transaction)
            .await?
            .pop()
        else {
            return Ok(());
        };
        for change in changes {
            apply(&mut transaction, source, count, change).await?;
        }
        transaction.commit().await
    }

    /// The next rows after the issue numbered `after`. Reading in pages leaves room for other queries.
    pub async fn history_page(
        &self,
        source: i64,
        select: Select,
        detail: Detail,
        after: i64,
    ) -> Result<Vec<Row>> {
        let (condition, values) = match select {
            Select::All => ("number > $2 AND state < $3 ORDER BY number", [after, GONE]),
            Select::Open => ("number > $2 AND state = $3 ORDER BY number", [after, 1]),
            Select::Newest(count) => (
                "number > $2 AND number > (SELECT MAX(number) FROM history WHERE source = $1) - $3 ORDER BY number",
                [after, count],
            ),
            Select::One(number) => ("number = $2 AND number > $3", [number, after]),
            Select::ChangedAfter((change, number)) => (
                "(change, number) > ($2, $3) ORDER BY change, number",
                [change, number],
            ),
        };
        let column = |name, is_read| if is_read { name } else { "''" };
        let (terms, body) = (
            column("terms", detail == Detail::Terms),
            column("body", detail == Detail::Body),
        );
        let sql = format!(
            "SELECT number, change, state, duplicate_of, issue, COALESCE(diagnosed, outcome) AS outcome, talk, swept,
            {terms} AS terms, {body} AS body FROM history WHERE source = $1 AND {condition} LIMIT {PAGE_ROWS}"
        );
        query_as(AssertSqlSafe(sql))
            .bind(source)
            .bind(values[0])
            .bind(values[1])
            .fetch_all(&self.pool)
            .await
    }

    /// What `pick` takes from each issue. The rest is never all in memory.
    pub async fn pick_history<T>(
        &self,
        source: i64,
        select: Select,
        detail: Detail,
        pick: impl Fn(&Row, Record) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (mut picked, mut after) = (Vec::new(), 0);
        loop {
            let page = self.history_page(source, select, detail, after).await?;
            for row in &page {
                picked.extend(row.record()?.and_then(|record| pick(row, record)));
                after = row.number;
            }
            if page.len() < PAGE_ROWS {
                return Ok(picked);
            }
        }
    }

    pub async fn history(
        &self,
        source: i64,
        select: Select,
        detail: Detail,
    ) -> Result<Vec<Record>> {
        self.pick_history(source, select, detail, |_, record| Some(record))
            .await
    }

    /// Drops the diagnoses of whole threads that found no cause, so that changed rules can have their say.
    pub async fn forget_unexplained(&self, source: i64) -> Result<()> {
        let sql = r#"UPDATE history SET diagnosed = NULL WHERE source = $1 AND diagnosed LIKE '%"is_cause":false,"withdrawn":[]%'"#;
        query(sql).bind(source).execute(&self.pool).await.map(drop)
    }

    /// Whether another issue was closed in this one's favour.
    pub async fn is_original(&self, source: i64, number: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM history WHERE source = $1 AND duplicate_of = $2 LIMIT 1";
        Ok(query(sql)
            .bind(source)
            .bind(number)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    pub async fn save_swept(&self, source: i64, number: i64, swept: &impl Serialize) -> Result<()> {
        let sql = "UPDATE history SET swept = $3 WHERE source = $1 AND number = $2";
        query(sql)
            .bind(source)
            .bind(number)
            .bind(encode(swept))
            .execute(&self.pool)
            .await
            .map(drop)
    }
}
