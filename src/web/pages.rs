//! The pages that sum up a history.

use std::{collections::HashMap, sync::Arc};

use askama::Template;
use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    frame::{Choices, Frame, PERIODS, Rows},
    response::{PageError, PageResult, render},
    site::{Site, View},
};
use crate::{
    history::IssueRecord,
    model::Issue,
    store::{Columns, Selection, jobs::FailingJob},
    tools::{
        outcome::CommentKind,
        overview::{Overview, USUAL_WEEKS, WaitingIssue},
        suggest::{self, Suggestion},
    },
};

/// How many issues are listed under one signature, the newest first.
const MOST_EXAMPLES: usize = 8;
const MOST_LABELS: usize = 10;
const CHART_HEIGHT: usize = 100;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    frame: Frame,
    overview: Overview<'a>,
    /// Only a replayed history has these.
    would_do: WouldDo<'a>,
}

/// What firstlook would have done in a period, the commonest first.
#[derive(Default)]
struct WouldDo<'a> {
    labels: Vec<Tally<&'a str>>,
    comments: Vec<Tally<CommentKind>>,
    likely_duplicates: usize,
}

struct Tally<T> {
    item: T,
    count: usize,
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> Vec<Tally<T>> {
    let counted = items
        .sorted()
        .dedup_with_count()
        .map(|(count, item)| Tally { item, count });
    counted
        .sorted_by_key(|tally| std::cmp::Reverse(tally.count))
        .collect()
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
    Query(mut choices): Query<Choices>,
) -> PageResult {
    if choices.weeks == 0 {
        choices.weeks = USUAL_WEEKS;
    }
    let view = site.view(choices).await?;
    let period = view.period();
    let records = site.records(&view, Selection::All, Columns::Brief).await?;
    let replay;
    let mut would_do = WouldDo::default();
    if matches!(*site, Site::File(_)) {
        replay = site.replay(&view).await?;
        let replayed = replay.records.iter().zip(&replay.outcomes);
        let outcomes = replayed
            .filter(|(record, _)| period.holds(&record.issue))
            .map(|(_, outcome)| outcome)
            .collect_vec();
        would_do = WouldDo {
            labels: tally(
                outcomes
                    .iter()
                    .flat_map(|outcome| &outcome.labels)
                    .map(String::as_str),
            ),
            comments: tally(
                outcomes
                    .iter()
                    .flat_map(|outcome| &outcome.comment)
                    .map(|comment| comment.kind),
            ),
            likely_duplicates: outcomes
                .iter()
                .filter(|outcome| outcome.likely_original.is_some())
                .count(),
        };
    }
    render(&OverviewPage {
        overview: Overview::of(&records, &view.in_force.rules, period),
        frame: view.frame,
        would_do,
    })
}

#[derive(Template)]
#[template(path = "waiting.html")]
struct WaitingPage {
    frame: Frame,
    rows: Rows<WaitingIssue>,
    parked: Vec<FailingJob>,
    now: Timestamp,
}

impl WaitingPage {
    fn age_in_days(&self, issue: &WaitingIssue) -> i64 {
        self.now.duration_since(issue.created_at).as_hours().max(0) / 24
    }
}

pub(super) async fn waiting(
    State(site): State<Arc<Site>>,
    Query(choices): Query<Choices>,
) -> PageResult {
    let view = site.view(choices).await?;
    let period = view.period();
    let waiting = site.waiting(&view).await?;
    let parked = match &*site {
        Site::Live(live) => live.engine.store.parked_jobs().await?,
        Site::File(_) => Vec::new(),
    };
    render(&WaitingPage {
        rows: view.frame.rows(waiting, "/waiting"),
        frame: view.frame,
        parked,
        now: period.end,
    })
}

pub(super) async fn retry(State(site): State<Arc<Site>>) -> Result<Redirect, PageError> {
    if let Site::Live(live) = &*site {
        live.engine.store.retry_failing().await?;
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
    /// The newest first.
    fn issues_of(&self, suggestion: &Suggestion) -> Vec<&Issue> {
        let numbers = suggestion.issues.iter().rev();
        numbers
            .filter_map(|number| self.by_number.get(number).copied())
            .collect()
    }
}

pub(super) async fn unexplained(
    State(site): State<Arc<Site>>,
    Query(choices): Query<Choices>,
) -> PageResult {
    let view = site.view(choices).await?;
    let records = site
        .records(
            &view,
            Selection::Newest(suggest::NEWEST as i64),
            Columns::WithBody,
        )
        .await?;
    tokio::task::spawn_blocking(move || render_unexplained(view, &records)).await?
}

fn render_unexplained(view: View, records: &[IssueRecord]) -> PageResult {
    let period = view.period();
    let in_period = records.iter().filter(|record| period.holds(&record.issue));
    render(&UnexplainedPage {
        suggestions: suggest::for_history(in_period.clone(), &view.in_force.rules, &view.templates),
        by_number: in_period
            .map(|record| (record.issue.number, &record.issue))
            .collect(),
        frame: view.frame,
    })
}

#[derive(Template)]
#[template(path = "not_found.html")]
struct NotFoundPage {
    frame: Frame,
}

pub(super) async fn not_found(State(site): State<Arc<Site>>) -> Result<Response, PageError> {
    not_found_in(site.view(Choices::default()).await?.frame)
}

pub(super) fn not_found_in(frame: Frame) -> Result<Response, PageError> {
    Ok((StatusCode::NOT_FOUND, render(&NotFoundPage { frame })?).into_response())
}
