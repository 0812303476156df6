//! Requests to one tracker's address.

use std::time::Duration;

use reqwest::{StatusCode, redirect::Policy};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct TrackerSite {
    /// Without a closing slash.
    pub base: String,
    http: reqwest::Client,
}

pub(super) struct Answer {
    pub status: StatusCode,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl TrackerSite {
    /// Redirects are not followed, since they could lead to any host.
    pub fn new(url: &str) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent("firstlook")
            .redirect(Policy::none())
            .timeout(TIMEOUT)
            .build()?;
        Ok(Self {
            base: url.trim_end_matches('/').into(),
            http,
        })
    }

    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Answer> {
        let request = self
            .http
            .get(format!("{}/{path}", self.base))
            .query(query)
            .header("accept", "application/json");
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        Ok(Answer {
            status: response.status(),
            json: response.json().await.unwrap_or_default(),
        })
    }
}

/// A JSON value as text, or nothing.
pub(super) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().into()
}
