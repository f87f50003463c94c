//! An issuer's public keys, fetched when they are needed.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use http::header::ACCEPT;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use toolcrib_core::{Body, Egress};

use crate::Issuer;
use crate::token::Verified;

/// How long keys are used before they are fetched again, and how long if that fails.
const FRESH: Duration = Duration::from_mins(5);
const STALE: Duration = Duration::from_hours(1);
/// The least time between two fetches, since anyone can ask for one with a made-up key ID.
const SPACING: Duration = Duration::from_secs(1);
/// How long after a failed fetch a token that the old keys cover is not held up by another.
const RESPITE: Duration = Duration::from_secs(30);
const FETCH_LIMIT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 100;
/// How many tokens are remembered, so that a signature is checked once.
const MAX_VERIFIED: usize = 10_000;

/// The keys as of one fetch.
pub(crate) struct KeySet {
    keys: Vec<Key>,
    fetched: Instant,
    /// By the hash of the token. They go with the keys, so none outlasts the key that signed it.
    pub verified: Cache<[u8; 32], Verified>,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl Key {
    /// A shared secret is no key: in a public set, it would let anyone sign.
    fn read(json: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(json).ok()?;
        let is_for_signing = jwk.common.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature);
        let key =
            DecodingKey::from_jwk(&jwk).ok().filter(|it| is_for_signing && it.family() != AlgorithmFamily::Hmac)?;
        Some(Self { id: jwk.common.key_id, algorithm: Option::deserialize(&json["alg"]).ok()?, key })
    }
}

impl KeySet {
    pub fn is_fresh(&self) -> bool {
        self.fetched.elapsed() < FRESH
    }

    /// Those that could have signed a token with `header`.
    pub fn fitting<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let fits = |it: &&Key| {
            (header.kid.is_none() || it.id == header.kid)
                && it.key.family() == header.alg.family()
                && it.algorithm.is_none_or(|only| only == header.alg)
        };
        self.keys.iter().filter(fits).map(|it| &it.key)
    }
}

pub(crate) struct KeySource {
    egress: Arc<dyn Egress>,
    pub current: ArcSwapOption<KeySet>,
    /// When the last fetch began, and how it ended. It is locked during one.
    last: Mutex<Option<(Instant, Result<(), String>)>>,
}

impl KeySource {
    pub fn new(egress: Arc<dyn Egress>) -> Self {
        Self { egress, current: ArcSwapOption::empty(), last: Mutex::default() }
    }

    /// Keys among which one fits `header`, or else the newest that there are.
    pub async fn covering(&self, header: &Header, issuer: &Issuer) -> Result<Arc<KeySet>, String> {
        let covers = |set: &Arc<KeySet>| set.fetched.elapsed() < STALE && set.fitting(header).next().is_some();
        match self.current.load_full().filter(covers) {
            Some(set) if set.is_fresh() || self.is_busy_or_failing() => Ok(set),
            Some(set) => Ok(self.renew(issuer).await.unwrap_or(set)),
            None => self.renew(issuer).await,
        }
    }

    fn is_busy_or_failing(&self) -> bool {
        self.last.try_lock().map_or(true, |last| matches!(*last, Some((at, Err(_))) if at.elapsed() < RESPITE))
    }

    /// The keys by a fetch that began after this was called. All who wait share one.
    pub async fn renew(&self, issuer: &Issuer) -> Result<Arc<KeySet>, String> {
        let (asked, mut last) = (Instant::now(), self.last.lock().await);
        if last.as_ref().is_none_or(|(began, _)| *began < asked) {
            sleep_until(last.as_ref().map_or(asked, |(began, _)| *began + SPACING)).await;
            let had_failed = matches!(*last, Some((_, Err(_))));
            // Noted first, so that requests which are dropped halfway cannot get round the spacing.
            let (_, ending) = last.insert((Instant::now(), Err("the fetch was cut off".into())));
            let late = |_| Err(format!("there was no answer within {FETCH_LIMIT:?}"));
            *ending = timeout(FETCH_LIMIT, self.fetch(issuer)).await.unwrap_or_else(late);
            if let (Err(why), false) = (ending, had_failed) {
                tracing::warn!("the keys of the issuer cannot be fetched, so its new tokens are refused: {why}");
            }
        }
        last.iter().try_for_each(|(_, ending)| ending.clone())?;
        self.current.load_full().ok_or_else(String::new)
    }

    async fn fetch(&self, issuer: &Issuer) -> Result<(), String> {
        let url = match &issuer.jwks_url {
            Some(url) => url.clone(),
            None => self.discover(&issuer.name).await?,
        };
        let document = self.get(&url).await?;
        let keys = document["keys"].as_array().ok_or("the answer is no JWKS")?;
        let keys = keys.iter().filter_map(Key::read).take(MAX_KEYS).collect();
        self.current.store(Some(Arc::new(KeySet {
            keys,
            fetched: Instant::now(),
            verified: Cache::new(MAX_VERIFIED),
        })));
        Ok(())
    }

    async fn discover(&self, issuer: &str) -> Result<String, String> {
        let document = self.get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
        let url = document["jwks_uri"].as_str().filter(|_| document["issuer"] == issuer);
        Ok(url.ok_or("its OpenID configuration has another issuer or no `jwks_uri`; set `auth.jwt.jwks_url`")?.into())
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let request = Request::get(url).header(ACCEPT, "application/json").body(Body::default());
        let response =
            self.egress.send(request.map_err(|_| "the URL is not valid")?).await.map_err(|it| it.to_string())?;
        if response.status() != StatusCode::OK {
            return Err(format!("the answer was {}", response.status()));
        }
        let body = Limited::new(response.into_body(), MAX_BYTES).collect().await.map_err(|it| it.to_string())?;
        serde_json::from_slice(&body.to_bytes()).map_err(|_| "the answer is not JSON".into())
    }
}
