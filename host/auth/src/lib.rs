//! Who is calling: an [`Authenticator`] of API keys and JWTs.
//!
//! This crate owns jsonwebtoken. It reaches an issuer's keys through an [`Egress`](toolcrib_core::Egress),
//! and touches nothing else. It knows toolsets only by name.

mod api_key;
mod key_set;
mod token;

use std::sync::Arc;

use arc_swap::ArcSwap;
use toolcrib_core::{Authenticator, Identity, Rejection, async_trait};

pub use self::api_key::ApiKey;
pub use self::token::{Issuer, Tokens};

/// The credentials that are good. They can be replaced while it is in use.
#[derive(Default)]
pub struct Auth(ArcSwap<(Vec<ApiKey>, Option<Arc<Tokens>>)>);

impl Auth {
    /// From now on only these are good. At first nothing is.
    pub fn accept(&self, keys: Vec<ApiKey>, tokens: Option<Tokens>) {
        // The keys that were fetched for the same issuer are still good, and it may be down just now.
        let kept = |new: Tokens| self.0.load().1.clone().filter(|old| old.issuer == new.issuer).unwrap_or(new.into());
        self.0.store(Arc::new((keys, tokens.map(kept))));
    }
}

#[async_trait]
impl Authenticator for Auth {
    async fn authenticate(&self, credential: &str) -> Result<Identity, Rejection> {
        let ((keys, tokens), digest) = (&*self.0.load_full(), blake3::hash(credential.as_bytes()));
        match (api_key::find(keys, &digest), tokens) {
            (Some(identity), _) => Ok(identity.clone()),
            (None, Some(tokens)) if credential.contains('.') => tokens.verify(credential, digest).await,
            (None, _) => Err(Rejection::Invalid("this is no key or token that the server knows")),
        }
    }

    fn issuer(&self) -> Option<String> {
        self.0.load().1.as_ref().map(|tokens| tokens.issuer.name.clone())
    }
}
