//! A live instance of a component, and the calls that can be made into it.

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use toolcrib_core::{CallContext, FairPermit, JsonObject, Output, Result, ToolError, Transcript};
use wasmtime::Store;
use wasmtime::component::Val;

use crate::bindings::{backend, skill, types};
use crate::guest::{CallKind, Guest, new_guest};
use crate::limits::{Limits, MAX_HANDLES, parse_json};
use crate::link::LinkedComponent;
use crate::memory::TotalMemory;
use crate::plain;
use crate::scheduler::Scheduler;
use crate::settings::PluginSpec;
use crate::trap::explain_trap;
use crate::warm_slots::WarmSlots;

/// How much more than the output limit one value from the guest may take, for what surrounds the output.
const COPY_MARGIN_BYTES: usize = 1 << 20;

/// One call to a tool, in the form that the component's role takes it.
pub(crate) enum ToolRequest {
    Provider { name: String, args: String },
    Backend { name: String, data: Arc<[u8]>, args: String },
    Plain { function: plain::Function, args: Vec<Val> },
}

/// What a component says about itself, as JSON texts, as far as it has the roles for that.
#[derive(Default)]
pub(crate) struct SelfDescription {
    pub manifest: Option<String>,
    pub tools: Vec<String>,
    pub languages: Vec<String>,
}

/// All that an instance is made from. It borrows nothing, so it can be handed to the scheduler.
pub(crate) struct InstanceSpec {
    pub code: Arc<LinkedComponent>,
    pub plugin: Arc<PluginSpec>,
    pub context: CallContext,
    pub stdin: Option<Bytes>,
}

impl InstanceSpec {
    pub fn new(code: &Arc<LinkedComponent>, plugin: &Arc<PluginSpec>, context: &CallContext) -> Self {
        Self { code: code.clone(), plugin: plugin.clone(), context: context.clone(), stdin: None }
    }

    pub async fn instantiate(
        self,
        warm_slots: &WarmSlots,
        memory: &TotalMemory,
        pool_permit: FairPermit,
    ) -> Result<Instance> {
        warm_slots.wait_for_release().await;
        let Self { code, plugin, context, stdin } = self;
        let hostcall_fuel = max_copied_bytes(&plugin.settings.limits, &code);
        let mut store = Store::new(code.pre.engine(), new_guest(plugin, context, stdin, memory)?);
        store.limiter_async(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(hostcall_fuel);
        store.set_max_component_handles(2 * MAX_HANDLES);
        Scheduler::begin_slice(&mut store);
        let instance = code.pre.instantiate_async(&mut store).await.map_err(|trap| explain_trap(trap, store.data()))?;
        Ok(Instance { store, instance, code, has_trapped: false, _pool_permit: pool_permit })
    }
}

/// How much host memory one value from the guest may take. wasmtime checks that before it copies the value.
fn max_copied_bytes(limits: &Limits, code: &LinkedComponent) -> usize {
    let text_bytes = limits.output.max(Limits::default().output).saturating_add(COPY_MARGIN_BYTES);
    let is_plain = !code.functions.is_empty();
    if is_plain { text_bytes.saturating_add(plain::MAX_ITEMS * size_of::<Val>()) } else { text_bytes }
}

pub(crate) struct Instance {
    store: Store<Guest>,
    instance: wasmtime::component::Instance,
    code: Arc<LinkedComponent>,
    has_trapped: bool,
    /// The permit is dropped after the store, so that the pool has the slot back before the next call is let in.
    _pool_permit: FairPermit,
}

impl Instance {
    /// Ends a call, and gives the instance back if it can serve another.
    pub fn end_call(mut self) -> Option<Self> {
        self.store.data_mut().begin_call(CallContext::default());
        if self.has_trapped { None } else { Some(self) }
    }

    /// Says that the instance is kept until its caller's next call, and will not give its memory back soon.
    pub fn mark_idle(&mut self) {
        self.store.data_mut().limiter.memory_share.mark_idle();
    }

    /// Readies a kept instance for its next call.
    pub fn resume(mut self, context: CallContext) -> Self {
        self.store.data_mut().limiter.memory_share.resume(&context);
        self.store.data_mut().begin_call(context);
        Scheduler::begin_slice(&mut self.store);
        self
    }

    pub async fn describe(mut self) -> Result<SelfDescription> {
        let description = self.ask_each_role().await;
        self.check_trap(description)
    }

    async fn ask_each_role(&mut self) -> wasmtime::Result<SelfDescription> {
        let Self { store, instance, code, .. } = self;
        let mut description = SelfDescription::default();
        if let Some(role) = &code.roles.manifest {
            description.manifest = Some(role.load(&mut *store, instance)?.call_get(&mut *store).await?);
        }
        if let Some(role) = &code.roles.tool_provider {
            description.tools = role.load(&mut *store, instance)?.call_list_tools(&mut *store).await?;
        }
        if let Some(role) = &code.roles.executor {
            description.languages = role.load(&mut *store, instance)?.call_languages(&mut *store).await?;
        }
        Ok(description)
    }

    pub async fn list_backend_tools(mut self) -> Result<Vec<backend::Tool>> {
        let returned = self.backend_exports()?.call_list_tools(&mut self.store).await;
        let tools = self.check_trap_and_error(returned);
        self.apply_violations(tools)
    }

