//! Which path leads where.

use std::borrow::Cow;
use std::sync::Arc;

use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use serde_json::json;
use tokio::sync::Semaphore;
use toolcrib_core::CancellationToken;

use super::response::{self, Refused, Response};
use super::sessions::Sessions;
use super::{HttpOptions, body, gate, legacy};
use crate::Flavor;
use crate::server::Server;

pub(super) const READY: &str = "/readyz";

/// All that a request can reach.
pub(super) struct Site {
    pub server: Arc<Server>,
    pub options: HttpOptions,
    pub sessions: Sessions,
    /// One permit for each byte of the bodies that are being read.
    pub reading: Semaphore,
}

pub(super) fn is_path(text: &str) -> bool {
    text.starts_with('/') && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"?#".contains(&byte))
}

/// The name in a path like `/toolsets/NAME/mcp`.
pub(super) fn toolset_of(path: &str) -> Option<Cow<'_, str>> {
    let name = path.trim_end_matches('/').strip_prefix("/toolsets/")?.strip_suffix("/mcp")?;
    Some(percent_encoding::percent_decode_str(name).decode_utf8_lossy())
}

impl Site {
    pub fn new(server: Arc<Server>, options: HttpOptions) -> Self {
        let sessions = Sessions::new(options.max_sessions, options.session_timeout);
        Self { server, options, sessions, reading: Semaphore::new(body::MAX_READING) }
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response {
        if let Some(health) = self.health(&request) {
            return health;
        }
        let cors = match gate::admit(&self.options, request.method(), request.headers()) {
            Ok(cors) => cors,
            Err(why) => return Refused::new(StatusCode::FORBIDDEN, why).into(),
        };
        let mut response = self.route(request).await.unwrap_or_else(Response::from);
        response.headers_mut().extend(cors);
        response
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Response, Refused> {
        let is = |route: &str| request.uri().path().trim_end_matches('/') == route.trim_end_matches('/');
        let has_legacy = self.options.flavor == Flavor::Sse;
        let toolset = toolset_of(request.uri().path()).map(Cow::into_owned);
        let (toolset, is_streamable) = (toolset.as_deref(), toolset.is_some() || is(&self.options.path));
        let exists = |name| self.server.service.has_toolset(name, &self.server.context(CancellationToken::new(), None));
        match *request.method() {
            Method::OPTIONS => Ok(response::empty(StatusCode::NO_CONTENT)),
            _ if !toolset.is_none_or(exists) => Err(Refused::new(StatusCode::NOT_FOUND, "there is no such toolset")),
            Method::POST if is_streamable => self.post(request, toolset).await,
            Method::GET if is_streamable => self.get(request.headers(), toolset),
            Method::DELETE if is_streamable => self.delete(request.headers(), toolset),
            _ if is_streamable => Ok(response::only("GET, POST, DELETE")),
            Method::GET if has_legacy && is(legacy::STREAM) => self.open_legacy(),
            _ if has_legacy && is(legacy::STREAM) => Ok(response::only("GET")),
            Method::POST if has_legacy && is(legacy::MESSAGES) => self.post_legacy(request).await,
            _ if has_legacy && is(legacy::MESSAGES) => Ok(response::only("POST")),
            _ => Err(Refused::new(
                StatusCode::NOT_FOUND,
                format!("there is nothing here; MCP is at {}", self.options.path),
            )),
        }
    }

    /// A probe may come under any name, and learns nothing that needs guarding.
    fn health(&self, request: &Request<Incoming>) -> Option<Response> {
        let (path, live) = (request.uri().path(), self.options.health_path.as_ref()?);
        let (status, word) = match path {
            _ if path != live && path != READY => return None,
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => return Some(response::only("GET, HEAD")),
            _ if path == live => (StatusCode::OK, "ok"),
            _ if self.server.closing.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
            _ if !self.server.service.is_ready() => (StatusCode::SERVICE_UNAVAILABLE, "loading"),
            _ => (StatusCode::OK, "ok"),
        };
        Some(response::json(status, json!({"status": word}).to_string().into()))
    }
}
