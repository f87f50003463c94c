//! `auth` and `console`: who may come in.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use toolcrib_auth::{ApiKey, Issuer};
use toolcrib_core::Secret;
use toolcrib_gateway::Policy;

use super::{Config, ConfigError, check_toolset};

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
    #[serde(default, deserialize_with = "given")]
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
    #[serde(default, deserialize_with = "given")]
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsoleSettings {
    pub enabled: bool,
    pub token: Option<Secret>,
}

fn given<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(reader).map(Some)
}

impl AuthSettings {
    /// Whether anyone can sign in, and so everyone has to.
    pub fn is_on(&self) -> bool {
        !self.api_keys.is_empty() || self.issuer().is_some()
    }

    pub fn keys(&self) -> Vec<ApiKey> {
        self.api_keys.iter().map(|it| ApiKey::new(&it.name, &it.key, it.toolsets.clone().map(Into::into))).collect()
    }

    pub fn issuer(&self) -> Option<Issuer> {
        let Jwt { issuer, audience, jwks_url, roles_claim, roles } = self.jwt.clone();
        (!issuer.is_empty()).then(|| Issuer {
            name: issuer,
            audience,
            jwks_url: Some(jwks_url).filter(|url| !url.is_empty()),
            roles_claim: roles_claim.filter(|claim| !claim.is_empty()).unwrap_or("roles".into()),
            roles: roles.into_iter().map(|(name, role)| (name, role.toolsets)).collect(),
        })
    }

    /// For a comparison of only what cannot change while a server runs.
    pub(super) fn fixed(&self) -> (bool, &str) {
        (self.is_on(), &self.resource)
    }
}

impl Config {
    /// If the console is on.
    pub fn console_token(&self) -> Result<Option<Secret>, ConfigError> {
        let missing = || ConfigError::new("the console has no token").hint("set `console.token`");
        self.console.enabled.then(|| self.console.token.clone().ok_or_else(missing)).transpose()
    }

    /// The keys, and the console's token.
    pub fn credentials(&self) -> impl Iterator<Item = &Secret> {
        self.auth.api_keys.iter().map(|it| &it.key).chain(&self.console.token)
    }

    pub(super) fn check_auth(&self, policy: &Policy) -> Result<(), ConfigError> {
        let AuthSettings { api_keys, jwt, .. } = &self.auth;
        let refuse = |key: &str, why: &str| Err(ConfigError::new(why).under(key.into()));
        let places = (0..api_keys.len()).map(|at| format!("auth.api_keys[{at}].key")).chain(["console.token".into()]);
        let mut seen = HashSet::new();
        for (place, credential) in places.zip(self.credentials().map(|it| it.expose().trim())) {
            if credential.is_empty() || !credential.bytes().all(|byte| byte.is_ascii_graphic()) {
                return refuse(&place, "expected ASCII with no spaces, such as `openssl rand -hex 32` prints");
            }
            if credential
                .strip_prefix('$')
                .is_some_and(|name| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_'))
            {
                return refuse(&place, "this would be taken as it stands; a variable is written `${NAME}`");
            }
            if !seen.insert(credential) {
                return refuse(&place, "an earlier key is the same; give each its own");
            }
        }
        if let Some(at) = api_keys.iter().position(|it| it.name.trim().is_empty()) {
            return refuse(&format!("auth.api_keys[{at}].name"), "expected the name by which the audit log knows it");
        }

        let is_url = |text: &str| text.starts_with("https://") || text.starts_with("http://");
        let is_used = [&jwt.issuer, &jwt.audience, &jwt.jwks_url].iter().any(|it| !it.is_empty());
        if is_used && (jwt.issuer.is_empty() || jwt.audience.is_empty()) {
            return refuse(
                "auth.jwt",
                "it needs both `issuer` and `audience`, or tokens for other services would work here",
            );
        }
        if is_used && !is_url(if jwt.jwks_url.is_empty() { &jwt.issuer } else { &jwt.jwks_url }) {
            return refuse("auth.jwt.jwks_url", "expected the URL of the issuer's keys, starting with `https://`");
        }
        if !self.auth.is_on() && !jwt.roles.is_empty() {
            return refuse("auth.jwt", "there are roles, and no `issuer` whose tokens could have them");
        }

        let of_keys = api_keys.iter().enumerate().map(|(at, it)| (format!("api_keys[{at}]"), &it.toolsets));
        let of_roles = jwt.roles.iter().map(|(name, role)| (format!("jwt.roles.{name}"), &role.toolsets));
        of_keys.chain(of_roles).try_for_each(|(place, toolsets)| {
            let known = toolsets.iter().flatten().try_for_each(|name| check_toolset(policy, name));
            known.map_err(|error| error.under(format!("auth.{place}.toolsets")))
        })
    }
}
