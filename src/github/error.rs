//! What GitHub's refusals mean for the work at hand.

use http::{HeaderMap, StatusCode};
use jiff::{SignedDuration, Timestamp};

const SECONDARY_LIMIT_WAIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub has no such thing, or these credentials cannot see it")]
    NotFound,
    #[error("it has been deleted")]
    Deleted,
    #[error("it has moved")]
    Moved { location: String },
    #[error("the issue is locked")]
    Locked,
    #[error("the repository is archived")]
    Archived,
    /// `is_ours` when we hold back of our own accord, rather than at GitHub's word.
    #[error("GitHub's rate limit holds until {until:.0}")]
    RateLimited { until: Timestamp, is_ours: bool },
    #[error("GitHub rejected the credentials: {0}")]
    Unauthorized(String),
    #[error("GitHub refused ({status}): {message}")]
    Refused { status: u16, message: String },
    /// A write may have landed all the same.
    #[error("GitHub did not answer properly: {0}")]
    Unavailable(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(super) fn header<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

impl Error {
    /// What was asked for is not at that address, or not for us.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::NotFound | Self::Deleted | Self::Moved { .. })
    }

    /// Locked, archived, forbidden and rate-limited are all 403; only the message and headers tell.
    pub(super) fn of(status: StatusCode, headers: &HeaderMap, message: &str) -> Self {
        let says = |words: &str| message.to_lowercase().contains(words);
        let retry_after = header::<u32>(headers, "retry-after")
            .map(|seconds| Timestamp::now() + SignedDuration::from_secs(seconds.into()));
        let is_spent = header(headers, "x-ratelimit-remaining") == Some(0);
        let reset = header(headers, "x-ratelimit-reset")
            .filter(|_| is_spent)
            .and_then(|second| Timestamp::from_second(second).ok());
        let message = crate::text::clip(message, 200);
        match status.as_u16() {
            301 | 302 | 307 | 308 => Self::Moved {
                location: header(headers, "location").unwrap_or_default(),
            },
            401 => Self::Unauthorized(message),
            code @ (403 | 429)
                if code == 429
                    || retry_after.or(reset).is_some()
                    || says("rate limit")
                    || says("abuse") =>
            {
                Self::RateLimited {
                    until: retry_after
                        .or(reset)
                        .unwrap_or_else(|| Timestamp::now() + SECONDARY_LIMIT_WAIT),
                    is_ours: false,
                }
            }
            403 if says("is locked") => Self::Locked,
            403 if says("archived") => Self::Archived,
            404 => Self::NotFound,
            // A retired API version is 410 too.
            410 if !says("version") => Self::Deleted,
            408 | 500.. => Self::Unavailable(status.to_string()),
            status => Self::Refused { status, message },
        }
    }
}

/// Of our requests, octocrab itself judges only the one for an installation's token.
impl From<octocrab::Error> for Error {
    fn from(error: octocrab::Error) -> Self {
        match error {
            octocrab::Error::GitHub { source, .. } => {
                match Self::of(
                    source.status_code,
                    &source.headers.unwrap_or_default(),
                    &source.message,
                ) {
                    Self::NotFound | Self::Refused { .. } => {
                        Self::Unauthorized(format!("no installation token: {}", source.message))
                    }
                    other => other,
                }
            }
            other => Self::Unavailable(
                anyhow::Error::from(other)
                    .root_cause()
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .into(),
            ),
        }
    }
}

pub trait Optional<T> {
    /// Takes "not found" for an answer.
    fn optional(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(Error::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}
