//! A session of streamable HTTP: the headers that name it, and finding out that the server has forgotten it.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use tokio::time::timeout;
use toolcrib_core::Body;

use super::http_client::HttpClient;
use crate::Revision;
use crate::client::request_error::RequestError;
use crate::wire::headers::{self, JSON, has_type};
use crate::wire::{random_id, sse};

/// How long the server has to answer the DELETE that ends a session.
const DELETE_TIMEOUT: Duration = Duration::from_secs(1);
/// The statuses with which servers say that they do not know a session. The specification has only 404.
const SESSION_LOSS_STATUSES: [StatusCode; 5] = [
    StatusCode::BAD_REQUEST,
    StatusCode::NOT_FOUND,
    StatusCode::CONFLICT,
    StatusCode::GONE,
    StatusCode::INTERNAL_SERVER_ERROR,
];

/// In a stateless revision, neither `id` nor `revision` is ever used.
pub(super) struct HttpSession {
    http: HttpClient,
    /// The ID that the server gave in its answer to `initialize`, if it gave one.
    pub id: OnceLock<HeaderValue>,
    /// Set once `initialize` has succeeded.
    pub revision: OnceLock<Revision>,
}

impl HttpSession {
    pub fn new(http: HttpClient) -> Self {
        Self { http, id: OnceLock::new(), revision: OnceLock::new() }
    }

    /// The headers for a POST in `revision`.
    pub fn post_headers(&self, revision: Option<Revision>) -> HeaderMap {
        let mut headers = self.session_headers(revision);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers
    }

    pub async fn post(&self, headers: HeaderMap, body: Bytes) -> Result<Response<Body>, RequestError> {
        self.http.fetch(Method::POST, self.http.url(), headers, body).await
    }

    /// Opens a stream of events with a GET. With `last_event_id`, the server resumes the stream that had that event.
    pub async fn open_event_stream(&self, last_event_id: Option<&str>) -> Result<Body, RequestError> {
        let mut headers = self.session_headers(self.revision.get().copied());
        headers.insert(ACCEPT, HeaderValue::from_static(sse::MEDIA_TYPE));
        if let Some(id) = last_event_id
            && let Ok(id) = id.parse::<HeaderValue>()
        {
            headers.insert("last-event-id", id);
        }
        let response = self.http.fetch(Method::GET, self.http.url(), headers, Bytes::new()).await?;
        if !has_type(response.headers(), sse::MEDIA_TYPE) {
            return Err(RequestError::BadAnswer("has no stream".into()));
        }
        Ok(response.into_body())
    }

    /// Tells the server that the session has ended, if there is one.
    pub async fn end(&self) {
        if self.id.get().is_none() {
            return;
        }
        let headers = self.session_headers(self.revision.get().copied());
        let _ = timeout(DELETE_TIMEOUT, self.http.fetch(Method::DELETE, self.http.url(), headers, Bytes::new())).await;
    }

    /// Whether `error` means that the server has forgotten the session.
    ///
    /// Servers say that with many statuses and in any words, and pass on the same statuses from tools that did run. So
    /// a request that is known to be harmless decides: the session is lost if that fails with the same status.
    pub async fn is_lost(&self, error: &RequestError) -> bool {
        let Some(status) = session_loss_status(error) else { return false };
        let probe = format!(r#"{{"jsonrpc":"2.0","id":"probe-{}","method":"tools/list","params":{{}}}}"#, random_id());
        let headers = self.post_headers(self.revision.get().copied());
        match self.post(headers, probe.into()).await {
            Ok(_) => false,
            Err(probe_error) => session_loss_status(&probe_error) == Some(status),
        }
    }

    fn session_headers(&self, revision: Option<Revision>) -> HeaderMap {
        let mut session_headers = HeaderMap::new();
        let is_stateless = revision.is_some_and(Revision::is_stateless);
        if !is_stateless && let Some(id) = self.id.get() {
            session_headers.insert(headers::SESSION, id.clone());
        }
        if let Some(revision) = revision {
            session_headers.insert(headers::REVISION, HeaderValue::from_static(revision.as_str()));
        }
        session_headers
    }
}

/// The HTTP status of `error`, if it is one with which a server might say that it does not know a session.
fn session_loss_status(error: &RequestError) -> Option<StatusCode> {
    if error.is_no_such_method() {
        return None;
    }
    match error {
        RequestError::HttpStatus { status, .. } if SESSION_LOSS_STATUSES.contains(status) => Some(*status),
        RequestError::SignInRequired { challenge: None, .. } => Some(StatusCode::UNAUTHORIZED),
        _ => None,
    }
}
