//! The one way to call a tool. Calls from clients, scripts, chains, skills and plugins all take these steps:
//!
//! ```text
//! check nesting → journal → observers → resolve within the scope → load or connect → validate arguments
//!   → middleware → confirm → cache → backend, under the deadline → validate result
//! ```
//!
//! A *source* offers tools, as a plugin or an upstream MCP server does. The *scope* is the set of tools that the caller may use.
//! A *route* is one source's version of a tool. A tool has several routes if several sources offer its ID.
//! A source's *backend* is the code that runs its tools. In the names that clients see, "backend" means the source.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::timeout;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JournalEntry, JsonObject, Middleware, NestedTexts, Next, NextCall,
    Outcome, Output, Question, ResolvedCall, Result, Runner, SourceFilter, SourceId, Stage, ToolError, Toolbox,
    async_trait,
};

use crate::cache::Cache;
use crate::catalog::{Catalog, PREFERRED_WAIT, Route};
use crate::confirm::{self, Decision};
use crate::digest::digest;
use crate::limits::RequestLimits;
use crate::policy::LivePolicy;
use crate::recorder::{CallRecorder, Observers};

/// How many tools may be running, each called by the one before.
const MAX_DEPTH: usize = 8;
/// What the audit log has in place of an approval's ID, if the client's user agreed and no approval was stored.
const CONFIRMED_BY_CLIENT: &str = "client";

pub(crate) struct Pipeline {
    pub catalog: Catalog,
    pub policy: LivePolicy,
    /// The outermost layer comes first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    pub observers: Observers,
    pub cache: Option<Cache>,
    pub limits: RequestLimits,
    /// What a running tool is given to call other tools through. Those calls come back to this pipeline.
    pub toolbox: Weak<dyn Toolbox>,
}

/// What the later steps need to know of a call, whichever route it takes.
struct ActiveCall<'a, 'record> {
    /// The arguments as a JSON value, which is how schemas and rules take them.
    args_value: &'a Value,
    /// The fields of `args_value`, which is how middleware and backends take them.
    args: &'a JsonObject,
    context: &'a CallContext,
    recorder: &'a CallRecorder<'record>,
}

#[async_trait]
impl Runner for Pipeline {
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome> {
        // Nesting is checked before the journal, so that a call which is answered from there spends the budget as it did
        // the first time. A failure is reported later, once the journal and the observers can record it.
        let nesting = check_nesting(context).map_err(|error| error.at_stage(Stage::Resolve));

        // The journal is a tree. Each call has an entry under that of the request, script or plugin that makes it.
        let Some(caller_entry) = context.journal_entry() else {
            return self.run_and_record(call, nesting, context).await;
        };
        let args_digest = digest(Value::Object(call.args.clone()));
        match caller_entry.next_call(&call.tool_id, &args_digest) {
            NextCall::Skip(result) => result,
            NextCall::Run(entry) => {
                let context = context.clone().with_journal_entry(entry.clone());
                // Boxed, so that this function's future does not hold two copies of that one.
                let result = Box::pin(self.run_and_record(call, nesting, &context)).await;
                entry.record_end(result)
            }
        }
    }
}

impl Pipeline {
    /// Runs the call unless `nesting` has failed, and tells the observers how it ended.
    async fn run_and_record(&self, call: Call, nesting: Result<()>, context: &CallContext) -> Result<Outcome> {
        let args_value = Value::Object(call.args);
        let args = args_value.as_object().expect("it has just been made from an object");
        let recorder = self.observers.begin(&call.tool_id, args, context)?;

        let active = ActiveCall { args_value: &args_value, args, context: recorder.context(), recorder: &recorder };
        let result = match nesting {
            Ok(()) => self.try_each_route(&call.tool_id, &call.source, &active).await,
            Err(error) => Err(error),
        };
        // If the call cannot be recorded, the caller gets that error in place of the result.
        recorder.end(result.as_ref().err().map(|error| error.code))?;
        result
    }

