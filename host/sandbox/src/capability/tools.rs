//! `allow.tools`: calls from a guest go back into the one pipeline, with less than its own rights.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use toolcrib_core::text::clip;
use toolcrib_core::{Call, CallContext, ErrorCode, Pattern, Result, ToolError, Toolbox};

use super::{Answer, Guest};
use crate::bindings::tools::{self, Finished};
use crate::limits::{MAX_HANDLES, parse_json};

/// The calls that a guest has started and not yet collected. Dropping this cancels them.
#[derive(Default)]
pub(super) struct Started {
    tasks: JoinSet<Finished>,
    by_ticket: HashMap<u32, AbortHandle>,
    last_ticket: u32,
}

impl Guest {
    /// The catalogue, narrowed to the grant. So a plugin that this one calls has no more tools than it.
    fn toolbox(&self, tool_id: Option<&str>) -> Result<(Arc<dyn Toolbox>, CallContext)> {
        let profile = self.profile.clone();
        let is_granted = move |id: &str| profile.settings.grants.tools.iter().any(|pattern| pattern.matches(id));
        match tool_id.filter(|id| !is_granted(id)).map(|id| clip(id, 400)) {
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
        Ok((toolbox, if has_all { context } else { context.narrowed(move |id, _| is_granted(id.as_str())) }))
    }

    fn prepare(&self, tool_id: String, args: &str) -> impl Future<Output = Result<String>> + use<> {
        let granted = self.toolbox(Some(&tool_id));
        let not_an_object =
            |why| ToolError::new(ErrorCode::ValidationInput, format!("the arguments are not a JSON object: {why}"));
        let args = parse_json(args).and_then(|args| args.map_err(not_an_object));
        async move {
            let (toolbox, context) = granted?;
            to_json(&toolbox.run(Call::new(tool_id, args?), &context).await?.output.structured)
        }
    }

    fn prepare_chain(&self, steps: &str) -> impl Future<Output = Result<String>> + use<> {
        let granted = self.toolbox(None);
        let not_json = |why| ToolError::new(ErrorCode::ValidationInput, format!("the steps are not JSON: {why}"));
        let steps = parse_json(steps).and_then(|steps| steps.map_err(not_json));
        async move {
            let (toolbox, context) = granted?;
            to_json(&toolbox.chain(steps?, &context).await?)
        }
    }

    /// Stops the guest if there is an error that it may not catch.
    fn may_go_on(&self) -> Result<()> {
        self.call.context.overdraft().filter(|_| self.call.is_script).map_or(Ok(()), Err)
    }
}

impl Started {
    fn add(&mut self, call: impl Future<Output = Result<String>> + Send + 'static) -> Result<u32> {
        if self.tasks.len() >= MAX_HANDLES {
            let message = format!("the plugin started more than {MAX_HANDLES} calls without waiting for them");
            return Err(ToolError::limit("handles", message));
        }
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let ticket = self.last_ticket;
        let task = self.tasks.spawn(async move { Finished { ticket, outcome: call.await.map_err(Into::into) } });
        self.by_ticket.insert(ticket, task);
        Ok(ticket)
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
        self.may_go_on()?;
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
        let Started { tasks, by_ticket, .. } = &mut self.call.started;
        let next = async {
            while let Some(ended) = tasks.join_next().await {
                match ended {
                    Ok(finished) if by_ticket.remove(&finished.ticket).is_some() => return Ok(Some(finished)),
                    Err(fault) if fault.is_panic() => return Err(ToolError::internal(fault).into()),
                    _given_up => {}
                }
            }
            if timeout_ms.is_some() { pending().await } else { Ok(None) }
        };
        let patience = timeout_ms.map_or(Duration::MAX, |ms| Duration::from_millis(ms.into()));
        let finished = tokio::time::timeout(patience, next).await.unwrap_or(Ok(None));
        self.may_go_on()?;
        finished
    }

    async fn cancel(&mut self, ticket: u32) -> wasmtime::Result<()> {
        self.call.started.by_ticket.remove(&ticket).inspect(AbortHandle::abort);
        Ok(())
    }
}
