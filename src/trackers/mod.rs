//! Bug trackers. They are always asked anonymously, so a restricted bug is one that does not exist.
//!
//! A new kind of tracker is a module with `lookup` and `page`, and a variant of `Kind`.

mod bugzilla;
mod jira;

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use regex::regex;

use crate::{
    text::{self, has_name, quote::code},
    thread::Issue,
};

const MOST_HOPS: usize = 5;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Kind {
    Bugzilla,
    Jira,
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "bugzilla" => Ok(Self::Bugzilla),
            "jira" => Ok(Self::Jira),
            _ => Err(format!(
                "a tracker's kind is \"bugzilla\" or \"jira\", not \"{name}\""
            )),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tracker {
    pub kind: Kind,
    pub url: String,
    /// What is synced. Without it, only the bugs that rules link are looked up.
    #[serde(alias = "project")]
    pub product: Option<String>,
    /// Addresses that the tracker had before, which old links still use.
    #[serde(default)]
    pub former_urls: Vec<String>,
    /// The `owner` or `owner/repo` whose issues are compared with its bugs. Empty means all.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// Closed does not mean fixed: any other resolution is shown as it stands.
    #[serde(default = "usual_fixed_resolutions")]
    pub fixed_resolutions: Vec<String>,
}

fn usual_fixed_resolutions() -> Vec<String> {
    [
        "FIXED",
        "ERRATA",
        "CURRENTRELEASE",
        "NEXTRELEASE",
        "Done",
        "Done-Errata",
    ]
    .map(String::from)
    .into()
}

#[derive(Default)]
pub struct Bug {
    /// `1779866` or `OCPBUGS-12`.
    pub key: String,
    pub title: String,
    pub description: String,
    pub is_open: bool,
    pub resolution: String,
    pub fixed_in: Vec<String>,
    pub duplicate_of: Option<String>,
    pub created: Timestamp,
    pub updated: Timestamp,
}

/// Where a sync stands.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    since: Timestamp,
    /// When the present pass began, while one is under way.
    started: Option<Timestamp>,
    offset: usize,
    token: Option<String>,
}

impl Cursor {
    pub fn is_under_way(&self) -> bool {
        self.started.is_some()
    }
}

struct Page {
    bugs: Vec<Bug>,
    /// How many the tracker sent, restricted ones included.
    received: usize,
    token: Option<String>,
    is_last: bool,
}

/// Requests to trackers. Redirects are not followed, since they could lead to any host.
#[derive(Clone)]
pub struct Http(reqwest::Client);

impl Http {
    pub fn new() -> reqwest::Result<Self> {
        let builder = reqwest::Client::builder()
            .user_agent("firstlook")
            .redirect(reqwest::redirect::Policy::none());
        builder.timeout(Duration::from_secs(120)).build().map(Self)
    }

    async fn get(
        &self,
        url: String,
        query: &[(&str, &str)],
    ) -> anyhow::Result<(StatusCode, Value)> {
        let response = self
            .0
            .get(url)
            .query(query)
            .header("accept", "application/json")
            .send()
            .await
            .map_err(reqwest::Error::without_url)?;
        Ok((response.status(), response.json().await.unwrap_or_default()))
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().into()
}

fn number_of(key: &str) -> Option<i64> {
    key.rsplit('-').next()?.parse().ok()
}

impl Tracker {
    fn base(&self) -> &str {
        self.url.trim_end_matches('/')
    }

    pub fn label(&self) -> String {
        format!(
            "{} {}",
            self.base(),
            self.product.as_deref().unwrap_or_default()
        )
        .trim()
        .into()
    }

    /// Its id among the store's sources.
    pub fn source_id(&self) -> i64 {
        -1 - i64::from(text::stable_hash(&[self.label().as_bytes()]))
    }

    pub fn serves(&self, repository: &str) -> bool {
        let owner = repository.split('/').next().unwrap_or_default();
        self.product.is_some()
            && (self.repositories.is_empty()
                || has_name(&self.repositories, repository)
                || has_name(&self.repositories, owner))
    }

    pub fn key_of(&self, number: i64) -> String {
        match self.kind {
            Kind::Bugzilla => number.to_string(),
            Kind::Jira => format!("{}-{number}", self.product.as_deref().unwrap_or_default()),
        }
    }

