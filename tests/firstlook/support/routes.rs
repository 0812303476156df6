//! What the fake GitHub answers to each request, when no fault is switched on.

use axum::{
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::github::{WORKFLOW_TOKEN, World};
use super::world::{BOT, INSTALLATION, Repo, text, user};

pub fn refusal(status: u16, message: &str) -> Response {
    (
        StatusCode::from_u16(status).unwrap(),
        axum::Json(json!({ "message": message })),
    )
        .into_response()
}

pub struct Call<'a> {
    pub method: &'a str,
    pub uri: &'a Uri,
    pub authorization: &'a str,
    pub if_none_match: Option<&'a str>,
    pub body: Value,
}

fn ok(value: impl Into<Value>) -> Response {
    axum::Json(value.into()).into_response()
}

impl Call<'_> {
    fn query(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.uri.query()?.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    fn login(&self) -> &'static str {
        match self.authorization.rsplit(' ').next() {
            Some(WORKFLOW_TOKEN) => "github-actions[bot]",
            Some("maint-token") => "maint",
            Some("bob-token") => "bob",
            _ => BOT,
        }
    }

    fn strings(&self, key: &str) -> Vec<String> {
        self.body[key]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect()
    }

    /// An ETag holds for one token only.
    fn with_etag(&self, value: impl Into<Value>) -> Response {
        let value = value.into();
        let etag = format!(
            "\"{}\"",
            hex::encode(Sha256::digest(format!("{}{value}", self.login())))
        );
        if self.if_none_match == Some(&etag) {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        ([("etag", etag)], ok(value)).into_response()
    }

    fn page<'v>(&self, items: impl IntoIterator<Item = &'v Value>) -> Response {
        let since = self.query("since").unwrap_or_default();
        let mut items: Vec<_> = items
            .into_iter()
            .filter(|item| {
                item["updated_at"]
                    .as_str()
                    .is_none_or(|updated| updated >= since.as_str())
            })
            .collect();
        if self.query("sort").is_some() {
            items.sort_by_key(|item| item["updated_at"].as_str());
        }
        let number = |name: &str, default: usize| {
            self.query(name)
                .map_or(default, |number| number.parse().unwrap())
        };
        let size = number("per_page", 30);
        let start = number("after", 0);
        let mut response = self.with_etag(
            items
                .iter()
                .skip(start)
                .take(size)
                .copied()
                .cloned()
                .collect::<Vec<_>>(),
        );
        if start + size < items.len() {
            let first = self
                .uri
                .to_string()
                .split("&after=")
                .next()
                .unwrap()
                .to_owned();
            response.headers_mut().insert(
                "link",
                format!(
                    "<http://api.invalid{first}&after={}>; rel=\"next\"",
                    start + size
                )
                .parse()
                .unwrap(),
            );
        }
        response
    }

    pub fn route(&self, world: &mut World) -> Response {
        let offset = self
            .query("offset")
            .or(self.query("nextPageToken"))
            .map(|offset| format!("@{offset}"))
            .unwrap_or_default();
        if let Some((status, location, body)) = world
            .canned
            .get(&format!("{}{offset}", self.uri.path()))
            .cloned()
        {
            return (
                StatusCode::from_u16(status).unwrap(),
                [("location", location)],
                body,
            )
                .into_response();
        }
        let decode = |part| {
            percent_encoding::percent_decode_str(part)
                .decode_utf8_lossy()
                .into_owned()
        };
        let path: Vec<String> = self.uri.path().split('/').skip(1).map(decode).collect();
        match path
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .as_slice()
        {
            ["user"] if self.login().ends_with("[bot]") => {
                refusal(403, "Resource not accessible by integration")
            }
            ["user"] => ok(user(self.login())),
            ["graphql"] if !world.lacks_graphql => self.graphql(world),
            ["app"] => ok(
                json!({ "slug": "firstlook", "permissions": { "issues": "write", "metadata": "read" }, "events": ["issues"] }),
            ),
            ["app", "installations"] => self.with_etag(json!([{ "id": INSTALLATION }])),
            ["app", "installations", _, "access_tokens"] => {
                ok(json!({ "token": "installation-token", "permissions": {} }))
            }
            ["installation", "repositories"] => self.with_etag(
                json!({ "repositories": world.repos.iter().map(Repo::json).collect::<Vec<_>>() }),
            ),
            ["repositories", id] => ok(world
                .repos
                .iter()
                .find(|repo| repo.id.to_string() == *id)
                .unwrap()
                .json()),
            ["repos", owner, name, rest @ ..] => {
                let name = format!("{owner}/{name}");
                match world
                    .repos
                    .iter_mut()
                    .find(|repo| repo.name == name || repo.former_name.as_ref() == Some(&name))
                {
                    Some(repo) if repo.name != name => (
                        [("location", format!("/repositories/{}", repo.id))],
                        refusal(301, "Moved"),
                    )
                        .into_response(),
                    Some(repo) if repo.archived && self.method != "GET" => {
                        refusal(403, "Repository was archived so is read-only.")
                    }
                    Some(repo) => self.in_repo(repo, rest),
                    None => refusal(404, "Not Found"),
                }
            }
            _ => refusal(404, "Not Found"),
        }
    }

    fn graphql(&self, world: &World) -> Response {
        if text(&self.body["query"]).contains("viewer") {
            return ok(json!({ "data": { "viewer": { "login": self.login() } } }));
        }
        let variables = &self.body["variables"];
        let name = format!("{}/{}", text(&variables["owner"]), text(&variables["name"]));
        let repo = world.repos.iter().find(|repo| repo.name == name).unwrap();
        let thread = &repo.threads[&variables["number"].as_i64().unwrap()];
        if text(&self.body["query"]).contains("duplicateOf") {
            let issue = json!({ "duplicateOf": thread.original, "timelineItems": { "nodes": [{ "closer": thread.closer }] } });
            return ok(json!({ "data": { "repository": { "issue": issue } } }));
        }
        let issue = thread
            .last_edit
            .clone()
            .unwrap_or(json!({ "lastEditedAt": null, "editor": null }));
        ok(json!({ "data": { "repository": { "issue": issue } } }))
    }

    fn in_repo(&self, repo: &mut Repo, path: &[&str]) -> Response {
        let live = repo.threads.values().filter(|thread| thread.gone.is_none());
        match (self.method, path) {
            ("GET", []) => {
                let role = repo.roles.get(self.login()).copied();
                let mut json = repo.json();
                json["permissions"] = json!({ "pull": true, "triage": role.is_some(), "push": role == Some("admin") });
                ok(json)
            }
            ("GET", ["commits"]) => {
                ok(json!([{ "commit": { "committer": { "date": repo.pushed_at } } }]))
            }
            ("GET", ["installation"]) => ok(json!({ "id": INSTALLATION })),
            ("GET", ["contents", path @ ..]) => {
                let path = path.join("/");
                let folder: Vec<_> = repo
                    .files
                    .keys()
                    .filter_map(|file| file.strip_prefix(&format!("{path}/")))
                    .map(|name| json!({ "name": name }))
                    .collect();
                match repo.files.get(&path) {
                    Some(file) if file.len() > 1_000_000 => {
                        ok(json!({ "content": "", "encoding": "none", "size": file.len() }))
                    }
                    Some(file) => {
                        ok(json!({ "content": BASE64_STANDARD.encode(file), "size": file.len() }))
                    }
                    None if folder.is_empty() => refusal(404, "Not Found"),
                    None => ok(folder),
                }
            }
            ("GET", ["collaborators", login, "permission"]) => {
                let role = repo.roles.get(*login).copied().unwrap_or("read");
                ok(
                    json!({ "role_name": role, "permission": if role == "triage" { "read" } else { role } }),
                )
            }
            ("GET", ["labels"]) => self.page(
                &(0..repo.labels.len())
                    .map(|index| repo.label_json(index))
                    .collect::<Vec<_>>(),
            ),
            ("POST", ["labels"]) if repo.labels.contains(&text(&self.body["name"])) => {
                refusal(422, "Validation Failed")
            }
            ("POST", ["labels"]) => {
                repo.labels.push(text(&self.body["name"]));
                ok(repo.label_json(repo.labels.len() - 1))
            }
            ("GET", ["issues"]) => {
                let has_label = |issue: &&Value| {
                    let mut labels = issue["labels"].as_array().into_iter().flatten();
                    self.query("labels")
                        .is_none_or(|wanted| labels.any(|label| label["name"] == wanted))
                };
                self.page(live.map(|thread| &thread.issue).filter(has_label))
            }
            ("POST", ["issues"]) => ok(repo
                .open(
                    self.login(),
                    &text(&self.body["title"]),
                    &text(&self.body["body"]),
                )
                .1["issue"]
                .clone()),
            ("GET", ["issues", "comments"]) => self.page(live.flat_map(|thread| &thread.comments)),
            (_, ["issues", "comments", id, rest @ ..]) => {
                self.on_comment(repo, id.parse().unwrap(), rest)
            }
            (_, ["issues", number, rest @ ..]) => {
                match repo
                    .threads
                    .get(&number.parse().unwrap())
                    .map(|thread| thread.gone)
                {
                    Some(None) => self.on_issue(repo, number.parse().unwrap(), rest),
                    gone => refusal(gone.flatten().unwrap_or(404), "It is not here"),
                }
            }
            _ => refusal(404, "Not Found"),
        }
    }

    fn on_comment(&self, repo: &mut Repo, id: i64, rest: &[&str]) -> Response {
        let place = repo.threads.iter().find_map(|(number, thread)| {
            let mut comments = thread.comments.iter();
            Some((*number, comments.position(|comment| comment["id"] == id)?))
        });
        let Some((number, index)) = place else {
            return refusal(404, "Not Found");
        };
        match (self.method, rest) {
            (_, ["reactions"]) => return self.reactions(repo, number, id),
            ("PATCH", []) => repo.touch(number).comments[index]["body"] = self.body["body"].clone(),
            ("DELETE", []) => drop(repo.touch(number).comments.remove(index)),
            _ => return refusal(404, "Not Found"),
        }
        ok(json!({}))
    }

    fn reactions(&self, repo: &mut Repo, number: i64, comment: i64) -> Response {
        let thread = repo.threads.get_mut(&number).unwrap();
        if self.method == "POST" && thread.issue["locked"] == true {
            return refusal(403, "Issue is locked");
        }
        let reaction = (comment, self.login().into(), text(&self.body["content"]));
        if self.method == "POST" && !thread.reactions.contains(&reaction) {
            thread.reactions.push(reaction);
            if let Some(reacted_to) = thread
                .comments
                .iter_mut()
                .find(|other| other["id"] == comment)
            {
                reacted_to["reactions"]["total_count"] = 1.into();
            }
        }
        ok(thread
            .reactions
            .iter()
            .filter(|(id, ..)| *id == comment)
            .map(|(_, login, content)| json!({ "user": user(login), "content": content }))
            .collect::<Vec<_>>())
    }

    fn on_issue(&self, repo: &mut Repo, number: i64, path: &[&str]) -> Response {
        let thread = &repo.threads[&number];
        let login = self.login();
        match (self.method, path) {
            ("GET", []) => {}
            ("GET", ["comments"]) => return self.page(&thread.comments),
            ("GET", ["events"]) => {
                return self.page(
                    thread
                        .events
                        .iter()
                        .filter(|event| event["source"].is_null()),
                );
            }
            ("GET", ["timeline"]) => return self.page(&thread.events),
            (_, ["reactions"]) => return self.reactions(repo, number, 0),
            ("POST", ["comments"]) if thread.issue["locked"] == true => {
                return refusal(403, "Unable to create comment because issue is locked.");
            }
            ("POST", ["comments"]) => drop(repo.comment(number, login, &text(&self.body["body"]))),
            ("POST", ["labels"])
                if self
                    .strings("labels")
                    .iter()
                    .any(|name| repo.archived_labels.contains(name)) =>
            {
                return refusal(422, "Validation Failed");
            }
            ("POST", ["labels"]) => {
                for name in self.strings("labels") {
                    assert!(
                        repo.labels.contains(&name),
                        "{name} would be created grey, by accident"
                    );
                    repo.add_label(number, login, &name);
                }
            }
            ("DELETE", ["labels", name])
                if repo.labels_of(number).iter().any(|label| label == name) =>
            {
                drop(repo.remove_label(number, login, name))
            }
            ("PATCH", []) if self.body["title"].is_string() => {
                repo.touch(number).issue["title"] = self.body["title"].clone();
                repo.event(number, login, json!({ "event": "renamed" }));
            }
            ("PATCH", []) => {
                repo.set_state(
                    number,
                    login,
                    &text(&self.body["state"]),
                    self.body["state_reason"].clone(),
                );
                repo.touch(number).issue["duplicate_issue_id"] =
                    self.body["duplicate_issue_id"].clone();
            }
            (method, ["assignees"]) => {
                let named = self.strings("assignees");
                let may_be_assigned = |name: &&String| {
                    repo.roles.contains_key(*name)
                        || thread
                            .comments
                            .iter()
                            .any(|comment| comment["user"]["login"] == **name)
                };
                let kept = thread.issue["assignees"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|user| !named.contains(&text(&user["login"])))
                    .cloned();
                let mut assignees: Vec<Value> = kept.collect();
                if method == "POST" {
                    assignees.extend(named.iter().filter(may_be_assigned).map(|name| user(name)));
                }
                repo.touch(number).issue["assignees"] = assignees.into();
            }
            _ => return refusal(404, "Not Found"),
        }
        ok(repo.issue(number).clone())
    }
}
