//! The words of the diagnosis comment, and of the one-line replies that go with it.

use std::{cmp::Ordering, collections::HashMap};

use itertools::Itertools;

use regex::regex;

use crate::{
    diagnosis::{
        Diagnosis,
        signatures::{Evidence, Finding, Link, Origin},
    },
    duplicates::related::{Reason, Related},
    report::scan::Gap,
    rules::{schema::Role, version},
    text::{self, clip, quote::code},
};

const MOST_RELATED: usize = 3;
const MOST_OTHER_FINDINGS: usize = 4;

/// What the comment can point to beyond the rules.
#[derive(Default)]
pub struct References {
    /// Best first.
    pub related: Vec<Related>,
    /// The present state of linked bugs, by URL.
    pub bugs: HashMap<String, String>,
}

pub struct Ask<'a> {
    /// The field's name or the signature's id.
    pub id: &'a str,
    pub what: &'a str,
}

/// `None` when there is nothing worth a comment.
pub fn diagnosis(
    diagnosis: &Diagnosis,
    related: &[&Related],
    bugs: &HashMap<String, String>,
    asks: &[Ask],
    own_page: Option<&str>,
) -> Option<String> {
    let lead = diagnosis.lead();
    if lead.is_none() && related.is_empty() && asks.is_empty() {
        return None;
    }
    let mut parts = lead
        .map(|lead| finding(diagnosis, lead))
        .unwrap_or_default();
    let links = lead.map(|lead| lead.links.as_slice()).unwrap_or_default();
    let is_new = |other: &&&Related| {
        !links
            .iter()
            .any(|link| other.url.as_deref() == Some(link.url))
    };
    let shown = related
        .iter()
        .filter(is_new)
        .take(MOST_RELATED)
        .map(|other| relation(other));
    parts.push(
        links
            .iter()
            .map(|link| rule_link(link, bugs))
            .chain(shown)
            .map(|line| format!("- {line}"))
            .join("\n"),
    );
    parts.push(match asks {
        [] => String::new(),
        [ask] => format!("**Please add** {}.", ask.what),
        many => many.iter().fold("**Please add:**\n".into(), |text, ask| {
            format!("{text}\n- {}", ask.what)
        }),
    });
    parts.extend(gaps(&diagnosis.gaps));
    parts.extend(other_findings(diagnosis));
    let rule = lead
        .map(|lead| format!(" · rule `{}`", lead.signature.spec.id))
        .unwrap_or_default();
    let objection = if lead.is_some() || !related.is_empty() {
        " · Wrong? Reply `/firstlook wrong`"
    } else {
        ""
    };
    parts.push(format!("<sub>firstlook{rule}{objection}</sub>"));
    let comment = parts.iter().filter(|part| !part.is_empty()).join("\n\n");
    Some(text::quote::without_mentions_elsewhere(&comment, own_page))
}

fn finding(diagnosis: &Diagnosis, finding: &Finding) -> Vec<String> {
    let spec = &finding.signature.spec;
    let heading = if spec.role == Role::Cause {
        "Likely cause"
    } else {
        "Only a symptom so far"
    };
    let explanation = spec
        .explanation
        .as_deref()
        .unwrap_or_default()
        .trim()
        .into();
    let advice = spec
        .advice
        .as_ref()
        .map(|advice| format!("**What to try:** {}", advice.trim()));
    let opening = [
        format!("**{heading}: {}**", spec.title),
        format!("> {}", evidence(&finding.evidence[0])),
        explanation,
    ];
    opening
        .into_iter()
        .chain(spec.fixed_in.as_ref().map(|fixed| fix(diagnosis, fixed)))
        .chain(advice)
        .collect()
}

fn evidence(
    Evidence {
        source,
        line,
        text,
        origin,
        ..
    }: &Evidence,
) -> String {
    match origin {
        Origin::Post => code(text),
        Origin::Attachment => format!(
            "{}<br><sub>{}, line {line}</sub>",
            code(text),
            code(&short_path(source))
        ),
    }
}

/// The attachment's name and the end of the path within it.
fn short_path(path: &str) -> String {
    const KEPT: usize = 5;
    let parts = path.split('/').collect_vec();
    let shortened = || format!("{}/…/{}", parts[0], parts[parts.len() - KEPT..].join("/"));
    clip(
        &if path.len() > 100 && parts.len() > KEPT + 1 {
            shortened()
        } else {
            path.into()
        },
        240,
    )
}

