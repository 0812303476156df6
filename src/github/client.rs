//! Requests, with octocrab for credentials and transport only.
//!
//! Its retries would post a comment twice, its redirects turn a POST into a GET, and its models reject
//! real payloads; so those features are off, and answers are read into our own types.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{HeaderMap, Method, Response};
use http_body_util::BodyExt;
use jiff::Timestamp;
use octocrab::Octocrab;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::regex;
use serde::de::DeserializeOwned;
use serde_json::Value;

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

impl Budget {
    fn update(&mut self, headers: &HeaderMap) {
        if let Some(limit) = header(headers, "x-ratelimit-limit")
            && let Some(remaining) = header(headers, "x-ratelimit-remaining")
            && let Some(reset) = header(headers, "x-ratelimit-reset")
        {
            self.limit = limit;
            self.remaining = remaining;
            self.reset = Timestamp::from_second(reset).unwrap_or_default();
            if remaining == 0 {
                self.blocked_until = self.reset;
            }
        }
    }
}

/// Speaks for one installation, or for the token.
#[derive(Clone)]
pub(super) struct Client {
    pub crab: Octocrab,
    timeout: Duration,
    budget: Arc<Mutex<Budget>>,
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
    pub fn new(crab: Octocrab, timeout: Duration) -> Self {
        Self {
            crab,
            timeout,
            budget: Arc::default(),
        }
    }

    pub fn budget(&self) -> Budget {
        *self.budget.lock().expect("never poisoned")
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Page<T>> {
        let until = self.budget().blocked_until;
        if until > Timestamp::now() {
            return Err(Error::HeldBack { until });
        }
        let Ok(response) =
            tokio::time::timeout(self.timeout, self.exchange(method, path, body)).await
        else {
            return Err(Error::Unavailable("it timed out".into()));
        };
        let response = response?;
        self.check(&response)?;
        let json: &[u8] = if response.body().is_empty() {
            b"null"
        } else {
            response.body()
        };
        let items = serde_json::from_slice(json).map_err(|error| {
            Error::Unavailable(format!("unexpected JSON at column {}", error.column()))
        })?;
        let links: String = header(response.headers(), "link").unwrap_or_default();
        let next = regex!(r#"<([^>]*)>; *rel="next""#)
            .captures(&links)
            .map(|link| local(&link[1]));
        Ok(Page { items, next })
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Response<Vec<u8>>> {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("/{}", path.trim_start_matches('/')));
        let request = self.crab.build_request(request, body.as_ref())?;
        let (head, body) = self.crab.execute(request).await?.into_parts();
        Ok(Response::from_parts(
            head,
            body.collect().await?.to_bytes().into(),
        ))
    }

    /// Notes what an answer says of the budget, and turns a refusal into an error.
    fn check(&self, response: &Response<Vec<u8>>) -> Result<()> {
        let mut budget = self.budget.lock().expect("never poisoned");
        budget.update(response.headers());
        if response.status().is_success() {
            return Ok(());
        }
        let details: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let error = Error::of(
            response.status(),
            response.headers(),
            details["message"].as_str().unwrap_or_default(),
        );
        if let Error::RateLimited { until } = error {
            budget.blocked_until = until;
        }
        Err(error)
    }

    pub async fn page<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>> {
        self.send(Method::GET, path, None).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(self.page(path).await?.items)
    }

    /// The answer for each page of a list.
    pub async fn all_pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut pages = Vec::new();
        let mut next = Some(format!("{path}?per_page=100"));
        while let Some(path) = next
            && pages.len() < MOST_PAGES
        {
            let page = self.page(&path).await?;
            pages.push(page.items);
            next = page.next;
        }
        Ok(pages)
    }

    /// The items of all pages together.
    pub async fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.all_pages(path).await?;
        Ok(pages.into_iter().flatten().collect())
    }
}
