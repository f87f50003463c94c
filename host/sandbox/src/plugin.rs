//! A component under a name, with the operator's settings.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use toolcrib_core::{
    Backend, CallContext, CancellationToken, ErrorCode, JsonObject, Output, Result, SkillInfo, Skills, Tool, ToolError,
    async_trait,
};

use crate::admission::{Admission, CallQueue, is_nested};
use crate::binary::Binary;
use crate::component::Component;
use crate::instance::{Instance, InstanceSpec, ToolRequest};
use crate::kept::KeptInstances;
use crate::link::LinkedComponent;
use crate::listing::{Listing, list_tools_and_skills, listing_context};
use crate::outline::{Outline, Role};
use crate::runtime::WasmRuntime;
use crate::sandbox::Sandbox;
use crate::settings::{PluginSpec, Settings};

/// A plugin, as a source of tools. To change its code or settings, make a new one.
pub struct Plugin {
    runtime: Arc<WasmRuntime>,
    binary: Binary,
    spec: Arc<PluginSpec>,
    queue: CallQueue,
    kept: KeptInstances,
    /// How often the calls that were waiting have been turned away.
    dismissals: AtomicUsize,
    /// The code that last loaded, here or in the plugin that this one replaces.
    last_good: Arc<Mutex<Option<Component>>>,
    loaded: RwLock<Option<Arc<Loaded>>>,
}

/// The code that calls run, and what it listed.
struct Loaded {
    component: Component,
    /// For each tool of the backend role, the data that it was listed with.
    backend_data: HashMap<String, Arc<[u8]>>,
    skills: Vec<SkillInfo>,
}

impl Plugin {
    /// A plugin of which nothing is read until its tools are listed.
    pub fn new(sandbox: &Sandbox, name: &str, binary: Binary, settings: Settings) -> Self {
        Self {
            runtime: sandbox.runtime.clone(),
            binary,
            queue: CallQueue::new(&settings.limits, sandbox.runtime.scheduler.max_starting),
            kept: KeptInstances::default(),
            dismissals: AtomicUsize::new(0),
            spec: Arc::new(PluginSpec::new(name, settings)),
            last_good: Arc::default(),
            loaded: RwLock::default(),
        }
    }

    /// If this plugin's own code does not load, it runs that of `old`, under its own settings.
    #[must_use]
    pub fn replacing(self, old: &Self) -> Self {
        Self { last_good: old.last_good.clone(), ..self }
    }

    /// Keeps the calls that are waiting for their turn from starting, since the plugin's grants no longer
    /// hold. The calls that are running finish.
    pub fn dismiss_waiting_calls(&self) {
        self.dismissals.fetch_add(1, Ordering::Relaxed);
    }

    /// What the plugin is and offers, once it has loaded.
    pub fn outline(&self) -> Option<Arc<Outline>> {
        Some(self.loaded.read().as_ref()?.component.outline.clone())
    }

    pub(crate) fn spec(&self) -> &Arc<PluginSpec> {
        &self.spec
    }

    pub(crate) fn loaded_skills(&self) -> Vec<SkillInfo> {
        match self.loaded() {
            Ok(loaded) => loaded.skills.clone(),
            Err(_) => Vec::new(),
        }
    }

    /// The plugin's code, if that needs no more loading.
    pub(crate) fn ready_code(&self) -> Option<Arc<LinkedComponent>> {
        self.loaded.read().as_ref()?.component.ready_code().cloned()
    }

    /// The plugin's code, whether or not its tools have ever been listed.
    pub(crate) async fn load_code(&self) -> Result<Arc<LinkedComponent>> {
        if self.loaded().is_err() {
            self.load(&CancellationToken::new()).await?;
        }
        self.loaded()?.component.code(&self.runtime).await.cloned()
    }

    fn loaded(&self) -> Result<Arc<Loaded>> {
        let loaded = self.loaded.read().clone();
        loaded.ok_or_else(|| ToolError::new(ErrorCode::NoBackends, "the plugin has not been loaded").before_start())
    }

    /// Loads the plugin's binary, or else the last version that worked, and gives its tools.
    async fn load(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let settings = &self.spec.settings;
        if let Some(download) = &settings.supply {
            download().await?;
        }
        let new = Component::load(&self.runtime, &self.binary, settings.pinned.clone()).await;
        let failure = match &new {
            Ok(component) => match self.activate(component, cancel).await {
                Ok(tools) => return Ok(tools),
                Err(failure) => failure,
            },
            Err(failure) => failure.clone(),
        };

        let last_good = self.last_good.lock().clone();
        let Some(old) = last_good else { return Err(failure) };
        if new.as_ref().is_ok_and(|new| new.is_same_code(&old)) {
            return Err(failure);
        }
        let Ok(tools) = self.activate(&old, cancel).await else { return Err(failure) };
        tracing::warn!("plugin `{}` keeps its last version: {failure}", self.spec.name);
        Ok(tools)
    }

    /// Lists the tools of `component`, and if that works, makes it the code that calls run.
    async fn activate(&self, component: &Component, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        self.check_config(&component.outline)?;
        for warning in &component.outline.warnings {
            tracing::warn!("plugin `{}`: {warning}", self.spec.name);
        }
        let Listing { tools, backend_data, skills } =
            list_tools_and_skills(&self.runtime, &self.spec, component, cancel).await?;
        *self.last_good.lock() = Some(component.clone());
        *self.loaded.write() = Some(Arc::new(Loaded { component: component.clone(), backend_data, skills }));
        Ok(tools)
    }

