//! A live guest, and the calls that can be made into it.

use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::{CallContext, JsonObject, Output, Result, ToolError};
use wasmtime::component::{ResourceTableError, Val};
use wasmtime::{PoolConcurrencyLimitError, Store, Trap};
use wasmtime_wasi::I32Exit;

use crate::bindings::backend;
use crate::capability::{Guest, Profile};
use crate::limits::{Limits, MAX_HANDLES, parse_json};
use crate::link::Linked;
use crate::plain;
use crate::sandbox::Sandbox;
use crate::scheduler::Scheduler;

/// One call to a tool, in the form that the component's role takes it.
pub(crate) enum Request {
    Provider { name: String, args: String },
    Backend { name: String, data: Arc<[u8]>, args: String },
    Plain { function: plain::Function, args: Vec<Val> },
}

pub(crate) struct Instance {
    store: Store<Guest>,
    instance: wasmtime::component::Instance,
    code: Arc<Linked>,
    /// After the store, so that the slot is free again before the next call is let in.
    _admitted: tokio::sync::OwnedSemaphorePermit,
}

impl Instance {
    /// The future borrows nothing, so that it can be handed to the scheduler.
    pub fn new(
        sandbox: &Sandbox,
        code: &Arc<Linked>,
        profile: &Arc<Profile>,
        context: &CallContext,
    ) -> impl Future<Output = Result<Self>> + use<> {
        let (sandbox, code, profile, context) = (sandbox.clone(), code.clone(), profile.clone(), context.clone());
        async move {
            let admitted = sandbox.0.admission.enter().await?;
            let fuel = copy_limit(&profile.settings.limits, !code.functions.is_empty());
            let mut store = Store::new(&sandbox.0.engine, Guest::new(profile, context)?);
            store.limiter(|guest| &mut guest.meter);
            store.set_hostcall_fuel(fuel);
            store.set_max_component_handles(2 * MAX_HANDLES);
            Scheduler::begin_slice(&mut store);
            let instance =
                code.pre.instantiate_async(&mut store).await.map_err(|fault| explain(fault, store.data()))?;
            Ok(Self { store, instance, code, _admitted: admitted })
        }
    }

    /// The manifest, the fixed tools and the languages, as far as the plugin has them.
    pub async fn describe(&mut self) -> Result<(Option<String>, Vec<String>, Vec<String>)> {
        let Self { store, instance, code, .. } = self;
        let ask = async {
            let mut answers = (None, Vec::new(), Vec::new());
            if let Some(role) = &code.roles.manifest {
                answers.0 = Some(role.load(&mut *store, instance)?.call_get(&mut *store).await?);
            }
            if let Some(role) = &code.roles.tool_provider {
                answers.1 = role.load(&mut *store, instance)?.call_list_tools(&mut *store).await?;
            }
            if let Some(role) = &code.roles.executor {
                answers.2 = role.load(&mut *store, instance)?.call_languages(&mut *store).await?;
            }
            Ok(answers)
        };
        ask.await.map_err(|fault| explain(fault, self.store.data()))
    }

    pub async fn list_backend_tools(&mut self) -> Result<Vec<backend::Tool>> {
        let listed = self.backend()?.call_list_tools(&mut self.store).await;
        Ok(self.survived(listed)??)
    }

    pub async fn check_backend_health(&mut self) -> Result<()> {
        let health = self.backend()?.call_health(&mut self.store).await;
        Ok(self.survived(health)??)
    }

    pub async fn call(&mut self, request: Request) -> Result<Output> {
        let limits = self.store.data().profile.settings.limits;
        let result = match request {
            Request::Provider { name, args } => {
                let role = self.code.roles.tool_provider.as_ref().ok_or_else(wrong_role)?;
                let provider = role.load(&mut self.store, &self.instance);
                self.survived(provider)?.call_call_tool(&mut self.store, &name, &args).await
            }
            Request::Backend { name, data, args } => {
                self.backend()?.call_call_tool(&mut self.store, &name, &data, &args).await
            }
            Request::Plain { function, args } => {
                let returned = function.call(&mut self.store, &self.instance, &args).await;
                return function.read_result(self.survived(returned)?, &limits).map(Output::new);
            }
        };
        let text = self.survived(result)??;
        limits.check_output(text.len())?;
        read_result(&text)
    }

    fn backend(&mut self) -> Result<backend::Guest> {
        let backend = self.code.roles.backend.as_ref().ok_or_else(wrong_role)?.load(&mut self.store, &self.instance);
        self.survived(backend)
    }

    fn survived<T>(&self, result: wasmtime::Result<T>) -> Result<T> {
        result.map_err(|fault| explain(fault, self.store.data()))
    }
}

fn read_result(text: &str) -> Result<Output> {
    let not_mcp = |why: &dyn std::fmt::Display| {
        ToolError::failed(format!("the plugin's result is not the JSON object of an MCP tool result: {why}"))
    };
    let result: JsonObject = parse_json(text)?.map_err(|why| not_mcp(&why))?;
    let has_content = result.contains_key("structuredContent") || result.get("content").is_some_and(Value::is_array);
    if !has_content && !result.contains_key("isError") {
        return Err(not_mcp(&"it has neither `structuredContent` nor an array `content`"));
    }
    Output::from_mcp(result)
}

fn wrong_role() -> ToolError {
    ToolError::internal("a call for a role that the plugin does not have")
}

/// How much host memory one value from the guest may take. wasmtime checks it before it copies.
fn copy_limit(limits: &Limits, is_plain: bool) -> usize {
    let text = limits.output.max(Limits::default().output).saturating_add(1 << 20);
    text.saturating_add(if is_plain { plain::MAX_ITEMS * size_of::<Val>() } else { 0 })
}

/// Why the guest stopped, in its caller's terms.
fn explain(fault: wasmtime::Error, guest: &Guest) -> ToolError {
    if let Some(ours) = fault.downcast_ref::<ToolError>() {
        return ours.clone();
    }
    if fault.is::<PoolConcurrencyLimitError>() {
        return ToolError::limit("concurrency", "too many plugins are running; try again shortly").before_start();
    }
    // wasmtime has no public type for running out of host-call fuel.
    let cause = fault.root_cause().to_string();
    if cause.contains("fuel allocated for hostcalls") {
        return guest.profile.settings.limits.output_exceeded();
    }
    if matches!(fault.downcast_ref(), Some(ResourceTableError::Full)) {
        return ToolError::limit(
            "handles",
            format!("the plugin held more than {MAX_HANDLES} files, streams and other handles"),
        );
    }
    let what = match (fault.downcast_ref(), fault.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => {
            return ToolError::limit("stack", "the plugin recursed past the limit of its stack");
        }
        (_, Some(I32Exit(status))) => format!("exited with status {status} before it returned"),
        _ => format!("trapped: {}", cause.trim_start_matches("wasm trap: ")),
    };
    match guest.log.last_words() {
        Some(words) => ToolError::failed(format!("the plugin {what}. Its stderr ends: {words}")),
        None => ToolError::failed(format!("the plugin {what}")),
    }
}
