//! What GitHub's refusals mean for the work at hand.

use http::{HeaderMap, StatusCode};
use jiff::{SignedDuration, Timestamp};

const LONGEST_MESSAGE: usize = 200;
const SECONDARY_LIMIT_WAIT: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it does not exist on GitHub, or these credentials cannot see it")]
    NotFound,
    #[error("it has been deleted")]
    Deleted,
    #[error("it has moved")]
    Moved { location: String },
    #[error("the issue is locked")]
    Locked,
    #[error("the repository is archived")]
    Archived,
    #[error("GitHub's rate limit allows no more requests until {until:.0}")]
    RateLimited { until: Timestamp },
    /// We sent no request, so as to keep within a limit.
    #[error("GitHub's rate limit allows no more requests until {until:.0}")]
    HeldBack { until: Timestamp },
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
        let limit_ends = end_of_limit(headers);
        let is_limited = limit_ends.is_some() || says("rate limit") || says("abuse");
        let rate_limited = Self::RateLimited {
            until: limit_ends.unwrap_or_else(|| Timestamp::now() + SECONDARY_LIMIT_WAIT),
        };
        let message = crate::text::clip(message, LONGEST_MESSAGE);
        match status.as_u16() {
            301 | 302 | 307 | 308 => Self::Moved {
                location: header(headers, "location").unwrap_or_default(),
            },
            401 => Self::Unauthorized(message),
            429 => rate_limited,
            403 if is_limited => rate_limited,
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

/// When the headers say that requests may be sent again, if they tell of a limit.
fn end_of_limit(headers: &HeaderMap) -> Option<Timestamp> {
    if let Some(seconds) = header::<u32>(headers, "retry-after") {
        return Some(Timestamp::now() + SignedDuration::from_secs(seconds.into()));
    }
    if header(headers, "x-ratelimit-remaining") == Some(0) {
        return Timestamp::from_second(header(headers, "x-ratelimit-reset")?).ok();
    }
    None
}

/// Of our requests, octocrab itself judges only the one for an installation's token.
impl From<octocrab::Error> for Error {
    fn from(error: octocrab::Error) -> Self {
        let octocrab::Error::GitHub { source, .. } = error else {
            let cause = anyhow::Error::from(error).root_cause().to_string();
            return Self::Unavailable(cause.lines().next().unwrap_or_default().into());
        };
        match Self::of(
            source.status_code,
            &source.headers.unwrap_or_default(),
            &source.message,
        ) {
            Self::NotFound | Self::Refused { .. } => Self::Unauthorized(format!(
                "the App could not get a token for its installation: {}",
                source.message
            )),
            other => other,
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
