//! What the fake GitHub remembers, and what people do to it. Each of their acts returns its delivery.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const BOT: &str = "firstlook[bot]";
pub const INSTALLATION: i64 = 100;

pub type Delivery = (&'static str, Value);

pub fn user(login: &str) -> Value {
    let id = login
        .bytes()
        .fold(7_i64, |id, byte| (id * 31 + i64::from(byte)) % 1_000_003);
    json!({ "login": login, "id": id, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
}

#[derive(Default)]
pub struct Thread {
    pub issue: Value,
    pub comments: Vec<Value>,
    pub events: Vec<Value>,
    /// The comment's id (0 for the body), the login and the reaction.
    pub reactions: Vec<(i64, String, String)>,
    /// The status that reading it gives, once it is deleted or transferred.
    pub gone: Option<u16>,
    /// What GraphQL tells of the body's last edit.
    pub last_edit: Option<Value>,
    /// And of the pull request that closed it, and of the issue that it duplicates.
    pub closer: Option<Value>,
    pub original: Option<Value>,
}

pub struct Repo {
    pub id: i64,
    pub name: String,
    pub former_name: Option<String>,
    pub private: bool,
    pub archived: bool,
    /// A label's place in the list is its id.
    pub labels: Vec<String>,
    pub archived_labels: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// When the rules were last pushed.
    pub pushed_at: Option<String>,
    pub roles: HashMap<String, &'static str>,
    pub threads: BTreeMap<i64, Thread>,
    /// How far this repository's clock is from the real one.
    pub clock: SignedDuration,
    last_id: i64,
}

impl Repo {
    pub fn new(id: i64, name: &str) -> Self {
        Self {
            id,
            name: name.into(),
            former_name: None,
            private: false,
            archived: false,
            labels: [
                "kind/bug",
                "kind/feature",
                "area/Docs",
                "triage/accepted",
                "needs review",
            ]
            .map(String::from)
            .into(),
            archived_labels: Vec::new(),
            files: BTreeMap::new(),
            pushed_at: None,
            roles: [("maint".into(), "admin"), ("triager".into(), "triage")].into(),
            threads: BTreeMap::new(),
            // Times are in whole seconds, and must be later than the service's first sight of the repository.
            clock: SignedDuration::from_secs(30),
            last_id: id * 1_000_000,
        }
    }

    pub fn now(&self) -> String {
        format!("{:.0}", Timestamp::now() + self.clock)
    }

    pub fn advance(&mut self, days: i64) {
        self.clock += SignedDuration::from_hours(24 * days);
    }

    /// Does something so many days ago.
    pub fn back<T>(&mut self, days: i64, act: impl FnOnce(&mut Self) -> T) -> T {
        self.advance(-days);
        let outcome = act(self);
        self.advance(days);
        outcome
    }

    pub fn json(&self) -> Value {
        json!({ "id": self.id, "full_name": self.name, "private": self.private, "default_branch": "main", "archived": self.archived })
    }

    /// The thread, which counts as updated.
    pub fn touch(&mut self, number: i64) -> &mut Thread {
        let now = self.now();
        let thread = self.threads.get_mut(&number).expect("the issue exists");
        thread.issue["updated_at"] = now.into();
        thread
    }

    pub fn delivery(
        &self,
        event: &'static str,
        action: &str,
        number: i64,
        sender: &str,
    ) -> Delivery {
        let issue = &self.threads[&number].issue;
        (
            event,
            json!({ "action": action, "issue": issue, "repository": self.json(), "sender": user(sender), "installation": { "id": INSTALLATION } }),
        )
    }

    pub fn open(&mut self, login: &str, title: &str, body: &str) -> Delivery {
        let number = self.threads.len() as i64 + 1;
        let now = self.now();
        let issue = json!({
            "number": number, "id": self.id * 1000 + number, "title": title, "body": body, "user": user(login), "state": "open",
            "labels": [], "assignees": [], "comments": 0, "created_at": now, "updated_at": now, "author_association": self.association(login),
            "html_url": format!("https://github.example/{}/issues/{number}", self.name),
        });
        self.threads.insert(
            number,
            Thread {
                issue,
                ..Thread::default()
            },
        );
        self.delivery("issues", "opened", number, login)
    }

    fn association(&self, login: &str) -> &str {
        if self.roles.get(login) == Some(&"admin") {
            "MEMBER"
        } else {
            "NONE"
        }
    }

    /// Alice edits an issue's body.
    pub fn edit(&mut self, number: i64, body: &str) -> Delivery {
        let last_edit = json!({ "lastEditedAt": self.now(), "editor": { "login": "alice" } });
        let thread = self.touch(number);
        thread.issue["body"] = body.into();
        thread.last_edit = Some(last_edit);
        self.delivery("issues", "edited", number, "alice")
    }

    pub fn label_json(&self, index: usize) -> Value {
        let name = &self.labels[index];
        let archived_at = if self.archived_labels.contains(name) {
            json!(self.now())
        } else {
            Value::Null
        };
        json!({ "id": index + 1, "name": name, "archived_at": archived_at })
    }

    /// The label keeps its id, and the issues that bear it show the new name.
    pub fn rename_label(&mut self, old: &str, new: &str) {
        let index = self
            .labels
            .iter()
            .position(|name| name == old)
            .expect("the label exists");
        self.labels[index] = new.into();
        for thread in self.threads.values_mut() {
            for label in thread.issue["labels"].as_array_mut().unwrap() {
                if label["name"] == old {
                    label["name"] = new.into();
                }
            }
        }
    }

    pub fn comment(&mut self, number: i64, login: &str, body: &str) -> Delivery {
        self.last_id += 1;
        let comment = json!({
            "id": self.last_id, "user": user(login), "body": body, "created_at": self.now(), "updated_at": self.now(),
            "author_association": self.association(login), "issue_url": format!("/repos/{}/issues/{number}", self.name),
            "reactions": { "total_count": 0 },
        });
        let thread = self.touch(number);
        thread.comments.push(comment.clone());
        thread.issue["comments"] = thread.comments.len().into();
        let (event, mut payload) = self.delivery("issue_comment", "created", number, login);
        payload["comment"] = comment;
        (event, payload)
    }

    pub fn edit_last_comment(&mut self, number: i64, body: &str) -> Delivery {
        self.clock += SignedDuration::from_secs(1);
        let now = self.now();
        let comment = self.touch(number).comments.last_mut().expect("a comment");
        (comment["body"], comment["updated_at"]) = (body.into(), now.into());
        let comment = comment.clone();
        let (event, mut payload) = self.delivery("issue_comment", "edited", number, "alice");
        payload["comment"] = comment;
        (event, payload)
    }

    pub fn event(&mut self, number: i64, login: &str, mut event: Value) {
        (event["actor"], event["created_at"]) = (user(login), self.now().into());
        self.touch(number).events.push(event);
    }

    pub fn add_label(&mut self, number: i64, login: &str, name: &str) -> Delivery {
        let mut labels = self.labels_of(number);
        if !labels.iter().any(|label| label == name) {
            labels.push(name.into());
            self.set_labels(number, &labels);
            self.event(
                number,
                login,
                json!({ "event": "labeled", "label": { "name": name } }),
            );
        }
        self.delivery("issues", "labeled", number, login)
    }

    pub fn remove_label(&mut self, number: i64, login: &str, name: &str) -> Delivery {
        let mut labels = self.labels_of(number);
        if let Some(position) = labels.iter().position(|label| label == name) {
            labels.remove(position);
            self.set_labels(number, &labels);
            self.event(
                number,
                login,
                json!({ "event": "unlabeled", "label": { "name": name } }),
            );
        }
        self.delivery("issues", "unlabeled", number, login)
    }

    fn set_labels(&mut self, number: i64, labels: &[String]) {
        self.touch(number).issue["labels"] =
            labels.iter().map(|name| json!({ "name": name })).collect();
    }

    pub fn set_state(&mut self, number: i64, login: &str, state: &str, reason: Value) -> Delivery {
        let (action, closed_at) = if state == "open" {
            ("reopened", Value::Null)
        } else {
            ("closed", self.now().into())
        };
        let issue = &mut self.touch(number).issue;
        (issue["state"], issue["state_reason"], issue["closed_at"]) = (
            state.into(),
            if state == "open" {
                action.into()
            } else {
                reason
            },
            closed_at,
        );
        self.event(number, login, json!({ "event": action }));
        self.delivery("issues", action, number, login)
    }

    pub fn push_rules(&mut self, rules: &str) -> Delivery {
        self.pushed_at = Some(self.now());
        self.files
            .insert(".github/firstlook.toml".into(), rules.into());
        (
            "push",
            json!({ "ref": "refs/heads/main", "repository": self.json(), "installation": { "id": INSTALLATION } }),
        )
    }

    pub fn issue(&self, number: i64) -> &Value {
        &self.threads[&number].issue
    }

    /// In alphabetical order.
    pub fn labels_of(&self, number: i64) -> Vec<String> {
        let labels = self.issue(number)["labels"]
            .as_array()
            .into_iter()
            .flatten();
        itertools::sorted(labels.map(|label| text(&label["name"]))).collect()
    }

    /// What bots have posted, markers included.
    pub fn posts(&self, number: i64) -> Vec<String> {
        let ours = self.threads[&number]
            .comments
            .iter()
            .filter(|comment| comment["user"]["type"] == "Bot");
        ours.map(|comment| text(&comment["body"])).collect()
    }

    pub fn reactions(&self, number: i64) -> Vec<&str> {
        self.threads[&number]
            .reactions
            .iter()
            .map(|(.., content)| content.as_str())
            .collect()
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
