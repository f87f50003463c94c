//! The traits by which a server is served: the [`Service`] that answers requests, and the [`Transport`] that carries
//! them.

use std::fmt;
use std::io;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use serde_json::Value;

use crate::{
    CallContext, CancellationToken, Entrance, Inquiry, JsonObject, ListKind, Notice, Subscription, Tool, ToolError,
    async_trait, text_block,
};

/// How many characters of a URI an error quotes.
const MAX_QUOTED_URI: usize = 400;

/// How a server introduces itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceInfo {
    /// The server's name.
    pub name: String,
    /// The server's version.
    pub version: String,
    /// Instructions that tell a model how to use the server.
    pub instructions: String,
    /// Whether the server notifies clients when its tools change.
    pub announces_tools: bool,
}

/// The answer of a meta-tool.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The answer as data, or as much of it as there is after a failure.
    pub structured: JsonObject,
    /// The MCP content blocks that follow the data: images, audio and resources.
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

    /// Converts the reply to an MCP tool result, which has the data, the data again as text, and the attachments. An
    /// attachment of an unknown type is sent as text, since a client that does not know the type would refuse the whole
    /// result.
    pub fn into_mcp(mut self) -> JsonObject {
        let attachments = std::mem::take(&mut self.attachments);
        let is_error = self.error.is_some();
        let data = Value::Object(self.into_json());
        let mut content = Vec::with_capacity(1 + attachments.len());
        content.push(text_block(&data));
        for block in attachments {
            content.push(if is_known_attachment(&block) { block } else { text_block(&block) });
        }
        JsonObject::from_iter([
            ("content".into(), Value::Array(content)),
            ("structuredContent".into(), data),
            ("isError".into(), is_error.into()),
        ])
    }
}

fn is_known_attachment(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("image" | "audio" | "resource" | "resource_link"))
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
    /// The request itself is wrong, for example because its cursor is outdated.
    BadRequest(String),
    /// No source has this URI.
    NoSuchResource(String),
    /// The request went to a source, or tried to, and failed.
    Failed(ToolError),
    /// The client, which is [asked by results](crate::AskMode::ByResult), has to answer first.
    #[doc(hidden)]
    InputRequired {
        /// The questions by their keys, each a `method` and its `params`, as [`Peer::ask`](crate::Peer::ask) takes
        /// them.
        questions: JsonObject,
        /// The state that the client sends back in its [`InputResponses`](crate::InputResponses), perhaps to another
        /// process.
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
            Self::NoSuchResource(uri) => write!(f, "there is no resource `{}`", crate::text::clip(uri, MAX_QUOTED_URI)),
            Self::Failed(error) => error.fmt(f),
            Self::InputRequired { .. } => f.write_str("the client has to answer a question first"),
        }
    }
}

impl std::error::Error for Refusal {}

/// One page of a list.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Listed {
    /// The definitions on this page.
    pub items: Vec<JsonObject>,
    /// The cursor of the next page, if there is one.
    pub next_cursor: Option<String>,
}

impl Listed {
    /// Creates a page of `items`, with the cursor of the next page if there is one.
    pub fn new(items: Vec<JsonObject>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }
}

/// What a [`Transport`] serves: a server, with no knowledge of the wire or its revisions.
/// Definitions and results have MCP's shapes, as of whichever revision their source speaks.
///
/// This trait is meant to be called. Do not implement it, because it gains methods as MCP does.
#[async_trait]
pub trait Service: Send + Sync {
    /// How the server introduces itself to this caller. This method never waits for a source.
    fn info(&self, context: &CallContext) -> ServiceInfo;

    /// The server's authenticator, and the HTTP routes that it serves beside MCP.
    fn entrance(&self) -> Entrance;

    /// Whether every source that loads at the start has either loaded or failed to.
    fn is_ready(&self) -> bool;

    /// Returns one page of the tools, resources, templates or prompts that this caller's client is shown.
    async fn list(&self, kind: ListKind, cursor: Option<&str>, context: &CallContext) -> Result<Listed, Refusal>;

    /// The source's own definition of a tool that is shown as `name`.
    async fn direct_tool(&self, name: &str, context: &CallContext) -> Option<Tool>;

    /// Calls one of the tools that this caller's client is shown, and returns the MCP tool result.
    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<JsonObject, Refusal>;

    /// Reads a resource, gets a prompt or completes an argument.
    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject, Refusal>;

    /// Subscribes to the changes of the resource at `uri`.
    async fn subscribe(&self, uri: &str, context: &CallContext) -> Result<Subscription, Refusal>;

    /// The notifications for this caller, from now on.
    fn notices(&self, context: &CallContext) -> BoxStream<'static, Notice>;

    /// Narrows `context` to the tools that are in any of `toolsets`. The scope follows later changes to the toolsets.
    fn confine(&self, context: CallContext, toolsets: Arc<[String]>) -> CallContext;

    /// Whether this caller has a toolset of that name.
    fn has_toolset(&self, name: &str, context: &CallContext) -> bool;
}

/// Where a [`Transport`] can be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportInfo {
    /// The URL that the transport listens on, if it has one.
    pub url: Option<String>,
}

/// Carries requests from clients to a [`Service`].
#[async_trait]
pub trait Transport: Send + Sync {
    /// The name by which config selects the transport, such as `stdio`.
    fn name(&self) -> &'static str;

    /// Where the transport can be reached.
    fn info(&self) -> TransportInfo;

    /// Serves until `cancel` fires, [`Transport::close`] is called, or no client can come any more.
    async fn serve(&self, service: Arc<dyn Service>, cancel: CancellationToken) -> io::Result<()>;

    /// Makes [`Transport::serve`] return, now or as soon as it is called.
    async fn close(&self);
}
