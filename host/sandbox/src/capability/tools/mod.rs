//! `allow.tools`: calls from a guest go back into the gateway's pipeline, with no more rights than the guest's
//! own call.

mod started_calls;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::text::clip_id;
use toolcrib_core::{
    Call, CallContext, ErrorCode, JournalEntry, JsonObject, Pattern, ReadingKind, Result, Tool, ToolError, ToolId,
    Toolbox,
};
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::WasiCtxBuilder;

pub(crate) use self::started_calls::StartedCalls;
use super::declaration::{AllowEntry, Capability, Effects, RefusalHint, Replay};
use super::gate::Granted;
use super::grants::Grants;
use crate::bindings::tools::{self, Finished};
use crate::bindings::{HostResult, return_to_guest};
use crate::guest::{CallKind, Guest};
use crate::limits::parse_json;

/// What the journal holds in place of a ticket when `wait` gave no call.
const NO_TICKET: u64 = 0;

pub(super) struct Tools;

impl Capability for Tools {
    /// The patterns of the IDs of the tools that the plugin may see and call.
    type Grant = [Pattern];

    const KEY: &'static str = "tools";
    const EFFECTS: Effects = Effects::ThroughTools;
    const REPLAY: Replay = Replay::Journaled;

    fn grant(grants: &Grants) -> Option<&Self::Grant> {
        if grants.tools.is_empty() { None } else { Some(grants.tools.as_slice()) }
    }

    fn describe(entry: &AllowEntry<'_>) -> String {
        format!("the tools {}", entry.value)
    }

    fn refusal(tool_id: Option<&str>) -> Option<RefusalHint> {
        match tool_id {
            Some(tool_id) => Some(refusal_of_tool(tool_id)),
            None => Some(RefusalHint { what: "any tools".into(), value_to_grant: "[\"NAMESPACE:*\"]".into() }),
        }
    }

    /// WASI has no part in calling tools.
    fn configure_wasi(_patterns: &Self::Grant, _wasi: &mut WasiCtxBuilder) -> Result<()> {
        Ok(())
    }
}

fn refusal_of_tool(tool_id: &str) -> RefusalHint {
    let tool_id = clip_id(tool_id);
    RefusalHint { what: format!("the tool `{tool_id}`"), value_to_grant: format!("[{tool_id:?}]") }
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    tools::add_to_linker::<Guest, HasSelf<Guest>>(linker, |guest| guest)
}

impl tools::Host for Guest {
    async fn search(&mut self, query: String, limit: u32) -> HostResult<String> {
        return_to_guest(self.search_tools(&query, limit).await)
    }

    async fn namespaces(&mut self) -> HostResult<Vec<String>> {
        return_to_guest(self.list_namespaces().await)
    }

    async fn describe(&mut self, tool_id: String) -> HostResult<String> {
        return_to_guest(self.describe_tool(&tool_id).await)
    }

    async fn call(&mut self, tool_id: String, args: String) -> HostResult<String> {
        // The call is a task of its own, so that guests which call each other do not stack up on one thread.
        let call = AbortOnDropHandle::new(tokio::spawn(self.prepare_call(tool_id, &args)));
        let outcome = call.await?;
        self.stop_on_uncatchable_error().await?;
        return_to_guest(outcome)
    }

    async fn start(&mut self, tool_id: String, args: String) -> wasmtime::Result<u32> {
        let call = self.prepare_call(tool_id, &args);
        Ok(self.call.started_calls.start(call)?)
    }

    async fn start_chain(&mut self, steps: String) -> wasmtime::Result<u32> {
        let chain = self.prepare_chain(&steps);
        Ok(self.call.started_calls.start(chain)?)
    }

    /// Collects a started call. The journal holds the order in which they end, so that a replay sees that same order.
    async fn wait(&mut self, timeout_ms: Option<u32>) -> wasmtime::Result<Option<Finished>> {
        let entry = self.call.context.journal_entry().cloned();
        if let Some(entry) = &entry
            && let Some(ticket) = entry.replay_reading(ReadingKind::NextFinishedCall)
        {
            let finished = self.replay_wait(ticket, entry).await?;
            self.stop_on_uncatchable_error().await?;
            return Ok(finished);
        }

        let finished = self.wait_for_any_call(timeout_ms).await?;
        self.stop_on_uncatchable_error().await?;
        if let Some(entry) = entry {
            let ticket = finished.as_ref().map_or(NO_TICKET, |finished| finished.ticket.into());
            entry.record_reading(ReadingKind::NextFinishedCall, ticket);
        }
        Ok(finished)
    }

    async fn cancel(&mut self, ticket: u32) -> wasmtime::Result<()> {
        self.call.started_calls.cancel(ticket);
        Ok(())
    }
}

impl Guest {
    /// The plugin's patterns, provided that they cover `tool_id` if the guest has named a tool.
    fn granted_patterns(&self, tool_id: Option<&str>) -> Result<Granted<Tools>> {
        let Some(tool_id) = tool_id else {
            return self.gate.use_capability::<Tools>();
        };
        let patterns = self.gate.use_capability_for::<Tools>(tool_id)?;
        if !any_allows(&patterns, tool_id) {
            return Err(self.gate.refuse::<Tools>(refusal_of_tool(tool_id)));
        }
        Ok(patterns)
    }

