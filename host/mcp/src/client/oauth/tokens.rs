//! The tokens for one server: where they are kept, and their renewal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::AUTHORIZATION;
use rmcp::transport::auth::{AuthError, CredentialStore, OAuthClientConfig, StoredCredentials, WWWAuthenticateParams};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use toolcrib_core::{Egress, RecordKind, Records, Result, Secret, ToolError, redact};

use super::discovery::discover;
use super::sign_in::SignIn;
use crate::client::endpoint::{Endpoint, Remote};
use crate::client::options::ClientOptions;
use crate::client::request_error::RequestError;

/// How long another process may take over its renewal.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a renewal that has failed is not tried again.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long a renewal that is under way can hold up a disconnect.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a new sign-in can go unnoticed while the server does not ask for one.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// How many scopes that the server has asked for are kept for the next sign-in.
const MAX_WANTED_SCOPES: usize = 64;

pub(in crate::client) struct Tokens {
    pub(super) remote: Remote,
    pub(super) egress: Arc<dyn Egress>,
    records: Arc<dyn Records>,
    record_key: String,
    /// When there was last found to be no sign-in, so that a server which needs none costs little reading.
    found_absent_at: parking_lot::Mutex<Option<Instant>>,
    /// The last renewal, if it failed. The lock is held during a renewal, so that this process makes one at a time.
    last_failure: tokio::sync::Mutex<Option<FailedRenewal>>,
    renewals: TaskTracker,
}

struct FailedRenewal {
    failed_at: Instant,
    error: ToolError,
}

impl Tokens {
    /// Gives `None` for a server that is not remote or has an `Authorization` header of its own, and where there is
    /// no place to keep tokens.
    pub fn new(options: &ClientOptions) -> Option<Self> {
        let Endpoint::Remote(remote, egress) = &options.endpoint else { return None };
        if remote.headers.contains_key(AUTHORIZATION) {
            return None;
        }
        Some(Self {
            remote: remote.clone(),
            egress: egress.clone(),
            records: options.records.clone()?,
            // The URL is part of the key, so that a token never follows an entry to another URL.
            record_key: blake3::hash(json!([options.name, remote.url.as_str()]).to_string().as_bytes()).to_string(),
            found_absent_at: parking_lot::Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
            renewals: TaskTracker::new(),
        })
    }

    /// The token to send. The record is read each time, so that a sign-out takes effect at once in every process.
    pub async fn current(self: &Arc<Self>) -> Result<Option<Secret>, RequestError> {
        let was_just_absent = self.found_absent_at.lock().is_some_and(|at| at.elapsed() < LOOK_AGAIN_AFTER);
        if was_just_absent {
            return Ok(None);
        }
        // If the state cannot be read, a server that wants a token says so, and then so do we.
        let Ok(Some(sign_in)) = self.load().await else {
            *self.found_absent_at.lock() = Some(Instant::now());
            return Ok(None);
        };
        *self.found_absent_at.lock() = None;

        if sign_in.needs_renewal_now() {
            let renewed = self.renew(sign_in.access_token(), None).await?;
            return Ok(renewed.or(sign_in.access_token()));
        }
        // The token is still good, so nobody waits for its successor.
        if sign_in.needs_renewal_soon() && self.renewals.is_empty() {
            self.spawn_renewal(sign_in.access_token(), None);
        }
        Ok(sign_in.access_token())
    }

    /// A token other than `stale`, if one can be had without a person. `challenge` is the server's `WWW-Authenticate`.
    pub async fn renew(
        self: &Arc<Self>,
        stale: Option<Secret>,
        challenge: Option<String>,
    ) -> Result<Option<Secret>, RequestError> {
        let renewed = match self.spawn_renewal(stale, challenge).await {
            Ok(renewed) => renewed,
            Err(task_error) => Err(ToolError::internal(task_error)),
        };
        renewed.map_err(|cause| RequestError::NotSent(format!("could not have its token renewed: {cause}")))
    }

    /// Waits for renewals under way. A refresh token may serve only once, so its successor must be stored before the
    /// process ends.
    pub async fn finish_renewals(&self) {
        self.renewals.close();
        let _ = timeout(FINISH_TIMEOUT, self.renewals.wait()).await;
    }

    /// Renews in a task of its own. A refresh token may serve only once, so its successor must not be lost with a
    /// caller that is dropped.
    fn spawn_renewal(
        self: &Arc<Self>,
        stale: Option<Secret>,
        challenge: Option<String>,
    ) -> JoinHandle<Result<Option<Secret>>> {
        self.renewals.spawn(self.clone().renew_unless_just_failed(stale, challenge))
    }

    async fn renew_unless_just_failed(
        self: Arc<Self>,
        stale: Option<Secret>,
        challenge: Option<String>,
    ) -> Result<Option<Secret>> {
        let mut last_failure = self.last_failure.lock().await;
        if let Some(failure) = &*last_failure
            && failure.failed_at.elapsed() < RETRY_AFTER
        {
            return Err(failure.error.clone());
        }
        let renewed = self.renew_stored_sign_in(stale, challenge).await;
        *last_failure = match &renewed {
            Ok(_) => None,
            Err(error) => Some(FailedRenewal { failed_at: Instant::now(), error: error.clone() }),
        };
        renewed
    }

