//! The tokens for one server: where they are kept, and their renewal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::header::AUTHORIZATION;
use rmcp::transport::auth::{AuthError, CredentialStore, OAuthClientConfig, StoredCredentials, WWWAuthenticateParams};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use toolcrib_core::{Egress, RecordKind, Records, Result, Secret, ToolError, redact};

use super::discover;
use crate::client::fault::Fault;
use crate::client::{ClientOptions, Endpoint, Remote};

/// A token is renewed this many seconds before it expires, or halfway if it lasts less than twice that.
const MARGIN: u64 = 30;
/// How long another process may take over its renewal.
const LOCK_LIMIT: Duration = Duration::from_secs(60);

/// How long a renewal that has failed is not tried again, and how long one under way can hold up a disconnect.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const FINISH_WAIT: Duration = Duration::from_secs(5);
/// How long a new sign-in can go unnoticed while the server does not ask for one.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A sign-in as it is stored, in format version 1.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    version: u32,
    issuer: Option<String>,
    client_id: String,
    /// Only one that a registration gave us. One from the config stays there.
    pub client_secret: Option<String>,
    /// The authorization server's answer, as RFC 6749 spells it.
    tokens: Value,
    /// In seconds since 1970.
    received_at: Option<u64>,
    pub scopes: Vec<String>,
    /// What the server has since asked for beside those.
    pub wanted_scopes: Vec<String>,
}

impl SignIn {
    fn access_token(&self) -> Option<Secret> {
        self.tokens["access_token"].as_str().map(Secret::new)
    }

    /// Whether it has expired or, with `margin`, soon will.
    fn is_due(&self, margin: u64) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let lifetime = self.tokens["expires_in"].as_u64().filter(|_| self.tokens["refresh_token"].is_string());
        lifetime
            .zip(self.received_at)
            .is_some_and(|(lifetime, since)| now.saturating_sub(since) >= lifetime - margin.min(lifetime / 2))
    }

    pub fn with(
        self,
        StoredCredentials { client_id, token_response, granted_scopes, token_received_at, issuer, .. }: StoredCredentials,
    ) -> Self {
        Self {
            issuer,
            client_id,
            tokens: json!(token_response),
            received_at: token_received_at,
            scopes: granted_scopes,
            ..self
        }
    }
}

pub(in crate::client) struct Tokens {
    pub(super) remote: Remote,
    pub(super) egress: Arc<dyn Egress>,
    records: Arc<dyn Records>,
    key: String,
    /// When there was last found to be no sign-in, so that a server which needs none costs little reading.
    absent_at: parking_lot::Mutex<Option<Instant>>,
    /// Held during a renewal. It has the last one that failed, and when.
    renewing: tokio::sync::Mutex<Option<(Instant, ToolError)>>,
    renewals: TaskTracker,
}

impl Tokens {
    /// A server that is not remote has none, and neither has one with an `Authorization` header of its own.
    pub fn new(options: &ClientOptions) -> Option<Self> {
        let Endpoint::Remote(remote, egress) = &options.endpoint else { return None };
        (!remote.headers.contains_key(AUTHORIZATION)).then_some(Self {
            remote: remote.clone(),
            egress: egress.clone(),
            records: options.records.clone()?,
            // So that a token never follows an entry to another URL.
            key: blake3::hash(json!([options.name, remote.url.as_str()]).to_string().as_bytes()).to_string(),
            absent_at: parking_lot::Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
            renewals: TaskTracker::new(),
        })
    }

    /// The token to send. It is read each time, so that a sign-out takes effect at once in every process.
    pub async fn current(self: &Arc<Self>) -> Result<Option<Secret>, Fault> {
        if self.absent_at.lock().is_some_and(|at| at.elapsed() < LOOK_AGAIN_AFTER) {
            return Ok(None);
        }
        // If the state cannot be read, a server that wants a token says so, and then so do we.
        let stored = self.load().await.unwrap_or_default();
        *self.absent_at.lock() = stored.is_none().then(Instant::now);
        let Some(stored) = stored else { return Ok(None) };
        if stored.is_due(0) {
            return Ok(self.renew(stored.access_token(), None).await?.or(stored.access_token()));
        }
        // It is still good, so nobody waits for its successor.
        if stored.is_due(MARGIN) && self.renewals.is_empty() {
            self.start_renewal(stored.access_token(), None);
        }
        Ok(stored.access_token())
    }

    /// A token other than `stale`, if one can be had without a person.
    pub async fn renew(
        self: &Arc<Self>,
        stale: Option<Secret>,
        challenge: Option<String>,
    ) -> Result<Option<Secret>, Fault> {
        let renewed = self.start_renewal(stale, challenge).await.map_err(ToolError::internal).flatten();
        renewed.map_err(|cause| Fault::Unsent(format!("could not have its token renewed: {cause}")))
    }

