//! The words of the diagnosis comment, and of the one-line replies that go with it.

use std::{cmp::Ordering, collections::HashMap};

use itertools::Itertools;
use regex::regex;

use super::{attached, responses::Reply};
use crate::{
    diagnosis::{
        Diagnosis,
        questions::Question,
        signatures::{Evidence, Finding, Link, Origin},
    },
    duplicates::related::{MOST_SUGGESTED, Reason, Related},
    model::marker::Decisions,
    rules::{REPOSITORY_FILE, schema::Role, version},
    text::{
        self, clip,
        quote::{code, without_mentions_elsewhere},
    },
};

const MOST_OTHER_FINDINGS: usize = 4;
const LONGEST_BUG_TITLE: usize = 100;
const LONGEST_SHARED_LINE: usize = 240;
const HOW_TO_OBJECT: &str = "Wrong? Reply `/firstlook wrong`";

/// What a diagnosis comment is made from.
pub struct Contents<'a> {
    pub diagnosis: &'a Diagnosis<'a>,
    pub related: Vec<&'a Related>,
    pub bug_states: &'a HashMap<String, String>,
    pub questions: &'a [Question<'a>],
    pub replies: &'a [Reply<'a>],
    /// The address of the issue that it is for.
    pub own_page: Option<&'a str>,
    /// The reporter is a maintainer, who needs no advice.
    pub only_links: bool,
}

/// `None` when there is nothing worth a comment.
pub fn diagnosis(contents: &Contents) -> Option<String> {
    let diagnosis = contents.diagnosis;
    if contents.only_links {
        return earlier_issues(contents);
    }
    let mut paragraphs = findings(diagnosis);
    paragraphs.extend(contents.replies.iter().map(|reply| reply.text.clone()));
    let makes_claims = !paragraphs.is_empty() || !contents.related.is_empty();
    // On its own, an unread file is worth a comment until someone says that it is not.
    let tells_of_gaps = !diagnosis.gaps.is_empty() && !diagnosis.was_called_wrong;
    if !makes_claims && !tells_of_gaps && contents.questions.is_empty() {
        return None;
    }
    paragraphs.push(links(contents));
    paragraphs.push(questions(contents.questions));
    paragraphs.extend(attached::gaps(&diagnosis.gaps));
    paragraphs.extend(other_findings(diagnosis));
    let mut footer = vec!["firstlook".to_owned()];
    if let Some(lead) = diagnosis.lead() {
        footer.push(format!("rule `{}`", lead.signature.spec.id));
    }
    for reply in contents.replies {
        footer.push(format!("rule `{}`", reply.id));
    }
    if makes_claims {
        footer.push(HOW_TO_OBJECT.into());
    }
    paragraphs.push(format!("<sub>{}</sub>", footer.join(" · ")));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    Some(without_mentions_elsewhere(
        &paragraphs.join("\n\n"),
        contents.own_page,
    ))
}

/// For a maintainer's own issue: the responses' mentions, and the earlier issues.
fn earlier_issues(contents: &Contents) -> Option<String> {
    let mut paragraphs = contents
        .replies
        .iter()
        .map(|reply| reply.text.clone())
        .collect_vec();
    if !contents.related.is_empty() {
        let shown = contents.related.iter().take(MOST_SUGGESTED);
        paragraphs.push(bullets(
            shown.map(|other| relation(other, contents.own_page)),
        ));
    }
    if paragraphs.is_empty() {
        return None;
    }
    paragraphs.push(format!("<sub>firstlook · {HOW_TO_OBJECT}</sub>"));
    Some(without_mentions_elsewhere(
        &paragraphs.join("\n\n"),
        contents.own_page,
    ))
}

/// The leading signature, and what the attachments show. A broken object tells more than a symptom, and less than a cause.
fn findings(diagnosis: &Diagnosis) -> Vec<String> {
    let mut paragraphs = Vec::new();
    if let Some(cause) = diagnosis.cause() {
        paragraphs.extend(finding(diagnosis, cause));
    }
    if !diagnosis.was_called_wrong {
        paragraphs.extend(attached::unhealthy(&diagnosis.unhealthy));
    }
    match diagnosis.lead() {
        Some(lead) if diagnosis.cause().is_none() => paragraphs.extend(finding(diagnosis, lead)),
        None if !diagnosis.was_called_wrong => {
            paragraphs.extend(attached::errors(&diagnosis.unseen_errors))
        }
        _ => {}
    }
    paragraphs
}

