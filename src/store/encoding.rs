//! How ids, times and other values are written into columns, which are only ever BIGINT or TEXT.
//! All of this is released, and must not change.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row, any::AnyRow};

use crate::model::{Access, PostId, SourceId};

/// A tracker is a negative source.
pub fn source_column(id: SourceId) -> i64 {
    match id {
        SourceId::Repository(id) => id,
        SourceId::Tracker(hash) => -1 - i64::from(hash),
    }
}

pub fn source_of(column: i64) -> SourceId {
    if column < 0 {
        SourceId::Tracker((-1 - column) as u32)
    } else {
        SourceId::Repository(column)
    }
}

/// The token is installation 0.
pub fn access_column(access: Access) -> i64 {
    match access {
        Access::Token => 0,
        Access::Installation(id) => id,
    }
}

pub fn access_of(column: i64) -> Access {
    if column == 0 {
        Access::Token
    } else {
        Access::Installation(column)
    }
}

/// The body is comment 0.
impl From<PostId> for i64 {
    fn from(post: PostId) -> Self {
        match post {
            PostId::Body => 0,
            PostId::Comment(id) => id,
        }
    }
}

impl From<i64> for PostId {
    fn from(number: i64) -> Self {
        if number == 0 {
            Self::Body
        } else {
            Self::Comment(number)
        }
    }
}

/// Times are in milliseconds.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn time_of(column: i64) -> Timestamp {
    Timestamp::from_millisecond(column).unwrap_or_default()
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// For a row or a column that may be absent.
pub fn from_json_or_default<T: DeserializeOwned + Default>(json: Option<&str>) -> sqlx::Result<T> {
    match json {
        Some(json) => from_json(json),
        None => Ok(T::default()),
    }
}

/// A truth value is stored as 0 or 1.
pub(super) fn flag(row: &AnyRow, column: &str) -> sqlx::Result<bool> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}