    /// A task of its own: a refresh token may serve only once, so its successor must not be lost with a caller.
    fn start_renewal(
        self: &Arc<Self>,
        stale: Option<Secret>,
        challenge: Option<String>,
    ) -> JoinHandle<Result<Option<Secret>>> {
        let tokens = self.clone();
        self.renewals.spawn(async move {
            let mut last_failure = tokens.renewing.lock().await;
            if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| at.elapsed() < RETRY_AFTER) {
                return Err(error.clone());
            }
            let renewed = tokens.renew_alone(stale, challenge).await;
            *last_failure = renewed.clone().err().map(|error| (Instant::now(), error));
            renewed
        })
    }

    /// Nor with the process.
    pub async fn finish_renewals(&self) {
        self.renewals.close();
        let _ = tokio::time::timeout(FINISH_WAIT, self.renewals.wait()).await;
    }

    async fn renew_alone(&self, stale: Option<Secret>, challenge: Option<String>) -> Result<Option<Secret>> {
        if self.load().await?.is_none() {
            return Ok(None);
        }
        let _alone = self.lock().await?;
        let Some(mut stored) = self.load().await? else { return Ok(None) };
        *self.absent_at.lock() = None;
        if stored.access_token() != stale || !stored.tokens["refresh_token"].is_string() {
            return Ok(stored.access_token().filter(|token| Some(token) != stale.as_ref()));
        }
        match self.refresh(&stored, challenge.as_deref()).await {
            Ok(fresh) => stored = stored.with(fresh),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                stored.tokens["refresh_token"] = Value::Null
            }
            Err(cause) => {
                let held = [stored.tokens["refresh_token"].as_str(), stored.client_secret.as_deref()];
                let secrets: Vec<_> = held
                    .into_iter()
                    .flatten()
                    .map(Secret::new)
                    .chain(self.remote.oauth.client_secret.clone())
                    .collect();
                return Err(ToolError::failed(redact(&cause.to_string(), &secrets)));
            }
        }
        let token = stored.access_token().filter(|_| stored.tokens["refresh_token"].is_string());
        self.save(Some(stored)).await.map(|()| token)
    }

    /// Discovery is repeated, so that a refresh token goes only to the server that issued it.
    async fn refresh(&self, stored: &SignIn, challenge: Option<&str>) -> Result<StoredCredentials, AuthError> {
        let (mut manager, store) = discover(&self.remote.url, self.egress.clone(), challenge).await?;
        let tokens = serde_json::from_value(stored.tokens.clone()).map_err(|_| AuthError::AuthorizationRequired)?;
        let credentials =
            StoredCredentials::new(stored.client_id.clone(), tokens, stored.scopes.clone(), stored.received_at);
        store.save(credentials.with_issuer(stored.issuer.clone())).await?;

        let mut client = OAuthClientConfig::new(&stored.client_id, self.remote.url.as_str());
        client.client_secret =
            stored.client_secret.clone().or(self.remote.oauth.client_secret.as_ref().map(|it| it.expose().into()));
        manager.configure_client(client)?;
        manager.refresh_token().await?;
        store.load().await?.ok_or(AuthError::AuthorizationRequired)
    }

    /// If `challenge` asks for more scopes, keeps them for the next sign-in and gives them.
    pub async fn note_wanted_scopes(&self, challenge: Option<&str>) -> Option<String> {
        let challenge = Some(WWWAuthenticateParams::parse(challenge?, &self.remote.url))
            .filter(WWWAuthenticateParams::is_insufficient_scope)?;
        let (scopes, _alone) = (challenge.scope?, self.lock().await.ok()?);
        let mut stored = self.load().await.ok()?.unwrap_or_default();
        let wanted =
            BTreeSet::from_iter(stored.wanted_scopes.into_iter().chain(scopes.split_whitespace().map(String::from)));
        stored.wanted_scopes = wanted.into_iter().take(64).collect();
        self.save(Some(stored)).await.ok().map(|()| scopes)
    }

    pub(super) async fn lock(&self) -> Result<Box<dyn Send + Sync>> {
        let locked = tokio::time::timeout(LOCK_LIMIT, self.records.lock(&self.key)).await;
        locked.map_err(|_| ToolError::failed(format!("another process has been renewing it for {LOCK_LIMIT:?}")))?
    }

    pub(super) async fn load(&self) -> Result<Option<SignIn>> {
        let Some(record) = self.records.read(RecordKind::SignIn, &self.key).await? else { return Ok(None) };
        match serde_json::from_slice::<SignIn>(&record) {
            Ok(stored) if stored.version == 1 => Ok(Some(stored)),
            _ => Err(ToolError::failed(
                "its sign-in was stored by a newer toolcrib; upgrade this one, or sign out and in again",
            )),
        }
    }

    pub(super) async fn save(&self, stored: Option<SignIn>) -> Result<()> {
        let record = stored.map(|stored| json!(SignIn { version: 1, ..stored }).to_string().into_bytes());
        self.records.save(RecordKind::SignIn, &self.key, record).await
    }
}
