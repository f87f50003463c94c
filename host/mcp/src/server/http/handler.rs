//! toolcrib's HTTP routes as a tower service, for an embedder's own HTTP server.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::HOST;
use http::{HeaderValue, Request};
use http_body::Body;
use tokio_util::sync::DropGuard;
use toolcrib_core::Service;

use super::options::HttpOptions;
use super::response::Response;
use super::routes;
use super::state::HttpState;

/// Answers all that [`Http`](crate::Http) does, as a tower service: mount it in axum, or hand it to hyper.
/// Clones share their sessions, which end when the last is dropped.
#[derive(Clone)]
pub struct Handler {
    state: Arc<HttpState>,
    _end_when_dropped: Arc<DropGuard>,
}

impl Handler {
    /// Makes a handler, which has to be done within a Tokio runtime. The port and the TLS of `options` are left to
    /// whoever listens.
    pub fn new(service: Arc<dyn Service>, options: HttpOptions) -> io::Result<Self> {
        options.check()?;
        let state = HttpState::new(service, options);
        let closed = state.server.closed.clone();
        let sessions = state.sessions.clone();
        tokio::spawn(closed.clone().run_until_cancelled_owned(async move { sessions.sweep_forever().await }));
        Ok(Self { state, _end_when_dropped: Arc::new(closed.drop_guard()) })
    }
}

impl<B: Body<Data = Bytes> + Send + 'static> tower_service::Service<Request<B>> for Handler {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        // In HTTP/2 the host is in the URI, and there may be no `Host` header.
        let host_in_uri =
            request.uri().authority().and_then(|authority| HeaderValue::try_from(authority.as_str()).ok());
        if let Some(host) = host_in_uri {
            request.headers_mut().entry(HOST).or_insert(host);
        }
        let state = self.state.clone();
        Box::pin(async move { Ok(routes::respond(&state, request).await) })
    }
}