    fn check_config(&self, outline: &Outline) -> Result<()> {
        let Some(manifest) = &outline.manifest else { return Ok(()) };
        let Some(schema) = &manifest.config_schema else { return Ok(()) };
        let validator = toolcrib_core::schema::compile(schema)
            .map_err(|cause| self.binary.error(format_args!("has a configSchema that is not valid: {cause}")))?;
        validator.validate(&Value::Object(self.spec.settings.config.clone())).map_err(|error| {
            // The values are masked, because config may hold secrets.
            ToolError::failed(format!(
                "its settings are not valid: config{}: {}",
                error.instance_path(),
                error.masked()
            ))
        })
    }

    /// Has `work` done by a fresh instance, once it is this call's turn among the plugin's calls.
    pub(crate) async fn run_fresh<T, F>(
        &self,
        spec: InstanceSpec,
        work: impl FnOnce(Instance) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let _queue_entry = self.queue.join(&spec.context)?;
        let admission = self.wait_unless_dismissed(self.queue.admit(&self.runtime.pool_permits, &spec.context));
        let Admission { plugin_permit: _plugin_permit, pool_permit } = spec.context.bound(admission).await?;
        self.runtime.run_with_permit(spec, pool_permit, Some(&self.queue.start_limiter), work).await
    }

    /// Calls a tool in the instance that is kept for the caller, which is made if there is none.
    async fn call_kept(&self, spec: InstanceSpec, request: ToolRequest) -> Result<Output> {
        let _queue_entry = self.queue.join(&spec.context)?;
        let mut lease = self.wait_unless_dismissed(self.kept.lease(&spec.context)).await?;
        let _plugin_permit =
            self.wait_unless_dismissed(async { Ok(self.queue.acquire_permit(&spec.context).await) }).await?;
        let kept_instance = lease.take();
        let runtime = self.runtime.clone();
        let call = async move {
            let mut instance = match kept_instance {
                Some(instance) => instance.resume(spec.context),
                None => {
                    let pool_permit = runtime.pool_permits.try_acquire_for_kept(&spec.context)?;
                    spec.instantiate(&runtime.warm_slots, &runtime.memory, pool_permit).await?
                }
            };
            let output = instance.call_tool(request).await;
            Ok((output, instance.end_call()))
        };
        let (output, reusable_instance) = self.runtime.scheduler.run(call, None).await?;
        if let Some(instance) = reusable_instance {
            lease.keep(instance, self.spec.settings.limits.idle);
        }
        output
    }

    /// Awaits `waiting`, and fails if the plugin's waiting calls were dismissed meanwhile.
    async fn wait_unless_dismissed<T>(&self, waiting: impl Future<Output = Result<T>>) -> Result<T> {
        let dismissals_before = self.dismissals.load(Ordering::Relaxed);
        let acquired = waiting.await?;
        if self.dismissals.load(Ordering::Relaxed) != dismissals_before {
            let message = "the plugin's grants changed while this call waited, so it did not run; try again";
            return Err(ToolError::new(ErrorCode::NoBackends, message).before_start());
        }
        Ok(acquired)
    }
}

impl Loaded {
    /// Puts a call of the tool `name` in the form that the role which has that tool takes.
    fn tool_request(&self, code: &LinkedComponent, name: &str, args: &JsonObject) -> Result<ToolRequest> {
        if let Some(function) = code.functions.get(name) {
            return Ok(ToolRequest::Plain { args: function.read_args(args)?, function: function.clone() });
        }
        let args = serde_json::to_string(args).map_err(ToolError::internal)?;
        match self.backend_data.get(name) {
            Some(data) => Ok(ToolRequest::Backend { name: name.into(), data: data.clone(), args }),
            None => Ok(ToolRequest::Provider { name: name.into(), args }),
        }
    }
}

#[async_trait]
impl Backend for Plugin {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        cancel.run_until_cancelled(self.load(cancel)).await.ok_or_else(ToolError::cancelled)?
    }

    async fn prepare(&self, cancel: &CancellationToken) -> Result<()> {
        let loaded = self.loaded()?;
        let outcome = cancel.run_until_cancelled(loaded.component.code(&self.runtime)).await;
        match outcome {
            None => Err(ToolError::cancelled()),
            Some(Err(error)) => Err(ToolError::new(ErrorCode::NoBackends, error.message).before_start()),
            Some(Ok(_code)) => Ok(()),
        }
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let loaded = self.loaded()?;
        let code = loaded.component.code(&self.runtime).await?;
        let request = loaded.tool_request(code, name, args)?;
        let spec = InstanceSpec::new(code, &self.spec, context);
        if self.spec.settings.is_kept {
            if let Some(entry) = context.journal_entry() {
                entry.forbid_replay("the plugin that made the call is `kept`");
            }
            // The future is boxed, since this is the rarer way and has the larger future.
            return context.bound(Box::pin(self.call_kept(spec, request))).await;
        }
        // Putting off the drop gains time only where an answer can leave for a client meanwhile.
        let deferred_drop = if is_nested(context) { None } else { Some(self.runtime.deferred_drop.clone()) };
        let call = async move |mut instance: Instance| {
            let output = instance.call_tool(request).await;
            if let Some(deferred_drop) = deferred_drop {
                deferred_drop.drop_later(instance);
            }
            output
        };
        self.run_fresh(spec, call).await
    }

    async fn health(&self, cancel: &CancellationToken) -> Result<()> {
        let loaded = self.loaded()?;
        if !loaded.component.outline.roles.contains(&Role::Backend) {
            return Ok(());
        }
        let code = loaded.component.code(&self.runtime).await?;
        let spec = InstanceSpec::new(code, &self.spec, &listing_context(cancel));
        self.runtime.run_once(spec, Instance::check_backend_health).await
    }

    fn skills(&self) -> Option<&dyn Skills> {
        Some(self)
    }

    fn calls_tools(&self) -> bool {
        !self.spec.settings.grants.tools.is_empty()
    }
}
