//! What is kept for working on an issue: its memory, its delivered commands and its attachments' scans.

use std::collections::HashMap;

use sqlx::{query, query_as, query_scalar};

use super::{
    Result, Store,
    encoding::{from_json, from_json_or_default, source_column, to_json},
};
use crate::{
    model::{Issue, PostId, SourceId},
    plan::memory::Memory,
    report::scan::Scan,
    text::digest,
};

/// Changes whenever the issue does, also twice within one second.
fn fingerprint(issue: &Issue) -> String {
    digest(&to_json(issue))
}

impl Store {
    pub async fn memory(&self, source: SourceId, number: i64) -> Result<Memory> {
        let sql = "SELECT memory FROM memories WHERE source = $1 AND number = $2";
        let memory: Option<String> = query_scalar(sql)
            .bind(source_column(source))
            .bind(number)
            .fetch_optional(&self.pool)
            .await?;
        from_json_or_default(memory.as_deref())
    }

    /// `settled` is the issue as it was read, once all that it called for has been done.
    pub async fn save_memory(
        &self,
        source: SourceId,
        number: i64,
        memory: &Memory,
        settled: Option<&Issue>,
    ) -> Result<()> {
        let sql = "INSERT INTO memories VALUES ($1, $2, $3, $4)
            ON CONFLICT (source, number) DO UPDATE SET memory = $3, looked = $4";
        let settled = settled.map(fingerprint).unwrap_or_default();
        query(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(to_json(memory))
            .bind(settled)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Whether the issue is as it was at the last look that ran to its end.
    pub async fn is_settled(&self, source: SourceId, issue: &Issue) -> Result<bool> {
        let sql = "SELECT 1 FROM memories WHERE source = $1 AND number = $2 AND looked = $3";
        let row = query(sql)
            .bind(source_column(source))
            .bind(issue.number)
            .bind(fingerprint(issue))
            .fetch_optional(&self.pool)
            .await?;
        Ok(row.is_some())
    }

    /// The command lines of each post, as first posted.
    pub async fn delivered_commands(
        &self,
        source: SourceId,
        number: i64,
    ) -> Result<HashMap<PostId, String>> {
        let sql = "SELECT comment, lines FROM orders WHERE source = $1 AND number = $2";
        let rows: Vec<(i64, String)> = query_as(sql)
            .bind(source_column(source))
            .bind(number)
            .fetch_all(&self.pool)
            .await?;
        Ok(rows
            .into_iter()
            .map(|(post, lines)| (post.into(), lines))
            .collect())
    }

    pub async fn forget_commands(&self, source: SourceId, number: i64, post: PostId) -> Result<()> {
        let sql = "DELETE FROM orders WHERE source = $1 AND number = $2 AND comment = $3";
        query(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(i64::from(post))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// `rules` is the digest of the rules that the scan must have been made with.
    pub async fn scan(
        &self,
        source: SourceId,
        number: i64,
        url: &str,
        rules: &str,
    ) -> Result<Option<Scan>> {
        let sql =
            "SELECT scan FROM scans WHERE source = $1 AND number = $2 AND url = $3 AND rules = $4";
        let scan: Option<String> = query_scalar(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(digest(url))
            .bind(rules)
            .fetch_optional(&self.pool)
            .await?;
        scan.as_deref().map(from_json).transpose()
    }

    pub async fn save_scan(
        &self,
        source: SourceId,
        number: i64,
        url: &str,
        rules: &str,
        scan: &Scan,
    ) -> Result<()> {
        let sql = "INSERT INTO scans VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (source, number, url) DO UPDATE SET rules = $4, scan = $5";
        query(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(digest(url))
            .bind(rules)
            .bind(to_json(scan))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn forget_outdated_scans(&self, source: SourceId, rules: &str) -> Result<()> {
        let sql = "DELETE FROM scans WHERE source = $1 AND rules <> $2";
        query(sql)
            .bind(source_column(source))
            .bind(rules)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
