//! Tells a failure report from a request, a question or an advisory. Only a failure report is asked for anything.

use regex::regex;

use crate::{
    report::{
        Report,
        errors::STRONG,
        post::{Line, LineKind, Post},
    },
    rules::schema::Wording,
};

/// Whether the report is a feature request, a question or a security advisory.
pub fn is_other_than_failure(report: &Report, wording: &Wording) -> bool {
    // "Is this a bug report or a feature request?" does not start with one of these words, and says nothing.
    let body = report.body();
    let opens_as_request =
        |line: &Line| line.section.is_empty() && wording.requests.starts(&line.text);
    let headed_as_request = body
        .headings
        .iter()
        .any(|heading| wording.requests.starts(heading))
        || body.lines.first().is_some_and(opens_as_request);
    let labelled_as_request = report
        .labels
        .iter()
        .any(|label| wording.requests.any_in(label) || label.ends_with("support"));
    headed_as_request
        || labelled_as_request
        || is_titled_as_request(report.title(), wording)
        || is_advisory(report.title(), wording)
        || is_advisory(body, wording)
}

fn is_titled_as_request(title: &Post, wording: &Wording) -> bool {
    let title = title.lines.first().map_or("", |line| line.text.trim());
    let without_tags = regex!(r"^(?:\[[^\]]*\] *|[^ :]+: +)*").replace(title, "");
    let is_tagged = wording
        .requests
        .starts(title.trim_start_matches(['[', '(']));
    let is_a_wish =
        wording.request_openers.starts(&without_tags) && !wording.failures.any_in(&without_tags);
    is_tagged || is_a_wish || title.ends_with('?')
}

/// A security advisory describes a flaw in the code, whatever system it runs on.
fn is_advisory(post: &Post, wording: &Wording) -> bool {
    let mut prose = post
        .lines
        .iter()
        .filter(|line| line.kind == LineKind::Prose);
    post.headings
        .iter()
        .any(|heading| wording.advisories.any_in(heading))
        || prose.any(|line| wording.advisories.any_in(&line.text))
}

/// Trouble in the title, or in the text a sentence that says so or an error line.
pub fn tells_of_failure(report: &Report, wording: &Wording) -> bool {
    let says_so = |line: &Line| line.kind == LineKind::Prose && wording.failures.any_in(&line.text);
    let tells = |post: &Post| {
        post.lines.iter().any(says_so) || post.errors.iter().any(|error| error.strength >= STRONG)
    };
    let title_names_trouble = report
        .title()
        .lines
        .iter()
        .any(|line| wording.troubles.any_in(&line.text));
    title_names_trouble || report.posts.iter().any(tells)
}
