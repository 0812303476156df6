//! Requests, with octocrab for credentials and transport only.
//!
//! Its retries would post a comment twice, its redirects turn a POST into a GET, and its models reject
//! real payloads; so those features are off, and answers are read into our own types.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{
    HeaderMap, Method, Response, StatusCode,
    header::{ETAG, IF_NONE_MATCH},
    request,
};
use http_body_util::BodyExt;
use hyper::body::Bytes;
use itertools::Itertools;
use jiff::Timestamp;
use octocrab::Octocrab;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::regex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{Error, Result, header};

/// A thread's comments, events or a repository's labels: 10,000 at most.
const MOST_PAGES: usize = 100;
const PAGE_SIZE: usize = 100;
const LARGEST_KEPT_ANSWER: usize = 1 << 20;
const UNSAFE_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `text` as one segment of a path, or one value of a query.
pub(super) fn segment(text: &str) -> String {
    utf8_percent_encode(text, UNSAFE_IN_SEGMENT).to_string()
}

fn request_to(path: &str) -> request::Builder {
    http::Request::builder().uri(format!("/{}", path.trim_start_matches('/')))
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
    /// The last answer of each list that is polled, by its path without `since`.
    polled: Arc<Mutex<HashMap<String, PolledAnswer>>>,
}

#[derive(Clone)]
struct PolledAnswer {
    path: String,
    response: Response<Bytes>,
}

pub struct Page<T> {
    pub items: T,
    /// The path and query of the next page.
    pub next: Option<String>,
}

impl<T: DeserializeOwned> Page<T> {
    fn of(response: &Response<Bytes>) -> Result<Self> {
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
        Ok(Self { items, next })
    }
}

/// GitHub's message, with the details that it gives for a 422.
fn refusal_message(body: &[u8]) -> String {
    let refusal: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut parts = vec![refusal["message"].as_str().unwrap_or_default().to_owned()];
    for error in refusal["errors"].as_array().into_iter().flatten() {
        match error["message"].as_str().or(error.as_str()) {
            Some(message) => parts.push(message.into()),
            None => parts.push(
                ["resource", "field", "code"]
                    .iter()
                    .filter_map(|key| error[key].as_str())
                    .join(" "),
            ),
        }
    }
    parts.join("; ")
}

/// Whether a list is asked for so often that its last answer is worth keeping.
#[derive(Clone, Copy)]
pub(super) enum Asked {
    Once,
    Often,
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
            polled: Arc::default(),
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
        Page::of(&self.request(request_to(path).method(method), body).await?)
    }

    /// Reads a page, sending the last answer's ETag. If it has not changed, GitHub does not count the request.
    pub async fn poll<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>> {
        let list = path.split("&since=").next().unwrap_or(path);
        let last = self
            .polled
            .lock()
            .expect("never poisoned")
            .get(list)
            .cloned();
        let last = last.filter(|last| last.path == path);
        let mut request = request_to(path);
        if let Some(last) = &last {
            request = request.header(IF_NONE_MATCH, &last.response.headers()[ETAG]);
        }
        let response = self.request(request, None).await?;
        if let Some(last) = last
            && response.status() == StatusCode::NOT_MODIFIED
        {
            return Page::of(&last.response);
        }
        let page: Page<T> = Page::of(&response)?;
        // A full last page can gain a successor without changing.
        let items = serde_json::from_slice::<Vec<IgnoredAny>>(response.body()).unwrap_or_default();
        let may_hide_more = items.len() >= PAGE_SIZE && page.next.is_none();
        if response.headers().contains_key(ETAG)
            && response.body().len() <= LARGEST_KEPT_ANSWER
            && !may_hide_more
        {
            let answer = PolledAnswer {
                path: path.into(),
                response,
            };
            self.polled
                .lock()
                .expect("never poisoned")
                .insert(list.into(), answer);
        }
        Ok(page)
    }

    async fn request(
        &self,
        request: request::Builder,
        body: Option<Value>,
    ) -> Result<Response<Bytes>> {
        let until = self.budget().blocked_until;
        if until > Timestamp::now() {
            return Err(Error::HeldBack { until });
        }
        let Ok(response) = tokio::time::timeout(self.timeout, self.exchange(request, body)).await
        else {
            return Err(Error::Unavailable("it timed out".into()));
        };
        let response = response?;
        self.check(&response)?;
        Ok(response)
    }

    async fn exchange(
        &self,
        request: request::Builder,
        body: Option<Value>,
    ) -> Result<Response<Bytes>> {
        let request = self.crab.build_request(request, body.as_ref())?;
        let (head, body) = self.crab.execute(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }

    /// Notes what an answer says of the budget, and turns a refusal into an error.
    fn check(&self, response: &Response<Bytes>) -> Result<()> {
        let mut budget = self.budget.lock().expect("never poisoned");
        budget.update(response.headers());
        if response.status().is_success() || response.status() == StatusCode::NOT_MODIFIED {
            return Ok(());
        }

        let error = Error::of(
            response.status(),
            response.headers(),
            &refusal_message(response.body()),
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
    pub async fn all_pages<T: DeserializeOwned>(&self, path: &str, asked: Asked) -> Result<Vec<T>> {
        let mut pages = Vec::new();
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut next = Some(format!("{path}{separator}per_page={PAGE_SIZE}"));
        while let Some(path) = next
            && pages.len() < MOST_PAGES
        {
            let page = match asked {
                Asked::Once => self.page(&path).await?,
                Asked::Often => self.poll(&path).await?,
            };
            pages.push(page.items);
            next = page.next;
        }
        Ok(pages)
    }

    /// The items of all pages together.
    pub async fn all<T: DeserializeOwned>(&self, path: &str, asked: Asked) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.all_pages(path, asked).await?;
        Ok(pages.into_iter().flatten().collect())
    }
}