fn finding(diagnosis: &Diagnosis, finding: &Finding) -> Vec<String> {
    let spec = &finding.signature.spec;
    let heading = match spec.role {
        Role::Cause => "Likely cause",
        Role::Symptom => "Only a symptom so far",
    };
    let mut paragraphs = vec![
        format!("**{heading}: {}**", spec.title),
        format!("> {}", evidence(&finding.evidence[0])),
    ];
    if let Some(explanation) = diagnosis.choose(&spec.explanation) {
        paragraphs.push(explanation.into());
    }
    if let Some(fixed_in) = &spec.fixed_in {
        paragraphs.push(fix(diagnosis, fixed_in));
    }
    if let Some(advice) = diagnosis.choose(&spec.advice) {
        paragraphs.push(format!("**What to try:** {advice}"));
    }
    paragraphs
}

fn evidence(evidence: &Evidence) -> String {
    match evidence.origin {
        Origin::Post => code(&evidence.text),
        Origin::Attachment => {
            attached::quoted_line(&evidence.text, &evidence.source, evidence.line)
        }
    }
}

fn fix(diagnosis: &Diagnosis, fixed_in: &str) -> String {
    let reported = diagnosis
        .rules
        .version_field()
        .and_then(|field| diagnosis.value(&field.name));
    match reported.and_then(|reported| version::compare(reported, fixed_in)) {
        Some(Ordering::Less) => {
            format!("This was fixed in {fixed_in}, so upgrade to that or later.")
        }
        Some(_) => format!("This was fixed in {fixed_in}, so it may be a regression."),
        None => format!("This was fixed in {fixed_in}; upgrade if yours is older."),
    }
}

/// The rule's links, then the related issues and bugs, as one list.
fn links(contents: &Contents) -> String {
    let rule_links = contents
        .diagnosis
        .lead()
        .map_or(&[][..], |lead| &lead.links);
    let mut items = rule_links
        .iter()
        .map(|link| rule_link(link, contents.bug_states))
        .collect_vec();
    let is_linked_by_rule = |other: &Related| {
        rule_links
            .iter()
            .any(|link| other.url.as_deref() == Some(link.url))
    };
    let related = contents
        .related
        .iter()
        .filter(|other| !is_linked_by_rule(other));
    items.extend(
        related
            .take(MOST_SUGGESTED)
            .map(|other| relation(other, contents.own_page)),
    );
    bullets(items)
}

fn bullets(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("- {item}")).join("\n")
}

fn rule_link(link: &Link, bug_states: &HashMap<String, String>) -> String {
    let name = link.title.map_or_else(|| link_name(link.url), String::from);
    let mut text = format!("[{name}]({})", link.url);
    if let Some(state) = bug_states.get(link.url) {
        text += &format!(" ({state})");
    }
    if let Some(versions) = &link.seen_on {
        text += &format!(", seen before on {versions}");
    }
    text
}

fn link_name(url: &str) -> String {
    if let Some(bug) = regex!(r"show_bug\.cgi\?id=([0-9]+)").captures(url) {
        format!("Bugzilla {}", &bug[1])
    } else if let Some(jira) = regex!(r"/browse/([A-Z0-9]+-[0-9]+)").captures(url) {
        jira[1].into()
    } else if let Some(issue) =
        regex!(r"^https://[^/]+/([^/]+/[^/]+)/(?:issues|pull)/([0-9]+)").captures(url)
    {
        format!("{}#{}", &issue[1], &issue[2])
    } else {
        let host = url.split('/').nth(2);
        host.unwrap_or(url).into()
    }
}

