//! Reads a request's body, in bounded time and memory.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::response::HttpError;
use crate::server::dispatch;
use crate::wire::headers::{JSON, has_type};
use crate::wire::{MAX_MESSAGE, RpcError};

/// The most bytes in all the bodies that are being read.
const MEMORY_BUDGET: usize = 512 << 20;
/// A body takes memory from the budget in blocks of this size. Its first block is free, so that large bodies cannot
/// crowd out the usual ones.
const BLOCK_SIZE: usize = 64 << 10;
/// The fewest bytes a second that a body may come at, after a head start of the stall timeout.
const MIN_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;
/// How long the rest of a refused body is read and dropped.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

/// The body of a request, whichever server has received it.
pub(super) type RequestBody = UnsyncBoxBody<Bytes, ()>;

pub(super) fn box_body(body: impl Body<Data = Bytes> + Send + 'static) -> RequestBody {
    body.map_err(|_| ()).boxed_unsync()
}

/// Reads the bodies of all the requests to one server.
pub(super) struct BodyReader {
    /// How long a body may stall.
    stall_timeout: Duration,
    /// One permit for each byte of the bodies that are being read.
    memory: Semaphore,
}

impl BodyReader {
    pub fn new(stall_timeout: Duration) -> Self {
        Self { stall_timeout, memory: Semaphore::new(MEMORY_BUDGET) }
    }

    /// Reads a body that holds a JSON-RPC message or a batch.
    pub async fn read_json(&self, headers: &HeaderMap, mut body: RequestBody) -> Result<Value, HttpError> {
        // This check also keeps out forms, which a web page may post anywhere without asking.
        if !has_type(headers, JSON) {
            discard(&mut body).await;
            let message = "the Content-Type has to be application/json";
            return Err(HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let bytes = self.read_bytes(body, MAX_MESSAGE).await?;
        dispatch::parse(&bytes).map_err(|unreadable| HttpError::bad_request(&unreadable.id, unreadable.error))
    }

    /// Reads a body of up to `limit` bytes.
    pub async fn read_bytes(&self, mut body: RequestBody, limit: usize) -> Result<Vec<u8>, HttpError> {
        let result = self.read_within_limits(&mut body, limit).await;
        if let Err(error) = &result
            && error.status != StatusCode::REQUEST_TIMEOUT
        {
            discard(&mut body).await;
        }
        result
    }

    async fn read_within_limits(&self, body: &mut RequestBody, limit: usize) -> Result<Vec<u8>, HttpError> {
        let started = Instant::now();
        let mut bytes = Vec::new();
        let mut reserved_blocks = Vec::new();
        loop {
            let least_size = (bytes.len() as u64).saturating_add(body.size_hint().lower());
            if least_size > limit as u64 {
                return Err(HttpError::with_error(StatusCode::PAYLOAD_TOO_LARGE, RpcError::too_large(limit)));
            }
            let chunk = match timeout_at(self.next_deadline(started, bytes.len()), body.frame()).await {
                Ok(None) => return Ok(bytes),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(_))) => return Err(HttpError::new(StatusCode::BAD_REQUEST, "the body broke off")),
                Err(_) => return Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
            };
            bytes.extend_from_slice(&chunk);
            while bytes.len() > BLOCK_SIZE * (reserved_blocks.len() + 1) {
                let Ok(block) = self.memory.try_acquire_many(BLOCK_SIZE as u32) else {
                    return Err(HttpError::overloaded("large requests"));
                };
                reserved_blocks.push(block);
            }
        }
    }

    /// When the next chunk of a body has to have come. A body may neither stall nor fall behind the minimum rate.
    fn next_deadline(&self, started: Instant, bytes_read: usize) -> Instant {
        let due_at_minimum_rate = started + Duration::from_secs_f64(bytes_read as f64 / MIN_BYTES_PER_SECOND);
        Instant::now().min(due_at_minimum_rate) + self.stall_timeout
    }
}

/// Reads and drops the rest of a refused body, for a short time. A client that is still sending when the connection
/// closes never sees why it was refused.
pub(super) async fn discard(body: &mut RequestBody) {
    let read_to_end = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = timeout(DISCARD_TIMEOUT, read_to_end).await;
}
