//! Where `diagnose` looks for what came before a report that is only a file.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::ensure;
use tokio::runtime::Handle;

use super::input;
use crate::{
    duplicates::{model::Model, query::History, related::Related},
    engine::Engine,
    model::Issue,
    plan::preview::Preview,
    tools::backtest::{self, Reader},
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
    pub fn from_file(path: &Path, reader: Reader, model: Model) -> anyhow::Result<Self> {
        let issues = input::history(path)?;
        ensure!(!issues.is_empty(), "{} holds no issue", path.display());
        let history = Box::new(Mutex::new(backtest::history_of(&issues, reader)));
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
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::File { history, model } => {
                let mut history = history.lock().expect("never poisoned");
                Ok(backtest::search(&mut history, issue, preview, model))
            }
            Self::Synced {
                engine, runtime, ..
            } => {
                let record = backtest::filed_now(issue, preview);
                runtime.block_on(
                    engine
                        .triager
                        .references
                        .find_anywhere(&record, &preview.diagnosis),
                )
            }
        }
    }
}
