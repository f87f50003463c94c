//! Checks a request's credential, and watches it for as long as the request runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::watch;
use toolcrib_core::{Authenticator, Identity, Rejection, async_trait};

use crate::api_key::{self, ApiKey};
use crate::token::JwtVerifier;

/// How long a request runs before its credential is watched. Most requests have ended by then.
const FIRST_CHECK_DELAY: Duration = Duration::from_millis(100);
/// How often a credential in use is checked again if nothing is known to have changed. An issuer may drop its key.
const CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// The longest that a token stays in use while its issuer cannot be reached.
const MAX_OUTAGE: Duration = Duration::from_hours(24);

/// Authenticates callers by API key or JWT. The accepted credentials can be replaced while requests are running.
#[derive(Default)]
pub struct Auth {
    accepted: ArcSwap<AcceptedCredentials>,
    /// Signals each replacement of `accepted`.
    replaced: watch::Sender<()>,
}

#[derive(Default)]
struct AcceptedCredentials {
    api_keys: Vec<ApiKey>,
    tokens: Option<Arc<JwtVerifier>>,
}

/// What a valid credential has proved.
struct Authenticated {
    identity: Identity,
    /// How long a token is still valid. An API key does not expire, and has `None`.
    time_left: Option<Duration>,
}

impl Auth {
    /// Replaces the accepted credentials with `keys` and `tokens`. Before the first call, none is accepted.
    pub fn accept(&self, keys: Vec<ApiKey>, tokens: Option<JwtVerifier>) {
        let tokens = tokens.map(|tokens| self.reuse_if_same_issuer(tokens));
        self.accepted.store(Arc::new(AcceptedCredentials { api_keys: keys, tokens }));
        self.replaced.send_replace(());
    }

    /// Keeps the verifier in use if the issuer's settings have not changed. The keys that it has fetched are still
    /// valid, and the issuer may be down just now.
    fn reuse_if_same_issuer(&self, new: JwtVerifier) -> Arc<JwtVerifier> {
        let accepted = self.accepted.load();
        match &accepted.tokens {
            Some(current) if current.issuer == new.issuer => current.clone(),
            _ => Arc::new(new),
        }
    }

    async fn check(&self, credential: &str) -> Result<Authenticated, Rejection> {
        let accepted = self.accepted.load_full();
        let digest = blake3::hash(credential.as_bytes());
        if let Some(identity) = api_key::find_identity(&accepted.api_keys, &digest) {
            return Ok(Authenticated { identity: identity.clone(), time_left: None });
        }

        let could_be_jwt = credential.contains('.');
        if could_be_jwt && let Some(tokens) = &accepted.tokens {
            let (identity, time_left) = tokens.verify(credential, digest).await?;
            return Ok(Authenticated { identity, time_left: Some(time_left) });
        }
        Err(Rejection::Invalid("this is no key or token that the server knows"))
    }
}

#[async_trait]
impl Authenticator for Auth {
    async fn authenticate(&self, credential: &str) -> Result<Identity, Rejection> {
        let authenticated = self.check(credential).await?;
        Ok(authenticated.identity)
    }

    async fn withdrawn(&self, credential: &str, identity: &Identity) {
        tokio::time::sleep(FIRST_CHECK_DELAY).await;
        let mut replaced = self.replaced.subscribe();
        let mut expiry: Option<Instant> = None;
        loop {
            match self.check(credential).await {
                Ok(current) if current.identity == *identity => {
                    expiry = current.time_left.map(|time_left| Instant::now() + time_left.min(MAX_OUTAGE));
                }
                // An issuer that is down has withdrawn nothing.
                Err(Rejection::Unavailable(..)) if expiry.is_some_and(|expiry| Instant::now() < expiry) => {}
                _ => return,
            }

            let until_next_check = match expiry {
                Some(expiry) => expiry.saturating_duration_since(Instant::now()).min(CHECK_INTERVAL),
                None => CHECK_INTERVAL,
            };
            let _ = tokio::time::timeout(until_next_check, replaced.changed()).await;
        }
    }

    fn issuer(&self) -> Option<String> {
        self.accepted.load().tokens.as_ref().map(|tokens| tokens.issuer.name.clone())
    }
}
