//! Bugzilla's REST API, stock and as Red Hat runs it.

use anyhow::{Context, bail};
use serde_json::Value;

use super::{Bug, Cursor, Http, Page, Tracker, string};

const FIELDS: &str = "id,summary,resolution,is_open,dupe_of,groups,creation_time,last_change_time,cf_fixed_in,target_release,description";

/// `None` for a restricted bug, should a proxy's credentials ever reveal one.
fn read(bug: &Value) -> Option<Bug> {
    let is_public = bug["groups"].as_array().is_none_or(Vec::is_empty);
    // Red Hat gives lists where the stock server gives one value or none.
    let values = |key: &str| {
        bug[key].as_array().map_or_else(
            || vec![string(&bug[key])],
            |values| values.iter().map(string).collect(),
        )
    };
    let fixed_in = [values("cf_fixed_in"), values("target_release")].concat();
    let updated = string(&bug["last_change_time"]).parse().unwrap_or_default();
    Some(Bug {
        key: bug["id"].as_i64().filter(|_| is_public)?.to_string(),
        title: string(&bug["summary"]),
        description: string(&bug["description"]),
        is_open: bug["is_open"]
            .as_bool()
            .unwrap_or_else(|| bug["resolution"] == ""),
        resolution: string(&bug["resolution"]),
        fixed_in: fixed_in
            .into_iter()
            .filter(|version| !matches!(version.as_str(), "" | "---"))
            .collect(),
        duplicate_of: bug["dupe_of"].as_i64().map(|id| id.to_string()),
        created: string(&bug["creation_time"]).parse().unwrap_or(updated),
        updated,
    })
}

pub(super) async fn lookup(
    tracker: &Tracker,
    http: &Http,
    key: &str,
) -> anyhow::Result<Option<Bug>> {
    let (status, answer) = http
        .get(
            format!("{}/rest/bug/{key}", tracker.base()),
            &[("include_fields", FIELDS)],
        )
        .await?;
    match answer["code"].as_i64() {
        // A bad id, no such bug, and not allowed to see it.
        Some(100..=102) => Ok(None),
        _ if answer["bugs"].is_array() => Ok(read(&answer["bugs"][0])),
        _ => bail!("Bugzilla answered {status}"),
    }
}

/// A site may send fewer than the limit, so only an empty page ends a search.
pub(super) async fn page(tracker: &Tracker, http: &Http, cursor: &Cursor) -> anyhow::Result<Page> {
    let (since, offset) = (format!("{:.0}", cursor.since), cursor.offset.to_string());
    let query = [
        ("product", tracker.product.as_deref().unwrap_or_default()),
        ("last_change_time", &since),
        ("order", "bug_id"),
        ("include_fields", FIELDS),
        ("extra_fields", "description"),
        ("limit", "100"),
        ("offset", &offset),
    ];
    let (status, answer) = http
        .get(format!("{}/rest/bug", tracker.base()), &query)
        .await?;
    let listed = answer["bugs"]
        .as_array()
        .with_context(|| format!("Bugzilla answered {status}"))?;
    let mut bugs = Vec::new();
    for json in listed {
        let Some(mut bug) = read(json) else { continue };
        // On a stock server the description is the first comment.
        if json["description"].is_null() {
            let (_, comments) = http
                .get(
                    format!("{}/rest/bug/{}/comment", tracker.base(), bug.key),
                    &[],
                )
                .await?;
            let first = &comments["bugs"][&bug.key]["comments"][0];
            bug.description = if first["is_private"] == true {
                String::new()
            } else {
                string(&first["text"])
            };
        }
        bugs.push(bug);
    }
    Ok(Page {
        bugs,
        received: listed.len(),
        token: None,
        is_last: listed.is_empty(),
    })
}
