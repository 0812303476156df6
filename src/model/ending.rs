//! How a closed issue ended.

use serde::{Deserialize, Serialize};

use super::CloseReason;

#[derive(Clone, Default)]
pub struct Ending {
    pub reason: Option<CloseReason>,
    /// The number of the pull request that closed it.
    pub pull: Option<i64>,
    /// The id of the maintainer's comment that it was closed with.
    pub answer: Option<i64>,
    /// GitHub has been asked what closed it.
    pub was_looked_up: bool,
}

impl Ending {
    pub fn describe(&self) -> String {
        match (self.pull, self.reason) {
            (_, Some(CloseReason::NotPlanned)) => "closed as not planned".into(),
            (_, Some(CloseReason::Duplicate)) => "closed as a duplicate".into(),
            (Some(pull), _) => format!("fixed by #{pull}"),
            (None, _) => "closed".into(),
        }
    }
}

/// What only GraphQL tells of an issue's closing. Both numbers are in the issue's own repository.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Closing {
    pub closed_at: Option<jiff::Timestamp>,
    pub pull: Option<i64>,
    pub duplicate_of: Option<i64>,
}
