//! Downloads attachments, from GitHub and its storage and from nowhere else.

use std::io::Read;

use futures_util::StreamExt;
use globset::{Glob, GlobSet};
use reqwest::{StatusCode, header, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use tokio_util::io::{StreamReader, SyncIoBridge};
use url::{Origin, Url};

use crate::{
    report::archive::{TIME_LIMIT, download_failed, over_limit},
    settings::GitHubSettings,
};

/// Twice what GitHub lets anyone attach.
const DOWNLOAD_LIMIT: usize = 50 << 20;
const MOST_REDIRECTS: usize = 5;

pub struct Attachments {
    http: reqwest::Client,
    web: Origin,
    api: Origin,
    storage: GlobSet,
}

/// Why a download did not start.
pub enum DownloadError {
    /// Another try may succeed.
    Failed,
    /// For this reason, in the reporter's terms.
    Refused(&'static str),
}

impl Attachments {
    pub fn new(settings: &GitHubSettings) -> anyhow::Result<Self> {
        let api = settings.api_url()?;
        let web = Url::parse(&api.as_str().replacen("://api.", "://", 1))?;
        let hosts = settings
            .attachment_hosts
            .iter()
            .map(|host| Glob::new(host))
            .collect::<Result<Vec<_>, _>>()?;

        let http = reqwest::Client::builder()
            .user_agent("firstlook")
            .redirect(Policy::none())
            .read_timeout(settings.timeout())
            .timeout(TIME_LIMIT);
        Ok(Self {
            http: http.build()?,
            web: web.origin(),
            api: api.origin(),
            storage: GlobSet::new(hosts)?,
        })
    }

    /// Whether a link leads to this GitHub instance.
    pub fn is_ours(&self, url: &Url) -> bool {
        [&self.web, &self.api].contains(&&url.origin()) && url.username().is_empty()
    }

    fn is_storage(&self, url: &Url) -> bool {
        url.scheme() == "https"
            && url.port().is_none()
            && self.storage.is_match(url.host_str().unwrap_or_default())
    }

    /// The download as a reader, for a blocking thread. Only the first request carries the token.
    pub async fn open(
        &self,
        url: &Url,
        mut token: Option<SecretString>,
    ) -> Result<impl Read + Send + use<>, DownloadError> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            if !self.is_ours(&url) && !self.is_storage(&url) {
                return Err(DownloadError::Refused(
                    "it leads to a host that is not allowed",
                ));
            }
            let mut request = self.http.get(url.clone());
            if let Some(token) = token.take() {
                request = request.bearer_auth(token.expose_secret());
            }
            let response = request.send().await.map_err(|_| DownloadError::Failed)?;
            let status = response.status();
            let header = |name| {
                response
                    .headers()
                    .get(name)
                    .and_then(|value| value.to_str().ok())
            };
            // GitHub answers with its sign-in page for a file that we may not see.
            let is_web_page =
                header(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
            if status.is_success() && !is_web_page {
                return Ok(reader(response));
            }
            if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                return Err(DownloadError::Failed);
            }
            if !status.is_redirection() {
                return Err(DownloadError::Refused("it is gone, or private"));
            }
            let location = header(header::LOCATION).and_then(|location| url.join(location).ok());
            url = location.ok_or(DownloadError::Refused("it leads nowhere"))?;
        }
        Err(DownloadError::Refused("it redirects without end"))
    }
}

fn reader(response: reqwest::Response) -> impl Read + Send + use<> {
    let mut received = 0;
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| download_failed())?;
        received += chunk.len();
        if received > DOWNLOAD_LIMIT {
            Err(over_limit("it is over 50 MiB"))
        } else {
            Ok(chunk)
        }
    });
    SyncIoBridge::new(StreamReader::new(Box::pin(chunks)))
}
