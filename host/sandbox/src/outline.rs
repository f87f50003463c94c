//! All that can be known of a component without config or grants. It is worked out once, and cached.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::{JsonObject, Result, Tool, ToolError};

use crate::limits::parse_json;

/// What a component is and offers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outline {
    /// What the component says about itself. A plain component says nothing.
    pub manifest: Option<Manifest>,
    /// What the component can do. It has at least one role.
    pub roles: Vec<Role>,
    /// The definitions of the tools that do not depend on config.
    pub tools: Vec<Value>,
    /// The languages that the component runs, if it is an executor.
    pub languages: Vec<String>,
    /// The interfaces that the component imports. They say little about what it uses.
    pub imports: Vec<String>,
    /// What is wrong with the component, short of keeping it from loading.
    pub warnings: Vec<String>,
    /// Those of the `warnings` that say why a tool is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

/// What a plugin says about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Manifest {
    /// The plugin's own name, which is not its namespace.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// What the plugin is for.
    pub description: String,
    /// The JSON Schema that the plugin's config must fit.
    pub config_schema: Option<Value>,
    /// The access that the plugin asks for. Asking grants nothing.
    pub requests: JsonObject,
}

/// A way in which a component serves the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// The component has a fixed list of tools.
    ToolProvider,
    /// The component's tools depend on its config.
    Backend,
    /// The component runs code.
    Executor,
    /// The component carries out workflows.
    Skill,
    /// The component knows nothing of toolcrib, and each function that it exports is a tool.
    Plain,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Outline {
    /// The tools that do not depend on config.
    pub fn fixed_tools(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().filter_map(|definition| Tool::new(definition.clone()).ok())
    }
}

/// Reads a tool's definition that a guest gave. An error's message says that the tool is left out, and why.
pub(crate) fn parse_tool_definition(text: &str) -> Result<Tool> {
    parse_tool(text).map_err(|cause| ToolError::failed(format!("one of its tools is left out: {cause}")))
}

fn parse_tool(text: &str) -> Result<Tool> {
    let definition = parse_json(text)?.map_err(|cause| ToolError::failed(format!("it is not JSON: {cause}")))?;
    Tool::new(definition)
}
