//! Requests, with octocrab for credentials and transport only.
//!
//! Its retries would post a comment twice, its redirects turn a POST into a GET, and its models reject
//! real payloads; so those features are off, and answers are read into our own types.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::Method;
use http_body_util::BodyExt;
use jiff::Timestamp;
use octocrab::Octocrab;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use regex::regex;

use super::error::{Error, Result, header};

/// A thread's comments, events or a repository's labels: 10,000 at most.
const MOST_PAGES: usize = 100;
const UNSAFE_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `text` as one segment of a path, or one value of a query.
pub(super) fn segment(text: &str) -> String {
    utf8_percent_encode(text, UNSAFE_IN_SEGMENT).to_string()
}

/// The primary rate limit, as the last answer gave it.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub limit: i64,
    pub remaining: i64,
    pub reset: Timestamp,
    /// No request is sent before this.
    pub blocked_until: Timestamp,
}

/// Speaks for one installation, or for the token.
#[derive(Clone)]
pub struct Client {
    pub(super) crab: Octocrab,
    pub(super) timeout: Duration,
    pub(super) budget: Arc<Mutex<Budget>>,
}

pub struct Page<T> {
    pub items: T,
    /// The path and query of the next page.
    pub next: Option<String>,
}

/// A link's path and query. Sent to our own API host, it cannot lead the credentials elsewhere.
pub(super) fn local(link: &str) -> String {
    regex!(r"^https?://[^/]*").replace(link, "").into_owned()
}

impl Client {
    pub fn budget(&self) -> Budget {
        *self.budget.lock().expect("never poisoned")
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Page<T>> {
        let until = self.budget().blocked_until;
        if until > Timestamp::now() {
            return Err(Error::RateLimited {
                until,
                is_ours: true,
            });
        }
        let request = http::Request::builder()
            .method(method)
            .uri(format!("/{}", path.trim_start_matches('/')));
        let exchange = async {
            let (head, body) = self
                .crab
                .execute(self.crab.build_request(request, body.as_ref())?)
                .await?
                .into_parts();
            Ok::<_, Error>((head, body.collect().await?.to_bytes()))
        };
        let (head, body) = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| Error::Unavailable("it timed out".into()))??;
        let mut budget = self.budget.lock().expect("never poisoned");
        let number = |name| header::<i64>(&head.headers, name);
        if let (Some(limit), Some(remaining), Some(reset)) = (
            number("x-ratelimit-limit"),
            number("x-ratelimit-remaining"),
            number("x-ratelimit-reset"),
        ) {
            *budget = Budget {
                limit,
                remaining,
                reset: Timestamp::from_second(reset).unwrap_or_default(),
                ..*budget
            };
            if remaining == 0 {
                budget.blocked_until = budget.reset;
            }
        }
        if !head.status.is_success() {
            let details: Value = serde_json::from_slice(&body).unwrap_or_default();
            let error = Error::of(
                head.status,
                &head.headers,
                details["message"].as_str().unwrap_or_default(),
            );
            if let Error::RateLimited { until, .. } = error {
                budget.blocked_until = until;
            }
            return Err(error);
        }
        drop(budget);
        let links: String = header(&head.headers, "link").unwrap_or_default();
        let items = serde_json::from_slice(if body.is_empty() { b"null" } else { &body });
        Ok(Page {
            items: items.map_err(|error| {
                Error::Unavailable(format!("unexpected JSON at column {}", error.column()))
            })?,
            next: regex!(r#"<([^>]*)>; *rel="next""#)
                .captures(&links)
                .map(|link| local(&link[1])),
        })
    }

    pub async fn page<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>> {
        self.send(Method::GET, path, None).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(self.page(path).await?.items)
    }

    /// Every page of a list, whose items `unwrap` takes out of each answer.
    pub(super) async fn all_in<A: DeserializeOwned, T>(
        &self,
        path: &str,
        unwrap: impl Fn(A) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (mut items, mut next) = (Vec::new(), Some(format!("{path}?per_page=100")));
        for _ in 0..MOST_PAGES {
            let Some(path) = next else { break };
            let page = self.page(&path).await?;
            items.extend(unwrap(page.items));
            next = page.next;
        }
        Ok(items)
    }

    pub(super) async fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.all_in(path, |items| items).await
    }
}
