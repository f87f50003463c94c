//! Reading a request's body, in bounded time and memory.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::response::Refused;
use super::routes::Site;
use crate::server::session;
use crate::wire::headers::{JSON, has_type};
use crate::wire::{MAX_MESSAGE, RpcError};

/// The most bytes in all the bodies that are being read.
pub(super) const MAX_READING: usize = 512 << 20;
/// A body up to this size is always read, so that large ones cannot crowd out the usual.
const SMALL: usize = 64 << 10;
/// The fewest bytes a second that a body may come at, after a head start of `read_header_timeout`.
const MIN_RATE: f64 = 16.0 * 1024.0;
/// How long the rest of a body that is refused is read and dropped. A client that is still sending
/// when the connection closes never sees why.
const LINGER: Duration = Duration::from_secs(1);

/// The body of a request, whichever server has received it.
pub(super) type Incoming = UnsyncBoxBody<Bytes, ()>;

impl Site {
    pub async fn read_json(&self, headers: &HeaderMap, mut body: Incoming) -> Result<Value, Refused> {
        // This also keeps out forms, which a page may post anywhere without asking.
        if !has_type(headers, JSON) {
            linger(&mut body).await;
            return Err(Refused::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the Content-Type has to be application/json",
            ));
        }
        let bytes = self.read_whole(body, MAX_MESSAGE).await?;
        session::parse(&bytes).map_err(|(id, error)| Refused::bad(&id, error))
    }

    pub async fn read_whole(&self, mut body: Incoming, limit: usize) -> Result<Vec<u8>, Refused> {
        let read = self.read(&mut body, limit).await;
        if read.as_ref().is_err_and(|refused| refused.status != StatusCode::REQUEST_TIMEOUT) {
            linger(&mut body).await;
        }
        read
    }

    async fn read(&self, body: &mut Incoming, limit: usize) -> Result<Vec<u8>, Refused> {
        let (start, patience) = (Instant::now(), self.options.read_header_timeout);
        let (mut bytes, mut held) = (Vec::new(), Vec::new());
        loop {
            if (bytes.len() as u64).saturating_add(body.size_hint().lower()) > limit as u64 {
                return Err(Refused {
                    status: StatusCode::PAYLOAD_TOO_LARGE,
                    ..Refused::bad(&Value::Null, RpcError::too_large(limit))
                });
            }
            let deadline =
                Instant::now().min(start + Duration::from_secs_f64(bytes.len() as f64 / MIN_RATE)) + patience;
            let piece = match timeout_at(deadline, body.frame()).await {
                Ok(None) => return Ok(bytes),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(_))) => return Err(Refused::new(StatusCode::BAD_REQUEST, "the body broke off")),
                Err(_) => return Err(Refused::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
            };
            bytes.extend_from_slice(&piece);
            while bytes.len() > SMALL * (held.len() + 1) {
                held.push(
                    self.reading.try_acquire_many(SMALL as u32).map_err(|_| Refused::overloaded("large requests"))?,
                );
            }
        }
    }
}

pub(super) async fn linger(body: &mut Incoming) {
    let _ = tokio::time::timeout(LINGER, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
