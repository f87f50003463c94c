//! Fetches an issuer's public keys when they are needed, and keeps the latest.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use http::header::ACCEPT;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::Header;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use toolcrib_core::{Body, Egress};

use crate::issuer::Issuer;
use crate::key_set::{KeySet, VerifiedToken};

/// The least time between two fetches, since anyone can ask for one with a made-up key ID.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
/// For this long after a failed fetch, a token that the old keys cover does not wait for another fetch.
const FAILURE_BACKOFF: Duration = Duration::from_secs(30);
/// How long one fetch may take, with discovery.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// The most bytes in a JWKS or an OpenID configuration.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The issuer's keys cannot be fetched. The reason goes to the log, and not to the caller.
pub(crate) struct KeysUnavailable;

pub(crate) struct KeySource {
    egress: Arc<dyn Egress>,
    current: ArcSwapOption<KeySet>,
    /// This lock is held for the whole of a fetch.
    last_fetch: Mutex<Option<Fetch>>,
}

#[derive(Clone, Copy)]
struct Fetch {
    started_at: Instant,
    has_succeeded: bool,
}

impl KeySource {
    pub fn new(egress: Arc<dyn Egress>) -> Self {
        Self { egress, current: ArcSwapOption::empty(), last_fetch: Mutex::default() }
    }

    /// The token with the hash `digest`, if the current keys have verified it and are still fresh.
    pub fn cached_token(&self, digest: &blake3::Hash) -> Option<VerifiedToken> {
        let current = self.current.load();
        let key_set = current.as_deref()?;
        if !key_set.is_fresh() {
            return None;
        }
        key_set.verified_tokens.get(digest.as_bytes())
    }

    /// A set with a key that could have signed a token with `header`, or else the issuer's newest keys.
    pub async fn keys_for(&self, header: &Header, issuer: &Issuer) -> Result<Arc<KeySet>, KeysUnavailable> {
        let usable = self.current.load_full().filter(|key_set| key_set.is_usable_for(header));
        let Some(key_set) = usable else {
            return self.refresh(issuer).await;
        };
        if key_set.is_fresh() || self.is_fetching_or_backing_off() {
            return Ok(key_set);
        }
        Ok(self.refresh(issuer).await.unwrap_or(key_set))
    }

    fn is_fetching_or_backing_off(&self) -> bool {
        let Ok(last_fetch) = self.last_fetch.try_lock() else {
            return true;
        };
        last_fetch.is_some_and(|fetch| !fetch.has_succeeded && fetch.started_at.elapsed() < FAILURE_BACKOFF)
    }

    /// The keys from a fetch that started after this was called. All the callers who wait share one fetch.
    pub async fn refresh(&self, issuer: &Issuer) -> Result<Arc<KeySet>, KeysUnavailable> {
        let requested_at = Instant::now();
        let mut last_fetch = self.last_fetch.lock().await;
        let previous = *last_fetch;
        let has_succeeded = match previous {
            Some(fetch) if fetch.started_at >= requested_at => fetch.has_succeeded,
            _ => {
                let earliest_start = match previous {
                    Some(fetch) => fetch.started_at + MIN_FETCH_INTERVAL,
                    None => requested_at,
                };
                sleep_until(earliest_start).await;
                self.fetch_and_record(issuer, &mut last_fetch).await
            }
        };
        if !has_succeeded {
            return Err(KeysUnavailable);
        }
        self.current.load_full().ok_or(KeysUnavailable)
    }

    /// Fetches the keys, notes the attempt in `last_fetch`, and says whether it succeeded.
    async fn fetch_and_record(&self, issuer: &Issuer, last_fetch: &mut Option<Fetch>) -> bool {
        let was_failing = last_fetch.is_some_and(|fetch| !fetch.has_succeeded);
        // The attempt is noted first, so that requests which are dropped halfway cannot get round the least interval.
        let attempt = last_fetch.insert(Fetch { started_at: Instant::now(), has_succeeded: false });
        let outcome = match timeout(FETCH_TIMEOUT, self.fetch(issuer)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(format!("there was no answer within {FETCH_TIMEOUT:?}")),
        };
        attempt.has_succeeded = outcome.is_ok();
        if !was_failing && let Err(reason) = outcome {
            tracing::warn!("the keys of the issuer cannot be fetched, so its new tokens are refused: {reason}");
        }
        attempt.has_succeeded
    }

    async fn fetch(&self, issuer: &Issuer) -> Result<(), String> {
        let url = match &issuer.jwks_url {
            Some(url) => url.clone(),
            None => self.discover_jwks_url(&issuer.name).await?,
        };
        let document = self.get_json(&url).await?;
        let keys = document["keys"].as_array().ok_or("the answer is no JWKS")?;
        self.current.store(Some(Arc::new(KeySet::new(keys))));
        Ok(())
    }

    async fn discover_jwks_url(&self, issuer: &str) -> Result<String, String> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let configuration = self.get_json(&url).await?;
        let names_this_issuer = configuration["issuer"] == issuer;
        match configuration["jwks_uri"].as_str() {
            Some(jwks_url) if names_this_issuer => Ok(jwks_url.into()),
            _ => Err("its OpenID configuration has another issuer or no `jwks_uri`; set `auth.jwt.jwks_url`".into()),
        }
    }

    async fn get_json(&self, url: &str) -> Result<Value, String> {
        let request = Request::get(url)
            .header(ACCEPT, "application/json")
            .body(Body::default())
            .map_err(|_| "the URL is not valid")?;
        let response = self.egress.send(request).await.map_err(|cause| cause.to_string())?;
        if response.status() != StatusCode::OK {
            return Err(format!("the answer was {}", response.status()));
        }
        let body = Limited::new(response.into_body(), MAX_DOCUMENT_BYTES)
            .collect()
            .await
            .map_err(|cause| cause.to_string())?;
        serde_json::from_slice(&body.to_bytes()).map_err(|_| "the answer is not JSON".into())
    }
}
