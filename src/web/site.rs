//! Where the pages get their issues and rules: the service's database, or a file.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    engine::{Engine, config::RulesInForce},
    history::IssueRecord,
    model::{Source, SourceId},
    report::template::Templates,
    store::{Columns, HistoryRow, Note, Selection},
    tools::overview,
};

/// The pages matter most when GitHub is down, so after this they make do with the operator's rules.
const CONFIG_WAIT: Duration = Duration::from_secs(2);

pub enum Site {
    Live(Arc<Engine>),
    File {
        name: String,
        records: Arc<[IssueRecord]>,
        in_force: RulesInForce,
    },
}

#[derive(Default, Deserialize)]
pub(super) struct RepositoryQuery {
    repository: Option<i64>,
}

/// What every page shows around its content.
#[derive(Default)]
pub(super) struct Frame {
    pub name: String,
    /// The query that keeps the chosen repository.
    pub query: String,
    pub repositories: Vec<ListedRepository>,
    pub problems: Vec<String>,
}

pub(super) struct ListedRepository {
    pub id: i64,
    pub name: String,
}

/// One repository or file.
pub(super) struct View {
    pub frame: Frame,
    source: Option<Source>,
    pub in_force: RulesInForce,
    pub templates: Arc<Templates>,
}

impl View {
    fn new(name: &str, in_force: &RulesInForce) -> Self {
        Self {
            frame: Frame {
                name: name.into(),
                ..Frame::default()
            },
            source: None,
            in_force: in_force.clone(),
            templates: Arc::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct History {
    pub records: Arc<[IssueRecord]>,
    /// For a file, this is the time of its last issue.
    pub now: Timestamp,
}

impl Site {
    pub(super) async fn view(&self, query: &RepositoryQuery) -> anyhow::Result<View> {
        let engine = match self {
            Self::File { name, in_force, .. } => return Ok(View::new(name, in_force)),
            Self::Live(engine) => engine,
        };
        let repositories = engine.store.repositories().await?;
        let wanted = query.repository.map(SourceId::Repository);
        let chosen = repositories.iter().find(|source| Some(source.id) == wanted);
        let Some(source) = chosen.or(repositories.first()) else {
            return Ok(View::new("No repository yet", &engine.configs.operators));
        };

        let mut view = View::new(&source.name, &engine.configs.operators);
        view.source = Some(source.clone());
        if let Ok(Ok(config)) = tokio::time::timeout(CONFIG_WAIT, engine.configs.get(source)).await
        {
            view.in_force = RulesInForce {
                stack: config.stack.clone(),
                rules: config.rules.clone(),
            };
            view.templates = config.templates.clone();
        }
        view.frame.problems = engine.store.note(source.id, Note::RuleProblems).await?;
        for repository in &repositories {
            let SourceId::Repository(id) = repository.id else {
                continue;
            };
            view.frame.repositories.push(ListedRepository {
                id,
                name: repository.name.clone(),
            });
            if repository.id == source.id {
                view.frame.query = format!("?repository={id}");
            }
        }
        Ok(view)
    }

    pub(super) async fn history(
        &self,
        view: &View,
        selection: Selection,
        columns: Columns,
    ) -> anyhow::Result<History> {
        let engine = match self {
            Self::File { records, .. } => {
                let last = records.iter().map(|record| record.issue.created_at).max();
                return Ok(History {
                    records: records.clone(),
                    now: last.unwrap_or_default(),
                });
            }
            Self::Live(engine) => engine,
        };
        let now = Timestamp::now();
        let Some(source) = &view.source else {
            return Ok(History {
                now,
                ..History::default()
            });
        };
        let pick = |_: &HistoryRow, record| {
            let is_needed = columns == Columns::WithBody || overview::is_shown(&record, now);
            if is_needed { Some(record) } else { None }
        };
        let records = engine
            .store
            .pick_history(source.id, selection, columns, pick)
            .await?;
        Ok(History {
            records: records.into(),
            now,
        })
    }
}
