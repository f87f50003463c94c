//! Who is calling: an [`Authenticator`] of API keys and JWTs.
//!
//! This crate owns jsonwebtoken. It reaches an issuer's keys through an [`Egress`](toolcrib_core::Egress),
//! and touches nothing else. It knows toolsets only by name.

mod api_key;
mod key_set;
mod token;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::watch;
use toolcrib_core::{Authenticator, Identity, Rejection, async_trait};

pub use self::api_key::ApiKey;
pub use self::token::{Issuer, Tokens};

/// How long a request runs before its credential is watched. Most requests have ended by then.
const FIRST_CHECK: Duration = Duration::from_millis(100);
/// How often a credential in use is checked again if nothing is known to have changed. An issuer may drop its key.
const CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// How long a token stays in use at most while its issuer cannot be reached.
const MAX_OUTAGE: Duration = Duration::from_hours(24);

/// The credentials that are good. They can be replaced while it is in use.
#[derive(Default)]
pub struct Auth {
    accepted: ArcSwap<(Vec<ApiKey>, Option<Arc<Tokens>>)>,
    replaced: watch::Sender<()>,
}

impl Auth {
    /// From now on only these are good. At first nothing is.
    pub fn accept(&self, keys: Vec<ApiKey>, tokens: Option<Tokens>) {
        // The keys that were fetched for the same issuer are still good, and it may be down just now.
        let kept =
            |new: Tokens| self.accepted.load().1.clone().filter(|old| old.issuer == new.issuer).unwrap_or(new.into());
        self.accepted.store(Arc::new((keys, tokens.map(kept))));
        self.replaced.send_replace(());
    }

    /// Whose `credential` is and, if it is a token, how long it is still good.
    async fn check(&self, credential: &str) -> Result<(Identity, Option<Duration>), Rejection> {
        let (keys, tokens) = &*self.accepted.load_full();
        let digest = blake3::hash(credential.as_bytes());
        match (api_key::find(keys, &digest), tokens) {
            (Some(identity), _) => Ok((identity.clone(), None)),
            (None, Some(tokens)) if credential.contains('.') => {
                let (identity, time_left) = tokens.verify(credential, digest).await?;
                Ok((identity, Some(time_left)))
            }
            (None, _) => Err(Rejection::Invalid("this is no key or token that the server knows")),
        }
    }
}

#[async_trait]
impl Authenticator for Auth {
    async fn authenticate(&self, credential: &str) -> Result<Identity, Rejection> {
        self.check(credential).await.map(|(identity, _)| identity)
    }

    async fn withdrawn(&self, credential: &str, identity: &Identity) {
        tokio::time::sleep(FIRST_CHECK).await;
        let mut replaced = self.replaced.subscribe();
        let mut expiry = None;
        loop {
            match self.check(credential).await {
                Ok((current, time_left)) if current == *identity => {
                    expiry = time_left.map(|left| Instant::now() + left.min(MAX_OUTAGE))
                }
                // An issuer that is down has withdrawn nothing.
                Err(Rejection::Unavailable(..)) if expiry.is_some_and(|expiry| Instant::now() < expiry) => {}
                _ => return,
            }
            let wait = expiry.map_or(CHECK_INTERVAL, |expiry| expiry.saturating_duration_since(Instant::now()));
            let _ = tokio::time::timeout(wait.min(CHECK_INTERVAL), replaced.changed()).await;
        }
    }

    fn issuer(&self) -> Option<String> {
        self.accepted.load().1.as_ref().map(|tokens| tokens.issuer.name.clone())
    }
}
