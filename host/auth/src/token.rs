//! Verifies JWTs from one issuer.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation, get_current_timestamp};
use serde_json::Value;
use toolcrib_core::{Caller, Egress, Identity, Rejection};

use crate::issuer::Issuer;
use crate::key_set::{KeySet, VerifiedToken};
use crate::key_source::{KeySource, KeysUnavailable};

/// By how many seconds the issuer's clock may be ahead. An expiry gets no such grace.
const CLOCK_SKEW_SECONDS: u64 = 60;
const MAX_SUBJECT_BYTES: usize = 256;

const MISSING_CLAIMS: Rejection = Rejection::Invalid("the token needs the claims iss, aud, exp and sub");

/// Verifies the tokens of an [`Issuer`].
pub struct JwtVerifier {
    pub(crate) issuer: Issuer,
    keys: KeySource,
}

/// Why a set of keys did not yield a token's claims.
enum DecodeError {
    /// None of the keys has signed the token. A newer key of the issuer may have.
    BadSignature,
    /// The claims are not acceptable, whichever key is tried.
    BadClaims(Rejection),
}

impl JwtVerifier {
    /// Makes a verifier that fetches the issuer's keys through `egress` when the first token comes.
    pub fn new(issuer: Issuer, egress: Arc<dyn Egress>) -> Self {
        Self { issuer, keys: KeySource::new(egress) }
    }

    /// Gives the caller that `token` stands for, and how long the token is still valid. `digest` is the token's hash.
    pub(crate) async fn verify(&self, token: &str, digest: blake3::Hash) -> Result<(Identity, Duration), Rejection> {
        let verified = match self.keys.cached_token(&digest) {
            Some(cached) => cached,
            // The box keeps this large and seldom used future out of the future of every request.
            None => Box::pin(self.verify_uncached(token, digest)).await?,
        };
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let time_left = Duration::from_secs(verified.expires).saturating_sub(now);
        if time_left.is_zero() {
            return Err(Rejection::Invalid("the token has expired"));
        }
        Ok((verified.identity, time_left))
    }

    async fn verify_uncached(&self, token: &str, digest: blake3::Hash) -> Result<VerifiedToken, Rejection> {
        let header = match jsonwebtoken::decode_header(token) {
            Ok(header) if header.alg.family() != AlgorithmFamily::Hmac => header,
            _ => return Err(Rejection::Invalid("the token is no JWT with an RSA, ECDSA or EdDSA signature")),
        };

        let mut key_set = self.keys.keys_for(&header, &self.issuer).await.map_err(reject_for_lack_of_keys)?;
        let mut decoded = self.decode_claims(token, &header, &key_set);
        // Without a key ID, only a bad signature shows that the issuer may have a new key.
        if header.kid.is_none() && matches!(decoded, Err(DecodeError::BadSignature)) {
            key_set = self.keys.refresh(&self.issuer).await.map_err(reject_for_lack_of_keys)?;
            decoded = self.decode_claims(token, &header, &key_set);
        }
        let claims = match decoded {
            Ok(claims) => claims,
            Err(DecodeError::BadClaims(rejection)) => return Err(rejection),
            Err(DecodeError::BadSignature) => {
                return Err(Rejection::Invalid("the token is not signed by a key of the issuer"));
            }
        };

        let verified = self.check_claims(&claims)?;
        key_set.verified_tokens.insert(*digest.as_bytes(), verified.clone());
        Ok(verified)
    }

    /// Checks the token's signature, issuer and audience, and gives its claims.
    fn decode_claims(&self, token: &str, header: &Header, key_set: &KeySet) -> Result<Value, DecodeError> {
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer.name]);
        validation.set_audience(&[&self.issuer.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "sub"]);
        // `check_claims` and `verify` check the times. These may have a fraction, which jsonwebtoken cannot read as an
        // exact number.
        validation.validate_exp = false;

        for key in key_set.candidates(header) {
            let error = match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(error) => classify_error(error.kind()),
            };
            if matches!(error, DecodeError::BadClaims(_)) {
                return Err(error);
            }
        }
        Err(DecodeError::BadSignature)
    }

    /// Checks `sub` and `nbf`, and reads `exp` and the roles.
    fn check_claims(&self, claims: &Value) -> Result<VerifiedToken, Rejection> {
        let subject = claims["sub"].as_str().unwrap_or_default();
        if subject.is_empty() || subject.len() > MAX_SUBJECT_BYTES {
            return Err(Rejection::Invalid("the token's subject has to have 1 to 256 bytes"));
        }
        let expires = read_timestamp(&claims["exp"])?;
        if let Some(not_before) = claims.get("nbf")
            && read_timestamp(not_before)? > get_current_timestamp() + CLOCK_SKEW_SECONDS
        {
            return Err(Rejection::Invalid("the token is not valid yet"));
        }
        let identity = Identity::new(Caller::Subject(subject.into()), self.issuer.granted_toolsets(claims));
        Ok(VerifiedToken { identity, expires })
    }
}

/// Reads a claim that holds a time, as whole seconds since the Unix epoch.
fn read_timestamp(claim: &Value) -> Result<u64, Rejection> {
    let seconds = claim.as_f64().ok_or(MISSING_CLAIMS)?;
    Ok(seconds as u64)
}

fn classify_error(kind: &ErrorKind) -> DecodeError {
    match kind {
        ErrorKind::InvalidIssuer => DecodeError::BadClaims(Rejection::Invalid("the token is from another issuer")),
        ErrorKind::InvalidAudience => DecodeError::BadClaims(Rejection::Invalid("the token is for another audience")),
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) | ErrorKind::Json(_) => {
            DecodeError::BadClaims(MISSING_CLAIMS)
        }
        _ => DecodeError::BadSignature,
    }
}

fn reject_for_lack_of_keys(_: KeysUnavailable) -> Rejection {
    Rejection::Unavailable("the keys of the issuer cannot be fetched just now; the server's log says why".into())
}
