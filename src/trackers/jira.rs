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

const CLOUD_SEARCH: &str = "rest/api/3/search/jql";

/// A description is wiki markup in version 2 of the API, and a tree of nodes in version 3.
fn plain_text(node: &Value) -> String {
    if node["type"] == "hardBreak" {
        return "\n".into();
    }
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
        comments: items(&fields["comment"]["comments"])
            .iter()
            .filter(|comment| comment["visibility"].is_null())
            .map(|comment| plain_text(&comment["body"]))
            .collect(),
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
    let fields = format!("{FIELDS},comment");
    let query = [
        ("jql", jql.as_str()),
        ("fields", &fields),
        ("maxResults", "100"),
    ];
    if let Some(token) = &cursor.token {
        let by_token = [query.as_slice(), &[("nextPageToken", token)]].concat();
        let answer = site.get(CLOUD_SEARCH, &by_token).await?;
        // A token expires, and the search then starts again.
        if !matches!(answer.status, StatusCode::BAD_REQUEST | StatusCode::GONE) {
            return read_cloud_page(&answer);
        }
    } else {
        let offset = cursor.offset.to_string();
        let by_offset = [query.as_slice(), &[("startAt", &offset)]].concat();
        let answer = site.get("rest/api/2/search", &by_offset).await?;
        if answer.status != StatusCode::GONE {
            return read_page(&answer);
        }
    }
    read_cloud_page(&site.get(CLOUD_SEARCH, &query).await?)
}

fn read_cloud_page(answer: &Answer) -> anyhow::Result<BugPage> {
    let mut page = read_page(answer)?;
    page.is_last = page.next_token.is_none();
    Ok(page)
}

fn read_page(answer: &Answer) -> anyhow::Result<BugPage> {
    let listed = answer.json["issues"]
        .as_array()
        .with_context(|| format!("Jira answered {}", answer.status))?;
    let read_so_far = answer.json["startAt"].as_u64().unwrap_or(0) + listed.len() as u64;
    let has_all = answer.json["total"]
        .as_u64()
        .is_some_and(|total| read_so_far >= total);
    Ok(BugPage {
        bugs: listed.iter().filter_map(read).collect(),
        received: listed.len(),
        next_token: answer.json["nextPageToken"].as_str().map(String::from),
        is_last: listed.is_empty() || has_all,
    })
}

pub(super) async fn has_project(site: &TrackerSite, project: &str) -> anyhow::Result<bool> {
    let key = percent_encoding::utf8_percent_encode(project, percent_encoding::NON_ALPHANUMERIC);
    match site
        .get(&format!("rest/api/2/project/{key}"), &[])
        .await?
        .status
    {
        StatusCode::OK => Ok(true),
        StatusCode::NOT_FOUND => Ok(false),
        status => bail!("Jira answered {status}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_hard_break_ends_a_line() {
        let paragraph = json!({ "content": [{ "text": "ERROR one" }, { "type": "hardBreak" }, { "text": "ERROR two" }] });
        assert_eq!(super::plain_text(&paragraph), "ERROR one\nERROR two\n");
    }
}
