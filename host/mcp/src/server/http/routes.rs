//! Takes each request through the checks that apply to it, and hands it to its route.

use std::net::SocketAddr;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use serde_json::json;
use toolcrib_core::{CancellationToken, HttpRoutes};

use super::body::{self, RequestBody};
use super::peer::PeerInfo;
use super::response::{self, HttpError, Response};
use super::sign_in::{self, SignIn};
use super::state::HttpState;
use super::{browser_guard, legacy, paths, streamable};
use crate::Flavor;
use crate::server::session::Access;

/// The most bytes in a request to the console or for metrics. The console's is read before its token is looked at.
const MAX_FORWARDED_BODY: usize = 1 << 20;

pub(super) async fn respond(state: &HttpState, request: Request<impl Body<Data = Bytes> + Send + 'static>) -> Response {
    let request = request.map(body::box_body);
    if let Some(response) = answer_health_probe(state, &request) {
        return response;
    }

    let peer = request.extensions().get::<PeerInfo>();
    let peer_address = peer.and_then(|peer| peer.address);
    if let Some(reason) = peer.and_then(|peer| peer.refusal.clone()) {
        body::discard(&mut request.into_body()).await;
        return HttpError::new(StatusCode::FORBIDDEN, reason).into();
    }
    let cors_headers = match browser_guard::check(&state.options, request.method(), request.headers()) {
        Ok(headers) => headers,
        Err(reason) => return HttpError::new(StatusCode::FORBIDDEN, reason).into(),
    };

    // The console's responses get no CORS headers: no other page may read them, whatever is allowed to use MCP.
    if let Some(console) = state.entrance.console.as_deref()
        && paths::is_console(request.uri().path())
    {
        return serve_console(state, console, request, peer_address).await;
    }
    let mut response = authenticate_and_route(state, request, peer_address).await;
    response.headers_mut().extend(cors_headers);
    response
}

/// Answers `request` if it is a liveness or readiness probe. A probe may come under any `Host`, and learns nothing that
/// needs guarding.
fn answer_health_probe(state: &HttpState, request: &Request<RequestBody>) -> Option<Response> {
    let liveness_path = state.options.health_path.as_deref()?;
    let path = request.uri().path();
    if path != liveness_path && path != paths::READY {
        return None;
    }
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Some(response::method_not_allowed("GET, HEAD"));
    }
    if path != liveness_path {
        if state.server.closing.is_cancelled() {
            return Some(health_response(StatusCode::SERVICE_UNAVAILABLE, "stopping"));
        }
        if !state.server.service.is_ready() {
            return Some(health_response(StatusCode::SERVICE_UNAVAILABLE, "loading"));
        }
    }
    Some(health_response(StatusCode::OK, "ok"))
}

fn health_response(status: StatusCode, health: &str) -> Response {
    response::json(status, json!({"status": health}).to_string())
}

/// The console checks its own token. A wrong token is logged and slowed down like any other failed sign-in.
async fn serve_console(
    state: &HttpState,
    console: &dyn HttpRoutes,
    request: Request<RequestBody>,
    peer_address: Option<SocketAddr>,
) -> Response {
    let has_token = request.headers().contains_key(AUTHORIZATION);
    let response = forward(state, console, request).await.unwrap_or_else(Response::from);
    if has_token && response.status() == StatusCode::UNAUTHORIZED {
        state.failed_sign_ins.log_and_delay(peer_address, "this is not the console's token").await;
    }
    response
}

/// Reads the whole request, and lets `routes` answer it.
async fn forward(
    state: &HttpState,
    routes: &dyn HttpRoutes,
    request: Request<RequestBody>,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let bytes = state.body_reader.read_bytes(body, MAX_FORWARDED_BODY).await?;
    let response = routes.respond(Request::from_parts(head, bytes.into())).await;
    Ok(response.map(|body| Full::new(body).boxed_unsync()))
}

async fn authenticate_and_route(
    state: &HttpState,
    request: Request<RequestBody>,
    peer_address: Option<SocketAddr>,
) -> Response {
    if state.options.is_console_only {
        return not_found(paths::CONSOLE).into();
    }
    // A CORS preflight and a request for the OAuth metadata both come before a client has shown a credential.
    if request.method() == Method::OPTIONS {
        return response::empty(StatusCode::NO_CONTENT);
    }
    if let Some(authenticator) = state.entrance.authenticator.as_deref()
        && request.method() == Method::GET
        && request.uri().path().starts_with(paths::OAUTH_METADATA)
    {
        return sign_in::resource_metadata(&state.options, &request, authenticator);
    }

    let (head, mut request_body) = request.into_parts();
    let sign_in = match sign_in::authenticate(state, &head.headers, head.uri.path(), peer_address).await {
        Ok(sign_in) => sign_in,
        Err(refusal) => {
            body::discard(&mut request_body).await;
            return *refusal;
        }
    };
    let toolset = paths::toolset_name(head.uri.path()).map(|name| [name.into_owned()].into());
    let access = Access { identity: sign_in.identity.clone(), toolset };
    route(state, Request::from_parts(head, request_body), access, sign_in).await.unwrap_or_else(Response::from)
}

/// Routes a request whose caller is known.
async fn route(
    state: &HttpState,
    request: Request<RequestBody>,
    access: Access,
    sign_in: SignIn,
) -> Result<Response, HttpError> {
    let uri = request.uri().clone();
    let path = uri.path();

    if let Some(metrics) = state.entrance.metrics.as_deref()
        && paths::is_same(path, paths::METRICS)
    {
        if access.identity.toolsets.is_some() {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "metrics are only for a caller that has all tools"));
        }
        if request.method() != Method::GET {
            return Ok(response::method_not_allowed("GET"));
        }
        return forward(state, metrics, request).await;
    }

    if names_unknown_toolset(state, &access) {
        return Err(HttpError::new(StatusCode::NOT_FOUND, "there is no such toolset"));
    }
    if access.toolset.is_some() || paths::is_same(path, &state.options.path) {
        return match *request.method() {
            Method::POST => streamable::post(state, request, &access, sign_in).await,
            Method::GET => streamable::get(state, request.headers(), &access, sign_in),
            Method::DELETE => streamable::delete(state, request.headers(), &access),
            _ => Ok(response::method_not_allowed("GET, POST, DELETE")),
        };
    }

    let serves_legacy = state.options.flavor == Flavor::Sse;
    if serves_legacy && paths::is_same(path, paths::LEGACY_STREAM) {
        if request.method() != Method::GET {
            return Ok(response::method_not_allowed("GET"));
        }
        return legacy::open_stream(state, access, sign_in);
    }
    if serves_legacy && paths::is_same(path, paths::LEGACY_MESSAGES) {
        if request.method() != Method::POST {
            return Ok(response::method_not_allowed("POST"));
        }
        return legacy::post(state, request, &access, sign_in).await;
    }
    Err(not_found(&state.options.path))
}

/// Whether the request's path names a toolset that its caller does not have.
fn names_unknown_toolset(state: &HttpState, access: &Access) -> bool {
    let Some(names) = &access.toolset else {
        return false;
    };
    let context = state.server.context(access, CancellationToken::new());
    names.iter().any(|name| !state.server.service.has_toolset(name, &context))
}

fn not_found(suggested_path: &str) -> HttpError {
    HttpError::new(StatusCode::NOT_FOUND, format!("there is nothing here; try {suggested_path}"))
}