fn relation(other: &Related, own_page: Option<&str>) -> String {
    let mut target = match &other.url {
        Some(url) if other.title.is_empty() => format!("[{}]({url})", other.name),
        Some(url) => format!(
            "[{}]({url}) {}",
            other.name,
            code(&clip(&other.title, LONGEST_BUG_TITLE))
        ),
        None => other.name.clone(),
    };
    let answer = other.ending.as_ref().and_then(|ending| ending.answer);
    match (&other.state, answer) {
        (Some(state), Some(comment)) => {
            target += &format!(
                " ({state}, with [this answer]({}))",
                comment_address(own_page, other.number, comment)
            );
        }
        (Some(state), None) => target += &format!(" ({state})"),
        (None, _) => {}
    }
    let reason = other.reason.describe();
    match &other.shared_line {
        _ if other.reason == Reason::SameCause => format!("The same known failure: {target}"),
        Some(line) if other.suggested => format!(
            "The same error is in {target}: {}",
            code(&clip(line, LONGEST_SHARED_LINE))
        ),
        _ if other.suggested => format!("Possibly related: {target}, {reason}"),
        _ => format!("A weaker match: {target}, {reason}"),
    }
}

/// A comment on another issue of the same repository. Without our own page, the address is relative to it.
fn comment_address(own_page: Option<&str>, issue: i64, comment: i64) -> String {
    let issues = own_page
        .unwrap_or_default()
        .trim_end_matches(|c: char| c.is_ascii_digit());
    format!("{issues}{issue}#issuecomment-{comment}")
}

fn questions(questions: &[Question]) -> String {
    match questions {
        [] => String::new(),
        [only] => format!("**Please add** {}.", only.wanted),
        several => format!(
            "**Please add:**\n\n{}",
            bullets(several.iter().map(|question| question.wanted))
        ),
    }
}

fn other_findings(diagnosis: &Diagnosis) -> Option<String> {
    let distinct = diagnosis
        .postable_findings()
        .unique_by(|finding| &finding.evidence[0].text);
    let mut items = Vec::new();
    for other in distinct.skip(1).take(MOST_OTHER_FINDINGS) {
        items.push(format!(
            "{}: {}",
            other.signature.spec.title,
            evidence(&other.evidence[0])
        ));
    }
    if items.is_empty() {
        return None;
    }
    Some(format!(
        "<details><summary>Also in the report</summary>\n\n{}\n\n</details>",
        bullets(items)
    ))
}

/// What stays of a comment that has nothing left to say. It is kept for its marker.
pub fn emptied(decisions: &Decisions) -> &'static str {
    if decisions.withdrawn.is_empty() {
        "<sub>firstlook · Nothing more is needed.</sub>"
    } else {
        "<sub>firstlook · The finding was withdrawn.</sub>"
    }
}

pub fn new_cause(title: &str, link: &str) -> String {
    format!("The report now shows a likely cause: **{title}**. See [the diagnosis]({link}).")
}

pub fn looked_again(diagnosis: &Diagnosis, link: &str) -> String {
    match diagnosis.lead() {
        Some(lead) => format!(
            "[the diagnosis]({link}) is up to date: **{}**.",
            lead.signature.spec.title
        ),
        None => format!("[the diagnosis]({link}) is up to date."),
    }
}

pub fn nothing_found(diagnosis: &Diagnosis) -> String {
    match attached::gaps(&diagnosis.gaps) {
        Some(gaps) => format!("this report shows no known failure. {gaps}"),
        None => "this report shows no known failure.".into(),
    }
}

/// Says neither what the secret is nor where, so as not to lead anyone to it.
pub fn secret_warning(login: &str, kinds: &[&str]) -> String {
    format!(
        "@{login} something you posted here seems to hold {}. Please rotate it now, then edit it out and delete the old \
         revision from the edit history, where it stays readable.",
        text::list(kinds)
    )
}

pub fn broken_rules_title() -> String {
    format!("firstlook cannot read {REPOSITORY_FILE}")
}

pub fn broken_rules(problems: &[String]) -> String {
    const MOST_PROBLEMS: usize = 10;
    const LONGEST_PROBLEM: usize = 300;
    let shown = problems
        .iter()
        .take(MOST_PROBLEMS)
        .map(|problem| code(&clip(problem, LONGEST_PROBLEM)));
    format!(
        "firstlook will use the last working rules until these mistakes are fixed.\n\n{}\n\n\
         `firstlook rules check --rules {REPOSITORY_FILE}` shows the same mistakes on your machine.",
        bullets(shown)
    )
}
