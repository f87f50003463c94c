//! Builds each kind of HTTP response: empty, JSON, an event stream, or an error.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use serde_json::Value;
use toolcrib_core::{Backlog, Unsent};

use crate::wire::{RpcError, encode, headers, sse};

/// How long a stream may be quiet. Writing to a stream is also how a client that has vanished is found out.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// The system takes an answer of this size at once, whether or not its client reads.
const FITS_IN_SOCKET_BUFFER: usize = 16 << 10;
/// How long a client is told to wait when the server is unavailable.
const RETRY_AFTER_SECONDS: u32 = 1;

pub(super) type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// The refusal of a request: a status, and a JSON-RPC error for the body that says why.
pub(super) struct HttpError {
    pub status: StatusCode,
    error: RpcError,
    /// The JSON-RPC ID of the request, or null if it is not known.
    id: Box<Value>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::with_error(status, RpcError::invalid_request(message))
    }

    pub fn with_error(status: StatusCode, error: RpcError) -> Self {
        Self { status, error, id: Box::default() }
    }

    pub fn bad_request(id: &Value, error: RpcError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, error, id: Box::new(id.clone()) }
    }

    /// The server has too many `things`, such as "sessions".
    pub fn overloaded(things: &str) -> Self {
        let message = format!("the server has as many {things} as it may; try again shortly");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<HttpError> for Response {
    fn from(HttpError { status, error, id }: HttpError) -> Self {
        let mut response = json(status, encode::response(&id, &Err(error)));
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(RETRY_AFTER_SECONDS));
        }
        response
    }
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn json(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let body: Bytes = body.into();
    let mut response = Response::new(Full::new(body).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    response
}

/// Refuses a request to a route that takes only `allowed_methods`.
pub(super) fn method_not_allowed(allowed_methods: &'static str) -> Response {
    let error = HttpError::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes only {allowed_methods}"));
    let mut response = Response::from(error);
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed_methods));
    response
}

/// Responds with an event stream that has all its events already.
pub(super) fn complete_event_stream(events: Bytes) -> Response {
    with_event_stream_headers(Full::new(events).boxed_unsync())
}

/// Responds with an event stream that lasts as long as `events`, which is dropped when the client goes.
pub(super) fn event_stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let frames = stream::unfold(events.boxed(), async |mut events| {
        let event = match tokio::time::timeout(KEEP_ALIVE_INTERVAL, events.next()).await {
            Ok(next) => next?,
            Err(_) => sse::KEEP_ALIVE,
        };
        Some((Ok(Frame::data(event)), events))
    });
    with_event_stream_headers(StreamBody::new(frames).boxed_unsync())
}

fn with_event_stream_headers(body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // Without this header, nginx holds events back.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// Counts `answer` in `backlog` until the connection has written it or has closed.
pub(super) fn count_until_written(answer: Bytes, backlog: &Backlog) -> Bytes {
    if answer.len() <= FITS_IN_SOCKET_BUFFER {
        return answer;
    }
    let unsent = backlog.add(answer.len());
    Bytes::from_owner(CountedBytes { bytes: answer, _unsent: unsent })
}

struct CountedBytes {
    bytes: Bytes,
    _unsent: Unsent,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
