//! HTTP requests to one server: its headers, its token, its redirects and its errors.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{Body, Egress, EgressError, Secret, redact};
use url::Url;

use crate::client::body::{body_from, read_body};
use crate::client::endpoint::Remote;
use crate::client::oauth::Tokens;
use crate::client::options::ClientOptions;
use crate::client::request_error::RequestError;
use crate::wire::RpcError;

const MAX_REDIRECTS: usize = 3;
/// How long the body of an error may take.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);
const NEEDS_SIGN_IN: &str = "needs you to sign in";

pub(in crate::client) struct HttpClient {
    /// The server's URL, which changes if the server redirects it.
    url: Mutex<Url>,
    /// The headers of every request.
    default_headers: HeaderMap,
    egress: Arc<dyn Egress>,
    tokens: Option<Arc<Tokens>>,
    options: Arc<ClientOptions>,
}

impl HttpClient {
    pub fn new(
        remote: &Remote,
        egress: Arc<dyn Egress>,
        tokens: Option<Arc<Tokens>>,
        options: Arc<ClientOptions>,
    ) -> Self {
        let user_agent = HeaderValue::from_static(concat!("toolcrib/", env!("CARGO_PKG_VERSION")));
        let mut default_headers = remote.headers.clone();
        default_headers.entry(USER_AGENT).or_insert(user_agent);
        Self { url: Mutex::new(remote.url.clone()), default_headers, egress, tokens, options }
    }

    pub fn url(&self) -> Url {
        self.url.lock().clone()
    }

