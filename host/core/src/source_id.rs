//! Telling the sources of tools apart.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The kinds of source, in the order of preference for a tool that several offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BackendKind {
    /// The host itself.
    Local,
    /// A plugin.
    Provider,
    /// An upstream MCP server.
    Mcp,
}

// A derived schema would turn the documented variants into a `oneOf`, which strict model APIs refuse.
impl JsonSchema for BackendKind {
    fn schema_name() -> Cow<'static, str> {
        "BackendKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": [Self::Local, Self::Provider, Self::Mcp]})
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Identifies one source of tools, by its kind and name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId {
    /// The kind of source.
    pub kind: BackendKind,
    /// A plugin's name, or an upstream's key.
    pub name: Arc<str>,
}

impl SourceId {
    /// Creates the ID of the source with the given kind and name.
    pub fn new(kind: BackendKind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.kind {
            BackendKind::Local => "provider",
            BackendKind::Provider => "plugin",
            BackendKind::Mcp => "upstream",
        };
        write!(f, "{noun} `{}`", self.name)
    }
}
