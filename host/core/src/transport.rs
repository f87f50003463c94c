//! Serving clients.

use std::fmt;
use std::io;
use std::sync::Arc;

use serde_json::Value;

use crate::{CallContext, CancellationToken, JsonObject, Tool, ToolError, async_trait};

/// How a server introduces itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceInfo {
    /// The server's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Tells a model how to use it.
    pub instructions: String,
}

/// The answer to a client's call.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The answer as data, or as much of it as there is after a failure.
    pub structured: JsonObject,
    /// MCP content blocks that follow it: images, audio and resources.
    pub attachments: Vec<Value>,
    /// Why the call failed, if it did.
    pub error: Option<ToolError>,
}

impl Reply {
    /// The data as a client sees it, with any error under the key `error`.
    pub fn into_json(mut self) -> JsonObject {
        if let Some(error) = self.error {
            self.structured.insert("error".into(), serde_json::json!(error));
        }
        self.structured
    }
}

impl From<JsonObject> for Reply {
    fn from(structured: JsonObject) -> Self {
        Self { structured, ..Self::default() }
    }
}

impl From<ToolError> for Reply {
    fn from(error: ToolError) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

/// A request that the protocol itself refuses, such as one with an outdated cursor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRequest(pub String);

impl fmt::Display for BadRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadRequest {}

/// What a [`Transport`] serves: a server, with no knowledge of the wire or its revisions.
#[async_trait]
pub trait Service: Send + Sync {
    /// The introduction for this caller. It never waits for a source.
    fn info(&self, context: &CallContext) -> ServiceInfo;

    /// The tools that this caller's client is shown.
    async fn list_tools(&self, context: &CallContext) -> Result<Vec<Tool>, BadRequest>;

    /// Calls one of those tools.
    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<Reply, BadRequest>;
}

/// Where a [`Transport`] can be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportInfo {
    /// The URL that it listens on, if it has one.
    pub url: Option<String>,
}

/// Carries requests from clients to a [`Service`].
#[async_trait]
pub trait Transport: Send + Sync {
    /// The name by which config selects it, such as `stdio`.
    fn name(&self) -> &'static str;

    /// Where it can be reached.
    fn info(&self) -> TransportInfo;

    /// Serves until `cancel` fires, [`Transport::close`] is called, or no client can come any more.
    async fn serve(&self, service: Arc<dyn Service>, cancel: CancellationToken) -> io::Result<()>;

    /// Makes [`Transport::serve`] return, now or as soon as it is called.
    async fn close(&self);
}
