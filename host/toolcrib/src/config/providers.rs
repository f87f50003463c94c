//! `providers`, which has a section for each meta-tool.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolcrib_gateway::META_TOOLS;

use super::execution::Profile;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Providers {
    pub disabled: BTreeSet<String>,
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
        let (usual, of_scripts) = (generator.subschema_for::<Section>(), generator.subschema_for::<ExecuteCode>());
        let sections = META_TOOLS.map(|name| (name, if name == "execute_code" { &of_scripts } else { &usual }));
        schemars::json_schema!({"type": "object", "properties": BTreeMap::from(sections)})
    }
}

impl<'de> Deserialize<'de> for Providers {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_struct("providers", &META_TOOLS, Self::default())
    }
}

impl<'de> Visitor<'de> for Providers {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut sections: A) -> Result<Self, A::Error> {
        while let Some(name) = sections.next_key::<String>()? {
            let enabled = if name == "execute_code" {
                let ExecuteCode { enabled, sandbox } = sections.next_value()?;
                self.profile = sandbox.unwrap_or_default();
                enabled
            } else {
                sections.next_value::<Section>()?.enabled
            };
            self.disabled.extend(Some(name).filter(|_| enabled == Some(false)));
        }
        Ok(self)
    }
}