    pub async fn check_backend_health(mut self) -> Result<()> {
        let returned = self.backend_exports()?.call_health(&mut self.store).await;
        let health = self.check_trap_and_error(returned);
        self.apply_violations(health)
    }

    /// Runs a script, and gives its value.
    pub async fn execute(mut self, request: String, transcript: Transcript) -> Result<Value> {
        self.store.data_mut().begin_script(transcript);
        let role = self.code.roles.executor.as_ref().ok_or_else(missing_role)?;
        let executor = role.load(&mut self.store, &self.instance);
        let returned = self.check_trap(executor)?.call_execute(&mut self.store, &request).await;
        self.store.data().add_remark_to_script();
        Ok(self.read_object(returned)?.swap_remove("value").unwrap_or_default())
    }

    pub async fn describe_skills(mut self) -> Result<Vec<String>> {
        let returned = self.skill_exports()?.call_describe(&mut self.store).await;
        self.check_trap(returned)
    }

    /// Plans a skill or runs it, as `kind` says.
    pub async fn call_skill(mut self, kind: CallKind, name: String, input: String) -> Result<JsonObject> {
        self.store.data_mut().call.kind = kind;
        let skills = self.skill_exports()?;
        let returned = if kind == CallKind::Plan {
            skills.call_plan(&mut self.store, &name, &input).await
        } else {
            skills.call_run(&mut self.store, &name, &input).await
        };
        self.read_object(returned)
    }

    pub async fn call_tool(&mut self, request: ToolRequest) -> Result<Output> {
        let output = self.call_tool_export(request).await;
        let output = self.apply_violations(output)?;
        match self.store.data().remark() {
            Some(remark) => Ok(output.with_remark(remark)),
            None => Ok(output),
        }
    }

    async fn call_tool_export(&mut self, request: ToolRequest) -> Result<Output> {
        let limits = *self.store.data().gate.limits();
        let returned = match request {
            ToolRequest::Provider { name, args } => {
                let role = self.code.roles.tool_provider.as_ref().ok_or_else(missing_role)?;
                let provider = role.load(&mut self.store, &self.instance);
                self.check_trap(provider)?.call_call_tool(&mut self.store, &name, &args).await
            }
            ToolRequest::Backend { name, data, args } => {
                self.backend_exports()?.call_call_tool(&mut self.store, &name, &data, &args).await
            }
            ToolRequest::Plain { function, args } => {
                let returned = function.call(&mut self.store, &self.instance, &args).await;
                return function.read_result(self.check_trap(returned)?, &limits).map(Output::new);
            }
        };
        let text = self.check_trap_and_error(returned)?;
        limits.check_output(text.len())?;
        parse_tool_result(&text)
    }

    fn backend_exports(&mut self) -> Result<backend::Guest> {
        let role = self.code.roles.backend.as_ref().ok_or_else(missing_role)?;
        let exports = role.load(&mut self.store, &self.instance);
        self.check_trap(exports)
    }

    fn skill_exports(&mut self) -> Result<skill::Guest> {
        let role = self.code.roles.skill.as_ref().ok_or_else(missing_role)?;
        let exports = role.load(&mut self.store, &self.instance);
        self.check_trap(exports)
    }

    /// Reads the JSON object that a script or a skill ended with.
    fn read_object(&mut self, returned: wasmtime::Result<Result<String, types::Error>>) -> Result<JsonObject> {
        let text = self.check_trap_and_error(returned);
        let object = text.and_then(|text| parse_object(&text, self.store.data().gate.limits()));
        self.apply_violations(object)
    }

    /// Turns a trap into the caller's error, and remembers that the instance cannot be used again.
    fn check_trap<T>(&mut self, returned: wasmtime::Result<T>) -> Result<T> {
        self.has_trapped |= returned.is_err();
        returned.map_err(|trap| explain_trap(trap, self.store.data()))
    }

    /// Turns a trap, or else an error that the guest returned, into the caller's error.
    fn check_trap_and_error<T>(&mut self, returned: wasmtime::Result<Result<T, types::Error>>) -> Result<T> {
        self.check_trap(returned)?.map_err(ToolError::from)
    }

    fn apply_violations<T>(&self, outcome: Result<T>) -> Result<T> {
        self.store.data().gate.violations.apply_to(outcome)
    }
}

fn parse_object(text: &str, limits: &Limits) -> Result<JsonObject> {
    limits.check_output(text.len())?;
    parse_json(text)?.map_err(|cause| ToolError::failed(format!("the result cannot be read as a JSON object: {cause}")))
}

fn parse_tool_result(text: &str) -> Result<Output> {
    let result: JsonObject = parse_json(text)?.map_err(not_a_tool_result)?;
    let has_content = result.contains_key("structuredContent") || result.get("content").is_some_and(Value::is_array);
    if !has_content && !result.contains_key("isError") {
        return Err(not_a_tool_result("it has neither `structuredContent` nor an array `content`"));
    }
    Output::from_mcp(result)
}

fn not_a_tool_result(reason: impl Display) -> ToolError {
    ToolError::failed(format!("the plugin's result is not the JSON object of an MCP tool result: {reason}"))
}

fn missing_role() -> ToolError {
    ToolError::internal("a call for a role that the plugin does not have")
}
