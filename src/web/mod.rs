//! The maintainers' pages, rendered here from templates. They hold no script.

mod guard;
mod pages;
mod playground;

use std::sync::Arc;

use askama::Template;
use axum::{
    Router,
    http::StatusCode,
    middleware,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    engine::{BROKEN_RULES, Engine},
    history::Record,
    insights::overview,
    report::template::Templates,
    rules::{Rules, layers::Stack},
    store::{Detail, Row, Select, Source},
};

/// Where the pages get their issues.
pub enum Site {
    Live(Arc<Engine>),
    File {
        name: String,
        records: Arc<[Record]>,
        stack: Stack,
        rules: Arc<Rules>,
    },
}

#[derive(Default, Deserialize)]
struct Choice {
    repository: Option<i64>,
}

/// What every page shows around its content.
struct Frame {
    name: String,
    /// The query that keeps the chosen repository.
    query: String,
    repositories: Vec<Source>,
    problems: Vec<String>,
}

/// One repository or file.
struct View {
    frame: Frame,
    source: Option<Source>,
    stack: Stack,
    rules: Arc<Rules>,
    templates: Arc<Templates>,
}

impl Site {
    pub fn live(engine: Arc<Engine>) -> Self {
        Self::Live(engine)
    }

    async fn view(&self, choice: &Choice) -> anyhow::Result<View> {
        let bare = |name: &str, stack: &Stack, rules: &Arc<Rules>| View {
            frame: Frame {
                name: name.into(),
                query: String::new(),
                repositories: Vec::new(),
                problems: Vec::new(),
            },
            source: None,
            stack: stack.clone(),
            rules: rules.clone(),
            templates: Arc::default(),
        };
        let engine = match self {
            Self::File {
                name, stack, rules, ..
            } => return Ok(bare(name, stack, rules)),
            Self::Live(engine) => engine,
        };
        let mut repositories = engine.store.sources().await?;
        repositories.retain(|source| !source.is_tracker());
        let chosen = repositories
            .iter()
            .find(|source| Some(source.id) == choice.repository)
            .or(repositories.first())
            .cloned();
        let Some(source) = chosen else {
            return Ok(bare("No repository yet", &engine.stack, &engine.rules));
        };
        // The pages matter most when GitHub is down, so they then make do with the operator's rules.
        let view =
            match tokio::time::timeout(std::time::Duration::from_secs(2), engine.config(&source))
                .await
            {
                Ok(Ok(config)) => View {
                    templates: config.templates.clone(),
                    ..bare("", &config.stack, &config.rules)
                },
                _ => bare("", &engine.stack, &engine.rules),
            };
        let problems = engine.store.note(source.id, BROKEN_RULES).await?;
        let frame = Frame {
            name: source.name.clone(),
            query: format!("?repository={}", source.id),
            repositories,
            problems,
        };
        Ok(View {
            frame,
            source: Some(source),
            ..view
        })
    }

    /// The issues, and the time that counts as now: for a file, that of its last issue.
    async fn records(
        &self,
        view: &View,
        select: Select,
        detail: Detail,
    ) -> anyhow::Result<(Arc<[Record]>, Timestamp)> {
        Ok(match (self, &view.source) {
            (Self::File { records, .. }, _) => (
                records.clone(),
                records
                    .iter()
                    .map(|record| record.issue.created_at)
                    .max()
                    .unwrap_or_default(),
            ),
            (Self::Live(engine), Some(source)) => {
                let now = Timestamp::now();
                let pick = |_: &Row, record| {
                    Some(record)
                        .filter(|record| detail == Detail::Body || overview::is_shown(record, now))
                };
                (
                    engine
                        .store
                        .pick_history(source.id, select, detail, pick)
                        .await?
                        .into(),
                    now,
                )
            }
            (Self::Live(_), None) => (Arc::default(), Timestamp::now()),
        })
    }
}

pub fn router(site: Site) -> Router {
    let hosts: Arc<[String]> = match &site {
        Site::Live(engine) => engine.settings.admin_hosts.clone().into(),
        Site::File { .. } => Arc::default(),
    };
    Router::new()
        .route("/", get(pages::overview))
        .route("/waiting", get(pages::waiting))
        .route("/retry", post(pages::retry))
        .route("/unexplained", get(pages::unexplained))
        .route("/playground", get(playground::empty).post(playground::run))
        .route(
            "/style.css",
            get(async || ([("content-type", "text/css")], include_str!("style.css"))),
        )
        .with_state(Arc::new(site))
        .layer(middleware::from_fn_with_state(hosts, guard::guard))
}

struct Trouble(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Trouble {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("This page cannot be shown now: {:#}\n", self.0),
        )
            .into_response()
    }
}

type Page = Result<Html<String>, Trouble>;

fn render(page: &impl Template) -> Page {
    Ok(Html(page.render()?))
}
