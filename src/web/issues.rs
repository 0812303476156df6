//! The pages that answer "what would it do here?": a list of issues, and one issue.

use std::{collections::BTreeSet, sync::Arc};

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
};

use super::{
    frame::{Choices, Frame, PERIODS, Rows},
    markdown, pages,
    response::{PageError, PageResult, render},
    site::Site,
};
use crate::{
    history::IssueRecord,
    text::has_name,
    tools::outcome::{CommentKind, NEWEST_REPLAYED, Outcome},
};

/// The kinds that a list can be filtered by, besides those of comments.
const ANY_COMMENT: &str = "any";
const NO_COMMENT: &str = "none";
const LIKELY_DUPLICATE: &str = "likely-duplicate";

struct Row<'a> {
    record: &'a IssueRecord,
    outcome: &'a Outcome,
}

impl Row<'_> {
    fn is_chosen(&self, choices: &Choices) -> bool {
        let comment = self.outcome.comment.as_ref();
        let is_of_kind = match choices.kind.as_str() {
            "" => true,
            ANY_COMMENT => comment.is_some(),
            NO_COMMENT => comment.is_none(),
            LIKELY_DUPLICATE => self.outcome.likely_original.is_some(),
            kind => comment.is_some_and(|comment| comment.kind.id() == kind),
        };
        let has_failure = choices.failure.is_empty()
            || self.record.summary.signature.as_ref() == Some(&choices.failure);
        let has_label = choices.label.is_empty() || has_name(&self.outcome.labels, &choices.label);
        is_of_kind && has_failure && has_label
    }
}

struct KindOption {
    id: &'static str,
    text: &'static str,
}

#[derive(Template)]
#[template(path = "issues.html")]
struct IssuesPage<'a> {
    frame: Frame,
    rows: Rows<Row<'a>>,
    failures: BTreeSet<&'a str>,
    labels: BTreeSet<&'a str>,
    is_live: bool,
}

impl IssuesPage<'_> {
    fn kinds(&self) -> Vec<KindOption> {
        let mut kinds = vec![KindOption {
            id: ANY_COMMENT,
            text: "any comment",
        }];
        kinds.extend(CommentKind::ALL.map(|kind| KindOption {
            id: kind.id(),
            text: kind.describe(),
        }));
        kinds.push(KindOption {
            id: NO_COMMENT,
            text: "no comment",
        });
        kinds.push(KindOption {
            id: LIKELY_DUPLICATE,
            text: "a likely duplicate, too uncertain to post",
        });
        kinds
    }
}

pub(super) async fn list(
    State(site): State<Arc<Site>>,
    Query(choices): Query<Choices>,
) -> PageResult {
    let view = site.view(choices).await?;
    let replay = site.replay(&view).await?;
    let period = view.period();
    let mut failures = BTreeSet::new();
    let mut labels = BTreeSet::new();
    let mut newest_first = Vec::new();
    for (record, outcome) in replay.records.iter().zip(&replay.outcomes).rev() {
        failures.extend(record.summary.signature.as_deref());
        labels.extend(outcome.labels.iter().map(String::as_str));
        let row = Row { record, outcome };
        if period.holds(&record.issue) && row.is_chosen(&view.frame.choices) {
            newest_first.push(row);
        }
    }
    render(&IssuesPage {
        rows: view.frame.rows(newest_first, "/issues"),
        frame: view.frame,
        failures,
        labels,
        is_live: matches!(*site, Site::Live(_)),
    })
}

#[derive(Template)]
#[template(path = "issue_page.html")]
struct IssuePage<'a> {
    frame: Frame,
    record: &'a IssueRecord,
    outcome: &'a Outcome,
    /// Safe HTML.
    comment: Option<String>,
}

impl IssuePage<'_> {
    /// The issue's address on GitHub, if it is one that is safe to link to.
    fn address(&self) -> Option<&str> {
        let address = self.record.issue.html_url.as_deref();
        address.filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }

    fn state(&self) -> String {
        match self.record.closed_at() {
            Some(_) => self.record.ending().describe(),
            None => "open".into(),
        }
    }
}

pub(super) async fn one(
    State(site): State<Arc<Site>>,
    Path(number): Path<String>,
    Query(choices): Query<Choices>,
) -> Result<Response, PageError> {
    let view = site.view(choices).await?;
    let number = number.parse().unwrap_or(0);
    let replay = site.replay_with(&view, number).await?;
    let Some(place) = replay.place_of(number) else {
        return pages::not_found_in(view.frame);
    };
    let outcome = &replay.outcomes[place];
    let page = IssuePage {
        frame: view.frame,
        record: &replay.records[place],
        comment: outcome
            .comment
            .as_ref()
            .map(|comment| markdown::to_html(&comment.text)),
        outcome,
    };
    Ok(render(&page)?.into_response())
}
