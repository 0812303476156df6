//! Jira's REST API, in the cloud and self-hosted.

use anyhow::{Context, bail};
use jiff::Timestamp;
use reqwest::StatusCode;
use serde_json::Value;

use regex::regex;

use super::{Bug, Cursor, Http, Page, Tracker, string};

const FIELDS: &str = "summary,description,status,resolution,fixVersions,issuelinks,created,updated";

/// A description is wiki markup in version 2 of the API, and a tree of nodes in version 3.
fn plain_text(node: &Value) -> String {
    match node["content"].as_array() {
        Some(children) => children
            .iter()
            .map(plain_text)
            .chain(["\n".into()])
            .collect(),
        None => node
            .as_str()
            .or(node["text"].as_str())
            .unwrap_or_default()
            .into(),
    }
}

fn key(issue: &Value) -> Option<String> {
    Some(string(&issue["key"])).filter(|key| regex!("^[A-Z][A-Z0-9_]*-[0-9]+$").is_match(key))
}

fn read(issue: &Value) -> Option<Bug> {
    let fields = &issue["fields"];
    let list = |name: &str| fields[name].as_array().into_iter().flatten();
    let time = |name: &str| {
        Timestamp::strptime("%Y-%m-%dT%H:%M:%S%.f%z", string(&fields[name])).unwrap_or_default()
    };
    let resolution = string(&fields["resolution"]["name"]);
    let duplicates = |link: &&Value| {
        string(&link["type"]["name"])
            .to_lowercase()
            .starts_with("duplicat")
    };
    let original = list("issuelinks")
        .filter(duplicates)
        .find_map(|link| key(&link["outwardIssue"]));
    Some(Bug {
        key: key(issue)?,
        title: string(&fields["summary"]),
        description: plain_text(&fields["description"]),
        is_open: fields["status"]["statusCategory"]["key"] != "done",
        fixed_in: list("fixVersions")
            .map(|version| string(&version["name"]))
            .collect(),
        duplicate_of: original.filter(|_| resolution.eq_ignore_ascii_case("duplicate")),
        resolution,
        created: time("created"),
        updated: time("updated"),
    })
}

pub(super) async fn lookup(
    tracker: &Tracker,
    http: &Http,
    key: &str,
) -> anyhow::Result<Option<Bug>> {
    match http
        .get(
            format!("{}/rest/api/2/issue/{key}", tracker.base()),
            &[("fields", FIELDS)],
        )
        .await?
    {
        (StatusCode::OK, issue) => Ok(read(&issue)),
        (StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Ok(None),
        (status, _) => bail!("Jira answered {status}"),
    }
}

pub(super) async fn page(tracker: &Tracker, http: &Http, cursor: &Cursor) -> anyhow::Result<Page> {
    let project = Value::from(tracker.product.as_deref().unwrap_or_default());
    let jql = format!(
        "project = {project} AND updated >= \"{}\" ORDER BY key",
        cursor.since.strftime("%Y-%m-%d")
    );
    let search = async |path: &str, paging: Option<(&str, &str)>| {
        let query: Vec<_> = [
            ("jql", jql.as_str()),
            ("fields", FIELDS),
            ("maxResults", "100"),
        ]
        .into_iter()
        .chain(paging)
        .collect();
        http.get(format!("{}/rest/api/{path}", tracker.base()), &query)
            .await
    };
    // The cloud has retired the search that self-hosted servers still have, and says so with 410.
    let old = match &cursor.token {
        None => Some(search("2/search", Some(("startAt", &cursor.offset.to_string()))).await?),
        Some(_) => None,
    };
    let old = old.filter(|(status, _)| *status != StatusCode::GONE);
    let is_cloud = old.is_none();
    let (status, answer) = match old {
        Some(answer) => answer,
        None => {
            search(
                "3/search/jql",
                cursor
                    .token
                    .as_deref()
                    .map(|token| ("nextPageToken", token)),
            )
            .await?
        }
    };
    let listed = answer["issues"]
        .as_array()
        .with_context(|| format!("Jira answered {status}"))?;
    let token = answer["nextPageToken"].as_str().map(String::from);
    let is_last = if is_cloud {
        token.is_none()
    } else {
        listed.is_empty()
    };
    Ok(Page {
        bugs: listed.iter().filter_map(read).collect(),
        received: listed.len(),
        token,
        is_last,
    })
}
