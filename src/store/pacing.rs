//! Each installation's pace of writes, which all replicas share.

use sqlx::{query, query_as};

use super::{
    Result, Store,
    encoding::{access_column, from_json, to_json},
};
use crate::{github::pacing::Pace, model::Access};

/// The row that `try_a_write` writes, which is no installation's.
const PROBE_ROW: i64 = -1;

struct PaceRow {
    /// Counts up with each change.
    version: i64,
    pace: String,
}

impl Store {
    pub async fn pace(&self, access: Access) -> Result<Pace> {
        from_json(&self.pace_row(access_column(access)).await?.pace)
    }

    pub async fn update_pace<T>(
        &self,
        access: Access,
        change: impl Fn(&mut Pace) -> T,
    ) -> Result<T> {
        self.update_pace_row(access_column(access), change).await
    }

    pub(super) async fn try_a_write(&self) -> Result<()> {
        self.update_pace_row(PROBE_ROW, |_| ()).await
    }

    async fn pace_row(&self, installation: i64) -> Result<PaceRow> {
        let sql = "SELECT version, pace FROM pacing WHERE installation = $1";
        let row: Option<(i64, String)> = query_as(sql)
            .bind(installation)
            .fetch_optional(&self.pool)
            .await?;
        let (version, pace) = row.unwrap_or_else(|| (0, to_json(&Pace::default())));
        Ok(PaceRow { version, pace })
    }

    /// Applies `change`, again if another worker changed the pace meanwhile.
    async fn update_pace_row<T>(
        &self,
        installation: i64,
        change: impl Fn(&mut Pace) -> T,
    ) -> Result<T> {
        let sql = "INSERT INTO pacing VALUES ($1, $2 + 1, $3)
            ON CONFLICT (installation) DO UPDATE SET version = $2 + 1, pace = $3 WHERE pacing.version = $2";
        loop {
            let row = self.pace_row(installation).await?;
            let mut pace = from_json(&row.pace)?;
            let result = change(&mut pace);
            let written = query(sql)
                .bind(installation)
                .bind(row.version)
                .bind(to_json(&pace))
                .execute(&self.pool)
                .await?;
            if written.rows_affected() > 0 {
                return Ok(result);
            }
        }
    }
}
