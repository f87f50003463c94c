//! Which path leads where.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use serde_json::json;
use tokio::sync::Semaphore;
use toolcrib_core::{CancellationToken, Entrance, HttpRoutes, Service};

use super::body::Incoming;
use super::failed_sign_ins::FailedSignIns;
use super::peer::Origin;
use super::response::{self, Refused, Response};
use super::sessions::Sessions;
use super::sign_in::SignIn;
use super::{HttpOptions, body, gate, legacy, sign_in};
use crate::Flavor;
use crate::server::{Server, Visitor};

pub(super) const READY: &str = "/readyz";
pub(super) const METRICS: &str = "/metrics";
pub(super) const CONSOLE: &str = "/console";
/// The most bytes in a request to the console, which is read before its token is looked at.
const MAX_FORM: usize = 1 << 20;

/// All that a request can reach.
pub(super) struct Site {
    pub server: Arc<Server>,
    pub options: HttpOptions,
    pub entrance: Entrance,
    pub sessions: Sessions,
    pub failed_sign_ins: FailedSignIns,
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

pub(super) fn is_console(path: &str) -> bool {
    path.strip_prefix(CONSOLE).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Site {
    pub fn new(service: Arc<dyn Service>, options: HttpOptions) -> Arc<Self> {
        let (entrance, sessions) = (service.entrance(), Sessions::new(options.max_sessions, options.session_timeout));
        let server = Server::new(service, options.toolset.clone(), !options.stateless);
        Arc::new(Self {
            server,
            options,
            entrance,
            sessions,
            failed_sign_ins: FailedSignIns::default(),
            reading: Semaphore::new(body::MAX_READING),
        })
    }

    pub async fn respond(&self, request: Request<impl Body<Data = Bytes> + Send + 'static>) -> Response {
        let request = request.map(|body| body.map_err(drop).boxed_unsync());
        if let Some(health) = self.health(&request) {
            return health;
        }
        let origin = request.extensions().get::<Origin>();
        let from = origin.and_then(|origin| origin.address);
        if let Some(why) = origin.and_then(|origin| origin.refusal.clone()) {
            body::linger(&mut request.into_body()).await;
            return Refused::new(StatusCode::FORBIDDEN, why).into();
        }
        let cors = match gate::admit(&self.options, request.method(), request.headers()) {
            Ok(cors) => cors,
            Err(why) => return Refused::new(StatusCode::FORBIDDEN, why).into(),
        };
        // No other page may read its answers, whatever is allowed to use MCP.
        if let Some(console) = self.entrance.console.as_deref().filter(|_| is_console(request.uri().path())) {
            let has_token = request.headers().contains_key(AUTHORIZATION);
            let response = self.show(console, request).await.unwrap_or_else(Response::from);
            if has_token && response.status() == StatusCode::UNAUTHORIZED {
                self.failed_sign_ins.report(from, "this is not the console's token").await;
            }
            return response;
        }
        let mut response = self.admit(request, from).await;
        response.headers_mut().extend(cors);
        response
    }

    async fn admit(&self, request: Request<Incoming>, from: Option<SocketAddr>) -> Response {
        let (method, path) = (request.method(), request.uri().path());
        match self.entrance.authenticator.as_deref() {
            _ if self.options.is_console_only => return nothing_here(CONSOLE).into(),
            _ if method == Method::OPTIONS => return response::empty(StatusCode::NO_CONTENT),
            Some(authenticator) if method == Method::GET && path.starts_with(sign_in::METADATA) => {
                return self.metadata(&request, authenticator);
            }
            _ => {}
        }
        let toolset = toolset_of(path).map(|name| [name.into_owned()].into());
        let (head, mut body) = request.into_parts();
        match self.identify(&head.headers, head.uri.path(), from).await {
            Ok(sign_in) => {
                let visitor = Visitor { identity: sign_in.identity.clone(), toolset };
                let routed = self.route(Request::from_parts(head, body), visitor, sign_in).await;
                routed.unwrap_or_else(Response::from)
            }
            Err(refusal) => {
                body::linger(&mut body).await;
                *refusal
            }
        }
    }

    async fn show(&self, pages: &dyn HttpRoutes, request: Request<Incoming>) -> Result<Response, Refused> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, self.read_whole(body, MAX_FORM).await?.into());
        Ok(pages.respond(request).await.map(|body| Full::new(body).boxed_unsync()))
    }

    async fn route(&self, request: Request<Incoming>, visitor: Visitor, sign_in: SignIn) -> Result<Response, Refused> {
        let uri = request.uri().clone();
        let is = |route: &str| uri.path().trim_end_matches('/') == route.trim_end_matches('/');
        let has_legacy = self.options.flavor == Flavor::Sse;
        let is_streamable = visitor.toolset.is_some() || is(&self.options.path);
        let exists = |name: &String| {
            self.server.service.has_toolset(name, &self.server.context(CancellationToken::new(), &visitor))
        };
        if let Some(metrics) = self.entrance.metrics.as_deref().filter(|_| is(METRICS)) {
            return match visitor.identity.toolsets {
                Some(_) => Err(Refused::new(StatusCode::FORBIDDEN, "metrics are only for a caller that has all tools")),
                None if request.method() == Method::GET => self.show(metrics, request).await,
                None => Ok(response::only("GET")),
            };
        }
        match *request.method() {
            _ if !visitor.toolset.iter().flat_map(|names| &**names).all(exists) => {
                Err(Refused::new(StatusCode::NOT_FOUND, "there is no such toolset"))
            }
            Method::POST if is_streamable => self.post(request, &visitor, sign_in).await,
            Method::GET if is_streamable => self.get(request.headers(), &visitor, sign_in),
            Method::DELETE if is_streamable => self.delete(request.headers(), &visitor),
            _ if is_streamable => Ok(response::only("GET, POST, DELETE")),
            Method::GET if has_legacy && is(legacy::STREAM) => self.open_legacy(visitor, sign_in),
            _ if has_legacy && is(legacy::STREAM) => Ok(response::only("GET")),
            Method::POST if has_legacy && is(legacy::MESSAGES) => self.post_legacy(request, &visitor, sign_in).await,
            _ if has_legacy && is(legacy::MESSAGES) => Ok(response::only("POST")),
            _ => Err(nothing_here(&self.options.path)),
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
        Some(response::json(status, json!({"status": word}).to_string()))
    }
}

fn nothing_here(elsewhere: &str) -> Refused {
    Refused::new(StatusCode::NOT_FOUND, format!("there is nothing here; try {elsewhere}"))
}
