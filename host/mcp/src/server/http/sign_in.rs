//! The server as an OAuth resource server: whose request this is, and where a client gets a token.

use std::net::SocketAddr;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use serde_json::{Value, json};
use toolcrib_core::{Authenticator, Identity, Rejection, Secret};

use super::body::RequestBody;
use super::options::HttpOptions;
use super::paths;
use super::response::{self, HttpError, Response};
use super::state::HttpState;
use crate::server::answer::{Answer, PendingAnswer};
use crate::wire::RpcError;

/// The credential that a request was let in with. What the request has begun lasts only as long as that is good.
#[derive(Clone, Default)]
pub(super) struct SignIn {
    pub identity: Identity,
    /// There is no credential if the server asks for none.
    credential: Option<Credential>,
}

#[derive(Clone)]
struct Credential {
    secret: Secret,
    authenticator: Arc<dyn Authenticator>,
}

impl SignIn {
    /// Waits until the key has been removed, the token has expired, or its holder's rights have changed.
    pub async fn withdrawn(self) {
        match &self.credential {
            Some(Credential { secret, authenticator }) => {
                authenticator.withdrawn(secret.expose(), &self.identity).await
            }
            None => std::future::pending().await,
        }
    }

    /// Waits for the answer to the request `id`. If the credential is withdrawn first, the request is stopped, and the
    /// answer is an error.
    pub async fn answer_unless_withdrawn(self, id: Value, pending: PendingAnswer) -> Option<Answer> {
        tokio::select! {
            biased;
            answer = pending => answer,
            () = self.withdrawn() => {
                let message = "the request was stopped, since its key or token is no longer good; sign in again";
                Some(Answer::new(&id, &Err(RpcError::new(RpcError::INTERNAL, message))))
            }
        }
    }
}

/// Finds out who sends a request to `path`. The error is the whole response that refuses the request.
pub(super) async fn authenticate(
    state: &HttpState,
    headers: &HeaderMap,
    path: &str,
    peer_address: Option<SocketAddr>,
) -> Result<SignIn, Box<Response>> {
    let Some(authenticator) = &state.entrance.authenticator else {
        return Ok(SignIn::default());
    };
    let Some(token) = bearer_token(headers) else {
        let challenge = bearer_challenge(&state.options, headers, path);
        return Err(Box::new(unauthorized("send a key or a token as `Authorization: Bearer …`", challenge)));
    };
    let reason = match authenticator.authenticate(token).await {
        Ok(identity) => {
            let credential = Credential { secret: Secret::new(token), authenticator: authenticator.clone() };
            return Ok(SignIn { identity, credential: Some(credential) });
        }
        Err(Rejection::Unavailable(reason)) => {
            return Err(Box::new(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, reason).into()));
        }
        Err(Rejection::Invalid(reason)) => reason,
        Err(_) => "the credential is not accepted",
    };
    state.failed_sign_ins.log_and_delay(peer_address, reason).await;
    let challenge = bearer_challenge(&state.options, headers, path);
    let challenge = format!(r#"{challenge}, error="invalid_token", error_description="{reason}""#);
    Err(Box::new(unauthorized(reason, challenge)))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let value = values.next()?;
    // Of two `Authorization` headers neither counts, since a proxy may have gone by the other.
    if values.next().is_some() {
        return None;
    }
    let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(token.trim())
}

/// The value of `WWW-Authenticate` that tells a client where the metadata of the resource at `path` is.
fn bearer_challenge(options: &HttpOptions, headers: &HeaderMap, path: &str) -> String {
    let is_separate_resource = paths::toolset_name(path).is_some() || path == paths::LEGACY_STREAM;
    let resource_path = if is_separate_resource { path } else { options.path.as_str() };
    // A quote or a backslash would break out of the quoted string.
    let resource_path = resource_path.replace(['"', '\\'], "");
    let origin = public_origin(options, headers);
    format!(r#"Bearer resource_metadata="{origin}{}{resource_path}""#, paths::OAUTH_METADATA)
}

fn unauthorized(reason: &str, challenge: String) -> Response {
    let mut response = Response::from(HttpError::new(StatusCode::UNAUTHORIZED, reason));
    let challenge = HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"));
    response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    response
}

/// Answers with the protected resource metadata of RFC 9728. Any path gets an answer, so that the answer does not show
/// which toolsets there are.
pub(super) fn resource_metadata(
    options: &HttpOptions,
    request: &Request<RequestBody>,
    authenticator: &dyn Authenticator,
) -> Response {
    let resource_path = request.uri().path().strip_prefix(paths::OAUTH_METADATA).unwrap_or_default();
    // A path that is empty or a lone slash stands for the streamable endpoint.
    let is_main_endpoint = resource_path.len() <= 1 || resource_path == options.path;
    let resource = if !is_main_endpoint {
        public_origin(options, request.headers()) + resource_path
    } else if let Some(public_url) = &options.public_url {
        public_url.clone()
    } else {
        public_origin(options, request.headers()) + options.path.as_str()
    };

    let mut metadata = json!({"resource": resource, "bearer_methods_supported": ["header"]});
    if let Some(issuer) = authenticator.issuer() {
        metadata["authorization_servers"] = json!([issuer]);
    }
    response::json(StatusCode::OK, metadata.to_string())
}

/// The server's origin as the client knows it. `Host` can be trusted here, since `browser_guard` has checked it.
fn public_origin(options: &HttpOptions, headers: &HeaderMap) -> String {
    if let Some(url) = options.parsed_public_url() {
        return url.origin().ascii_serialization();
    }
    let is_behind_tls_proxy = headers.get("x-forwarded-proto").is_some_and(|protocol| protocol == "https");
    let scheme = if options.tls.is_some() || is_behind_tls_proxy { "https" } else { "http" };
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    format!("{scheme}://{host}")
}
