//! What is kept for working on an issue: its memory, its delivered commands and its attachments' scans.

use std::collections::HashMap;

use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, decode, encode};
use crate::{plan::Memory, report::scan::Scan, thread::Issue};

/// Changes whenever the issue does, also twice within one second.
fn fingerprint(issue: &Issue) -> String {
    crate::text::digest(&encode(issue))
}

impl Store {
    pub async fn memory(&self, source: i64, number: i64) -> Result<Memory> {
        let sql = "SELECT memory FROM memories WHERE source = $1 AND number = $2";
        let memory: Option<String> = query_scalar(sql)
            .bind(source)
            .bind(number)
            .fetch_optional(&self.pool)
            .await?;
        memory.map_or_else(|| Ok(Memory::default()), |memory| decode(&memory))
    }

    /// `looked` is the issue as it was read, once all that it called for has been done.
    pub async fn save_memory(
        &self,
        source: i64,
        number: i64,
        memory: &Memory,
        looked: Option<&Issue>,
    ) -> Result<()> {
        let sql = "INSERT INTO memories VALUES ($1, $2, $3, $4) ON CONFLICT (source, number) DO UPDATE SET memory = $3, looked = $4";
        let looked = looked.map(fingerprint).unwrap_or_default();
        query(sql)
            .bind(source)
            .bind(number)
            .bind(encode(memory))
            .bind(looked)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// Whether the issue is as it was at the last look.
    pub async fn has_looked(&self, source: i64, issue: &Issue) -> Result<bool> {
        let sql = "SELECT 1 FROM memories WHERE source = $1 AND number = $2 AND looked = $3";
        Ok(query(sql)
            .bind(source)
            .bind(issue.number)
            .bind(fingerprint(issue))
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    pub async fn delivered_orders(&self, source: i64, number: i64) -> Result<HashMap<i64, String>> {
        let sql = "SELECT comment, lines FROM orders WHERE source = $1 AND number = $2";
        Ok(query_as::<_, (i64, String)>(sql)
            .bind(source)
            .bind(number)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .collect())
    }

    pub async fn drop_order(&self, source: i64, number: i64, comment: i64) -> Result<()> {
        let sql = "DELETE FROM orders WHERE source = $1 AND number = $2 AND comment = $3";
        query(sql)
            .bind(source)
            .bind(number)
            .bind(comment)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    pub async fn scan(
        &self,
        source: i64,
        number: i64,
        url: &str,
        rules: &str,
    ) -> Result<Option<Scan>> {
        let sql =
            "SELECT scan FROM scans WHERE source = $1 AND number = $2 AND url = $3 AND rules = $4";
        let scan = query_scalar(sql)
            .bind(source)
            .bind(number)
            .bind(crate::text::digest(url))
            .bind(rules);
        scan.fetch_optional(&self.pool)
            .await?
            .map(|scan: String| decode(&scan))
            .transpose()
    }

    pub async fn forget_outdated_scans(&self, source: i64, rules: &str) -> Result<()> {
        let sql = "DELETE FROM scans WHERE source = $1 AND rules <> $2";
        query(sql)
            .bind(source)
            .bind(rules)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn save_scan(
        &self,
        source: i64,
        number: i64,
        url: &str,
        rules: &str,
        scan: &Scan,
    ) -> Result<()> {
        let sql = "INSERT INTO scans VALUES ($1, $2, $3, $4, $5) ON CONFLICT (source, number, url) DO UPDATE SET rules = $4, scan = $5";
        let save = query(sql)
            .bind(source)
            .bind(number)
            .bind(crate::text::digest(url))
            .bind(rules)
            .bind(encode(scan));
        save.execute(&self.pool).await.map(drop)
    }
}
