//! The same routes, for somebody else's HTTP server.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
use http::header::HOST;
use http_body::Body;
use tokio_util::sync::DropGuard;
use toolcrib_core::Service;

use super::HttpOptions;
use super::response::Response;
use super::routes::Site;

/// Answers all that [`Http`](super::Http) does, as a tower service: mount it in axum, or hand it to hyper.
/// Clones share their sessions, which end when the last is dropped.
#[derive(Clone)]
pub struct Handler {
    site: Arc<Site>,
    _end_when_dropped: Arc<DropGuard>,
}

impl Handler {
    /// Of `options`, the port and TLS are left to whoever listens. It has to be made within a runtime.
    pub fn new(service: Arc<dyn Service>, options: HttpOptions) -> io::Result<Self> {
        options.check()?;
        let site = Site::new(service, options);
        let (closed, sessions) = (site.server.closed.clone(), site.sessions.clone());
        tokio::spawn(closed.clone().run_until_cancelled_owned(async move { sessions.sweep().await }));
        Ok(Self { site, _end_when_dropped: Arc::new(closed.drop_guard()) })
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
        // HTTP/2 has it in the URI.
        if let Some(host) = request.uri().authority().and_then(|it| it.as_str().try_into().ok()) {
            request.headers_mut().entry(HOST).or_insert(host);
        }
        let site = self.site.clone();
        Box::pin(async move { Ok(site.respond(request).await) })
    }
}
