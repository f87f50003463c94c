//! A sign-in as it is stored.

use std::time::SystemTime;

use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::{Result, Secret, ToolError};

/// The version of the stored format.
const VERSION: u32 = 1;
/// A token is renewed this many seconds before it expires, or halfway if it lasts less than twice that.
const RENEWAL_MARGIN_SECONDS: u64 = 30;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    version: u32,
    pub issuer: Option<String>,
    pub client_id: String,
    /// Only a secret that a registration gave us is stored. One from the config stays there.
    pub client_secret: Option<String>,
    /// The authorization server's answer, as RFC 6749 spells it.
    pub tokens: Value,
    /// When the tokens came, in seconds since 1970.
    pub received_at: Option<u64>,
    /// The scopes that were granted.
    pub scopes: Vec<String>,
    /// The scopes that the server has since asked for beside the granted ones.
    pub wanted_scopes: Vec<String>,
}

impl SignIn {
    pub fn from_record(record: &[u8]) -> Result<Self> {
        match serde_json::from_slice::<Self>(record) {
            Ok(sign_in) if sign_in.version == VERSION => Ok(sign_in),
            _ => Err(ToolError::failed(
                "its sign-in was stored by a newer toolcrib; upgrade this one, or sign out and in again",
            )),
        }
    }

    pub fn into_record(mut self) -> Vec<u8> {
        self.version = VERSION;
        json!(self).to_string().into_bytes()
    }

    /// Takes over what an exchange with the authorization server has brought.
    pub fn set_credentials(&mut self, credentials: StoredCredentials) {
        self.issuer = credentials.issuer;
        self.client_id = credentials.client_id;
        self.tokens = json!(credentials.token_response);
        self.received_at = credentials.token_received_at;
        self.scopes = credentials.granted_scopes;
    }

    pub fn access_token(&self) -> Option<Secret> {
        self.tokens["access_token"].as_str().map(Secret::new)
    }

    pub fn refresh_token(&self) -> Option<&str> {
        self.tokens["refresh_token"].as_str()
    }

    pub fn can_be_renewed(&self) -> bool {
        self.refresh_token().is_some()
    }

    pub fn forget_refresh_token(&mut self) {
        self.tokens["refresh_token"] = Value::Null;
    }

    /// Whether the access token has expired, and can be renewed.
    pub fn needs_renewal_now(&self) -> bool {
        self.needs_renewal_within(0)
    }

    /// Whether the access token has expired or soon will, and can be renewed.
    pub fn needs_renewal_soon(&self) -> bool {
        self.needs_renewal_within(RENEWAL_MARGIN_SECONDS)
    }

    fn needs_renewal_within(&self, margin_seconds: u64) -> bool {
        if !self.can_be_renewed() {
            return false;
        }
        let Some(lifetime) = self.tokens["expires_in"].as_u64() else { return false };
        let Some(received_at) = self.received_at else { return false };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let age = now.saturating_sub(received_at);
        age >= lifetime - margin_seconds.min(lifetime / 2)
    }
}
