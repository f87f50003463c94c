//! OAuth for remote servers. rmcp does the discovery, registration and exchanges. Here are the
//! tokens' keeping, and the way to a person's browser and back.

mod login;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use http::header::LOCATION;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, InMemoryCredentialStore, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use toolcrib_core::{Egress, EgressError};
use url::Url;

pub use self::login::Login;
pub(super) use self::tokens::Tokens;
use super::link::{full, read_body};

/// How long one request to an authorization server may take.
const REQUEST_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 3;

/// A manager that has found the authorization server of `resource`, and the store that it writes to.
async fn discover(
    resource: &Url,
    egress: Arc<dyn Egress>,
    challenge: Option<&str>,
) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
    let mut manager =
        AuthorizationManager::new_with_oauth_http_client(resource.clone(), Arc::new(Courier(egress))).await?;
    let store = InMemoryCredentialStore::new();
    manager.set_credential_store(store.clone());
    let found = manager.resolve_metadata_from_challenge(challenge).await?;
    manager.set_metadata(found.metadata);
    Ok((manager, store))
}

/// Carries rmcp's requests by the same way, with the same proxies and roots, as all others.
struct Courier(Arc<dyn Egress>);

impl OAuthHttpClient for Courier {
    fn execute(&self, order: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let OAuthHttpRequest { mut request, redirect_policy, .. } = order;
        let exchange = async move {
            let mut redirects = if redirect_policy == OAuthHttpRedirectPolicy::Follow { MAX_REDIRECTS } else { 0 };
            loop {
                let response =
                    self.0.send(request.clone().map(|body| full(body.into()))).await.map_err(|cause| match cause {
                        EgressError::NotGranted { origin } => format!("{origin} is not reached over HTTPS"),
                        other => other.to_string(),
                    })?;
                let (head, body) = response.into_parts();
                let here = Url::parse(&request.uri().to_string())?;
                let target = head.headers.get(LOCATION).and_then(|it| here.join(it.to_str().ok()?).ok());
                match target.filter(|it| redirects > 0 && head.status.is_redirection() && it.origin() == here.origin())
                {
                    Some(target) => (*request.uri_mut(), redirects) = (target.as_str().parse()?, redirects - 1),
                    None => {
                        return Ok(http::Response::from_parts(
                            head,
                            with_numeric_lifetime(
                                read_body(body).await.map_err(|_| "the answer was cut off or too large")?,
                            ),
                        ));
                    }
                }
            }
        };
        Box::pin(async { tokio::time::timeout(REQUEST_LIMIT, exchange).await? })
    }
}

/// Some authorization servers write `expires_in` as a string.
fn with_numeric_lifetime(body: Vec<u8>) -> Vec<u8> {
    let mended = serde_json::from_slice(&body).ok().and_then(|mut answer: serde_json::Value| {
        answer["expires_in"] = answer["expires_in"].as_str()?.parse::<u64>().ok()?.into();
        Some(answer.to_string().into_bytes())
    });
    mended.unwrap_or(body)
}
