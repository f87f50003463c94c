//! Keys that the operator hands out.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use toolcrib_core::{Caller, Identity, Secret};

/// One key, and whom it stands for. Only its hash is kept.
pub struct ApiKey {
    digest: blake3::Hash,
    identity: Identity,
}

impl ApiKey {
    /// Whoever sends `key` is the caller `name`, confined to `toolsets` unless that is `None`.
    pub fn new(name: &str, key: &Secret, toolsets: Option<Arc<[String]>>) -> Self {
        let digest = blake3::hash(key.expose().trim().as_bytes());
        Self { digest, identity: Identity::new(Caller::Key(name.into()), toolsets) }
    }
}

/// Hashes all have one length, and all are compared, so the time that this takes says nothing about any key.
pub(crate) fn find<'a>(keys: &'a [ApiKey], digest: &blake3::Hash) -> Option<&'a Identity> {
    let is_it = |key: &ApiKey| bool::from(key.digest.as_bytes().ct_eq(digest.as_bytes()));
    keys.iter().fold(None, |found, key| if is_it(key) { Some(&key.identity) } else { found })
}
