//! What a source offers beside tools: resources and prompts.

use std::sync::Arc;

use futures_util::stream::BoxStream;

use crate::{CallContext, Caller, JsonObject, Result, async_trait};

/// The lists that a server has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ListKind {
    /// The list of tools, each identified by its `name`.
    Tools,
    /// The list of resources, each identified by its `uri`.
    Resources,
    /// The list of resource templates, each identified by its `uriTemplate`.
    Templates,
    /// The list of prompts, each identified by its `name`.
    Prompts,
}

impl ListKind {
    /// The name of the field that identifies an item in this kind of list.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

/// A request to read a resource, get a prompt, or complete an argument of either.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Inquiry {
    /// The resource or prompt that the request is about.
    pub subject: Subject,
    /// Whether the request asks for completions of an argument, and not for the subject itself.
    pub is_completion: bool,
    /// The rest of the request, such as a prompt's `arguments`.
    pub details: JsonObject,
}

impl Inquiry {
    /// Creates a request for `subject` itself, not for completions.
    pub fn new(subject: Subject, details: JsonObject) -> Self {
        Self { subject, is_completion: false, details }
    }
}

/// The resource or prompt that an [`Inquiry`] is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// A resource, named by its URI or, in a completion, by its URI template.
    Resource(String),
    /// A prompt, named by its `name`.
    Prompt(String),
}

/// A notification that a server sends without being asked.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// A list has changed. Templates change under [`ListKind::Resources`].
    Changed(ListKind),
    /// A log message that belongs to no call.
    Log(JsonObject),
}

/// A stream with the URI of each change to a resource, or to a resource below it. Dropping the stream unsubscribes.
pub type Subscription = BoxStream<'static, String>;

/// One source's resources and prompts, in MCP's own shapes.
#[async_trait]
pub trait ResourcesAndPrompts: Send + Sync {
    /// The list of the given kind as it was last read. The list is read now if it never was, or if `afresh` is set and
    /// reading does not have to start the source.
    async fn list(&self, kind: ListKind, afresh: bool, caller: &Caller) -> Result<Arc<[JsonObject]>>;

    /// Whether one of the source's tools has lately returned a link to `uri`, which need not be in any list.
    fn has_linked(&self, uri: &str, caller: &Caller) -> bool;

    /// Reads a resource, gets a prompt or completes an argument, within the context's time.
    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject>;

    /// Subscribes to a resource's changes. The subscription lasts across restarts of the source.
    async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Subscription>;

    /// The notifications that the source sends from now on.
    fn notices(&self) -> BoxStream<'static, Notice>;
}