fn fix(diagnosis: &Diagnosis, fixed: &str) -> String {
    let reported = diagnosis
        .rules
        .version_field()
        .and_then(|field| diagnosis.value(&field.name));
    match reported.and_then(|reported| version::compare(reported, fixed)) {
        Some(Ordering::Less) => format!("This was fixed in {fixed}, so upgrade to that or later."),
        Some(_) => format!("This was fixed in {fixed}, so it may be a regression."),
        None => format!("This was fixed in {fixed}; upgrade if yours is older."),
    }
}

fn rule_link(link: &Link, bugs: &HashMap<String, String>) -> String {
    let name = link.title.map_or_else(|| link_name(link.url), String::from);
    let state = bugs
        .get(link.url)
        .map(|state| format!(" ({state})"))
        .unwrap_or_default();
    let seen = link
        .seen_on
        .as_ref()
        .map(|scope| format!(", seen before on {scope}"))
        .unwrap_or_default();
    format!("[{name}]({}){state}{seen}", link.url)
}

fn link_name(url: &str) -> String {
    let named = |pattern: &regex::Regex, name: &str| {
        pattern
            .is_match(url)
            .then(|| pattern.replace(url, name).into_owned())
    };
    named(regex!(r"^.*show_bug\.cgi\?id=([0-9]+).*$"), "Bugzilla $1")
        .or_else(|| named(regex!(r"^.*/browse/([A-Z0-9]+-[0-9]+).*$"), "$1"))
        .or_else(|| {
            named(
                regex!(r"^https://[^/]+/([^/]+/[^/]+)/(?:issues|pull)/([0-9]+).*$"),
                "$1#$2",
            )
        })
        .unwrap_or_else(|| url.split('/').nth(2).unwrap_or(url).into())
}

fn relation(other: &Related) -> String {
    let target = match &other.url {
        Some(url) => format!("[{}]({url}) {}", other.name, code(&clip(&other.title, 100))),
        None => other.name.clone(),
    };
    let state = other
        .state
        .as_ref()
        .map(|state| format!(" ({state})"))
        .unwrap_or_default();
    match other.reason {
        Reason::SameCause => format!("The same known failure: {target}{state}"),
        reason if other.suggested => {
            format!("Possibly related: {target}{state}, {}", reason.describe())
        }
        reason => format!("A weaker match: {target}{state}, {}", reason.describe()),
    }
}

fn gaps(gaps: &[Gap]) -> Option<String> {
    let Gap { source, reason, .. } = gaps.first()?;
    let more = if gaps.len() > 1 {
        format!(", nor {} more", gaps.len() - 1)
    } else {
        String::new()
    };
    Some(format!(
        "Could not read all of {} ({reason}){more}.",
        code(&short_path(source))
    ))
}

fn other_findings(diagnosis: &Diagnosis) -> Option<String> {
    let others = diagnosis.postable_findings();
    let others = others
        .unique_by(|finding| &finding.evidence[0].text)
        .skip(1);
    let line = |other: &Finding| {
        format!(
            "- {}: {}",
            other.signature.spec.title,
            evidence(&other.evidence[0])
        )
    };
    let lines = others.take(MOST_OTHER_FINDINGS).map(line).join("\n");
    (!lines.is_empty())
        .then(|| format!("<details><summary>Also in the report</summary>\n\n{lines}\n\n</details>"))
}

/// What stays of a comment that has nothing left to say. It is kept for its marker.
pub fn emptied(was_withdrawn: bool) -> &'static str {
    if was_withdrawn {
        "<sub>firstlook · The finding was withdrawn.</sub>"
    } else {
        "<sub>firstlook · Nothing more is needed.</sub>"
    }
}

pub fn new_cause(title: &str, link: &str) -> String {
    format!("The report now shows a likely cause: **{title}**. See [the diagnosis]({link}).")
}

pub fn looked_again(diagnosis: &Diagnosis, link: &str) -> String {
    let lead = diagnosis
        .lead()
        .map(|lead| format!(": **{}**", lead.signature.spec.title))
        .unwrap_or_default();
    format!("[the diagnosis]({link}) is up to date{lead}.")
}

pub fn nothing_found(diagnosis: &Diagnosis) -> String {
    ["this report shows no known failure.".into()]
        .into_iter()
        .chain(gaps(&diagnosis.gaps))
        .join(" ")
}

/// Says neither what the secret is nor where, so as not to lead anyone to it.
pub fn secret_warning(login: &str, kinds: &[&str]) -> String {
    format!(
        "@{login} something you posted here seems to hold {}. Please rotate it now, then edit it out and delete the old \
         revision from the edit history, where it stays readable.",
        text::list(kinds)
    )
}
