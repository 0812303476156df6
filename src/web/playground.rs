//! Paste a report, edit a rule, and see what firstlook makes of the two.

use std::sync::Arc;

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
};
use pulldown_cmark::{Event, Parser, Tag};
use serde::Deserialize;

use regex::regex;

use super::{Choice, Frame, Page, Site, View, render};
use crate::{
    diagnosis::{reading::Reading, signatures::Miss},
    insights::rehearsal::Rehearsal,
    plan::marker,
    report::{post::PostKind, secrets},
    rules::{
        Rules,
        layers::Layer,
        problem::{Problems, RulesText},
    },
    thread::Issue,
};

const STARTER: &str = "# [[signatures]]\n# id = \"my-failure\"\n# title = \"What went wrong\"\n# any = ['the line, with * for what varies']\n";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Input {
    title: String,
    report: String,
    rules: String,
}

#[derive(Template)]
#[template(path = "playground.html")]
struct Playground {
    frame: Frame,
    input: Input,
    problems: Vec<String>,
    outcome: Option<Outcome>,
}

struct Outcome {
    fields: Vec<(String, Option<Reading>)>,
    labels: Vec<String>,
    misses: Vec<Miss>,
    secrets: usize,
    /// Each line of the report, with the signature that it is evidence for.
    lines: Vec<(String, Option<String>)>,
    /// Safe HTML.
    comment: Option<String>,
}

pub(super) async fn empty(State(site): State<Arc<Site>>, Query(choice): Query<Choice>) -> Page {
    let input = Input {
        rules: STARTER.into(),
        ..Input::default()
    };
    render(&Playground {
        frame: site.view(&choice).await?.frame,
        input,
        problems: Vec::new(),
        outcome: None,
    })
}

pub(super) async fn run(
    State(site): State<Arc<Site>>,
    Query(choice): Query<Choice>,
    Form(input): Form<Input>,
) -> Page {
    let view = site.view(&choice).await?;
    let page = tokio::task::spawn_blocking(move || {
        let (outcome, problems) = match try_out(&view, &input) {
            Ok(outcome) => (Some(outcome), Vec::new()),
            Err(Problems(problems)) => (None, problems.iter().map(ToString::to_string).collect()),
        };
        Playground {
            frame: view.frame,
            input,
            problems,
            outcome,
        }
    });
    render(&page.await?)
}

fn try_out(view: &View, input: &Input) -> Result<Outcome, Problems> {
    let layer = Layer::parse(RulesText::new("rules", &input.rules), |_| {
        Err("the playground reads no files".into())
    })?;
    let rules = Rules::compile(&view.stack.overlaid(layer)?)?;
    let issue = Issue {
        title: input.title.clone(),
        body: input.report.clone(),
        ..Issue::default()
    };
    let rehearsal = Rehearsal::new(&issue, None, &rules, &view.templates);
    let (plan, diagnosis) = (rehearsal.plan(&[]), rehearsal.diagnosis);
    let shown_by = |number: u64| {
        let mut findings = diagnosis.findings.iter();
        let finding = findings.find(|finding| {
            finding.evidence.iter().any(|evidence| {
                evidence.source == PostKind::Body.to_string() && evidence.line == number
            })
        });
        finding.map(|finding| finding.signature.spec.id.clone())
    };
    Ok(Outcome {
        lines: (1..)
            .zip(secrets::redact(&input.report, &rules).text.lines())
            .map(|(number, line)| (line.into(), shown_by(number)))
            .collect(),
        secrets: diagnosis.secrets.len(),
        fields: diagnosis.fields.into_iter().collect(),
        misses: diagnosis.misses,
        labels: plan.labels,
        comment: plan.comment.map(|comment| to_html(marker::text(&comment))),
    })
}

/// Renders Markdown. Of raw HTML only the comment's own bare tags are kept, and of links only those to the web.
fn to_html(markdown: &str) -> String {
    let events = Parser::new(markdown).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html)
            if regex!(r"</?(?:sub|br|details|summary)>")
                .replace_all(&html, "")
                .contains('<') =>
        {
            Event::Text(html)
        }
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
