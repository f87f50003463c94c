//! A live guest, and the calls that can be made into it.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use toolcrib_core::{CallContext, FairPermit, JsonObject, Output, Result, ToolError, Transcript};
use wasmtime::Store;
use wasmtime::component::Val;

use crate::bindings::{backend, skill, types};
use crate::capability::{Guest, Profile, Purpose};
use crate::fault::explain;
use crate::limits::{Limits, MAX_HANDLES, parse_json};
use crate::link::Linked;
use crate::plain;
use crate::sandbox::Sandbox;
use crate::scheduler::Scheduler;
use crate::starting::Starting;

/// One call to a tool, in the form that the component's role takes it.
pub(crate) enum Request {
    Provider { name: String, args: String },
    Backend { name: String, data: Arc<[u8]>, args: String },
    Plain { function: plain::Function, args: Vec<Val> },
}

/// All that an instance is made from. It borrows nothing, so it can be handed to the scheduler.
pub(crate) struct Recipe {
    pub code: Arc<Linked>,
    pub profile: Arc<Profile>,
    pub context: CallContext,
    pub stdin: Option<Bytes>,
}

impl Recipe {
    pub fn new(code: &Arc<Linked>, profile: &Arc<Profile>, context: &CallContext) -> Self {
        Self { code: code.clone(), profile: profile.clone(), context: context.clone(), stdin: None }
    }

    /// Has `work` done by an instance of its own, within the context's time.
    pub async fn run_once<T, F>(self, sandbox: &Sandbox, work: impl FnOnce(Instance) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let place = self.context.bound(sandbox.0.places.for_call(&self.context)).await?;
        self.run_in(sandbox, place, None, work).await
    }

    /// As [`Self::run_once`], for a call that has its `place` in the pool. If it computes for long, it counts in `starting`.
    pub async fn run_in<T, F>(
        self,
        sandbox: &Sandbox,
        place: FairPermit,
        starting: Option<&Arc<Starting>>,
        work: impl FnOnce(Instance) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let context = self.context.clone();
        let run = async {
            sandbox.0.sweeper.sweep();

            let shared = sandbox.clone();
            let run = async move { work(self.instantiate(&shared, place).await?).await };
            sandbox.0.scheduler.run(run, starting).await
        };
        context.bound(run).await
    }

    pub async fn instantiate(self, sandbox: &Sandbox, place: FairPermit) -> Result<Instance> {
        sandbox.0.warm_slots.until_free().await;
        let Self { code, profile, context, stdin } = self;
        let fuel = copy_limit(&profile.settings.limits, !code.functions.is_empty());
        let mut store = Store::new(code.pre.engine(), Guest::new(profile, context, stdin, &sandbox.0.memory)?);
        store.limiter_async(|guest| &mut guest.meter);
        store.set_hostcall_fuel(fuel);
        store.set_max_component_handles(2 * MAX_HANDLES);
        Scheduler::begin_slice(&mut store);
        let instance = code.pre.instantiate_async(&mut store).await.map_err(|fault| explain(fault, store.data()))?;
        Ok(Instance { store, instance, code, has_trapped: false, _place: place })
    }
}

pub(crate) struct Instance {
    store: Store<Guest>,
    instance: wasmtime::component::Instance,
    code: Arc<Linked>,
    has_trapped: bool,
    /// After the store, so that the pool has the slot back before the next call is let in.
    _place: FairPermit,
}

impl Instance {
    /// Ends a call, and gives the instance back if it can serve another.
    pub fn suspend(mut self) -> Option<Self> {
        self.store.data_mut().begin_call(CallContext::default());
        (!self.has_trapped).then_some(self)
    }

    /// Says that it is kept until its caller's next call, and will not give its memory back soon.
    pub fn rest(&mut self) {
        self.store.data_mut().meter.account.rest();
    }

    pub fn resume(mut self, context: CallContext) -> Self {
        self.store.data_mut().meter.account.resume(&context);
        self.store.data_mut().begin_call(context);
        Scheduler::begin_slice(&mut self.store);
        self
    }

    /// The manifest, the fixed tools and the languages, as far as the plugin has them.
    pub async fn describe(mut self) -> Result<(Option<String>, Vec<String>, Vec<String>)> {
        let Self { store, instance, code, .. } = &mut self;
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
        let answers = ask.await;
        self.survived(answers)
    }

    pub async fn list_backend_tools(mut self) -> Result<Vec<backend::Tool>> {
        let listed = self.backend()?.call_list_tools(&mut self.store).await;
        let listed = self.survived(listed).and_then(|listed| Ok(listed?));
        self.store.data().incidents.judge(listed)
    }

    pub async fn check_backend_health(mut self) -> Result<()> {
        let health = self.backend()?.call_health(&mut self.store).await;
        let health = self.survived(health).and_then(|health| Ok(health?));
        self.store.data().incidents.judge(health)
    }

    /// Runs a script, and gives its value.
    pub async fn execute(mut self, request: String, transcript: Transcript) -> Result<Value> {
        self.store.data_mut().begin_script(transcript);
        let executor = self.code.roles.executor.as_ref().ok_or_else(wrong_role)?.load(&mut self.store, &self.instance);
        let ending = self.survived(executor)?.call_execute(&mut self.store, &request).await;
        self.store.data().add_remark_to_script();
        Ok(self.read_object(ending)?.swap_remove("value").unwrap_or_default())
    }

    pub async fn describe_skills(mut self) -> Result<Vec<String>> {
        let described = self.skills()?.call_describe(&mut self.store).await;
        self.survived(described)
    }

    /// Plans a skill or runs it.
    pub async fn perform(mut self, purpose: Purpose, name: String, input: String) -> Result<JsonObject> {
        self.store.data_mut().set_purpose(purpose);
        let ending = match purpose {
            Purpose::Plan => self.skills()?.call_plan(&mut self.store, &name, &input).await,
            _ => self.skills()?.call_run(&mut self.store, &name, &input).await,
        };
        self.read_object(ending)
    }

    /// The object that a role gave.
    fn read_object(&self, ending: wasmtime::Result<Result<String, types::Error>>) -> Result<JsonObject> {
        let read = |text: String| {
            self.store.data().profile.settings.limits.check_output(text.len())?;
            parse_json(&text)?
                .map_err(|why| ToolError::failed(format!("the result cannot be read as a JSON object: {why}")))
        };
        let ending = ending.map_err(|fault| explain(fault, self.store.data())).and_then(|ending| read(ending?));
        self.store.data().incidents.judge(ending)
    }

    pub async fn call(&mut self, request: Request) -> Result<Output> {
        let output = self.dispatch(request).await;
        let output = self.store.data().incidents.judge(output)?;
        Ok(match self.store.data().remark() {
            Some(remark) => output.with_remark(remark),
            None => output,
        })
    }

    async fn dispatch(&mut self, request: Request) -> Result<Output> {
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

    fn skills(&mut self) -> Result<skill::Guest> {
        let skills = self.code.roles.skill.as_ref().ok_or_else(wrong_role)?.load(&mut self.store, &self.instance);
        self.survived(skills)
    }

    fn survived<T>(&mut self, result: wasmtime::Result<T>) -> Result<T> {
        self.has_trapped |= result.is_err();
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
