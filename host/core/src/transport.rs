//! Serving clients.

use std::fmt;
use std::io;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use serde_json::Value;

use crate::{
    CallContext, CancellationToken, Entrance, Inquiry, JsonObject, ListKind, Notice, Subscription, Tool, ToolError,
    async_trait, text_block,
};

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
    /// Whether it says when its tools change.
    pub announces_tools: bool,
}

/// The answer of a meta-tool.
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

    /// The MCP tool result: the data, the same as text, and the attachments. A block of any other
    /// type follows as text, since a client that does not know it would refuse the whole result.
    pub fn into_mcp(mut self) -> JsonObject {
        let is_known =
            |block: &Value| matches!(block["type"].as_str(), Some("image" | "audio" | "resource" | "resource_link"));
        let attachments = std::mem::take(&mut self.attachments).into_iter();
        let attachments = attachments.map(|block| if is_known(&block) { block } else { text_block(&block) });
        let (failed, data) = (self.error.is_some(), Value::Object(self.into_json()));
        let content = [text_block(&data)].into_iter().chain(attachments).collect();
        JsonObject::from_iter([
            ("content".into(), content),
            ("structuredContent".into(), data),
            ("isError".into(), failed.into()),
        ])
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

/// Why a request has no result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Refusal {
    /// The request itself is wrong: it has an outdated cursor, say.
    BadRequest(String),
    /// No source has this URI.
    NoSuchResource(String),
    /// It went to a source, or tried to, and failed.
    Failed(ToolError),
    /// The client, which is [asked by results](crate::AskMode::ByResult), has to answer first.
    #[doc(hidden)]
    Asking {
        /// As for [`Peer::ask`](crate::Peer::ask).
        questions: JsonObject,
        /// Comes back in the [`InputResponses`](crate::InputResponses), perhaps to another process.
        state: String,
    },
}

impl From<ToolError> for Refusal {
    fn from(error: ToolError) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadRequest(message) => f.write_str(message),
            Self::NoSuchResource(uri) => write!(f, "there is no resource `{}`", crate::text::clip(uri, 400)),
            Self::Failed(error) => error.fmt(f),
            Self::Asking { .. } => f.write_str("the client has to answer a question first"),
        }
    }
}

impl std::error::Error for Refusal {}

/// One page of a list.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Listed {
    /// The definitions.
    pub items: Vec<JsonObject>,
    /// Present only when there is more.
    pub next_cursor: Option<String>,
}

impl Listed {
    /// These `items`, and the way to those after them.
    pub fn new(items: Vec<JsonObject>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }
}

/// What a [`Transport`] serves: a server, with no knowledge of the wire or its revisions.
/// Definitions and results have MCP's shapes, as of whichever revision their source speaks.
///
/// It is there to be called. Do not implement it: it gains methods as MCP does.
#[async_trait]
pub trait Service: Send + Sync {
    /// The introduction for this caller. It never waits for a source.
    fn info(&self, context: &CallContext) -> ServiceInfo;

    /// Who may come in, and what there is beside MCP.
    fn entrance(&self) -> Entrance;

    /// Whether the sources that load at the start have done so, well or badly.
    fn is_ready(&self) -> bool;

    /// A page of what this caller's client is shown.
    async fn list(&self, kind: ListKind, cursor: Option<&str>, context: &CallContext) -> Result<Listed, Refusal>;

    /// The source's own definition of a tool that is shown as `name`.
    async fn direct_tool(&self, name: &str, context: &CallContext) -> Option<Tool>;

    /// Calls one of the tools that are shown.
    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<JsonObject, Refusal>;

    /// Reads a resource, gets a prompt or completes an argument.
    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject, Refusal>;

    /// Follows a resource.
    async fn subscribe(&self, uri: &str, context: &CallContext) -> Result<Subscription, Refusal>;

    /// What this caller should hear of, from now on.
    fn notices(&self, context: &CallContext) -> BoxStream<'static, Notice>;

    /// `context`, narrowed to what is in any of `toolsets`, as those are at each moment.
    fn confine(&self, context: CallContext, toolsets: Arc<[String]>) -> CallContext;

    /// Whether this caller has a toolset of that name.
    fn has_toolset(&self, name: &str, context: &CallContext) -> bool;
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
