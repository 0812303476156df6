//! Reads deliveries' bodies within one bound for all, since none can be trusted until it is whole.

use axum::body::Body;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::listener::CLIENT_PATIENCE;
use crate::github::webhook::SIZE_LIMIT;

/// A body of the usual size is always read, so that large uploads cannot shut deliveries out.
const ALWAYS_READ: usize = 256 * 1024;
const SHARED_BYTES: usize = 2 * SIZE_LIMIT;

pub enum BodyError {
    TooLarge,
    /// Other large bodies are being read.
    NoRoom,
    /// It stalled or broke off.
    Incomplete,
}

pub struct BodyReader {
    free_bytes: Semaphore,
}

pub struct ReadBody<'a> {
    pub bytes: Vec<u8>,
    /// Its part of the shared bytes, which is given back with it.
    permits: Vec<SemaphorePermit<'a>>,
}

impl BodyReader {
    pub fn new() -> Self {
        Self {
            free_bytes: Semaphore::new(SHARED_BYTES),
        }
    }

    pub async fn read(&self, body: Body) -> Result<ReadBody<'_>, BodyError> {
        let read = tokio::time::timeout(CLIENT_PATIENCE, self.read_to_end(body)).await;
        read.unwrap_or(Err(BodyError::Incomplete))
    }

    async fn read_to_end(&self, mut body: Body) -> Result<ReadBody<'_>, BodyError> {
        let mut read = ReadBody {
            bytes: Vec::new(),
            permits: Vec::new(),
        };
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| BodyError::Incomplete)?;
            let Some(data) = frame.data_ref() else {
                continue;
            };
            let size = read.bytes.len() + data.len();
            if size > SIZE_LIMIT {
                return Err(BodyError::TooLarge);
            }
            if size > ALWAYS_READ {
                let permit = self.free_bytes.try_acquire_many(data.len() as u32);
                read.permits.push(permit.map_err(|_| BodyError::NoRoom)?);
            }
            read.bytes.extend_from_slice(data);
        }
        Ok(read)
    }
}
