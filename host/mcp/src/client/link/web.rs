//! HTTP requests to one server: its headers, its token, its redirects and its errors.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use serde_json::Value;
use toolcrib_core::{Body, Egress, EgressError, Secret, redact};
use url::Url;

use crate::client::decode::too_large;
use crate::client::fault::Fault;
use crate::client::oauth::Tokens;
use crate::client::{ClientOptions, Remote};
use crate::wire::sse::{Event, Parser};
use crate::wire::{MAX_MESSAGE, RpcError};

const MAX_REDIRECTS: usize = 3;
/// How long the body of an error may take.
const ERROR_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Web {
    /// It moves if the server redirects it.
    url: Mutex<Url>,
    headers: HeaderMap,
    egress: Arc<dyn Egress>,
    tokens: Option<Arc<Tokens>>,
    options: Arc<ClientOptions>,
}

impl Web {
    pub fn new(
        remote: &Remote,
        egress: Arc<dyn Egress>,
        tokens: Option<Arc<Tokens>>,
        options: Arc<ClientOptions>,
    ) -> Self {
        let mut headers = remote.headers.clone();
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(concat!("toolcrib/", env!("CARGO_PKG_VERSION"))));
        Self { url: Mutex::new(remote.url.clone()), headers, egress, tokens, options }
    }

    pub fn url(&self) -> Url {
        self.url.lock().clone()
    }

    /// `reference` as a URL, if it is on the server's own origin. No other is sent its headers.
    pub fn resolve(base: &Url, reference: &str) -> Result<Url, String> {
        match base.join(reference.trim()) {
            Ok(url) if url.origin() == base.origin() => Ok(url),
            Ok(url) => Err(format!(
                "another origin, {}; if you trust that, make it the `url`",
                url.origin().ascii_serialization()
            )),
            Err(_) => Err("something that is no URL".into()),
        }
    }

    /// Gives a response that is a success. It is sent again only after a status which says that nothing was done.
    pub async fn fetch(
        &self,
        method: Method,
        mut url: Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, Fault> {
        let mut token = if let Some(tokens) = &self.tokens { tokens.current().await? } else { None };
        let (mut may_renew, mut redirects) = (true, 0);
        loop {
            let mut request = Request::new(full(body.clone()));
            *request.method_mut() = method.clone();
            *request.uri_mut() =
                url.as_str().parse().map_err(|_| Fault::Unsent("has a URL that HTTP cannot carry".into()))?;
            let bearer = token.as_ref().and_then(|token| format!("Bearer {}", token.expose()).parse().ok());
            request.headers_mut().extend(self.headers.clone());
            request.headers_mut().extend(headers.clone());
            request.headers_mut().extend(bearer.map(|bearer: HeaderValue| (AUTHORIZATION, bearer)));
            let response = self.egress.send(request).await.map_err(|cause| unanswered(&url, &cause))?;

            let [location, challenge] = [LOCATION, WWW_AUTHENTICATE].map(|name| joined(response.headers(), name));
            let challenge = Some(challenge).filter(|challenge| !challenge.is_empty());
            match (response.status().as_u16(), &self.tokens) {
                (200..=299, _) => return Ok(response),
                (status @ (301 | 302 | 307 | 308), _)
                    if redirects < MAX_REDIRECTS && (status != 302 || method == Method::GET) =>
                {
                    let target =
                        Self::resolve(&url, &location).map_err(|to| Fault::Unsent(format!("redirects to {to}")))?;
                    let mut own = self.url.lock();
                    if *own == url {
                        *own = target.clone();
                    }
                    (url, redirects) = (target, redirects + 1);
                }
                (401, Some(tokens)) if may_renew => {
                    let renewed = tokens.renew(token, challenge.clone()).await?;
                    (token, may_renew) =
                        (Some(renewed.ok_or_else(|| self.sign_in(challenge, "needs you to sign in"))?), false);
                }
                (401, _) if !self.headers.contains_key(AUTHORIZATION) => {
                    return Err(self.sign_in(challenge, "needs you to sign in"));
                }
                (403, Some(tokens)) if let Some(scopes) = tokens.note_wanted_scopes(challenge.as_deref()).await => {
                    return Err(self.sign_in(
                        challenge,
                        &format!("needs more access than it was given ({})", self.options.quote(&scopes)),
                    ));
                }
                _ => return Err(rejection(response, token).await),
            }
        }
    }

    fn sign_in(&self, challenge: Option<String>, what: &str) -> Fault {
        let text =
            format!("{what}: run `toolcrib upstream login {}`, or give it a key in `headers`", self.options.name);
        Fault::SignIn { challenge, text }
    }
}

fn joined(headers: &HeaderMap, name: HeaderName) -> String {
    headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect::<Vec<_>>().join(", ")
}

fn unanswered(url: &Url, cause: &EgressError) -> Fault {
    let origin = url.origin().ascii_serialization();
    match cause {
        EgressError::Other(_) => Fault::Lost(format!("gave no answer at {origin}: {cause}")),
        _ => Fault::Unsent(format!("cannot be reached at {origin}: {cause}")),
    }
}

async fn rejection(response: Response<Body>, token: Option<Secret>) -> Fault {
    let status = response.status();
    let body = tokio::time::timeout(ERROR_WAIT, read_body(response.into_body()))
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default();
    let body = redact(&String::from_utf8_lossy(&body), token.as_slice());
    let error = serde_json::from_str::<Value>(&body)
        .ok()
        .and_then(|mut it| it.get_mut("error").filter(|it| it["code"].is_i64()).map(Value::take));
    // A page says nothing that its status does not.
    let body = if body.trim_start().starts_with('<') { String::new() } else { body };
    Fault::Status { status, body, error: error.filter(|_| status != StatusCode::UNAUTHORIZED).map(RpcError::read) }
}

pub(in crate::client) fn full(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

pub(in crate::client) async fn read_body(mut body: Body) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    while let Some(piece) = next_piece(&mut body).await? {
        bytes.extend_from_slice(&piece);
        if bytes.len() > MAX_MESSAGE {
            return Err(Fault::Unusable(too_large()));
        }
    }
    Ok(bytes)
}

async fn next_piece(body: &mut Body) -> Result<Option<Bytes>, Fault> {
    let frame =
        body.frame().await.transpose().map_err(|cause| Fault::Lost(format!("broke off its answer: {cause}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// The next events of a stream, at least one. `None` once it has ended, well or badly.
pub(super) async fn next_events(body: &mut Option<Body>, parser: &mut Parser) -> Result<Option<Vec<Event>>, Fault> {
    while let Some(open) = body {
        let Ok(Some(piece)) = next_piece(open).await else {
            *body = None;
            return Ok(parser.finish().map(|last| vec![last]));
        };
        let events = parser.feed(&piece).map_err(|_| Fault::Unusable(too_large()))?;
        if !events.is_empty() {
            return Ok(Some(events));
        }
    }
    Ok(None)
}
