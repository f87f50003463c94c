//! All that can be known of a component without config or grants. It is worked out once, and cached.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::{CallContext, JsonObject, Result, Tool, ToolError};
use wasmtime::component::types::ComponentItem;

use crate::capability::Profile;
use crate::instance::{Instance, Recipe};
use crate::limits::parse_json;
use crate::link::Linked;
use crate::plain;
use crate::sandbox::Sandbox;

/// How long a plugin may take to describe itself.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// What a component is and offers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outline {
    /// What it says about itself. A plain component says nothing.
    pub manifest: Option<Manifest>,
    /// What it can do. There is at least one.
    pub roles: Vec<Role>,
    /// The definitions of the tools that do not depend on config.
    pub tools: Vec<Value>,
    /// The languages that it runs, if it is an executor.
    pub languages: Vec<String>,
    /// The interfaces that it imports. They say little about what it uses.
    pub imports: Vec<String>,
    /// What is wrong with it, short of keeping it from loading.
    pub warnings: Vec<String>,
}

/// What a plugin says about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Manifest {
    /// Its own name, which is not its namespace.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What it is for.
    pub description: String,
    /// The JSON Schema that its config must fit.
    pub config_schema: Option<Value>,
    /// The access that it asks for. Asking grants nothing.
    pub requests: JsonObject,
}

/// A way in which a component serves the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// It has a fixed list of tools.
    ToolProvider,
    /// Its tools depend on its config.
    Backend,
    /// It runs code.
    Executor,
    /// It carries out workflows.
    Skill,
    /// It knows nothing of toolcrib, and each function that it exports is a tool.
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

    /// An error's message goes after the name of the component's file.
    pub(crate) async fn discover(sandbox: &Sandbox, code: &Arc<Linked>, bytes: &[u8]) -> Result<Self> {
        let (ty, roles) = (code.component().component_type(), &code.roles);
        let has = [
            (Role::ToolProvider, roles.tool_provider.is_some()),
            (Role::Backend, roles.backend.is_some()),
            (Role::Executor, roles.executor.is_some()),
            (Role::Skill, roles.skill.is_some()),
            (Role::Plain, !code.functions.is_empty()),
        ];
        let mut outline = Self {
            roles: has.into_iter().filter_map(|(role, has)| has.then_some(role)).collect(),
            tools: plain::definitions(code, bytes),
            imports: ty.imports(&sandbox.0.engine).map(|(name, _)| name.into()).collect(),
            warnings: code.warnings.clone(),
            ..Self::default()
        };
        match outline.roles.as_slice() {
            [] if ty.exports(&sandbox.0.engine).any(|(_, it)| matches!(it.ty, ComponentItem::Component(_))) => {
                Err(ToolError::failed(
                    "is a WIT package: it describes interfaces and has no code; use a component that implements them",
                ))
            }
            [] => {
                let reasons: String = outline.warnings.iter().map(|warning| format!("; {warning}")).collect();
                Err(ToolError::failed(format!("exports no function that can be a tool{reasons}")))
            }
            [Role::Plain] => Ok(outline),
            _ => {
                let asked = outline.ask(sandbox, code).await;
                asked.map(|()| outline).map_err(|why| {
                    let mut error = ToolError::failed(format!("could not describe itself: {why}"));
                    error.retryable = why.retryable;
                    error
                })
            }
        }
    }

    async fn ask(&mut self, sandbox: &Sandbox, code: &Arc<Linked>) -> Result<()> {
        let context = CallContext::default().with_timeout(TIME_LIMIT);
        let recipe = Recipe::new(code, &Arc::new(Profile::anonymous()), &context);
        let (manifest, tools, languages) = recipe.run_once(sandbox, Instance::describe).await?;

        let manifest = manifest.as_deref().map(parse_json).transpose()?.transpose();
        self.manifest = manifest.map_err(|cause| ToolError::failed(format!("its manifest is not valid: {cause}")))?;
        for text in tools {
            match read_definition(&text) {
                Ok(_) => self.tools.extend(serde_json::from_str(&text).ok()),
                Err(why) => self.warnings.push(why.message),
            }
        }
        let name = |text: &String| Some(serde_json::from_str::<Value>(text).ok()?["name"].as_str()?.to_owned());
        self.languages = languages.iter().filter_map(name).collect();
        Ok(())
    }
}

/// An error's message says that the tool is left out, and why.
pub(crate) fn read_definition(text: &str) -> Result<Tool> {
    let parsed = parse_json(text).and_then(|it| it.map_err(|why| ToolError::failed(format!("it is not JSON: {why}"))));
    parsed.and_then(Tool::new).map_err(|why| ToolError::failed(format!("one of its tools is left out: {why}")))
}
