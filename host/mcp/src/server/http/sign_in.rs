//! The server as an OAuth resource server: whose request this is, and where a client gets a token.

use std::net::SocketAddr;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use serde_json::json;
use toolcrib_core::{Authenticator, Identity, Rejection, Secret};
use url::Url;

use super::body::Incoming;
use super::response::{self, Refused, Response};
use super::routes::{Site, toolset_of};

/// The path of a resource's metadata is this, and then the resource's own.
pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";

/// The credential that a request was let in with. What the request has begun lasts only as long as that is good.
#[derive(Clone, Default)]
pub(super) struct SignIn {
    pub identity: Identity,
    /// There is none if the server asks for none.
    credential: Option<(Secret, Arc<dyn Authenticator>)>,
}

impl SignIn {
    /// Waits until the key has been removed, the token has expired, or its holder's rights have changed.
    pub async fn withdrawn(self) {
        match &self.credential {
            Some((credential, authenticator)) => authenticator.withdrawn(credential.expose(), &self.identity).await,
            None => std::future::pending().await,
        }
    }
}

impl Site {
    /// The error is the whole response.
    pub async fn identify(
        &self,
        headers: &HeaderMap,
        path: &str,
        from: Option<SocketAddr>,
    ) -> Result<SignIn, Box<Response>> {
        let Some(authenticator) = &self.entrance.authenticator else { return Ok(SignIn::default()) };
        let (why, is_invalid) = match bearer(headers) {
            None => ("send a key or a token as `Authorization: Bearer …`", false),
            Some(credential) => match authenticator.authenticate(credential).await {
                Ok(identity) => {
                    return Ok(SignIn { identity, credential: Some((Secret::new(credential), authenticator.clone())) });
                }
                Err(Rejection::Unavailable(why)) => {
                    return Err(Box::new(Refused::new(StatusCode::SERVICE_UNAVAILABLE, why).into()));
                }
                Err(Rejection::Invalid(why)) => (why, true),
                Err(_) => ("the credential is not accepted", true),
            },
        };
        let own_path =
            if toolset_of(path).is_some() || path == super::legacy::STREAM { path } else { &self.options.path };
        let mut challenge = format!(
            r#"Bearer resource_metadata="{}{METADATA}{}""#,
            self.origin(headers),
            own_path.replace(['"', '\\'], "")
        );
        if is_invalid {
            self.failed_sign_ins.report(from, why).await;
            challenge += &format!(r#", error="invalid_token", error_description="{why}""#);
        }
        let mut response = Response::from(Refused::new(StatusCode::UNAUTHORIZED, why));
        let challenge = HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"));
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        Err(Box::new(response))
    }

    /// RFC 9728. It does not show which toolsets there are.
    pub fn metadata(&self, request: &Request<Incoming>, authenticator: &dyn Authenticator) -> Response {
        let asked = request.uri().path().strip_prefix(METADATA).filter(|path| path.len() > 1);
        let resource = match (asked.filter(|&path| path != self.options.path), &self.options.public_url) {
            (None, Some(url)) => url.clone(),
            (path, _) => self.origin(request.headers()) + path.unwrap_or(&self.options.path),
        };
        let mut metadata = json!({"resource": resource, "bearer_methods_supported": ["header"]});
        authenticator.issuer().inspect(|issuer| metadata["authorization_servers"] = json!([issuer]));
        response::json(StatusCode::OK, metadata.to_string())
    }

    /// As the client knows it. The gate has checked `Host`.
    fn origin(&self, headers: &HeaderMap) -> String {
        if let Some(url) = self.options.public_url.as_ref().and_then(|url| Url::parse(url).ok()) {
            return url.origin().ascii_serialization();
        }
        let is_secure = self.options.tls.is_some() || headers.get("x-forwarded-proto").is_some_and(|it| it == "https");
        let host = headers.get(HOST).and_then(|it| it.to_str().ok()).unwrap_or_default();
        format!("{}://{host}", if is_secure { "https" } else { "http" })
    }
}

/// Of two, neither counts: a proxy may have gone by the other.
fn bearer(headers: &HeaderMap) -> Option<&str> {
    let mut all = headers.get_all(AUTHORIZATION).iter();
    let (scheme, credential) = all.next().filter(|_| all.next().is_none())?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}
