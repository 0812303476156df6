//! The pages that show a history.

use std::{collections::HashMap, sync::Arc};

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Redirect,
};
use jiff::Timestamp;

use super::{
    response::{PageError, PageResult, render},
    site::{Frame, History, RepositoryQuery, Site, View},
};
use crate::{
    model::Issue,
    store::{Columns, Selection, jobs::FailingJob},
    tools::{
        overview::{Overview, RECENT_WEEKS, WEEKS},
        suggest::{self, Suggestion},
    },
};

const MOST_WAITING: usize = 200;
/// How many issues are listed under one signature, the newest first.
const MOST_EXAMPLES: usize = 8;
const CHART_HEIGHT: usize = 100;

/// The issue's address, if it is one that is safe to link to.
fn link_to(issue: &Issue) -> Option<&str> {
    issue
        .html_url
        .as_deref()
        .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    frame: Frame,
    overview: Overview<'a>,
}

impl OverviewPage<'_> {
    fn bar_height(&self, issues: usize) -> f32 {
        (issues * CHART_HEIGHT) as f32 / self.overview.busiest_week().max(1) as f32
    }

    fn week_label(&self, index: usize) -> String {
        self.overview.weeks[index]
            .start
            .strftime("%-d %b %Y")
            .to_string()
    }
}

pub(super) async fn overview(
    State(site): State<Arc<Site>>,
    Query(query): Query<RepositoryQuery>,
) -> PageResult {
    let view = site.view(&query).await?;
    let history = site.history(&view, Selection::All, Columns::Brief).await?;
    let overview = Overview::of(&history.records, &view.in_force.rules, history.now);
    render(&OverviewPage {
        frame: view.frame,
        overview,
    })
}

#[derive(Template)]
#[template(path = "waiting.html")]
struct WaitingPage<'a> {
    frame: Frame,
    waiting: Vec<&'a Issue>,
    parked: Vec<FailingJob>,
    now: Timestamp,
}

impl WaitingPage<'_> {
    fn age_in_days(&self, issue: &Issue) -> i64 {
        self.now.duration_since(issue.created_at).as_hours().max(0) / 24
    }
}

pub(super) async fn waiting(
    State(site): State<Arc<Site>>,
    Query(query): Query<RepositoryQuery>,
) -> PageResult {
    let view = site.view(&query).await?;
    let History { records, now } = site.history(&view, Selection::Open, Columns::Brief).await?;
    let waiting = Overview::of(&records, &view.in_force.rules, now).waiting;
    let parked = match &*site {
        Site::Live(engine) => engine.store.parked_jobs().await?,
        Site::File { .. } => Vec::new(),
    };
    render(&WaitingPage {
        frame: view.frame,
        waiting,
        parked,
        now,
    })
}

pub(super) async fn retry(State(site): State<Arc<Site>>) -> Result<Redirect, PageError> {
    if let Site::Live(engine) = &*site {
        engine.store.retry_failing().await?;
    }
    Ok(Redirect::to("/waiting"))
}

#[derive(Template)]
#[template(path = "unexplained.html")]
struct UnexplainedPage<'a> {
    frame: Frame,
    suggestions: Vec<Suggestion>,
    by_number: HashMap<i64, &'a Issue>,
}

impl UnexplainedPage<'_> {
    fn issues_of(&self, suggestion: &Suggestion) -> Vec<&Issue> {
        let newest = suggestion.issues.iter().rev().take(MOST_EXAMPLES);
        newest
            .filter_map(|number| self.by_number.get(number).copied())
            .collect()
    }
}

pub(super) async fn unexplained(
    State(site): State<Arc<Site>>,
    Query(query): Query<RepositoryQuery>,
) -> PageResult {
    let view = site.view(&query).await?;
    let history = site
        .history(
            &view,
            Selection::Newest(suggest::NEWEST as i64),
            Columns::WithBody,
        )
        .await?;
    tokio::task::spawn_blocking(move || render_unexplained(view, &history)).await?
}

fn render_unexplained(view: View, history: &History) -> PageResult {
    let issues = history.records.iter().map(|record| &record.issue);
    render(&UnexplainedPage {
        suggestions: suggest::for_history(&history.records, &view.in_force.rules, &view.templates),
        by_number: issues.map(|issue| (issue.number, issue)).collect(),
        frame: view.frame,
    })
}
