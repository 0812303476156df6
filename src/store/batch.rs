//! Changes to the sources and the queue that are stored together or not at all.

use std::collections::BTreeMap;

use sqlx::{Any, Transaction, query};

use super::{
    Result, Store,
    encoding::{access_column, source_column},
    jobs::{self, NewJob, Task},
    sources::{self, SourceDetails},
};
use crate::model::{Access, PostId, SourceId};

pub struct Batch {
    transaction: Transaction<'static, Any>,
    /// One for each source and task. They are written in this order, so that replicas lock rows in the same one.
    jobs: BTreeMap<(SourceId, Task), NewJob>,
}

impl Store {
    pub async fn batch(&self) -> Result<Batch> {
        Ok(Batch {
            transaction: self.pool.begin().await?,
            jobs: BTreeMap::new(),
        })
    }

    pub async fn enqueue(&self, jobs: impl IntoIterator<Item = NewJob>) -> Result<()> {
        let mut batch = self.batch().await?;
        for job in jobs {
            batch.enqueue(job);
        }
        batch.commit().await
    }
}

impl Batch {
    pub fn enqueue(&mut self, job: NewJob) {
        if let Some(earlier) = self.jobs.get_mut(&(job.source, job.task)) {
            earlier.is_new_issue |= job.is_new_issue;
            earlier.is_due_for_sweep |= job.is_due_for_sweep;
        } else {
            self.jobs.insert((job.source, job.task), job);
        }
    }

    /// Has the service work on a source, and says whether that starts now.
    pub async fn watch(&mut self, details: &SourceDetails) -> Result<bool> {
        sources::watch(&mut self.transaction, details).await
    }

    /// Tells every replica that a repository's rules, templates or labels may have changed.
    pub async fn mark_revised(&mut self, source: SourceId) -> Result<()> {
        let sql = "UPDATE sources SET revision = revision + 1 WHERE id = $1";
        query(sql)
            .bind(source_column(source))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    /// Keeps a post's command lines as first posted. Empty lines stand for a post that was edited, and give
    /// way if the first delivery comes later.
    pub async fn save_commands(
        &mut self,
        source: SourceId,
        number: i64,
        post: PostId,
        lines: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO orders VALUES ($1, $2, $3, $4)
            ON CONFLICT (source, number, comment) DO UPDATE SET lines = $4 WHERE orders.lines = ''";
        query(sql)
            .bind(source_column(source))
            .bind(number)
            .bind(i64::from(post))
            .bind(lines)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn remove_source(&mut self, source: SourceId) -> Result<()> {
        self.write_jobs().await?;
        sources::remove(&mut self.transaction, source).await
    }

    /// Removes every repository that is reached this way.
    pub async fn remove_repositories(&mut self, access: Access) -> Result<()> {
        self.write_jobs().await?;
        let sql = "DELETE FROM sources WHERE installation = $1 AND id > 0";
        query(sql)
            .bind(access_column(access))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    /// A job can be written only while its source is there.
    async fn write_jobs(&mut self) -> Result<()> {
        let jobs: Vec<NewJob> = std::mem::take(&mut self.jobs).into_values().collect();
        jobs::enqueue(&mut self.transaction, &jobs).await
    }

    pub async fn commit(mut self) -> Result<()> {
        self.write_jobs().await?;
        self.transaction.commit().await
    }
}
