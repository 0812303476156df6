//! Jira's REST API, in the cloud and self-hosted.

use anyhow::{Context, bail};
use jiff::Timestamp;
use regex::regex;
use reqwest::StatusCode;
use serde_json::Value;

use super::{
    bug::{Bug, BugCursor, BugPage},
    site::{Answer, TrackerSite, string},
};

const FIELDS: &str = "summary,description,status,resolution,fixVersions,issuelinks,created,updated";

/// A description is wiki markup in version 2 of the API, and a tree of nodes in version 3.
fn plain_text(node: &Value) -> String {
    match node["content"].as_array() {
        Some(children) => children.iter().map(plain_text).collect::<String>() + "\n",
        None => node
            .as_str()
            .or(node["text"].as_str())
            .unwrap_or_default()
            .into(),
    }
}

fn key(issue: &Value) -> Option<String> {
    let key = string(&issue["key"]);
    if regex!("^[A-Z][A-Z0-9_]*-[0-9]+$").is_match(&key) {
        Some(key)
    } else {
        None
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn time(value: &Value) -> Timestamp {
    Timestamp::strptime("%Y-%m-%dT%H:%M:%S%.f%z", string(value)).unwrap_or_default()
}

fn read(issue: &Value) -> Option<Bug> {
    let fields = &issue["fields"];
    let resolution = string(&fields["resolution"]["name"]);
    let mut duplicate_of = None;
    if resolution.eq_ignore_ascii_case("duplicate") {
        let is_duplicate_link = |link: &&Value| {
            string(&link["type"]["name"])
                .to_lowercase()
                .starts_with("duplicat")
        };
        duplicate_of = items(&fields["issuelinks"])
            .iter()
            .filter(is_duplicate_link)
            .find_map(|link| key(&link["outwardIssue"]));
    }
    Some(Bug {
        key: key(issue)?,
        title: string(&fields["summary"]),
        description: plain_text(&fields["description"]),
        is_open: fields["status"]["statusCategory"]["key"] != "done",
        fixed_in: items(&fields["fixVersions"])
            .iter()
            .map(|version| string(&version["name"]))
            .collect(),
        duplicate_of,
        resolution,
        created: time(&fields["created"]),
        updated: time(&fields["updated"]),
    })
}

pub(super) async fn look_up(site: &TrackerSite, key: &str) -> anyhow::Result<Option<Bug>> {
    let answer = site
        .get(&format!("rest/api/2/issue/{key}"), &[("fields", FIELDS)])
        .await?;
    match answer.status {
        StatusCode::OK => Ok(read(&answer.json)),
        StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Ok(None),
        status => bail!("Jira answered {status}"),
    }
}

/// A self-hosted server pages by offset. The cloud has retired that search, says so with 410, and pages by token.
pub(super) async fn page(
    site: &TrackerSite,
    project: &str,
    cursor: &BugCursor,
) -> anyhow::Result<BugPage> {
    let quoted_project = Value::from(project);
    let jql = format!(
        "project = {quoted_project} AND updated >= \"{}\" ORDER BY key",
        cursor.since.strftime("%Y-%m-%d")
    );
    let mut query = vec![
        ("jql", jql.as_str()),
        ("fields", FIELDS),
        ("maxResults", "100"),
    ];
    if let Some(token) = &cursor.token {
        query.push(("nextPageToken", token));
    } else {
        let offset = cursor.offset.to_string();
        let by_offset = [query.as_slice(), &[("startAt", &offset)]].concat();
        let answer = site.get("rest/api/2/search", &by_offset).await?;
        if answer.status != StatusCode::GONE {
            return read_page(&answer);
        }
    }
    let mut page = read_page(&site.get("rest/api/3/search/jql", &query).await?)?;
    page.is_last = page.next_token.is_none();
    Ok(page)
}

fn read_page(answer: &Answer) -> anyhow::Result<BugPage> {
    let listed = answer.json["issues"]
        .as_array()
        .with_context(|| format!("Jira answered {}", answer.status))?;
    Ok(BugPage {
        bugs: listed.iter().filter_map(read).collect(),
        received: listed.len(),
        next_token: answer.json["nextPageToken"].as_str().map(String::from),
        is_last: listed.is_empty(),
    })
}
