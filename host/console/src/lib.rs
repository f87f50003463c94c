//! The web console: its page, and the data behind it.
//!
//! It is [`HttpRoutes`] for a server to mount under `/console`. It touches no socket and no file, and reaches
//! tools and sources only through a [`Desk`].

mod activity;
mod api;
mod assets;

use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use toolcrib_core::{Approvals, HttpRoutes, JsonObject, Refusal, Reply, Secret, async_trait};

pub use self::activity::Activity;
use self::api::Fault;

/// On every response. Only our own files load, nothing can be made into markup, and no other page can frame it.
const GUARDS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The server, as its operator sees it.
#[async_trait]
pub trait Desk: Send + Sync {
    /// Its `name` and `version`.
    fn identity(&self) -> Value;

    /// Calls a meta-tool as the console, whether or not agents have it.
    async fn ask(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, Refusal>;

    /// Each source's `name`, `kind`, `namespace`, `state`, `error`, `tools` and `grants`.
    fn sources(&self) -> Vec<Value>;
}

/// The console of one server.
pub struct Console {
    /// Of its token. Hashes are compared in constant time.
    digest: blake3::Hash,
    desk: Arc<dyn Desk>,
    approvals: Arc<dyn Approvals>,
    activity: Arc<Activity>,
    /// Whether even the page, which holds only the sign-in form, has the status of a refusal.
    pub is_behind_sign_in: bool,
}

impl Console {
    /// It gives its data only for `token`.
    pub fn new(token: &Secret, desk: Arc<dyn Desk>, approvals: Arc<dyn Approvals>, activity: Arc<Activity>) -> Self {
        let digest = blake3::hash(token.expose().trim().as_bytes());
        Self { digest, desk, approvals, activity, is_behind_sign_in: false }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let token = headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
        token.is_some_and(|token| blake3::hash(token.trim_ascii()) == self.digest)
    }

    async fn route(&self, request: &Request<Bytes>) -> Result<Response<Bytes>, Fault> {
        let (path, headers) =
            (request.uri().path().strip_prefix("/console").unwrap_or_default().trim_matches('/'), request.headers());
        let Some(path) = path.strip_prefix("api/") else {
            let (media_type, text) =
                assets::named(path).filter(|_| request.method() == Method::GET).ok_or(Fault::absent())?;
            let is_refused = path.is_empty() && self.is_behind_sign_in && !self.has_token(headers);
            return Ok(respond(
                if is_refused { StatusCode::UNAUTHORIZED } else { StatusCode::OK },
                media_type,
                text.into(),
            ));
        };
        if !is_from_own_page(headers) {
            return Err(Fault(StatusCode::FORBIDDEN, "only the console's own page may ask this".into()));
        }
        if !self.has_token(headers) {
            return Err(Fault(StatusCode::UNAUTHORIZED, "this needs the console's own token".into()));
        }
        Ok(respond(StatusCode::OK, "application/json", self.answer(path, request).await?.to_string().into()))
    }
}

/// No cookie is involved, so another site has no token to ride on. This holds even if it has come by one.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|it: &HeaderValue| it.to_str().unwrap_or_default());
    let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST.as_str()));
    text(ORIGIN.as_str()).is_none_or(is_own)
        && text("sec-fetch-site").is_none_or(|it| matches!(it, "same-origin" | "none"))
}

fn respond(status: StatusCode, media_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    headers
        .extend((status == StatusCode::UNAUTHORIZED).then(|| (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))));
    GUARDS.into_iter().for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
    response
}

#[async_trait]
impl HttpRoutes for Console {
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes> {
        self.route(&request).await.unwrap_or_else(|Fault(status, message)| {
            respond(status, "application/json", json!({"error": {"message": message}}).to_string().into())
        })
    }
}
