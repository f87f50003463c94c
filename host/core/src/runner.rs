//! Calling tools.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde_json::Value;

use crate::{
    BackendKind, CallContext, JsonObject, Output, Result, SourceId, Step, Summary, Tool, ToolError, ToolId, async_trait,
};

/// A request to run a tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The tool's ID as the caller wrote it, which may not be an ID at all.
    pub tool_id: String,
    /// The arguments, not yet validated.
    pub args: JsonObject,
    /// Which of the tool's sources may serve it.
    pub source: SourceFilter,
}

impl Call {
    /// A call that any of the tool's sources may serve.
    pub fn new(tool_id: impl Into<String>, args: JsonObject) -> Self {
        Self { tool_id: tool_id.into(), args, source: SourceFilter::default() }
    }
}

/// Picks sources by kind and name. A field that is `None` fits all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFilter {
    /// The kind that a source must be of.
    pub kind: Option<BackendKind>,
    /// The name that it must have.
    pub name: Option<String>,
}

impl SourceFilter {
    /// The filter for that kind and name.
    pub fn new(kind: Option<BackendKind>, name: Option<&str>) -> Self {
        Self { kind, name: name.map(String::from) }
    }

    /// Whether `source` fits.
    pub fn matches(&self, source: &SourceId) -> bool {
        self.kind.is_none_or(|kind| kind == source.kind) && self.name.as_ref().is_none_or(|name| **name == *source.name)
    }
}

/// A call that succeeded.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// What the tool gave back.
    pub output: Output,
    /// The version of the tool that ran.
    pub tool: Tool,
    /// The source that ran it.
    pub source: SourceId,
}

impl Outcome {
    /// `tool` of `source` gave `output`.
    pub fn new(output: Output, tool: Tool, source: SourceId) -> Self {
        Self { output, tool, source }
    }
}

/// The one way to call a tool, whatever asks for it.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// Finds the tool within the context's scope, validates, runs it and validates again.
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome>;

    /// Like [`Runner::run`], as a stream of progress and partial output that ends with the result.
    /// Dropping the stream stops the call.
    fn stream(self: Arc<Self>, call: Call, context: CallContext) -> Result<BoxStream<'static, Step<Result<Outcome>>>> {
        if context.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        Ok(context.streaming().observe(|context| async move { self.run(call, &context).await }).boxed())
    }
}

/// The catalogue as a running tool sees it, through [`CallContext::toolbox`]. Each method keeps
/// within the context's scope.
#[async_trait]
pub trait Toolbox: Send + Sync {
    /// As [`Runner::run`].
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome>;

    /// Runs `steps` as `run_chain` does. If one fails, the results so far are in the error's `details.results`.
    async fn chain(&self, steps: Value, context: &CallContext) -> Result<JsonObject>;

    /// The best matches for `query`.
    async fn search(&self, query: &str, limit: usize, context: &CallContext) -> Result<Vec<Summary>>;

    /// The namespaces that have tools, sorted.
    async fn namespaces(&self, context: &CallContext) -> Result<Vec<String>>;

    /// All that is known of a tool, as `describe_tool` gives it.
    async fn describe(&self, tool_id: &str, context: &CallContext) -> Result<JsonObject>;
}

/// A call whose tool has been found and whose arguments are valid.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ResolvedCall<'a> {
    /// The tool's ID.
    pub id: &'a ToolId,
    /// The tool.
    pub tool: &'a Tool,
    /// The source that is about to run it.
    pub source: &'a SourceId,
    /// The arguments.
    pub args: &'a JsonObject,
}

impl<'a> ResolvedCall<'a> {
    /// `source` is about to run `tool`, known as `id`, with `args`.
    pub fn new(id: &'a ToolId, tool: &'a Tool, source: &'a SourceId, args: &'a JsonObject) -> Self {
        Self { id, tool, source, args }
    }
}

/// Stands around every call, nested ones too. It may watch a call, refuse it or answer it, but it
/// cannot change the arguments, which have been validated.
#[async_trait]
pub trait Middleware: Send + Sync {
    /// Handles one call. It goes on to its tool only if this awaits `next`.
    async fn handle(&self, call: ResolvedCall<'_>, context: &CallContext, next: Next<'_>) -> Result<Output>;
}

/// The rest of a call: the remaining middleware, then the tool.
pub type Next<'a> = futures_util::future::BoxFuture<'a, Result<Output>>;