    /// Gives a response that is a success. The request is sent again only after a status which says that nothing was
    /// done: a redirect, or a 401 when the token can be renewed.
    pub async fn fetch(
        &self,
        method: Method,
        mut url: Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, RequestError> {
        let mut token = match &self.tokens {
            Some(tokens) => tokens.current().await?,
            None => None,
        };
        let mut has_renewed = false;
        let mut redirects = 0;
        loop {
            let request = self.build_request(&method, &url, &headers, &body, token.as_ref())?;
            let response = self.egress.send(request).await.map_err(|cause| from_egress_error(&url, &cause))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            if redirects < MAX_REDIRECTS && is_repeatable_redirect(status, &method) {
                url = self.follow_redirect(&url, response.headers())?;
                redirects += 1;
                continue;
            }
            if status == StatusCode::UNAUTHORIZED
                && !has_renewed
                && let Some(tokens) = &self.tokens
            {
                let challenge = authentication_challenge(response.headers());
                token = tokens.renew(token, challenge.clone()).await?;
                if token.is_none() {
                    return Err(self.sign_in_required(challenge, NEEDS_SIGN_IN));
                }
                has_renewed = true;
                continue;
            }
            return Err(self.explain_refusal(response, token).await);
        }
    }

    fn build_request(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: &Bytes,
        token: Option<&Secret>,
    ) -> Result<Request<Body>, RequestError> {
        let Ok(uri) = url.as_str().parse() else {
            return Err(RequestError::NotSent("has a URL that HTTP cannot carry".into()));
        };
        let mut request = Request::new(body_from(body.clone()));
        *request.method_mut() = method.clone();
        *request.uri_mut() = uri;
        request.headers_mut().extend(self.default_headers.clone());
        request.headers_mut().extend(headers.clone());
        if let Some(token) = token
            && let Ok(bearer) = format!("Bearer {}", token.expose()).parse::<HeaderValue>()
        {
            request.headers_mut().append(AUTHORIZATION, bearer);
        }
        Ok(request)
    }

    /// Gives the target of a redirect. If `from` is the server's own URL, later requests go straight to the target.
    fn follow_redirect(&self, from: &Url, response_headers: &HeaderMap) -> Result<Url, RequestError> {
        let location = joined_values(response_headers, LOCATION);
        let target = resolve_on_same_origin(from, &location)
            .map_err(|elsewhere| RequestError::NotSent(format!("redirects to {elsewhere}")))?;
        let mut server_url = self.url.lock();
        if *server_url == *from {
            *server_url = target.clone();
        }
        Ok(target)
    }

    /// Makes an error of a response that is no success. `token` is the one that the request carried.
    async fn explain_refusal(&self, response: Response<Body>, token: Option<Secret>) -> RequestError {
        let status = response.status();
        let challenge = authentication_challenge(response.headers());
        let has_configured_key = self.default_headers.contains_key(AUTHORIZATION);
        if status == StatusCode::UNAUTHORIZED && !has_configured_key {
            return self.sign_in_required(challenge, NEEDS_SIGN_IN);
        }
        if status == StatusCode::FORBIDDEN
            && let Some(tokens) = &self.tokens
            && let Some(scopes) = tokens.record_wanted_scopes(challenge.as_deref()).await
        {
            let problem = format!("needs more access than it was given ({})", self.options.quote(&scopes));
            return self.sign_in_required(challenge, &problem);
        }
        read_status_error(response, token).await
    }

    fn sign_in_required(&self, challenge: Option<String>, problem: &str) -> RequestError {
        let name = &self.options.name;
        let text = format!("{problem}: run `toolcrib upstream login {name}`, or give it a key in `headers`");
        RequestError::SignInRequired { challenge, text }
    }
}

/// Resolves `reference` against `base`, and refuses another origin, since no other may be sent the server's headers.
/// The error says where `reference` leads.
pub(super) fn resolve_on_same_origin(base: &Url, reference: &str) -> Result<Url, String> {
    let Ok(url) = base.join(reference.trim()) else {
        return Err("something that is no URL".into());
    };
    if url.origin() != base.origin() {
        let origin = url.origin().ascii_serialization();
        return Err(format!("another origin, {origin}; if you trust that, make it the `url`"));
    }
    Ok(url)
}

/// Whether `status` says that the same request should be sent to another URL.
fn is_repeatable_redirect(status: StatusCode, method: &Method) -> bool {
    match status {
        StatusCode::MOVED_PERMANENTLY | StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
        // After a POST, a 302 may mean that the request has been carried out.
        StatusCode::FOUND => *method == Method::GET,
        _ => false,
    }
}

fn authentication_challenge(headers: &HeaderMap) -> Option<String> {
    let challenge = joined_values(headers, WWW_AUTHENTICATE);
    if challenge.is_empty() { None } else { Some(challenge) }
}

fn joined_values(headers: &HeaderMap, name: HeaderName) -> String {
    let values: Vec<_> = headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect();
    values.join(", ")
}

fn from_egress_error(url: &Url, cause: &EgressError) -> RequestError {
    let origin = url.origin().ascii_serialization();
    match cause {
        EgressError::Other(_) => RequestError::NoAnswer(format!("gave no answer at {origin}: {cause}")),
        _ => RequestError::NotSent(format!("cannot be reached at {origin}: {cause}")),
    }
}

/// Reads the body of an error, and strikes `token` out of it.
async fn read_status_error(response: Response<Body>, token: Option<Secret>) -> RequestError {
    let status = response.status();
    let bytes = match timeout(ERROR_BODY_TIMEOUT, read_body(response.into_body())).await {
        Ok(Ok(bytes)) => bytes,
        _ => Vec::new(),
    };
    let body = redact(&String::from_utf8_lossy(&bytes), token.as_slice());
    let error = if status == StatusCode::UNAUTHORIZED { None } else { parse_rpc_error(&body) };
    // An HTML page says nothing that its status does not.
    let is_html = body.trim_start().starts_with('<');
    RequestError::HttpStatus { status, body: if is_html { String::new() } else { body }, error }
}

fn parse_rpc_error(body: &str) -> Option<RpcError> {
    let mut message: Value = serde_json::from_str(body).ok()?;
    let error = message.get_mut("error")?.take();
    if !error["code"].is_i64() {
        return None;
    }
    Some(RpcError::from_json(error))
}
