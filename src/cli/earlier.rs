//! Where `diagnose` looks for what came before a report that is only a file.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::ensure;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::input;
use crate::{
    duplicates::{
        model::Model,
        query::{History, Relation},
        related::Related,
    },
    engine::Engine,
    history::IssueRecord,
    model::Issue,
    plan::preview::Preview,
    rules::Rules,
    tools::backtest,
};

pub enum Earlier {
    Nothing,
    File {
        history: Box<Mutex<History>>,
        model: Model,
    },
    /// Every repository and tracker in the database.
    Synced {
        engine: Arc<Engine>,
        runtime: Handle,
        size: usize,
    },
}

impl Earlier {
    pub fn from_file(path: &Path, rules: &Rules, model: Model) -> anyhow::Result<Self> {
        let issues = input::history(path)?;
        ensure!(!issues.is_empty(), "{} holds no issue", path.display());
        let history = Box::new(Mutex::new(backtest::history_of(&issues, rules)));
        Ok(Self::File { history, model })
    }

    pub async fn from_store(engine: Arc<Engine>) -> anyhow::Result<Self> {
        let mut size = 0;
        for source in engine.store.sources().await? {
            size += engine.store.history_size(source.id).await?;
        }
        ensure!(
            size > 0,
            "nothing has been synced; run `firstlook sync` first"
        );
        Ok(Self::Synced {
            engine,
            runtime: Handle::current(),
            size,
        })
    }

    /// How many issues and bugs are searched.
    pub fn size(&self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::File { history, .. } => history.lock().expect("never poisoned").index.size(),
            Self::Synced { size, .. } => *size,
        }
    }

    pub fn search(&self, issue: &Issue, preview: &Preview) -> anyhow::Result<Vec<Related>> {
        // A report without a date is taken to be filed now.
        let is_undated = issue.created_at == Timestamp::UNIX_EPOCH;
        let record = || {
            let mut record = IssueRecord::new(issue, &preview.report, &preview.diagnosis);
            if is_undated {
                record.issue.created_at = Timestamp::now();
            }
            record
        };
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::File { history, model } => {
                let record = record();
                let query = record.query(&preview.diagnosis, model, Timestamp::now().as_second());
                let mut history = history.lock().expect("never poisoned");
                Ok(query.search(&mut history, Relation::Own, |other| {
                    is_undated || other.is_before(&query.entry)
                }))
            }
            Self::Synced {
                engine, runtime, ..
            } => runtime.block_on(
                engine
                    .triager
                    .references
                    .find_anywhere(&record(), &preview.diagnosis),
            ),
        }
    }
}
