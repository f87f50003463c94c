//! The traits for calling a tool, and for middleware around each call.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use crate::{
    Call, CallContext, JsonObject, Outcome, Output, Result, SourceId, Step, Tool, ToolError, ToolId, async_trait,
};

/// The one way to call a tool, whatever asks for it.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// Finds the tool within the context's scope, validates the arguments, runs the tool and validates its result.
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome>;

    /// Runs a call as a stream of progress and partial output that ends with the result. The call goes through
    /// [`Runner::run`]. Dropping the stream stops the call.
    fn stream(self: Arc<Self>, call: Call, context: CallContext) -> Result<BoxStream<'static, Step<Result<Outcome>>>> {
        if context.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        Ok(context.streaming().observe(|context| async move { self.run(call, &context).await }).boxed())
    }
}

/// A call whose tool has been found and whose arguments are valid.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ResolvedCall<'a> {
    /// The tool's ID.
    pub id: &'a ToolId,
    /// The tool's definition.
    pub tool: &'a Tool,
    /// The source that is about to run the tool.
    pub source: &'a SourceId,
    /// The arguments, which have passed the tool's input schema.
    pub args: &'a JsonObject,
}

impl<'a> ResolvedCall<'a> {
    /// Creates the call in which `source` is about to run `tool`, known as `id`, with `args`.
    pub fn new(id: &'a ToolId, tool: &'a Tool, source: &'a SourceId, args: &'a JsonObject) -> Self {
        Self { id, tool, source, args }
    }
}

/// A layer around every call, nested ones too. Middleware may watch a call, refuse it or answer it, but cannot change
/// the arguments, which have been validated.
#[async_trait]
pub trait Middleware: Send + Sync {
    /// Handles one call. The call goes on to its tool only if this method awaits `next`.
    async fn handle(&self, call: ResolvedCall<'_>, context: &CallContext, next: Next<'_>) -> Result<Output>;
}

/// The rest of a call: the remaining middleware, then the tool.
pub type Next<'a> = futures_util::future::BoxFuture<'a, Result<Output>>;
