//! The kinds of response.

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

/// How long a stream may be quiet. Writing to it is also how a client that has vanished is found out.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The system takes an answer of this size at once, whether or not its client reads.
const FITS_IN_A_SOCKET: usize = 16 << 10;

pub(super) type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A request that gets no further, and the JSON-RPC error that says why.
pub(super) struct Refused {
    pub status: StatusCode,
    pub error: RpcError,
    pub id: Box<Value>,
}

impl Refused {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, error: RpcError::invalid_request(why), id: Box::default() }
    }

    pub fn bad(id: &Value, error: RpcError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, error, id: Box::new(id.clone()) }
    }

    /// There are too many of `what`.
    pub fn overloaded(what: &str) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the server has as many {what} as it may; try again shortly"),
        )
    }
}

impl From<Refused> for Response {
    fn from(Refused { status, error, id }: Refused) -> Self {
        let mut response = json(status, encode::response(&id, &Err(error)));
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, 1.into());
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
    let mut response = empty(status).map(|_| Full::new(body.into()).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    response
}

/// `answer`, counted in `backlog` until the connection has written it or has closed.
pub(super) fn counted(answer: Bytes, backlog: &Backlog) -> Bytes {
    struct Counted {
        answer: Bytes,
        _unsent: Unsent,
    }

    impl AsRef<[u8]> for Counted {
        fn as_ref(&self) -> &[u8] {
            &self.answer
        }
    }

    if answer.len() <= FITS_IN_A_SOCKET {
        return answer;
    }
    Bytes::from_owner(Counted { _unsent: backlog.add(answer.len()), answer })
}

/// For a method other than `methods`.
pub(super) fn only(methods: &'static str) -> Response {
    let mut response =
        Response::from(Refused::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes only {methods}")));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(methods));
    response
}

pub(super) fn event(message: Vec<u8>) -> Bytes {
    sse::encode("message", &message)
}

/// A stream that has all its events already.
pub(super) fn events(all: Bytes) -> Response {
    as_stream(Full::new(all).boxed_unsync())
}

/// A stream that lasts as long as `events`, which is dropped when the client goes.
pub(super) fn stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let kept_alive = stream::unfold(events.boxed(), async |mut events| {
        let next = tokio::time::timeout(KEEP_ALIVE, events.next()).await.unwrap_or(Some(sse::KEEP_ALIVE))?;
        Some((Ok(Frame::data(next)), events))
    });
    as_stream(StreamBody::new(kept_alive).boxed_unsync())
}

fn as_stream(body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // Or nginx holds events back.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