    /// Tries the tool's routes that pass `filter`, the most preferred first, until the call has started on one.
    async fn try_each_route(&self, tool_id: &str, filter: &SourceFilter, call: &ActiveCall<'_, '_>) -> Result<Outcome> {
        // `resolve` gives at least one route, or fails.
        let mut routes = self.catalog.resolve(tool_id, &|source| filter.matches(source), call.context).await?;
        let mut tried = Vec::new();
        loop {
            let mut route = routes.remove(0);
            call.recorder.set_source(&route.source().id);
            let has_fallback = !routes.is_empty();
            let error = match self.try_route(&mut route, has_fallback, call).await {
                Ok(output) => return Ok(Outcome::new(output, route.tool.clone(), route.source().id.clone())),
                Err(error) => describe_failure(error, &route),
            };
            // Another source may take the call only if this one certainly did nothing. `never_started` is set when the
            // source is down or busy, and by a rate limit. It is not set for invalid arguments or a stop for confirmation.
            if !error.never_started {
                return Err(error);
            }
            tried.push(route.source().id.clone());
            if routes.is_empty() {
                // A less preferred source may still have been loading when the tool was resolved.
                let is_untried = |source: &SourceId| filter.matches(source) && !tried.contains(source);
                match self.catalog.resolve(tool_id, &is_untried, call.context).await {
                    Ok(untried) => routes = untried,
                    Err(_) => return Err(error),
                }
            }
        }
    }

    /// Runs the call on one route. If the source turns out to have listed the tool anew, `route` is replaced.
    async fn try_route(&self, route: &mut Arc<Route>, has_fallback: bool, call: &ActiveCall<'_, '_>) -> Result<Output> {
        // The source is loaded before the arguments are validated, since it may turn out to define the tool in another way.
        // Loading does not count against the time limit of the script or tool that makes this call. The call's own limit starts
        // in `execute`.
        let paused = call.context.pause();
        load_source(route, has_fallback, call.context).await.map_err(|error| error.at_stage(Stage::Load))?;
        if route.is_outdated() {
            *route = self.catalog.renew(route, call.context).await.map_err(|error| error.at_stage(Stage::Resolve))?;
        }
        drop(paused);
        let route = &*route;

        route.schemas().check_input(call.args_value).map_err(|error| error.at_stage(Stage::ValidateInput))?;

        // Confirmation is inside the middleware, so that a call which middleware refuses bothers nobody. The middleware thus
        // sees a call when it stops and again in the replay; the rate limit counts only the first.
        // This only builds the future. It runs when the innermost middleware awaits it.
        let mut next: Next<'_> = match self.question_about(route, call).await {
            None => self.answer_from_cache_or_execute(route, call).boxed(),
            Some(question) => match call.context.journal_entry() {
                Some(entry) => self.confirm_and_execute(route, question, entry, call).boxed(),
                // With no journal the run cannot stop here, so the call fails before the middleware sees it. If this was
                // `Confirmer`'s first try, it starts the request over with a journal.
                None => return Err(stop_call_without_journal(question, call)),
            },
        };
        let resolved = ResolvedCall::new(&route.id, &route.tool, &route.source().id, call.args);
        for layer in self.middleware.iter().rev() {
            next = layer.handle(resolved, call.context, next);
        }
        next.await
    }

    /// The question to put to a person, if a rule says that the call needs confirmation.
    async fn question_about(&self, route: &Route, call: &ActiveCall<'_, '_>) -> Option<Question> {
        let policy = self.policy.load_full();
        let snapshot = self.catalog.snapshot();
        if !confirm::needs_confirmation(route, call.args_value, &snapshot, &policy.confirmation).await {
            return None;
        }
        Some(Question { tool_id: route.id.to_string(), args: call.args.clone() })
    }

    async fn confirm_and_execute(
        &self,
        route: &Arc<Route>,
        question: Question,
        entry: &JournalEntry,
        call: &ActiveCall<'_, '_>,
    ) -> Result<Output> {
        let policy = self.policy.load_full();
        match confirm::confirm_call(question, entry, &policy.confirmation, call.context).await {
            Decision::Confirmed => {}
            Decision::NeedsConfirmation(stop_error) => {
                // If the request ends at this stop, `ConfirmableRun` records the call, with its approval's ID.
                call.recorder.leave_recording_to_confirmer();
                return Err(stop_error);
            }
            Decision::Aborted(error) => return Err(error),
        }
        call.recorder.set_approval(entry.approval_id().unwrap_or_else(|| CONFIRMED_BY_CLIENT.into()));

        // The answer may have taken minutes, so check that the tool still exists and that the caller still has it.
        let is_same_source = |source: &SourceId| *source == route.source().id;
        self.catalog.resolve(route.id.as_str(), &is_same_source, call.context).await?;
        self.answer_from_cache_or_execute(route, call).await
    }

    async fn answer_from_cache_or_execute(&self, route: &Arc<Route>, call: &ActiveCall<'_, '_>) -> Result<Output> {
        let Some(cache) = &self.cache else {
            return self.execute(route, call).await;
        };
        // There is a key only if the tool's results may be cached.
        let Some(key) = cache.key(route, call.args, call.context) else {
            return self.execute(route, call).await;
        };
        if let Some(output) = cache.get(&key, route) {
            call.recorder.set_cached();
            return Ok(output);
        }
        let output = self.execute(route, call).await?;
        cache.insert(key, route, output.clone());
        Ok(output)
    }

    /// Has the route's backend run the tool, within the limits on time and nested calls, and validates the result.
    async fn execute(&self, route: &Route, call: &ActiveCall<'_, '_>) -> Result<Output> {
        // No call starts while its client has too many responses still to read.
        call.context.wait_for_client().await;

        let source = route.source();
        // This is the context that the tool itself runs in: one level deeper, with its source as the maker of nested calls.
        let mut context = call.context.clone().entering(source.id.clone(), self.toolbox.clone());
        // A nested call shares the budget of the script or tool that makes it.
        if !context.has_budget() {
            context = context.with_budget(self.limits.max_tool_calls);
        }
        let context = context.with_timeout(source.options.timeout.unwrap_or(self.limits.timeout));
        // `bound` drops the call when it is cancelled or runs out of time.
        let output = context.bound(source.backend.call(route.tool.name(), call.args, &context)).await?;

        route.schemas().check_output(&output.structured).map_err(|error| error.at_stage(Stage::ValidateOutput))?;
        // A tool's output has structured data, and may also have text for the model. A plugin that calls a tool gets only the
        // data. So the text is added to the plugin's own output, and a warning such as "only 10 rows are shown" is not lost.
        match context.nested_texts().and_then(NestedTexts::joined) {
            Some(texts) => Ok(output.with_remark(texts)),
            None => Ok(output),
        }
    }
}

