//! Where tools come from.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{
    CallContext, CancellationToken, JsonObject, Output, ResourcesAndPrompts, Result, Skills, Tool, async_trait,
};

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

// Derived, the documented cases would become a `oneOf`, which strict model APIs refuse.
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

/// Tells one source from all others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId {
    /// What kind of source it is.
    pub kind: BackendKind,
    /// A plugin's name, or an upstream's key.
    pub name: Arc<str>,
}

impl SourceId {
    /// The source of that kind and name.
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

/// A fixed list of tools. [`Provided`] makes a [`Backend`] of one.
#[async_trait]
pub trait ToolProvider: Send + Sync {
    /// The tools, the same on every call.
    fn tools(&self) -> Result<Vec<Tool>>;

    /// Runs the tool `name`. `args` have passed its input schema.
    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output>;

    /// As [`Backend::calls_tools`].
    fn calls_tools(&self) -> bool {
        false
    }
}

/// A source of tools that has a life of its own: it loads, may be down, and is closed.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Loads the source if need be, and lists its tools as they are now.
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>>;

    /// Does whatever a call should not be charged for, such as loading code or connecting. The
    /// call's clock starts when this returns.
    async fn prepare(&self, _cancel: &CancellationToken) -> Result<()> {
        Ok(())
    }

    /// Runs the tool `name`. `args` have passed its input schema.
    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output>;

    /// Succeeds if calls can be expected to work. No call waits for it.
    async fn health(&self, _cancel: &CancellationToken) -> Result<()> {
        Ok(())
    }

    /// Lets go of what dropping cannot, such as a child process. The catalogue calls it once the
    /// source has been replaced or removed and its last call has ended.
    async fn close(&self) {}

    /// How to follow its tools, if they can change while it is open.
    fn live_list(&self) -> Option<&dyn LiveList> {
        None
    }

    /// Its resources and prompts, if it can have any.
    #[doc(hidden)]
    fn resources_and_prompts(&self) -> Option<&dyn ResourcesAndPrompts> {
        None
    }

    /// Its skills, if it can have any.
    #[doc(hidden)]
    fn skills(&self) -> Option<&dyn Skills> {
        None
    }

    /// Whether its tools may call others. Unless it says so, nobody is asked about those of their
    /// calls that need confirmation, and they fail.
    fn calls_tools(&self) -> bool {
        false
    }
}

/// The tool list of a [`Backend`] that keeps it up to date by itself.
#[async_trait]
pub trait LiveList: Send + Sync {
    /// Rises whenever [`Backend::list_tools`] would give something else.
    fn edition(&self) -> u64;

    /// Waits until the edition is no longer `known`.
    async fn changed(&self, known: u64);

    /// Someone is looking at the tools. If the list is stale, starts reading it again.
    fn revalidate(&self);

    /// Someone has named a tool that the list lacks. If the list may be wrong, reads it again.
    async fn confirm(&self);
}

/// A [`ToolProvider`] as a [`Backend`].
#[derive(Debug)]
pub struct Provided<P>(pub P);

#[async_trait]
impl<P: ToolProvider> Backend for Provided<P> {
    async fn list_tools(&self, _cancel: &CancellationToken) -> Result<Vec<Tool>> {
        self.0.tools()
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        self.0.call(name, args, context).await
    }

    fn calls_tools(&self) -> bool {
        self.0.calls_tools()
    }
}
