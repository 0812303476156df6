//! Paste a report, edit a rule, and see what firstlook makes of the two.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use askama::Template;
use axum::{
    Form,
    extract::{Query, State, rejection::FormRejection},
    http::StatusCode,
};
use serde::Deserialize;

use super::{
    frame::{Choices, Frame},
    markdown,
    response::{PageResult, render},
    site::{Site, View},
};
use crate::{
    diagnosis::{Diagnosis, examples, reading::Reading, signatures::Miss},
    duplicates::related::Related,
    model::{Issue, marker},
    plan::preview::Preview,
    report::{archive, post::PostKind, secrets},
    rules::{Rules, layers::Layer, problem::Problems},
    tools::outcome::Replay,
};

/// The most that a browser may send, in which one character can take nine bytes.
pub const SIZE_LIMIT: usize = 32 << 20;
/// GitHub takes no longer post, so a longer text is read as an attached log.
const LONGEST_POST: usize = 65_536;
const ATTACHMENT_NAME: &str = "pasted.log";
const LINES_AROUND_EVIDENCE: u64 = 2;
const MOST_RELATED: usize = 3;
const RULES_NAME: &str = "rules";
const STARTER: &str = "# [[signatures]]\n# id = \"my-failure\"\n# title = \"What went wrong\"\n# any = ['the line, with * for what varies']\n# advice = \"What the reporter should do.\"\n";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PlaygroundForm {
    title: String,
    report: String,
    rules: String,
    /// The number of an issue whose title and body stand in for those two.
    issue: Option<i64>,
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
    related: Vec<Related>,
    /// The evidence, with the lines around it.
    lines: Vec<ReportLine>,
    /// Safe HTML.
    comment: Option<String>,
    reason_for_silence: &'static str,
}

struct ReportLine {
    number: u64,
    text: String,
    /// The id of the signature that it is evidence for.
    signature: Option<String>,
}

impl PlaygroundPage {
    fn empty(frame: Frame, problems: Vec<String>) -> Self {
        let input = PlaygroundForm {
            rules: STARTER.into(),
            ..PlaygroundForm::default()
        };
        Self {
            frame,
            input,
            problems,
            trial: None,
        }
    }
}

pub(super) async fn empty(
    State(site): State<Arc<Site>>,
    Query(choices): Query<Choices>,
) -> PageResult {
    render(&PlaygroundPage::empty(
        site.view(choices).await?.frame,
        Vec::new(),
    ))
}

pub(super) async fn run(
    State(site): State<Arc<Site>>,
    Query(choices): Query<Choices>,
    form: Result<Form<PlaygroundForm>, FormRejection>,
) -> PageResult {
    let view = site.view(choices).await?;
    let mut input = match form {
        Ok(Form(input)) => input,
        Err(rejection) => {
            return render(&PlaygroundPage::empty(
                view.frame,
                vec![explain(&rejection)],
            ));
        }
    };
    let replay = site.replay(&view).await?;
    let mut issue = Issue {
        title: input.title.clone(),
        body: input.report.clone(),
        ..Issue::default()
    };
    if let Some(number) = input.issue {
        let holder = site.replay_with(&view, number).await?;
        if let Some(place) = holder.place_of(number) {
            issue = Issue {
                labels: Vec::new(),
                author_association: String::new(),
                ..holder.records[place].issue.clone()
            };
            input.title = issue.title.clone();
            input.report = issue.body.clone();
        }
    }
    let page = tokio::task::spawn_blocking(move || {
        let mut trial = None;
        let problems = match compile(&view, &input.rules) {
            Ok(rules) => {
                trial = Some(try_out(issue, &rules, &view, &replay));
                Problems(examples::check_file(&rules, RULES_NAME))
            }
            Err(mistakes) => mistakes,
        };
        PlaygroundPage {
            frame: view.frame,
            input,
            problems: problems.messages(),
            trial,
        }
    });
    render(&page.await?)
}

fn explain(rejection: &FormRejection) -> String {
    if rejection.status() != StatusCode::PAYLOAD_TOO_LARGE {
        return format!("The form could not be read: {}", rejection.body_text());
    }
    format!(
        "The playground takes {} MB at most. Go back to keep your rule, and paste less, or run `firstlook diagnose` on the file.",
        SIZE_LIMIT >> 20
    )
}

fn compile(view: &View, rules: &str) -> Result<Rules, Problems> {
    let layer = Layer::of_text(RULES_NAME, rules)?;
    Rules::compile(&view.in_force.stack.overlaid(layer)?)
}

fn try_out(mut issue: Issue, rules: &Rules, view: &View, replay: &Replay) -> Trial {
    let text = issue.body.clone();
    let mut attachment = None;
    if text.chars().count() > LONGEST_POST {
        issue.body.clear();
        attachment = Some(archive::scan(ATTACHMENT_NAME, text.as_bytes(), rules));
    }
    let preview = Preview::new(&issue, attachment, rules, &view.templates);
    let mut related = replay.search(&issue, &preview);
    let plan = preview.plan(&related);
    related.truncate(MOST_RELATED);
    let diagnosis = preview.diagnosis;
    Trial {
        lines: evidence_in(&text, &diagnosis),
        has_secret: !diagnosis.secrets.is_empty(),
        reason_for_silence: diagnosis.reason_for_silence(),
        fields: diagnosis.fields.into_iter().collect(),
        misses: diagnosis.misses,
        related,
        labels: plan.labels,
        comment: plan
            .comment
            .map(|comment| markdown::to_html(marker::visible_text(&comment))),
    }
}

fn evidence_in(text: &str, diagnosis: &Diagnosis) -> Vec<ReportLine> {
    let title = PostKind::Title.to_string();
    let mut signatures = HashMap::new();
    for finding in &diagnosis.findings {
        for evidence in finding
            .evidence
            .iter()
            .filter(|evidence| evidence.source != title)
        {
            signatures
                .entry(evidence.line)
                .or_insert(&finding.signature.spec.id);
        }
    }
    let mut lines = Vec::new();
    if signatures.is_empty() {
        return lines;
    }
    for (number, text) in (1_u64..).zip(secrets::redact(text, diagnosis.rules).text.lines()) {
        if signatures
            .keys()
            .any(|line| line.abs_diff(number) <= LINES_AROUND_EVIDENCE)
        {
            lines.push(ReportLine {
                number,
                text: text.into(),
                signature: signatures.get(&number).map(|id| id.to_string()),
            });
        }
    }
    lines
}