/// Fails if tools are calling each other too deeply, or have used up their budget of calls. Otherwise spends one call.
fn check_nesting(context: &CallContext) -> Result<()> {
    if context.depth() >= MAX_DEPTH {
        return Err(ToolError::limit("depth", format!("tools may call each other only {MAX_DEPTH} deep")));
    }
    context.spend_call()
}

/// Loads the route's plugin, or connects to its upstream. An upstream is waited for only briefly if another source
/// could take the call.
async fn load_source(route: &Route, has_fallback: bool, context: &CallContext) -> Result<()> {
    let source = route.source();
    let is_upstream = source.id.kind == BackendKind::Mcp;
    let longest_wait = if is_upstream && has_fallback { PREFERRED_WAIT } else { Duration::MAX };
    let load = async {
        match timeout(longest_wait, source.backend.prepare(context.cancellation())).await {
            Ok(result) => result,
            Err(_) => {
                let message = format!("{} is still starting", source.id);
                // `before_start` sets `never_started`, so another source may take the call.
                Err(ToolError::new(ErrorCode::NoBackends, message).before_start())
            }
        }
    };
    context.bound(load).await
}

/// Stops a call that needs confirmation and has no journal, and gives the error that it ends with.
///
/// `Confirmer` first tries a request for a single call with no journal, and puts an empty `QuestionSlot` in its context.
/// If the slot is filled here, `Confirmer` starts the request over with a journal. A call that has no slot either simply
/// fails, since nothing could go on with it after an answer.
fn stop_call_without_journal(question: Question, call: &ActiveCall<'_, '_>) -> ToolError {
    let error = question.confirmation_required_error();
    if let Some(slot) = call.context.question_slot() {
        slot.fill(question);
        // Nobody records this try. `Confirmer` starts the request over, and the call is recorded then.
        call.recorder.leave_recording_to_confirmer();
    }
    error
}

/// Adds to `error` which tool and kind of source failed, and lets it be retryable only if trying again is safe.
fn describe_failure(error: ToolError, route: &Route) -> ToolError {
    // An error keeps the first stage that it is given, so this applies only to one that has none yet.
    let mut error = error.at_stage(Stage::Execute);
    let could_retry_help = error.retryable || matches!(error.code, ErrorCode::Timeout | ErrorCode::RateLimited);
    let is_retry_safe = error.never_started || route.tool.is_repeatable();
    error.retryable = could_retry_help && is_retry_safe;
    error.tool_id = Some(route.id.clone());
    error.backend_kind = Some(route.source().id.kind);
    error
}