    async fn renew_stored_sign_in(&self, stale: Option<Secret>, challenge: Option<String>) -> Result<Option<Secret>> {
        if self.load().await?.is_none() {
            return Ok(None);
        }
        let _lock = self.lock_record().await?;
        // The record is read again, since another process may have renewed the token or signed out during the wait.
        let Some(mut sign_in) = self.load().await? else { return Ok(None) };
        *self.found_absent_at.lock() = None;
        if sign_in.access_token() != stale {
            return Ok(sign_in.access_token());
        }
        if !sign_in.can_be_renewed() {
            return Ok(None);
        }

        match self.exchange_refresh_token(&sign_in, challenge.as_deref()).await {
            Ok(credentials) => sign_in.set_credentials(credentials),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                sign_in.forget_refresh_token()
            }
            Err(cause) => return Err(ToolError::failed(redact(&cause.to_string(), &self.secrets_of(&sign_in)))),
        }
        let token = if sign_in.can_be_renewed() { sign_in.access_token() } else { None };
        self.save(sign_in).await?;
        Ok(token)
    }

    /// The secrets that a renewal sends, and that its error may therefore repeat.
    fn secrets_of(&self, sign_in: &SignIn) -> Vec<Secret> {
        let mut secrets = Vec::new();
        if let Some(refresh_token) = sign_in.refresh_token() {
            secrets.push(Secret::new(refresh_token));
        }
        if let Some(registered_secret) = sign_in.client_secret.as_deref() {
            secrets.push(Secret::new(registered_secret));
        }
        if let Some(configured_secret) = &self.remote.oauth.client_secret {
            secrets.push(configured_secret.clone());
        }
        secrets
    }

    /// Discovery is repeated, so that a refresh token goes only to the server that issued it.
    async fn exchange_refresh_token(
        &self,
        sign_in: &SignIn,
        challenge: Option<&str>,
    ) -> Result<StoredCredentials, AuthError> {
        let (mut manager, store) = discover(&self.remote.url, self.egress.clone(), challenge).await?;
        let tokens = serde_json::from_value(sign_in.tokens.clone()).map_err(|_| AuthError::AuthorizationRequired)?;
        let credentials =
            StoredCredentials::new(sign_in.client_id.clone(), tokens, sign_in.scopes.clone(), sign_in.received_at);
        store.save(credentials.with_issuer(sign_in.issuer.clone())).await?;

        let configured_secret = self.remote.oauth.client_secret.as_ref().map(|secret| secret.expose().to_owned());
        let mut client = OAuthClientConfig::new(&sign_in.client_id, self.remote.url.as_str());
        client.client_secret = sign_in.client_secret.clone().or(configured_secret);
        manager.configure_client(client)?;
        manager.refresh_token().await?;
        store.load().await?.ok_or(AuthError::AuthorizationRequired)
    }

    /// If `challenge` asks for more scopes, keeps them for the next sign-in and gives them.
    pub async fn record_wanted_scopes(&self, challenge: Option<&str>) -> Option<String> {
        let challenge = WWWAuthenticateParams::parse(challenge?, &self.remote.url);
        if !challenge.is_insufficient_scope() {
            return None;
        }
        let scopes = challenge.scope?;

        let _lock = self.lock_record().await.ok()?;
        let mut sign_in = self.load().await.ok()?.unwrap_or_default();
        let mut wanted: BTreeSet<String> = sign_in.wanted_scopes.into_iter().collect();
        wanted.extend(scopes.split_whitespace().map(String::from));
        sign_in.wanted_scopes = wanted.into_iter().take(MAX_WANTED_SCOPES).collect();
        self.save(sign_in).await.ok()?;
        Some(scopes)
    }

    /// Locks the record against all processes, until the result is dropped.
    pub(super) async fn lock_record(&self) -> Result<Box<dyn Send + Sync>> {
        match timeout(LOCK_TIMEOUT, self.records.lock(&self.record_key)).await {
            Ok(locked) => locked,
            Err(_) => Err(ToolError::failed(format!("another process has been renewing it for {LOCK_TIMEOUT:?}"))),
        }
    }

    pub(super) async fn load(&self) -> Result<Option<SignIn>> {
        let Some(record) = self.records.read(RecordKind::SignIn, &self.record_key).await? else { return Ok(None) };
        Ok(Some(SignIn::from_record(&record)?))
    }

    pub(super) async fn save(&self, sign_in: SignIn) -> Result<()> {
        self.records.save(RecordKind::SignIn, &self.record_key, Some(sign_in.into_record())).await
    }

    pub(super) async fn erase(&self) -> Result<()> {
        self.records.save(RecordKind::SignIn, &self.record_key, None).await
    }
}
