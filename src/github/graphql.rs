//! The few things that only GraphQL tells. firstlook carries on without them where it does not answer.

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::error::{Error, Result};
use crate::{
    model::{BodyEdit, Closing},
    settings::GitHubSettings,
};

/// octocrab would put the REST prefix of an Enterprise Server before the path, so this has a client of its own.
pub(super) struct GraphQl {
    http: reqwest::Client,
    url: Url,
}

impl GraphQl {
    pub fn new(settings: &GitHubSettings) -> anyhow::Result<Self> {
        let mut url = settings.api_url()?;
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/v3")
            .to_owned();
        url.set_path(&format!("{base}/graphql"));
        Ok(Self {
            http: super::http_client(settings)?,
            url,
        })
    }
    /// The query's `data`, which is null where GraphQL is not offered to us. It fails if another try may be answered.
    async fn query(&self, token: &SecretString, query: &str, variables: Value) -> Result<Value> {
        let request = self
            .http
            .post(self.url.clone())
            .bearer_auth(token.expose_secret().trim())
            .json(&json!({ "query": query, "variables": variables }));
        let response = request
            .send()
            .await
            .map_err(|error| Error::Unavailable(error.without_url().to_string()))?;
        if let error @ (Error::Unavailable(_) | Error::RateLimited { .. }) =
            Error::of(response.status(), response.headers(), "")
        {
            return Err(error);
        }
        let mut answer: Value = response.json().await.unwrap_or_default();
        if answer["errors"][0]["type"] == "RATE_LIMITED" {
            return Err(Error::Unavailable("GraphQL's rate limit is used up".into()));
        }
        Ok(answer.get_mut("data").map(Value::take).unwrap_or_default())
    }

    /// The login that a token writes as.
    pub async fn viewer(&self, token: &SecretString) -> Result<Option<String>> {
        let data = self
            .query(token, "query { viewer { login } }", json!({}))
            .await?;
        Ok(data["viewer"]["login"].as_str().map(String::from))
    }

    /// What closed an issue. It is empty where GraphQL is not offered to us.
    pub async fn closing(
        &self,
        token: &SecretString,
        repository: &str,
        number: i64,
    ) -> Result<Closing> {
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) {
            repository(owner: $owner, name: $name) { issue(number: $number) {
                duplicateOf { number repository { nameWithOwner } }
                timelineItems(last: 1, itemTypes: [CLOSED_EVENT]) { nodes { ... on ClosedEvent {
                    closer { ... on PullRequest { number repository { nameWithOwner } } }
                } } }
            } }
        }";
        let data = self
            .query(token, QUERY, issue_variables(repository, number))
            .await?;
        let issue = &data["repository"]["issue"];
        // Another repository may be private.
        let own_number = |other: &Value| {
            let name = other["repository"]["nameWithOwner"].as_str()?;
            other["number"]
                .as_i64()
                .filter(|_| name.eq_ignore_ascii_case(repository))
        };
        Ok(Closing {
            closed_at: None,
            pull: own_number(&issue["timelineItems"]["nodes"][0]["closer"]),
            duplicate_of: own_number(&issue["duplicateOf"]),
        })
    }

    pub async fn body_edit(&self, token: &SecretString, repository: &str, number: i64) -> BodyEdit {
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) {
            repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt editor { login } } }
        }";
        let data = self
            .query(token, QUERY, issue_variables(repository, number))
            .await
            .unwrap_or_default();
        let issue = &data["repository"]["issue"];
        let Some(edited_at) = issue.get("lastEditedAt") else {
            return BodyEdit::Unknown;
        };
        match edited_at.as_str().map(str::parse::<Timestamp>) {
            Some(Ok(at)) => BodyEdit::By {
                login: issue["editor"]["login"].as_str().unwrap_or_default().into(),
                at,
            },
            Some(Err(_)) => BodyEdit::Unknown,
            None => BodyEdit::Never,
        }
    }
}

fn issue_variables(repository: &str, number: i64) -> Value {
    let (owner, name) = repository.split_once('/').unwrap_or_default();
    json!({ "owner": owner, "name": name, "number": number })
}
