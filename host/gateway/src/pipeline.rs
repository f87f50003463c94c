//! The one way to call a tool:
//!
//! ```text
//! journal → resolve within the scope → load or connect → validate arguments → middleware → confirm
//!   → backend, under deadline → validate result
//! ```

use std::ops::ControlFlow;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JsonObject, Middleware, Next, Outcome, Output, Question, ResolvedCall,
    Result, Runner, SourceId, ToolError, Toolbox, async_trait,
};

use crate::RequestLimits;
use crate::catalog::{Catalog, PREFERRED_WAIT, Route};
use crate::confirm::{Subject, digest};
use crate::policy::LivePolicy;

/// How many tools may be running, each called by the one before.
const MAX_DEPTH: usize = 8;

pub(crate) struct Pipeline {
    pub catalog: Catalog,
    pub policy: LivePolicy,
    /// Outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    pub limits: RequestLimits,
    /// What a running tool is given to call others through.
    pub toolbox: Weak<dyn Toolbox>,
}

#[async_trait]
impl Runner for Pipeline {
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome> {
        let admitted = self.check_nesting(context).map_err(|error| error.during("resolve"));
        match context.page().map(|page| page.open(&call.tool_id, &digest(call.args.clone().into()))) {
            None => self.dispatch(admitted.and(Ok(call))?, context).await,
            Some(ControlFlow::Break(outcome)) => outcome,
            Some(ControlFlow::Continue(page)) => {
                let context = context.clone().with_page(page.clone());
                page.close(Box::pin(async { self.dispatch(admitted.and(Ok(call))?, &context).await }).await)
            }
        }
    }
}

impl Pipeline {
    async fn dispatch(&self, Call { tool_id, args, source, .. }: Call, context: &CallContext) -> Result<Outcome> {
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
        let must_ask = self.must_ask(route, args).await;
        let args = args.as_object().ok_or_else(|| ToolError::internal("arguments that are no object"))?;
        let question = must_ask.then(|| Question { tool_id: route.id.to_string(), args: args.clone() });
        // Whoever can see to the question comes back with a journal, and middleware should count only that call.
        if let Some(question) = question.as_ref().filter(|_| context.page().is_none()) {
            return Err(question.unanswered());
        }

        let call = ResolvedCall::new(&route.id, &route.tool, &route.source().id, args);
        let innermost: Next<'_> = match question {
            Some(question) => {
                self.confirm(route, question, context).and_then(|()| self.execute(route, args, context)).boxed()
            }
            None => self.execute(route, args, context).boxed(),
        };
        self.middleware.iter().rfold(innermost, |next, layer| layer.handle(call, context, next)).await
    }

    async fn must_ask(&self, route: &Route, args: &Value) -> bool {
        let (policy, snapshot) = (self.policy.load_full(), self.catalog.snapshot());
        let subject = Subject { id: route.id.as_str(), name: route.tool.name(), args, route: Some(route) };
        snapshot.asks_about(route, subject).await || policy.confirmation.asks_about(subject).await
    }

    async fn confirm(&self, route: &Route, question: Question, context: &CallContext) -> Result<()> {
        self.policy.load_full().confirmation.obtain(question, context).await?;
        // It may have waited for minutes.
        self.catalog.resolve(route.id.as_str(), &|id| *id == route.source().id, context).await.map(drop)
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