    /// A bug's name and address.
    pub fn link(&self, key: &str) -> (String, String) {
        match self.kind {
            Kind::Bugzilla => (
                format!("Bugzilla {key}"),
                format!("{}/show_bug.cgi?id={key}", self.base()),
            ),
            Kind::Jira => (key.into(), format!("{}/browse/{key}", self.base())),
        }
    }

    /// The key of the bug that a link leads to, if it leads to this tracker.
    pub fn key_in(&self, link: &str) -> Option<String> {
        let host = |url: &str| {
            Url::parse(url)
                .ok()
                .map(|url| (url.host_str().map(String::from), url.port()))
        };
        let shape = match self.kind {
            Kind::Bugzilla => regex!(r"(?:show_bug\.cgi\?id=|/)([0-9]+)(?:#.*)?$"),
            Kind::Jira => regex!(r"/browse/([A-Z][A-Z0-9_]*-[0-9]+)"),
        };
        let is_ours = self
            .former_urls
            .iter()
            .chain([&self.url])
            .any(|url| host(url).is_some_and(|own| Some(own) == host(link)));
        shape
            .captures(link)
            .filter(|_| is_ours)
            .map(|key| key[1].into())
    }

    /// `None` for a bug that is missing or restricted.
    pub async fn lookup(&self, http: &Http, key: &str) -> anyhow::Result<Option<Bug>> {
        match self.kind {
            Kind::Bugzilla => bugzilla::lookup(self, http, key).await,
            Kind::Jira => jira::lookup(self, http, key).await,
        }
    }

    /// The next bugs that changed, with the cursor moved past them.
    pub async fn page(&self, http: &Http, cursor: &mut Cursor) -> anyhow::Result<Vec<Bug>> {
        let started = *cursor.started.get_or_insert_with(Timestamp::now);
        let page = match self.kind {
            Kind::Bugzilla => bugzilla::page(self, http, cursor).await?,
            Kind::Jira => jira::page(self, http, cursor).await?,
        };
        // Jira reads a query's times in its own zone, so the next pass overlaps this one by a day.
        *cursor = match page.is_last {
            true => Cursor {
                since: started - jiff::SignedDuration::from_hours(24),
                ..Cursor::default()
            },
            false => Cursor {
                offset: cursor.offset + page.received,
                token: page.token,
                ..cursor.clone()
            },
        };
        Ok(page.bugs)
    }

    /// Whether the tracker answers, and has the product.
    pub async fn check(&self, http: &Http) -> anyhow::Result<String> {
        if self.product.is_none() {
            return self
                .lookup(http, &self.key_of(1))
                .await
                .map(|_| "it answers".into());
        }
        let mut recent = Cursor {
            since: Timestamp::now() - jiff::SignedDuration::from_hours(24),
            ..Cursor::default()
        };
        self.page(http, &mut recent)
            .await
            .map(|_| "it answers searches".into())
    }

    /// A bug's present state in words, following duplicates to their original.
    pub async fn describe(&self, http: &Http, bug: Bug) -> String {
        let (mut bug, mut original) = (bug, None);
        for _ in 0..MOST_HOPS {
            let Some(key) = bug.duplicate_of.take().filter(|_| !bug.is_open) else {
                break;
            };
            let (name, url) = self.link(&key);
            let phrase = original.insert(format!("duplicate of [{name}]({url})"));
            match self.lookup(http, &key).await {
                Ok(Some(next)) => bug = next,
                _ => return phrase.clone(),
            }
        }
        // What a tracker's users typed is shown as text.
        let shown = |text: &str| {
            if regex!(r"^[0-9][0-9.]*z?$").is_match(text) {
                text.into()
            } else {
                code(&text::clip(text, 60))
            }
        };
        let state = match (
            bug.is_open,
            has_name(&self.fixed_resolutions, &bug.resolution),
            bug.fixed_in.first(),
        ) {
            (true, ..) => "open".into(),
            (_, true, Some(version)) => format!("fixed in {}", shown(version)),
            (_, true, None) => "fixed".into(),
            _ if bug.resolution.is_empty() => "closed".into(),
            _ => format!("closed as {}", shown(&bug.resolution)),
        };
        original.map_or(state.clone(), |original| format!("{original}, {state}"))
    }
}

impl Bug {
    /// The bug in the shape that the history keeps.
    pub fn into_issue(self) -> Option<Issue> {
        Some(Issue {
            number: number_of(&self.key)?,
            title: self.title,
            body: self.description,
            state: if self.is_open { "open" } else { "closed" }.into(),
            created_at: self.created,
            updated_at: self.updated,
            ..Issue::default()
        })
    }
}
