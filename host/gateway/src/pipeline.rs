//! The one way to call a tool:
//!
//! ```text
//! journal → observers → resolve within the scope → load or connect → validate arguments → middleware
//!   → confirm → cache → backend, under deadline → validate result
//! ```

use std::ops::ControlFlow;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JournalEntry, JsonObject, Middleware, NestedTexts, Next, Outcome,
    Output, Question, ResolvedCall, Result, Runner, SourceFilter, SourceId, ToolError, Toolbox, async_trait,
};

use crate::RequestLimits;
use crate::cache::Cache;
use crate::catalog::{Catalog, PREFERRED_WAIT, Route};
use crate::confirm::{Subject, digest};
use crate::policy::LivePolicy;
use crate::witness::{Observers, Witness};

/// How many tools may be running, each called by the one before.
const MAX_DEPTH: usize = 8;

pub(crate) struct Pipeline {
    pub catalog: Catalog,
    pub policy: LivePolicy,
    /// Outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    pub observers: Observers,
    pub cache: Option<Cache>,
    pub limits: RequestLimits,
    /// What a running tool is given to call others through.
    pub toolbox: Weak<dyn Toolbox>,
}

#[async_trait]
impl Runner for Pipeline {
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome> {
        let admitted = self.check_nesting(context).map_err(|error| error.during("resolve"));
        match context.journal_entry().map(|entry| entry.open(&call.tool_id, &digest(call.args.clone().into()))) {
            None => self.observe(call, admitted, context).await,
            Some(ControlFlow::Break(outcome)) => outcome,
            Some(ControlFlow::Continue(entry)) => {
                let context = context.clone().with_journal_entry(entry.clone());
                entry.close(Box::pin(self.observe(call, admitted, &context)).await)
            }
        }
    }
}

impl Pipeline {
    async fn observe(&self, call: Call, admitted: Result<()>, context: &CallContext) -> Result<Outcome> {
        let (tool_id, source, args) = (&call.tool_id, &call.source, Value::Object(call.args));
        let (false, Some(fields)) = (self.observers.is_empty(), args.as_object()) else {
            admitted?;
            return self.dispatch(tool_id, &args, source, context, None).await;
        };
        let witness = self.observers.begin(tool_id, fields, context)?;
        let outcome = match admitted {
            Ok(()) => Box::pin(self.dispatch(tool_id, &args, source, &witness.context, Some(&witness))).await,
            Err(error) => Err(error),
        };
        witness.end(outcome.as_ref().err()).and(outcome)
    }

    async fn dispatch(
        &self,
        tool_id: &str,
        args: &Value,
        source: &SourceFilter,
        context: &CallContext,
        witness: Option<&Witness<'_>>,
    ) -> Result<Outcome> {
        let mut routes = self.catalog.resolve(tool_id, &|id| source.matches(id), context).await?;
        let mut tried = Vec::new();
        loop {
            let mut route = routes.remove(0);
            witness.inspect(|it| it.note(|record| record.source = Some(route.source().id.clone())));
            let failure = match self.attempt(&mut route, args, !routes.is_empty(), context, witness).await {
                Ok(output) => return Ok(Outcome::new(output, route.tool.clone(), route.source().id.clone())),
                Err(error) => attribute(error, &route),
            };
            // Another backend may have a go only if this one certainly did nothing.
            if !failure.never_started {
                return Err(failure);
            }
            tried.push(route.source().id.clone());
            // One that was less preferred may not have been waited for.
            if routes.is_empty() {
                let is_untried = |id: &SourceId| source.matches(id) && !tried.contains(id);
                routes = self.catalog.resolve(tool_id, &is_untried, context).await.map_err(|_| failure)?;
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
        witness: Option<&Witness<'_>>,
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
        if let Some(question) = question.as_ref().filter(|_| context.journal_entry().is_none()) {
            witness.filter(|_| context.depth() == 0).inspect(|it| it.hand_over());
            return Err(question.unanswered());
        }

        let call = ResolvedCall::new(&route.id, &route.tool, &route.source().id, args);
        let execute = || self.execute_or_recall(route, args, context, witness);
        let innermost: Next<'_> = match question {
            Some(question) => self.confirm(route, question, context, witness).and_then(move |()| execute()).boxed(),
            None => execute().boxed(),
        };
        self.middleware.iter().rfold(innermost, |next, layer| layer.handle(call, context, next)).await
    }

    async fn must_ask(&self, route: &Route, args: &Value) -> bool {
        let (policy, snapshot) = (self.policy.load_full(), self.catalog.snapshot());
        let subject = Subject { id: route.id.as_str(), name: route.tool.name(), args, route: Some(route) };
        snapshot.asks_about(route, subject).await || policy.confirmation.asks_about(subject).await
    }

    async fn confirm(
        &self,
        route: &Route,
        question: Question,
        context: &CallContext,
        witness: Option<&Witness<'_>>,
    ) -> Result<()> {
        let answer = self.policy.load_full().confirmation.obtain(question, context).await;
        match (witness, &answer) {
            // The request files the question, and only then is there an approval to name.
            (Some(witness), Err(error)) if error.code == ErrorCode::ConfirmationRequired => witness.hand_over(),
            (Some(witness), Ok(())) => {
                let approval =
                    context.journal_entry().and_then(JournalEntry::approval).unwrap_or_else(|| "client".into());
                witness.note(|record| record.approval = Some(approval));
            }
            _ => {}
        }
        answer?;
        // It may have waited for minutes.
        self.catalog.resolve(route.id.as_str(), &|id| *id == route.source().id, context).await.map(drop)
    }

    async fn execute_or_recall(
        &self,
        route: &Arc<Route>,
        args: &JsonObject,
        context: &CallContext,
        witness: Option<&Witness<'_>>,
    ) -> Result<Output> {
        let place = self.cache.as_ref().and_then(|cache| Some((cache, cache.key(route, args, context)?)));
        if let Some(output) = place.as_ref().and_then(|(cache, key)| cache.get(key, route)) {
            witness.inspect(|it| it.note(|record| record.is_cached = true));
            return Ok(output);
        }
        let output = self.execute(route, args, context).await?;
        place.into_iter().for_each(|(cache, key)| cache.insert(key, route, output.clone()));
        Ok(output)
    }

    async fn execute(&self, route: &Route, args: &JsonObject, context: &CallContext) -> Result<Output> {
        context.wait_for_client().await;
        let source = route.source();
        let context = context.clone().entering(source.id.clone(), self.toolbox.clone());
        let context = if context.has_budget() { context } else { context.with_budget(self.limits.max_tool_calls) };
        let context = context.with_timeout(source.options.timeout.unwrap_or(self.limits.timeout));
        let output = context.bound(source.backend.call(route.tool.name(), args, &context)).await?;
        route.schemas().check_output(&output.structured).map_err(|error| error.during("validate_output"))?;
        match context.nested_texts().and_then(NestedTexts::joined) {
            Some(texts) => Ok(output.with_remark(texts)),
            None => Ok(output),
        }
    }
}

/// Says where `error` happened, and lets it stay retryable only if that is safe.
fn attribute(error: ToolError, route: &Route) -> ToolError {
    let mut error = error.during("execute");
    let could_help = error.retryable || matches!(error.code, ErrorCode::Timeout | ErrorCode::RateLimited);
    error.retryable = could_help && (error.never_started || route.tool.is_repeatable());
    error.tool_id = Some(route.id.clone());
    error.backend_kind = Some(route.source().id.kind);
    error
}
