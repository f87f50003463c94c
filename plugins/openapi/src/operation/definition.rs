//! The MCP definition of an operation's tool, in the shape in which it is serialized.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::schema::SchemaId;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition<'a> {
    pub name: &'a str,
    pub description: String,
    pub input_schema: InputSchema<'a>,
    pub annotations: Value,
    #[serde(rename = "_meta")]
    pub meta: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InputSchema<'a> {
    pub r#type: &'a str,
    #[serde(flatten)]
    pub arguments: Arguments,
    pub additional_properties: bool,
    #[serde(rename = "$defs", skip_serializing_if = "IndexMap::is_empty")]
    pub definitions: IndexMap<&'a str, &'a RawValue>,
}

/// A tool's arguments so far.
#[derive(Default, Serialize)]
pub struct Arguments {
    properties: Map<String, Value>,
    required: Vec<String>,
    /// The schemas that the arguments refer to, and that `$defs` therefore has to hold.
    #[serde(skip)]
    pub references: Vec<SchemaId>,
}

impl Arguments {
    pub fn contains(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    pub fn add(&mut self, name: &str, mut schema: Value, description: Option<String>) {
        if let Some(description) = description {
            schema["description"] = description.into();
        }
        self.properties.insert(name.into(), schema);
    }

    pub fn require(&mut self, name: &str) {
        self.required.push(name.into());
    }
}
