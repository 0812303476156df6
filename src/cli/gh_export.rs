//! What `gh issue list --json` prints, put into GitHub's REST shape.

use serde_json::{Value, json};

/// Each of gh's keys with REST's.
const KEYS: [[&str; 2]; 7] = [
    ["author", "user"],
    ["authorAssociation", "author_association"],
    ["createdAt", "created_at"],
    ["updatedAt", "updated_at"],
    ["closedAt", "closed_at"],
    ["stateReason", "state_reason"],
    ["issueType", "type"],
];
/// How Go prints a time that is not set.
const NO_TIME: &str = "0001-01-01T00:00:00Z";

/// Leaves an issue that has the REST shape as it is.
pub fn to_rest(issue: &mut Value) {
    rename_keys(issue);
    for key in ["state", "state_reason"] {
        if let Some(Value::String(text)) = issue.get_mut(key) {
            text.make_ascii_lowercase();
        }
    }
    // REST's own `url` is that of the API, and has `html_url` beside it.
    if issue["html_url"].is_null()
        && issue["url"]
            .as_str()
            .is_some_and(|url| !url.contains("/repos/"))
    {
        issue["html_url"] = issue["url"].take();
    }
    if let Some(Value::Array(comments)) = issue.get_mut("comments") {
        for comment in comments.iter_mut().filter(|comment| comment.is_object()) {
            rename_keys(comment);
            if let Some(id) = id_in_address(comment) {
                comment["id"] = id.into();
            }
        }
    }
}

fn rename_keys(post: &mut Value) {
    let Some(object) = post.as_object_mut() else {
        return;
    };
    for [theirs, ours] in KEYS {
        if let Some(value) = object.remove(theirs)
            && value != NO_TIME
        {
            object.entry(ours).or_insert(value);
        }
    }
    match object.get_mut("user") {
        Some(user) if user.is_string() => *user = json!({ "login": user }),
        Some(user) if user["is_bot"] == true => user["type"] = "Bot".into(),
        _ => {}
    }
}

/// gh's `id` is GraphQL's, and only the address has the number.
fn id_in_address(comment: &Value) -> Option<i64> {
    let (_, id) = comment["url"].as_str()?.split_once("#issuecomment-")?;
    id.parse().ok()
}
