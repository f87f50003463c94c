//! The one way to call a tool:
//!
//! ```text
//! resolve within the scope → load or connect → validate arguments → middleware → backend, under deadline
//!   → validate result
//! ```

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JsonObject, Middleware, Next, Outcome, Output, ResolvedCall, Result,
    Runner, SourceId, ToolError, Toolbox, async_trait,
};

use crate::RequestLimits;
use crate::catalog::{Catalog, PREFERRED_WAIT, Route};

/// How many tools may be running, each called by the one before.
const MAX_DEPTH: usize = 8;

pub(crate) struct Pipeline {
    pub catalog: Catalog,
    /// Outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    pub limits: RequestLimits,
    /// What a running tool is given to call others through.
    pub toolbox: Weak<dyn Toolbox>,
}

#[async_trait]
impl Runner for Pipeline {
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome> {
        let Call { tool_id, args, source, .. } = call;
        self.check_nesting(context).map_err(|error| error.during("resolve"))?;
        let mut routes = self.catalog.resolve(&tool_id, &|id| source.matches(id), context).await?;

        let (args, mut tried) = (Value::Object(args), Vec::new());
        loop {
            let mut route = routes.remove(0);
            let failure = match self.attempt(&mut route, &args, !routes.is_empty(), context).await {
                Ok(output) => return Ok(Outcome::new(output, route.tool.clone(), route.source().id.clone())),
                Err(error) => attribute(error, &route),
            };
            // Another backend may have a go only if this one certainly did nothing.
            if !failure.unstarted {
                return Err(failure);
            }
            tried.push(route.source().id.clone());
            // One that was less preferred may not have been waited for.
            if routes.is_empty() {
                let is_untried = |id: &SourceId| source.matches(id) && !tried.contains(id);
                routes = self.catalog.resolve(&tool_id, &is_untried, context).await.map_err(|_| failure)?;
            }
        }
    }
}

impl Pipeline {
    fn check_nesting(&self, context: &CallContext) -> Result<()> {
        if context.depth() >= MAX_DEPTH {
            return Err(ToolError::limit("depth", format!("tools may call each other only {MAX_DEPTH} deep")));
        }
        context.spend_call()
    }

    async fn attempt(
        &self,
        route: &mut Arc<Route>,
        args: &Value,
        has_others: bool,
        context: &CallContext,
    ) -> Result<Output> {
        // First, since a source that connects may turn out to define the tool in another way.
        let pause = context.pause();
        let source = route.source();
        let patience = if has_others && source.id.kind == BackendKind::Mcp { PREFERRED_WAIT } else { Duration::MAX };
        let too_slow =
            |_| Err(ToolError::new(ErrorCode::NoBackends, format!("{} is still starting", source.id)).before_start());
        let prepared =
            timeout(patience, source.backend.prepare(context.cancellation())).map(|it| it.unwrap_or_else(too_slow));
        context.bound(prepared).await.map_err(|error| error.during("load"))?;
        if route.is_outdated() {
            *route = self.catalog.renew(route, context).await.map_err(|error| error.during("resolve"))?;
        }
        drop(pause);

        route.schemas().check_input(args).map_err(|error| error.during("validate_input"))?;
        let args = args.as_object().ok_or_else(|| ToolError::internal("arguments that are no object"))?;

        let call = ResolvedCall::new(&route.id, &route.tool, &route.source().id, args);
        let innermost: Next<'_> = self.execute(route, args, context).boxed();
        self.middleware.iter().rfold(innermost, |next, layer| layer.handle(call, context, next)).await
    }

    async fn execute(&self, route: &Route, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let source = route.source();
        let context = context.clone().entering(source.id.clone(), self.toolbox.clone());
        let context = if context.has_budget() { context } else { context.with_budget(self.limits.max_tool_calls) };
        let context = context.with_timeout(source.options.timeout.unwrap_or(self.limits.timeout));
        let output = context.bound(source.backend.call(route.tool.name(), args, &context)).await?;
        route.schemas().check_output(&output.structured).map_err(|error| error.during("validate_output"))?;
        Ok(output)
    }
}

/// Says where `error` happened, and lets it stay retryable only if that is safe.
fn attribute(error: ToolError, route: &Route) -> ToolError {
    let mut error = error.during("execute");
    let could_help = error.retryable || matches!(error.code, ErrorCode::Timeout | ErrorCode::RateLimited);
    error.retryable = could_help && (error.unstarted || route.tool.is_repeatable());
    error.tool_id = Some(route.id.clone());
    error.backend_kind = Some(route.source().id.kind);
    error
}
