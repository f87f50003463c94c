//! JWTs from one issuer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation, get_current_timestamp};
use serde_json::Value;
use toolcrib_core::Rejection::{self, Invalid, Unavailable};
use toolcrib_core::{Caller, Egress, Identity};

use crate::key_set::{KeySet, KeySource};

/// By how many seconds the issuer's clock may be ahead. An expiry gets no such grace.
const CLOCK_SKEW: u64 = 60;
const MAX_SUBJECT: usize = 256;
const EXPIRED: Rejection = Invalid("the token has expired");
const INCOMPLETE: Rejection = Invalid("the token needs the claims iss, aud, exp and sub");
const FORGED: Rejection = Invalid("the token is not signed by a key of the issuer");

/// Whose tokens are good, and for what.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issuer {
    /// What `iss` has to be.
    pub name: String,
    /// What `aud` has to hold.
    pub audience: String,
    /// Where its keys are. Without it, its OpenID configuration says.
    pub jwks_url: Option<String>,
    /// The claim that holds the roles. Dots lead into nested objects.
    pub roles_claim: String,
    /// The toolsets of each role, or `None` for all tools. If it is empty, every token has all.
    pub roles: BTreeMap<String, Option<Vec<String>>>,
}

/// Checks the tokens of an [`Issuer`].
pub struct Tokens {
    pub(crate) issuer: Issuer,
    keys: KeySource,
}

#[derive(Clone)]
pub(crate) struct Verified {
    identity: Identity,
    expires: u64,
}

impl Tokens {
    /// It fetches the keys through `egress`, when the first token comes.
    pub fn new(issuer: Issuer, egress: Arc<dyn Egress>) -> Self {
        Self { issuer, keys: KeySource::new(egress) }
    }

    /// Whose token it is, and how long it is still good.
    pub(crate) async fn verify(&self, token: &str, digest: blake3::Hash) -> Result<(Identity, Duration), Rejection> {
        let recall = |set: &KeySet| set.verified.get(digest.as_bytes());
        let known = self.keys.current.load().as_deref().filter(|set| set.is_fresh()).and_then(recall);
        let Verified { identity, expires } = match known {
            Some(known) => known,
            None => Box::pin(self.verify_anew(token, digest)).await?,
        };
        let time_left = Duration::from_secs(expires).saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default());
        if time_left.is_zero() { Err(EXPIRED) } else { Ok((identity, time_left)) }
    }

    async fn verify_anew(&self, token: &str, digest: blake3::Hash) -> Result<Verified, Rejection> {
        let header = jsonwebtoken::decode_header(token).ok().filter(|it| it.alg.family() != AlgorithmFamily::Hmac);
        let header = header.ok_or(Invalid("the token is no JWT with an RSA, ECDSA or EdDSA signature"))?;
        let unavailable =
            |_| Unavailable("the keys of the issuer cannot be fetched just now; the server's log says why".into());
        let mut set = self.keys.covering(&header, &self.issuer).await.map_err(unavailable)?;
        let mut verified = self.check(token, &header, &set);
        // Without a key ID, only this shows that the issuer may have a new key.
        if header.kid.is_none() && verified.as_ref().err() == Some(&FORGED) {
            set = self.keys.renew(&self.issuer).await.map_err(unavailable)?;
            verified = self.check(token, &header, &set);
        }
        verified.inspect(|verified| set.verified.insert(*digest.as_bytes(), verified.clone()))
    }

    fn check(&self, token: &str, header: &Header, set: &KeySet) -> Result<Verified, Rejection> {
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer.name]);
        validation.set_audience(&[&self.issuer.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "sub"]);
        // The times are checked below. They may have a fraction, which jsonwebtoken cannot read as an exact number.
        validation.validate_exp = false;
        let decode = |key| jsonwebtoken::decode::<Value>(token, key, &validation).map_err(|it| explain(it.kind()));
        let claims =
            set.fitting(header).map(decode).find(|it| it.as_ref().err() != Some(&FORGED)).ok_or(FORGED)??.claims;
        let subject = claims["sub"].as_str().filter(|it| (1..=MAX_SUBJECT).contains(&it.len()));
        let caller = Caller::Subject(subject.ok_or(Invalid("the token's subject has to have 1 to 256 bytes"))?.into());
        let expires = claims["exp"].as_f64().ok_or(INCOMPLETE)? as u64;
        if let Some(not_before) = claims.get("nbf")
            && not_before.as_f64().ok_or(INCOMPLETE)? as u64 > get_current_timestamp() + CLOCK_SKEW
        {
            return Err(Invalid("the token is not valid yet"));
        }
        Ok(Verified { identity: Identity::new(caller, self.issuer.toolsets(&claims)), expires })
    }
}

fn explain(fault: &ErrorKind) -> Rejection {
    match fault {
        ErrorKind::InvalidIssuer => Invalid("the token is from another issuer"),
        ErrorKind::InvalidAudience => Invalid("the token is for another audience"),
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) | ErrorKind::Json(_) => INCOMPLETE,
        _ => FORGED,
    }
}

impl Issuer {
    /// Those of all its roles together.
    fn toolsets(&self, claims: &Value) -> Option<Arc<[String]>> {
        // Some issuers name their claims by URLs, which have dots of their own.
        let nested = || self.roles_claim.split('.').fold(claims, |outer, key| &outer[key]);
        let roles: Vec<_> = match claims.get(&self.roles_claim).unwrap_or_else(nested) {
            Value::Array(roles) => roles.iter().filter_map(Value::as_str).collect(),
            Value::String(role) if self.roles.contains_key(role) => vec![role],
            scopes => scopes.as_str().unwrap_or_default().split(' ').collect(),
        };
        let granted = roles.into_iter().filter_map(|role| self.roles.get(role)).map(Option::as_ref);
        let granted = granted.collect::<Option<Vec<_>>>().filter(|_| !self.roles.is_empty())?;
        Some(BTreeSet::from_iter(granted.into_iter().flatten().cloned()).into_iter().collect())
    }
}
