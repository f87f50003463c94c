//! What a source offers beside tools: resources and prompts.

use std::sync::Arc;

use futures_util::stream::BoxStream;

use crate::{CallContext, Caller, JsonObject, Result, async_trait};

/// The lists that a server has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ListKind {
    /// Each has a `name`.
    Tools,
    /// Each has a `uri`.
    Resources,
    /// Patterns of resources. Each has a `uriTemplate`.
    Templates,
    /// Each has a `name`.
    Prompts,
}

impl ListKind {
    /// The field that tells one of its items from the others.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

/// A request about one resource or prompt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Inquiry {
    /// What it is about.
    pub subject: Subject,
    /// Whether it asks how an argument could go on, and not for the subject itself.
    pub is_completion: bool,
    /// The rest of the request, such as a prompt's `arguments`.
    pub details: JsonObject,
}

impl Inquiry {
    /// One that asks for `subject` itself.
    pub fn new(subject: Subject, details: JsonObject) -> Self {
        Self { subject, is_completion: false, details }
    }
}

/// A resource or a prompt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// By its URI or, in a completion, its template.
    Resource(String),
    /// By its name.
    Prompt(String),
}

/// What a server says unasked.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// A list has changed. Templates change under [`ListKind::Resources`].
    Changed(ListKind),
    /// A log message that belongs to no call.
    Log(JsonObject),
}

/// The URI of each change to a resource, or to one below it. Dropping it unsubscribes.
pub type Subscription = BoxStream<'static, String>;

/// One source's resources and prompts, in MCP's own shapes.
#[async_trait]
pub trait ResourcesAndPrompts: Send + Sync {
    /// The list as it was last read. It is read now if it never was, or if `afresh` and that starts nothing.
    async fn list(&self, kind: ListKind, afresh: bool, caller: &Caller) -> Result<Arc<[JsonObject]>>;

    /// Whether one of its tools has lately given out `uri`, which need not be in any list.
    fn has_linked(&self, uri: &str, caller: &Caller) -> bool;

    /// Reads a resource, gets a prompt or completes an argument, within the context's time.
    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject>;

    /// Follows a resource, across restarts of the source.
    async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Subscription>;

    /// What it says from now on.
    fn notices(&self) -> BoxStream<'static, Notice>;
}
