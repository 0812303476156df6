//! Bugzilla's REST API, stock and as Red Hat runs it.

use anyhow::{Context, bail};
use serde_json::Value;

use super::{
    bug::{Bug, BugCursor, BugPage},
    site::{Answer, TrackerSite, string},
};

const FIELDS: &str = "id,summary,resolution,is_open,dupe_of,groups,creation_time,last_change_time,cf_fixed_in,target_release,description";
/// The error codes for a bad id, for no such bug, and for a bug that one may not see.
const NO_PUBLIC_BUG: [i64; 3] = [100, 101, 102];

/// `None` for a restricted bug, should a proxy's credentials ever reveal one.
fn read(bug: &Value) -> Option<Bug> {
    if bug["groups"]
        .as_array()
        .is_some_and(|groups| !groups.is_empty())
    {
        return None;
    }
    let mut fixed_in = strings(&bug["cf_fixed_in"]);
    fixed_in.extend(strings(&bug["target_release"]));
    fixed_in.retain(|version| !matches!(version.as_str(), "" | "---"));
    let updated = string(&bug["last_change_time"]).parse().unwrap_or_default();
    Some(Bug {
        key: bug["id"].as_i64()?.to_string(),
        title: string(&bug["summary"]),
        description: string(&bug["description"]),
        comments: public_texts(&bug["comments"]).skip(1).collect(),
        is_open: bug["is_open"].as_bool().unwrap_or(bug["resolution"] == ""),
        resolution: string(&bug["resolution"]),
        fixed_in,
        duplicate_of: bug["dupe_of"].as_i64().map(|id| id.to_string()),
        created: string(&bug["creation_time"]).parse().unwrap_or(updated),
        updated,
    })
}

/// Red Hat gives lists where the stock server gives one value or none.
fn strings(value: &Value) -> Vec<String> {
    match value.as_array() {
        Some(values) => values.iter().map(string).collect(),
        None => vec![string(value)],
    }
}

pub(super) async fn look_up(site: &TrackerSite, key: &str) -> anyhow::Result<Option<Bug>> {
    let answer = site
        .get(&format!("rest/bug/{key}"), &[("include_fields", FIELDS)])
        .await?;
    if is_not_public(&answer) {
        return Ok(None);
    }
    if !answer.json["bugs"].is_array() {
        bail!("Bugzilla answered {}", answer.status);
    }
    Ok(read(&answer.json["bugs"][0]))
}

/// A site may send fewer than the limit, so only an empty page ends a search.
pub(super) async fn page(
    site: &TrackerSite,
    product: &str,
    cursor: &BugCursor,
) -> anyhow::Result<BugPage> {
    let since = format!("{:.0}", cursor.since);
    let offset = cursor.offset.to_string();
    let fields = format!("{FIELDS},comments");
    let query = [
        ("product", product),
        ("last_change_time", &since),
        ("order", "bug_id"),
        ("include_fields", &fields),
        ("extra_fields", "description,comments"),
        ("limit", "100"),
        ("offset", &offset),
    ];
    let answer = site.get("rest/bug", &query).await?;
    let listed = answer.json["bugs"]
        .as_array()
        .with_context(|| format!("Bugzilla answered {}", answer.status))?;
    let mut bugs = Vec::new();
    for json in listed {
        let Some(mut bug) = read(json) else { continue };
        if json["description"].is_null() {
            // On a stock server the description is the first comment.
            let comments = comments(site, &bug.key).await?;
            let mut texts = public_texts(&comments);
            bug.description = texts.next().unwrap_or_default();
            bug.comments = texts.collect();
        }
        bugs.push(bug);
    }
    Ok(BugPage {
        bugs,
        received: listed.len(),
        next_token: None,
        is_last: listed.is_empty(),
    })
}

async fn comments(site: &TrackerSite, key: &str) -> anyhow::Result<Value> {
    let answer = site.get(&format!("rest/bug/{key}/comment"), &[]).await?;
    // The page fails and is read again, since the description would otherwise be lost for good.
    if !answer.status.is_success() && !is_not_public(&answer) {
        bail!(
            "Bugzilla answered {} for the comments of bug {key}",
            answer.status
        );
    }
    Ok(answer.json["bugs"][key]["comments"].clone())
}

/// Each comment's text, which is empty for a private one.
fn public_texts(comments: &Value) -> impl Iterator<Item = String> {
    comments.as_array().into_iter().flatten().map(|comment| {
        if comment["is_private"] == true {
            String::new()
        } else {
            string(&comment["text"])
        }
    })
}

fn is_not_public(answer: &Answer) -> bool {
    answer.json["code"]
        .as_i64()
        .is_some_and(|code| NO_PUBLIC_BUG.contains(&code))
}

/// A search for a product that does not exist is merely empty.
pub(super) async fn has_product(site: &TrackerSite, product: &str) -> anyhow::Result<bool> {
    let answer = site
        .get(
            "rest/product",
            &[("names", product), ("include_fields", "name")],
        )
        .await?;
    let products = answer.json["products"].as_array();
    Ok(!products
        .with_context(|| format!("Bugzilla answered {}", answer.status))?
        .is_empty())
}
