//! An issuer's public keys (its JWKS) as of one fetch, and the tokens that they have verified.

use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use toolcrib_core::Identity;

/// How long keys are used before they are fetched again.
const FRESH_FOR: Duration = Duration::from_mins(5);
/// How long keys stay in use if fetching them again fails.
const USABLE_FOR: Duration = Duration::from_hours(1);
/// The most keys that are taken from one JWKS.
const MAX_KEYS: usize = 100;
/// How many tokens are remembered, so that a signature is checked once.
const MAX_VERIFIED_TOKENS: usize = 10_000;

/// An issuer's keys as of one fetch.
pub(crate) struct KeySet {
    keys: Vec<SigningKey>,
    fetched_at: Instant,
    /// The tokens that these keys have verified, by each token's hash. The cache is replaced with the keys, so no
    /// token outlasts the key that signed it.
    pub verified_tokens: Cache<[u8; 32], VerifiedToken>,
}

/// What a token with a valid signature says.
#[derive(Clone)]
pub(crate) struct VerifiedToken {
    pub identity: Identity,
    /// The token's `exp`, in seconds since the Unix epoch.
    pub expires: u64,
}

impl KeySet {
    /// Reads the `keys` of a JWKS that has just been fetched. Those that cannot verify a signature are left out.
    pub fn new(jwks: &[Value]) -> Self {
        let keys = jwks.iter().filter_map(SigningKey::parse).take(MAX_KEYS).collect();
        Self { keys, fetched_at: Instant::now(), verified_tokens: Cache::new(MAX_VERIFIED_TOKENS) }
    }

    /// Whether the keys are too recent to need fetching again.
    pub fn is_fresh(&self) -> bool {
        self.fetched_at.elapsed() < FRESH_FOR
    }

    /// Whether the keys may still be used, and one of them could have signed a token with `header`.
    pub fn is_usable_for(&self, header: &Header) -> bool {
        self.fetched_at.elapsed() < USABLE_FOR && self.keys.iter().any(|key| key.could_have_signed(header))
    }

    /// The keys that could have signed a token with `header`.
    pub fn candidates<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        self.keys.iter().filter(|key| key.could_have_signed(header)).map(|key| &key.decoding_key)
    }
}

/// The public half of one key with which the issuer signs.
struct SigningKey {
    id: Option<String>,
    /// The only algorithm that the key may be used with, if the issuer names one.
    algorithm: Option<Algorithm>,
    decoding_key: DecodingKey,
}

impl SigningKey {
    fn parse(json: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(json).ok()?;
        let is_for_signing = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        if !is_for_signing {
            return None;
        }
        let decoding_key = DecodingKey::from_jwk(&jwk).ok()?;
        // A shared secret in a public set would let anyone sign.
        if decoding_key.family() == AlgorithmFamily::Hmac {
            return None;
        }
        let algorithm = Option::<Algorithm>::deserialize(&json["alg"]).ok()?;
        Some(Self { id: jwk.common.key_id, algorithm, decoding_key })
    }

    fn could_have_signed(&self, header: &Header) -> bool {
        let id_matches = header.kid.is_none() || self.id == header.kid;
        let family_matches = self.decoding_key.family() == header.alg.family();
        let algorithm_matches = self.algorithm.is_none_or(|algorithm| algorithm == header.alg);
        id_matches && family_matches && algorithm_matches
    }
}
