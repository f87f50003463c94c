//! `auth` and `console`: who may come in.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use toolcrib_auth::{ApiKey, Issuer};
use toolcrib_core::Secret;
use toolcrib_gateway::Policy;

use super::error::ConfigError;
use super::policy::check_toolset;

const DEFAULT_ROLES_CLAIM: &str = "roles";

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuthSettings {
    api_keys: Vec<KeySettings>,
    jwt: Jwt,
    /// The URL of the MCP endpoint, as clients know it.
    pub resource: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
struct KeySettings {
    name: String,
    key: Secret,
    #[serde(default, deserialize_with = "deserialize_present_list")]
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Jwt {
    issuer: String,
    audience: String,
    jwks_url: String,
    roles_claim: Option<String>,
    roles: BTreeMap<String, Role>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Role {
    #[serde(default, deserialize_with = "deserialize_present_list")]
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsoleSettings {
    pub enabled: bool,
    pub token: Option<Secret>,
}

/// Reads `toolsets` with no value as an empty list. As `None`, it would give the caller every tool.
fn deserialize_present_list<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(reader).map(Some)
}

impl AuthSettings {
    /// Whether anyone can sign in, and so everyone has to.
    pub fn is_on(&self) -> bool {
        !self.api_keys.is_empty() || !self.jwt.issuer.is_empty()
    }

    pub fn keys(&self) -> Vec<ApiKey> {
        let mut keys = Vec::new();
        for settings in &self.api_keys {
            keys.push(ApiKey::new(&settings.name, &settings.key, settings.toolsets.clone().map(Into::into)));
        }
        keys
    }

    pub fn issuer(&self) -> Option<Issuer> {
        let jwt = &self.jwt;
        if jwt.issuer.is_empty() {
            return None;
        }
        let roles_claim = jwt.roles_claim.as_deref().filter(|claim| !claim.is_empty()).unwrap_or(DEFAULT_ROLES_CLAIM);
        Some(Issuer {
            name: jwt.issuer.clone(),
            audience: jwt.audience.clone(),
            jwks_url: non_empty(&jwt.jwks_url),
            roles_claim: roles_claim.to_owned(),
            roles: jwt.roles.iter().map(|(name, role)| (name.clone(), role.toolsets.clone())).collect(),
        })
    }

    pub(super) fn public_url(&self) -> Option<String> {
        non_empty(&self.resource)
    }

    pub(super) fn key_secrets(&self) -> impl Iterator<Item = &Secret> {
        self.api_keys.iter().map(|settings| &settings.key)
    }

    /// Whether `other` differs in something that cannot change while a server runs.
    pub(super) fn needs_restart_for(&self, other: &Self) -> bool {
        self.is_on() != other.is_on() || self.resource != other.resource
    }

    pub(super) fn check(&self, console_token: Option<&Secret>, policy: &Policy) -> Result<(), ConfigError> {
        self.check_credentials(console_token)?;
        self.check_key_names()?;
        self.check_jwt()?;
        self.check_toolsets(policy)
    }

    fn check_credentials(&self, console_token: Option<&Secret>) -> Result<(), ConfigError> {
        let mut earlier = HashSet::new();
        for (index, key) in self.key_secrets().enumerate() {
            check_credential(key, &mut earlier)
                .map_err(|error| error.at_key(&format!("auth.api_keys[{index}].key")))?;
        }
        if let Some(token) = console_token {
            check_credential(token, &mut earlier).map_err(|error| error.at_key("console.token"))?;
        }
        Ok(())
    }

    fn check_key_names(&self) -> Result<(), ConfigError> {
        if let Some(index) = self.api_keys.iter().position(|key| key.name.trim().is_empty()) {
            let error = ConfigError::new("expected the name by which the audit log knows it");
            return Err(error.at_key(&format!("auth.api_keys[{index}].name")));
        }
        Ok(())
    }

    fn check_jwt(&self) -> Result<(), ConfigError> {
        let jwt = &self.jwt;
        let is_configured = !jwt.issuer.is_empty() || !jwt.audience.is_empty() || !jwt.jwks_url.is_empty();
        if is_configured && (jwt.issuer.is_empty() || jwt.audience.is_empty()) {
            let message = "it needs both `issuer` and `audience`, or tokens for other services would work here";
            return Err(ConfigError::new(message).at_key("auth.jwt"));
        }
        // Without a `jwks_url`, the keys are discovered from the issuer, which then has to be a URL.
        let key_source = if jwt.jwks_url.is_empty() { &jwt.issuer } else { &jwt.jwks_url };
        if is_configured && !is_http_url(key_source) {
            let message = "expected the URL of the issuer's keys, starting with `https://`";
            return Err(ConfigError::new(message).at_key("auth.jwt.jwks_url"));
        }
        if !self.is_on() && !jwt.roles.is_empty() {
            let message = "there are roles, and no `issuer` whose tokens could have them";
            return Err(ConfigError::new(message).at_key("auth.jwt"));
        }
        Ok(())
    }

    /// Checks that every toolset which a key or a role names exists.
    fn check_toolsets(&self, policy: &Policy) -> Result<(), ConfigError> {
        for (index, key) in self.api_keys.iter().enumerate() {
            for toolset in key.toolsets.as_deref().unwrap_or_default() {
                check_toolset(policy, toolset)
                    .map_err(|error| error.at_key(&format!("auth.api_keys[{index}].toolsets")))?;
            }
        }
        for (name, role) in &self.jwt.roles {
            for toolset in role.toolsets.as_deref().unwrap_or_default() {
                check_toolset(policy, toolset)
                    .map_err(|error| error.at_key(&format!("auth.jwt.roles.{name}.toolsets")))?;
            }
        }
        Ok(())
    }
}

impl ConsoleSettings {
    /// Returns the token, or `None` if the console is off. A console that is on has to have one.
    pub(super) fn token_if_enabled(&self) -> Result<Option<Secret>, ConfigError> {
        if !self.enabled {
            return Ok(None);
        }
        let Some(token) = &self.token else {
            return Err(ConfigError::new("the console has no token").hint("set `console.token`"));
        };
        Ok(Some(token.clone()))
    }
}

/// Checks that a key or token fits in a header and differs from the `earlier` ones, and adds it to those.
fn check_credential<'a>(credential: &'a Secret, earlier: &mut HashSet<&'a str>) -> Result<(), ConfigError> {
    let credential = credential.expose().trim();
    if credential.is_empty() || !credential.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(ConfigError::new("expected ASCII with no spaces, such as `openssl rand -hex 32` prints"));
    }
    if looks_like_shell_variable(credential) {
        return Err(ConfigError::new("this would be taken as it stands; a variable is written `${NAME}`"));
    }
    if !earlier.insert(credential) {
        return Err(ConfigError::new("an earlier key is the same; give each its own"));
    }
    Ok(())
}

/// Whether `text` is `$NAME`, which toolcrib does not expand, and which would be an easy credential to guess.
fn looks_like_shell_variable(text: &str) -> bool {
    let Some(name) = text.strip_prefix('$') else {
        return false;
    };
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_http_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.to_owned()) }
}
