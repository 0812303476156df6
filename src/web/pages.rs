//! The pages that show a history.

use std::{collections::HashMap, sync::Arc};

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Redirect,
};
use itertools::Itertools;

use super::{Choice, Frame, Page, Site, Trouble, render};
use crate::{
    history::Record,
    insights::{
        overview::{self, Overview, RECENT_WEEKS, WEEKS},
        suggest::{self, Suggestion},
    },
    store::{Detail, Select, jobs::PARKED_AFTER},
    thread::Issue,
};

const MOST_WAITING: usize = 200;
const MOST_ISSUES_PER_SUGGESTION: usize = 8;
const CHART_HEIGHT: usize = 100;

/// An issue in a list.
struct Item {
    number: i64,
    title: String,
    url: Option<String>,
    days: i64,
}

impl Item {
    fn of(issue: &Issue, now: jiff::Timestamp) -> Self {
        let url = issue
            .html_url
            .clone()
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        Self {
            number: issue.number,
            title: issue.title.clone(),
            url,
            days: now.duration_since(issue.created_at).as_hours().max(0) / 24,
        }
    }
}

fn items(records: &[Record], now: jiff::Timestamp) -> impl Fn(&[i64]) -> Vec<Item> {
    let by_number: HashMap<_, _> = records
        .iter()
        .map(|record| (record.issue.number, &record.issue))
        .collect();
    move |numbers| {
        numbers
            .iter()
            .rev()
            .take(MOST_ISSUES_PER_SUGGESTION)
            .filter_map(|number| Some(Item::of(by_number.get(number)?, now)))
            .collect()
    }
}

struct Bar {
    label: String,
    explained: usize,
    total: usize,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    bars: Vec<Bar>,
    peak: usize,
    total: usize,
    explained: usize,
    waiting: usize,
    withdrawn: Vec<(String, Vec<Item>)>,
}

impl OverviewPage {
    fn height(&self, count: &usize) -> f32 {
        (count * CHART_HEIGHT) as f32 / self.peak.max(1) as f32
    }
}

pub(super) async fn overview(State(site): State<Arc<Site>>, Query(choice): Query<Choice>) -> Page {
    let view = site.view(&choice).await?;
    let (records, now) = site.records(&view, Select::All, Detail::Brief).await?;
    let overview = Overview::of(&records, &view.rules, now);
    let bar = |week: &overview::Week| Bar {
        label: week.start.strftime("%-d %b %Y").to_string(),
        explained: week.explained,
        total: week.explained + week.unexplained,
    };
    let bars = overview.weeks.iter().map(bar).collect_vec();
    let items = items(&records, now);
    render(&OverviewPage {
        frame: view.frame,
        peak: bars.iter().map(|bar| bar.total).max().unwrap_or(0),
        total: bars.iter().map(|bar| bar.total).sum(),
        explained: bars.iter().map(|bar| bar.explained).sum(),
        waiting: overview::waiting(&records).len(),
        withdrawn: overview
            .withdrawn
            .iter()
            .map(|(id, numbers)| (id.clone(), items(numbers)))
            .collect(),
        bars,
        overview,
    })
}

#[derive(Template)]
#[template(path = "waiting.html")]
struct WaitingPage {
    frame: Frame,
    issues: Vec<Item>,
    total: usize,
    /// Each job's name and its last error.
    parked: Vec<(String, String)>,
}

pub(super) async fn waiting(State(site): State<Arc<Site>>, Query(choice): Query<Choice>) -> Page {
    let view = site.view(&choice).await?;
    let (records, now) = site.records(&view, Select::Open, Detail::Brief).await?;
    let waiting = overview::waiting(&records);
    let parked = match &*site {
        Site::Live(engine) => engine.store.failures(PARKED_AFTER).await?,
        Site::File { .. } => Vec::new(),
    };
    let issues = waiting
        .iter()
        .take(MOST_WAITING)
        .map(|issue| Item::of(issue, now))
        .collect();
    render(&WaitingPage {
        frame: view.frame,
        issues,
        total: waiting.len(),
        parked,
    })
}

pub(super) async fn retry(State(site): State<Arc<Site>>) -> Result<Redirect, Trouble> {
    if let Site::Live(engine) = &*site {
        engine.store.retry_failing().await?;
    }
    Ok(Redirect::to("/waiting"))
}

#[derive(Template)]
#[template(path = "unexplained.html")]
struct UnexplainedPage {
    frame: Frame,
    suggestions: Vec<(Suggestion, Vec<Item>)>,
}

pub(super) async fn unexplained(
    State(site): State<Arc<Site>>,
    Query(choice): Query<Choice>,
) -> Page {
    let view = site.view(&choice).await?;
    let (records, now) = site
        .records(&view, Select::Newest(suggest::NEWEST as i64), Detail::Body)
        .await?;
    let page = tokio::task::spawn_blocking(move || {
        let found = suggest::for_history(&records, &view.rules, &view.templates);
        let items = items(&records, now);
        let suggestions = found
            .into_iter()
            .map(|suggestion| (items(&suggestion.issues), suggestion))
            .map(|(items, suggestion)| (suggestion, items));
        UnexplainedPage {
            frame: view.frame,
            suggestions: suggestions.collect(),
        }
    });
    render(&page.await?)
}
