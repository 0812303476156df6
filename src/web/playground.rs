//! Paste a report, edit a rule, and see what firstlook makes of the two.

use std::{collections::BTreeMap, sync::Arc};

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
};
use pulldown_cmark::{Event, Parser, Tag};
use regex::regex;
use serde::Deserialize;

use super::{
    response::{PageResult, render},
    site::{Frame, RepositoryQuery, Site, View},
};
use crate::{
    diagnosis::{Diagnosis, reading::Reading, signatures::Miss},
    model::{Issue, marker},
    plan::preview::Preview,
    report::{post::PostKind, secrets},
    rules::{
        Rules,
        layers::Layer,
        problem::{Problems, RulesText},
    },
};

const STARTER: &str = "# [[signatures]]\n# id = \"my-failure\"\n# title = \"What went wrong\"\n# any = ['the line, with * for what varies']\n";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PlaygroundForm {
    title: String,
    report: String,
    rules: String,
}

#[derive(Template)]
#[template(path = "playground.html")]
struct PlaygroundPage {
    frame: Frame,
    input: PlaygroundForm,
    problems: Vec<String>,
    trial: Option<Trial>,
}

/// What the rules make of the report.
struct Trial {
    fields: BTreeMap<String, Option<Reading>>,
    labels: Vec<String>,
    misses: Vec<Miss>,
    has_secret: bool,
    lines: Vec<ReportLine>,
    /// Safe HTML.
    comment: Option<String>,
}

struct ReportLine {
    text: String,
    /// The id of the signature that it is evidence for.
    signature: Option<String>,
}

pub(super) async fn empty(
    State(site): State<Arc<Site>>,
    Query(query): Query<RepositoryQuery>,
) -> PageResult {
    let input = PlaygroundForm {
        rules: STARTER.into(),
        ..PlaygroundForm::default()
    };
    render(&PlaygroundPage {
        frame: site.view(&query).await?.frame,
        input,
        problems: Vec::new(),
        trial: None,
    })
}

pub(super) async fn run(
    State(site): State<Arc<Site>>,
    Query(query): Query<RepositoryQuery>,
    Form(input): Form<PlaygroundForm>,
) -> PageResult {
    let view = site.view(&query).await?;
    let page = tokio::task::spawn_blocking(move || {
        let tried = try_out(&view, &input);
        let problems = tried
            .as_ref()
            .err()
            .map(Problems::messages)
            .unwrap_or_default();
        PlaygroundPage {
            frame: view.frame,
            input,
            problems,
            trial: tried.ok(),
        }
    });
    render(&page.await?)
}

fn try_out(view: &View, input: &PlaygroundForm) -> Result<Trial, Problems> {
    let layer = Layer::parse(RulesText::new("rules", &input.rules), |_| {
        Err("the playground reads no files".into())
    })?;
    let rules = Rules::compile(&view.in_force.stack.overlaid(layer)?)?;
    let issue = Issue {
        title: input.title.clone(),
        body: input.report.clone(),
        ..Issue::default()
    };
    let preview = Preview::new(&issue, None, &rules, &view.templates);
    let plan = preview.plan(&[]);
    let diagnosis = preview.diagnosis;

    let mut lines = Vec::new();
    for (number, text) in (1..).zip(secrets::redact(&input.report, &rules).text.lines()) {
        lines.push(ReportLine {
            text: text.into(),
            signature: signature_shown_by(number, &diagnosis),
        });
    }
    Ok(Trial {
        lines,
        has_secret: !diagnosis.secrets.is_empty(),
        fields: diagnosis.fields.into_iter().collect(),
        misses: diagnosis.misses,
        labels: plan.labels,
        comment: plan
            .comment
            .map(|comment| to_html(marker::visible_text(&comment))),
    })
}

fn signature_shown_by(line: u64, diagnosis: &Diagnosis) -> Option<String> {
    let body = PostKind::Body.to_string();
    for finding in &diagnosis.findings {
        if finding
            .evidence
            .iter()
            .any(|evidence| evidence.line == line && evidence.source == body)
        {
            return Some(finding.signature.spec.id.clone());
        }
    }
    None
}

/// Renders Markdown. Of raw HTML only the comment's own bare tags are kept, and of links only those to the web.
fn to_html(markdown: &str) -> String {
    let has_foreign_tag = |html: &str| {
        regex!(r"</?(?:sub|br|details|summary)>")
            .replace_all(html, "")
            .contains('<')
    };
    let events = Parser::new(markdown).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) if has_foreign_tag(&html) => Event::Text(html),
        Event::Start(Tag::Link {
            link_type,
            dest_url,
            title,
            id,
        }) if !dest_url.starts_with("http") => Event::Start(Tag::Link {
            link_type,
            dest_url: "".into(),
            title,
            id,
        }),
        event => event,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
