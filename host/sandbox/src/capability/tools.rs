//! `allow.tools`: calls from a guest go back into the one pipeline, with less than its own rights.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::text::clip_id;
use toolcrib_core::{
    Call, CallContext, ErrorCode, JournalEntry, Pattern, ReadingKind, Result, Tool, ToolError, ToolId, Toolbox,
};

use super::{Answer, Guest, Purpose};
use crate::bindings::tools::{self, Finished};
use crate::limits::parse_json;

impl Guest {
    /// The catalogue, narrowed to the grant. So a plugin that this one calls has no more tools than it.
    fn toolbox(&self, tool_id: Option<&str>) -> Result<(Arc<dyn Toolbox>, CallContext)> {
        let profile = self.profile.clone();
        let is_granted = move |id: &str| profile.settings.grants.tools.iter().any(|pattern| pattern.allows(id));
        match tool_id.filter(|id| !is_granted(id)).map(clip_id) {
            Some(id) => {
                return Err(self
                    .incidents
                    .refuse(format_args!("the tool `{id}`"), format_args!("{{tools: [{id:?}]}}")));
            }
            None if self.profile.settings.grants.tools.is_empty() => {
                return Err(self.incidents.refuse("any tools", "{tools: [\"NAMESPACE:*\"]}"));
            }
            None => {}
        }
        let no_caller =
            || ToolError::new(ErrorCode::PermissionDenied, "a plugin reaches other tools only during a call");
        let (toolbox, context) = self.call.context.toolbox().ok_or_else(no_caller)?;
        // A scope that is narrowed hides why a source is down.
        let has_all = self.profile.settings.grants.tools.contains(&Pattern::new("*"));
        Ok((
            toolbox,
            if has_all { context } else { context.narrowed(move |id: &ToolId, _: &Tool| is_granted(id.as_str())) },
        ))
    }

    /// The same for calling `tool_id`, or for a chain. It takes the call's place in the journal.
    fn way_to(&self, tool_id: Option<&str>) -> Result<(Arc<dyn Toolbox>, CallContext)> {
        if self.call.purpose == Purpose::Plan {
            return Err(ToolError::new(ErrorCode::PermissionDenied, "a plan can look tools up, and cannot call them"));
        }
        self.toolbox(tool_id)
            .map(|(toolbox, context)| (toolbox, context.with_journal_branch(tool_id.unwrap_or("a chain"))))
    }

    fn prepare(&self, tool_id: String, args: &str) -> impl Future<Output = Result<String>> + use<> {
        let granted = self.way_to(Some(&tool_id));
        let not_an_object =
            |why| ToolError::new(ErrorCode::ValidationInput, format!("the arguments are not a JSON object: {why}"));
        let args = parse_json(args).and_then(|args| args.map_err(not_an_object));
        async move {
            let (toolbox, context) = granted?;
            to_json(&toolbox.run(Call::new(tool_id, args?), &context).await?.output.structured)
        }
    }

    fn prepare_chain(&self, steps: &str) -> impl Future<Output = Result<String>> + use<> {
        let granted = self.way_to(None);
        let not_json = |why| ToolError::new(ErrorCode::ValidationInput, format!("the steps are not JSON: {why}"));
        let steps = parse_json(steps).and_then(|steps| steps.map_err(not_json));
        async move {
            let (toolbox, context) = granted?;
            to_json(&toolbox.chain(steps?, &context).await?)
        }
    }

    /// Stops the guest if there is an error that it may not catch.
    async fn may_go_on(&mut self) -> Result<()> {
        if let Some(stop_error) = self.call.context.journal_entry().and_then(JournalEntry::stop_error) {
            // What is under way has to end, and be written down.
            self.call.started.next(|_| false).await?;
            return Err(stop_error);
        }
        self.call.context.overdraft().filter(|_| self.call.purpose == Purpose::Workflow).map_or(Ok(()), Err)
    }

    async fn next_to_end(&mut self, timeout_ms: Option<u32>) -> Result<Option<Finished>> {
        let next = async {
            match self.call.started.next(|_| true).await {
                Ok(None) if timeout_ms.is_some() => pending().await,
                next => next,
            }
        };
        let patience = timeout_ms.map_or(Duration::MAX, |ms| Duration::from_millis(ms.into()));
        tokio::time::timeout(patience, next).await.unwrap_or(Ok(None))
    }

    /// What `wait` gave the last time through: the call with that ticket, or with 0 nothing.
    async fn as_before(&mut self, ticket: u64, entry: &JournalEntry) -> Result<Option<Finished>> {
        if ticket == 0 {
            return Ok(None);
        }
        self.call.started.next(|own| u64::from(own) == ticket).await?.map(Some).ok_or_else(|| entry.diverge())
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(ToolError::internal)
}

impl tools::Host for Guest {
    async fn search(&mut self, query: String, limit: u32) -> Answer<String> {
        let granted = self.toolbox(None);
        let search = async || {
            let (toolbox, context) = granted?;
            to_json(&toolbox.search(&query, limit as usize, &context).await?)
        };
        Ok(search().await.map_err(Into::into))
    }

    async fn namespaces(&mut self) -> Answer<Vec<String>> {
        let granted = self.toolbox(None);
        let list = async || {
            let (toolbox, context) = granted?;
            toolbox.namespaces(&context).await
        };
        Ok(list().await.map_err(Into::into))
    }

    async fn describe(&mut self, tool_id: String) -> Answer<String> {
        let granted = self.toolbox(Some(&tool_id));
        let describe = async || {
            let (toolbox, context) = granted?;
            to_json(&toolbox.describe(&tool_id, &context).await?)
        };
        Ok(describe().await.map_err(Into::into))
    }

    async fn call(&mut self, tool_id: String, args: String) -> Answer<String> {
        // A task of its own, so that guests which call each other do not stack up on one thread.
        let call = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(self.prepare(tool_id, &args)));
        let outcome = call.await?;
        self.may_go_on().await?;
        Ok(outcome.map_err(Into::into))
    }

    async fn start(&mut self, tool_id: String, args: String) -> wasmtime::Result<u32> {
        let call = self.prepare(tool_id, &args);
        Ok(self.call.started.add(call)?)
    }

    async fn start_chain(&mut self, steps: String) -> wasmtime::Result<u32> {
        let chain = self.prepare_chain(&steps);
        Ok(self.call.started.add(chain)?)
    }

    async fn wait(&mut self, timeout_ms: Option<u32>) -> wasmtime::Result<Option<Finished>> {
        let entry = self.call.context.journal_entry().cloned();
        let recalled = entry.as_ref().and_then(|entry| entry.replay_reading(ReadingKind::NextFinishedCall));
        let finished = match recalled.zip(entry.as_ref()) {
            Some((ticket, entry)) => self.as_before(ticket, entry).await?,
            None => self.next_to_end(timeout_ms).await?,
        };
        self.may_go_on().await?;
        if let Some(entry) = entry.filter(|_| recalled.is_none()) {
            entry.record_reading(ReadingKind::NextFinishedCall, finished.as_ref().map_or(0, |it| it.ticket.into()));
        }
        Ok(finished)
    }

    async fn cancel(&mut self, ticket: u32) -> wasmtime::Result<()> {
        self.call.started.cancel(ticket);
        Ok(())
    }
}
