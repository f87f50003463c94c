//! The settings of a JWT issuer, and the toolsets that its tokens' roles grant.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

/// The issuer whose tokens are accepted, and what those tokens grant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issuer {
    /// What a token's `iss` has to be.
    pub name: String,
    /// What a token's `aud` has to hold.
    pub audience: String,
    /// Where the issuer's keys are. If this is `None`, the URL comes from the issuer's OpenID configuration.
    pub jwks_url: Option<String>,
    /// The claim that holds the roles. Dots lead into nested objects.
    pub roles_claim: String,
    /// The toolsets of each role, or `None` for all tools. If the map is empty, every token has all tools.
    pub roles: BTreeMap<String, Option<Vec<String>>>,
}

impl Issuer {
    /// The toolsets of all the roles in `claims` together, or `None` if the token has all tools.
    pub(crate) fn granted_toolsets(&self, claims: &Value) -> Option<Arc<[String]>> {
        if self.roles.is_empty() {
            return None;
        }
        let mut granted = BTreeSet::new();
        for role in self.read_roles(claims) {
            let Some(grant) = self.roles.get(role) else {
                continue;
            };
            // One role that has all tools gives the token all tools.
            let toolsets = grant.as_ref()?;
            granted.extend(toolsets.iter().cloned());
        }
        Some(granted.into_iter().collect())
    }

    /// Reads the roles claim, which is a list, one role's name, or names between spaces as in OAuth's `scope`.
    fn read_roles<'a>(&self, claims: &'a Value) -> Vec<&'a str> {
        match self.find_roles_claim(claims) {
            Value::Array(roles) => roles.iter().filter_map(Value::as_str).collect(),
            Value::String(role) if self.roles.contains_key(role) => vec![role.as_str()],
            scopes => scopes.as_str().unwrap_or_default().split(' ').collect(),
        }
    }

    /// The value of the roles claim, or null if the token has none.
    fn find_roles_claim<'a>(&self, claims: &'a Value) -> &'a Value {
        // The whole name is tried first, since some issuers name their claims by URLs, which have dots of their own.
        if let Some(claim) = claims.get(&self.roles_claim) {
            return claim;
        }
        let mut claim = claims;
        for key in self.roles_claim.split('.') {
            claim = &claim[key];
        }
        claim
    }
}
