//! Setting up rmcp's OAuth client: finding the authorization server, and sending its requests through an [`Egress`].

use std::sync::Arc;
use std::time::Duration;

use http::header::LOCATION;
use http::response::Parts;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, InMemoryCredentialStore, OAuthHttpClient, OAuthHttpClientError,
    OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{Egress, EgressError};
use url::Url;

use crate::client::body::{body_from, read_body};

/// How long one request to an authorization server may take.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 3;

/// Gives a manager that has found the authorization server of `resource`, and the store that the manager writes to.
/// `challenge` is the resource's `WWW-Authenticate` header.
pub(super) async fn discover(
    resource: &Url,
    egress: Arc<dyn Egress>,
    challenge: Option<&str>,
) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
    let http_client = Arc::new(EgressHttpClient { egress });
    let mut manager = AuthorizationManager::new_with_oauth_http_client(resource.clone(), http_client).await?;
    let store = InMemoryCredentialStore::new();
    manager.set_credential_store(store.clone());
    let found = manager.resolve_metadata_from_challenge(challenge).await?;
    manager.set_metadata(found.metadata);
    Ok((manager, store))
}

/// Sends rmcp's requests by the same way as all others, with the same proxies and root certificates.
struct EgressHttpClient {
    egress: Arc<dyn Egress>,
}

impl OAuthHttpClient for EgressHttpClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { timeout(REQUEST_TIMEOUT, self.send(request)).await? })
    }
}

impl EgressHttpClient {
    async fn send(&self, oauth_request: OAuthHttpRequest) -> Result<http::Response<Vec<u8>>, OAuthHttpClientError> {
        let OAuthHttpRequest { mut request, redirect_policy, .. } = oauth_request;
        let mut redirects_left = if redirect_policy == OAuthHttpRedirectPolicy::Follow { MAX_REDIRECTS } else { 0 };
        loop {
            let outgoing = request.clone().map(|body| body_from(body.into()));
            let response = self.egress.send(outgoing).await.map_err(describe_egress_error)?;
            let (head, body) = response.into_parts();
            let url = Url::parse(&request.uri().to_string())?;
            if redirects_left > 0
                && let Some(target) = same_origin_redirect(&url, &head)
            {
                *request.uri_mut() = target.as_str().parse()?;
                redirects_left -= 1;
                continue;
            }
            let bytes = read_body(body).await.map_err(|_| "the answer was cut off or too large")?;
            let bytes = mend_expires_in(&bytes).unwrap_or(bytes);
            return Ok(http::Response::from_parts(head, bytes));
        }
    }
}

fn describe_egress_error(error: EgressError) -> String {
    match error {
        EgressError::NotGranted { origin } => format!("{origin} is not reached over HTTPS"),
        other => other.to_string(),
    }
}

/// Where the response to a request for `url` redirects to, unless that is on another origin.
fn same_origin_redirect(url: &Url, response: &Parts) -> Option<Url> {
    if !response.status.is_redirection() {
        return None;
    }
    let location = response.headers.get(LOCATION)?.to_str().ok()?;
    let target = url.join(location).ok()?;
    if target.origin() != url.origin() {
        return None;
    }
    Some(target)
}

/// Some authorization servers write `expires_in` as a string. Gives such a body with a number there, and `None` for
/// any other.
fn mend_expires_in(body: &[u8]) -> Option<Vec<u8>> {
    let mut answer: Value = serde_json::from_slice(body).ok()?;
    let seconds: u64 = answer["expires_in"].as_str()?.parse().ok()?;
    answer["expires_in"] = seconds.into();
    Some(answer.to_string().into_bytes())
}
