//! `providers`, which has a section for each meta-tool.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolcrib_gateway::META_TOOLS;

use super::execution::Profile;

/// The only meta-tool whose section has more than `enabled`.
const EXECUTE_CODE: &str = "execute_code";

/// The section's keys are the names of the meta-tools, so `Deserialize` and `JsonSchema` cannot be derived.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Providers {
    /// The names of the meta-tools that are switched off.
    pub disabled: BTreeSet<String>,
    /// The `sandbox` of `execute_code`.
    pub profile: Profile,
}

#[derive(Deserialize, JsonSchema)]
struct Section {
    enabled: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct ExecuteCode {
    enabled: Option<bool>,
    sandbox: Option<Profile>,
}

impl JsonSchema for Providers {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Providers".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let section = generator.subschema_for::<Section>();
        let execute_code = generator.subschema_for::<ExecuteCode>();
        let mut properties = BTreeMap::new();
        for name in META_TOOLS {
            properties.insert(name, if name == EXECUTE_CODE { &execute_code } else { &section });
        }
        schemars::json_schema!({"type": "object", "properties": properties})
    }
}

impl<'de> Deserialize<'de> for Providers {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_struct("providers", &META_TOOLS, ProvidersVisitor)
    }
}

struct ProvidersVisitor;

impl<'de> Visitor<'de> for ProvidersVisitor {
    type Value = Providers;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut sections: A) -> Result<Providers, A::Error> {
        let mut providers = Providers::default();
        while let Some(name) = sections.next_key::<String>()? {
            let enabled = if name == EXECUTE_CODE {
                let section = sections.next_value::<ExecuteCode>()?;
                providers.profile = section.sandbox.unwrap_or_default();
                section.enabled
            } else {
                sections.next_value::<Section>()?.enabled
            };
            if enabled == Some(false) {
                providers.disabled.insert(name);
            }
        }
        Ok(providers)
    }
}
