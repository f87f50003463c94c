//! API keys, which the operator hands out.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use toolcrib_core::{Caller, Identity, Secret};

/// One API key, and the caller that it stands for. Only the key's hash is kept.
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

/// Finds the caller whose key has the hash `digest`.
///
/// Hashes all have one length, and the loop goes on after a match, so the time that this takes says nothing about
/// any key.
pub(crate) fn find_identity<'a>(keys: &'a [ApiKey], digest: &blake3::Hash) -> Option<&'a Identity> {
    let mut found = None;
    for key in keys {
        let is_match = bool::from(key.digest.as_bytes().ct_eq(digest.as_bytes()));
        if is_match {
            found = Some(&key.identity);
        }
    }
    found
}