    /// The catalogue, and a context that is narrowed to the grant. So a plugin that this one calls has no more tools.
    fn toolbox(&self, tool_id: Option<&str>) -> Result<(Arc<dyn Toolbox>, CallContext)> {
        let patterns = self.granted_patterns(tool_id)?;
        let Some((toolbox, context)) = self.call.context.toolbox() else {
            return Err(ToolError::new(ErrorCode::PermissionDenied, "a plugin reaches other tools only during a call"));
        };
        // A scope that is narrowed hides why a source is down, so a grant of all tools leaves the scope as it is.
        if patterns.contains(&Pattern::new("*")) {
            return Ok((toolbox, context));
        }
        let is_granted = move |id: &ToolId, _: &Tool| any_allows(&patterns, id.as_str());
        Ok((toolbox, context.narrowed(is_granted)))
    }

    /// The catalogue and the context for calling `tool_id`, or else a chain. This takes the call's place in the
    /// journal.
    fn toolbox_for_call(&self, tool_id: Option<&str>) -> Result<(Arc<dyn Toolbox>, CallContext)> {
        if self.call.kind == CallKind::Plan {
            return Err(ToolError::new(ErrorCode::PermissionDenied, "a plan can look tools up, and cannot call them"));
        }
        let (toolbox, context) = self.toolbox(tool_id)?;
        Ok((toolbox, context.with_journal_branch(tool_id.unwrap_or("a chain"))))
    }

    async fn search_tools(&mut self, query: &str, limit: u32) -> Result<String> {
        let (toolbox, context) = self.toolbox(None)?;
        to_json(&toolbox.search(query, limit as usize, &context).await?)
    }

    async fn list_namespaces(&mut self) -> Result<Vec<String>> {
        let (toolbox, context) = self.toolbox(None)?;
        toolbox.namespaces(&context).await
    }

    async fn describe_tool(&mut self, tool_id: &str) -> Result<String> {
        let (toolbox, context) = self.toolbox(Some(tool_id))?;
        to_json(&toolbox.describe(tool_id, &context).await?)
    }

    /// Checks a call now, and gives a future that makes it and borrows nothing. A refusal is that future's outcome.
    fn prepare_call(&self, tool_id: String, args: &str) -> impl Future<Output = Result<String>> + use<> {
        let access = self.toolbox_for_call(Some(&tool_id));
        let args = parse_args(args);
        async move {
            let (toolbox, context) = access?;
            to_json(&toolbox.run(Call::new(tool_id, args?), &context).await?.output.structured)
        }
    }

    /// Checks a chain now, and gives a future that runs it and borrows nothing. A refusal is that future's outcome.
    fn prepare_chain(&self, steps: &str) -> impl Future<Output = Result<String>> + use<> {
        let access = self.toolbox_for_call(None);
        let steps = parse_steps(steps);
        async move {
            let (toolbox, context) = access?;
            to_json(&toolbox.chain(steps?, &context).await?)
        }
    }

    /// Fails, and so stops the guest, if the run has to stop or a workflow has made too many calls.
    async fn stop_on_uncatchable_error(&mut self) -> Result<()> {
        if let Some(stop_error) = self.call.context.journal_entry().and_then(JournalEntry::stop_error) {
            // The calls that are under way have to end, and be written in the journal.
            self.call.started_calls.wait_for_all().await?;
            return Err(stop_error);
        }
        if self.call.kind == CallKind::Workflow
            && let Some(too_many_calls) = self.call.context.overdraft()
        {
            return Err(too_many_calls);
        }
        Ok(())
    }

    /// Collects the next call to end. With a timeout and no call under way, this is how a guest sleeps.
    async fn wait_for_any_call(&mut self, timeout_ms: Option<u32>) -> Result<Option<Finished>> {
        let next = async {
            match self.call.started_calls.collect_first(|_ticket| true).await {
                Ok(None) if timeout_ms.is_some() => pending().await,
                next => next,
            }
        };
        let timeout = timeout_ms.map_or(Duration::MAX, |ms| Duration::from_millis(ms.into()));
        tokio::time::timeout(timeout, next).await.unwrap_or(Ok(None))
    }

    /// Collects the call that `wait` gave at this point of the earlier run, whose ticket the journal has recorded.
    async fn replay_wait(&mut self, recorded_ticket: u64, entry: &JournalEntry) -> Result<Option<Finished>> {
        if recorded_ticket == NO_TICKET {
            return Ok(None);
        }
        match self.call.started_calls.collect_first(|ticket| u64::from(ticket) == recorded_ticket).await? {
            Some(finished) => Ok(Some(finished)),
            None => Err(entry.diverge()),
        }
    }
}

fn any_allows(patterns: &[Pattern], tool_id: &str) -> bool {
    patterns.iter().any(|pattern| pattern.allows(tool_id))
}

fn parse_args(text: &str) -> Result<JsonObject> {
    parse_json(text)?.map_err(|cause| {
        ToolError::new(ErrorCode::ValidationInput, format!("the arguments are not a JSON object: {cause}"))
    })
}

fn parse_steps(text: &str) -> Result<Value> {
    parse_json(text)?
        .map_err(|cause| ToolError::new(ErrorCode::ValidationInput, format!("the steps are not JSON: {cause}")))
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(ToolError::internal)
}
