//! A component under a name, with the operator's settings.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use toolcrib_core::{
    Backend, CallContext, Caller, CancellationToken, ErrorCode, JsonObject, Output, Result, SkillInfo, Skills, Tool,
    ToolError, async_trait,
};

use crate::admission::{Admission, Queue};
use crate::binary::Binary;
use crate::bindings::backend;
use crate::capability::Profile;
use crate::component::Component;
use crate::instance::{Instance, Recipe, Request};
use crate::kept::Kept;
use crate::limits::exceeded;
use crate::link::Linked;
use crate::outline::{Outline, Role, read_definition};
use crate::sandbox::{Sandbox, unblock};
use crate::settings::Settings;
use crate::skill;

/// How long a backend may take to list its tools or to say how it is.
const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// A plugin, as a source of tools. To change its code or settings, make a new one.
pub struct Plugin {
    sandbox: Sandbox,
    binary: Binary,
    profile: Arc<Profile>,
    queue: Queue,
    kept: Kept,
    /// How often the calls that were waiting have been turned away.
    dismissals: AtomicUsize,
    /// The code that last loaded, here or in the plugin that this one replaces.
    last_good: Arc<Mutex<Option<Component>>>,
    loaded: RwLock<Option<Arc<Loaded>>>,
}

struct Loaded {
    component: Component,
    /// For each tool of the backend role, what it was listed with.
    backend_data: HashMap<String, Arc<[u8]>>,
    skills: Vec<SkillInfo>,
}

impl Plugin {
    /// Nothing is read until its tools are listed.
    pub fn new(sandbox: &Sandbox, name: &str, binary: Binary, settings: Settings) -> Self {
        Self {
            sandbox: sandbox.clone(),
            binary,
            queue: Queue::new(&settings.limits, sandbox.0.scheduler.max_starting),
            kept: Kept::default(),
            dismissals: AtomicUsize::new(0),
            profile: Arc::new(Profile::new(name, settings)),
            last_good: Arc::default(),
            loaded: RwLock::default(),
        }
    }

    /// If this plugin's own code does not load, it runs that of `old`, under its own settings.
    #[must_use]
    pub fn replacing(self, old: &Self) -> Self {
        Self { last_good: old.last_good.clone(), ..self }
    }

    /// Keeps the calls that are waiting for their turn from starting, since its grants no longer
    /// hold. Those that are running finish.
    pub fn dismiss_waiting_calls(&self) {
        self.dismissals.fetch_add(1, Ordering::Relaxed);
    }

    /// What it is and offers, once it has loaded.
    pub fn outline(&self) -> Option<Arc<Outline>> {
        Some(self.loaded.read().as_ref()?.component.outline.clone())
    }

    fn loaded(&self) -> Result<Arc<Loaded>> {
        let not_yet = || ToolError::new(ErrorCode::NoBackends, "the plugin has not been loaded").before_start();
        self.loaded.read().clone().ok_or_else(not_yet)
    }

    async fn load(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let Settings { pinned, supply, .. } = &self.profile.settings;
        if let Some(supply) = supply {
            supply().await?;
        }
        let new = Component::load(&self.sandbox, &self.binary, pinned.clone()).await;
        let failure = match &new {
            Ok(component) => match self.adopt(component, cancel).await {
                Ok(tools) => return Ok(tools),
                Err(failure) => failure,
            },
            Err(failure) => failure.clone(),
        };
        let is_other = |old: &Component| !new.as_ref().is_ok_and(|new| new.is_same_code(old));
        let Some(old) = self.last_good.lock().clone().filter(is_other) else { return Err(failure) };
        let tools = self.adopt(&old, cancel).await.map_err(|_| failure.clone())?;
        tracing::warn!("plugin `{}` keeps its last version: {failure}", self.profile.name);
        Ok(tools)
    }

    /// Lists the tools of `component`, and if that works, makes it the code that calls run.
    async fn adopt(&self, component: &Component, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let (outline, name) = (&component.outline, &self.profile.name);
        self.check_config(outline)?;
        outline.warnings.iter().for_each(|warning| tracing::warn!("plugin `{name}`: {warning}"));

        let mut tools: Vec<_> = outline.fixed_tools().collect();
        let mut backend_data = HashMap::new();
        if outline.roles.contains(&Role::Backend) {
            for listed in self.list_backend_tools(component, cancel).await? {
                match read_definition(&listed.definition) {
                    Ok(tool) => {
                        backend_data.entry(tool.name().to_owned()).or_insert_with(|| listed.data.into());
                        tools.push(tool);
                    }
                    Err(why) => tracing::warn!("plugin `{name}`: {why}"),
                }
            }
            // Of two tools with one name, the catalogue keeps the first.
            outline.fixed_tools().for_each(|fixed| drop(backend_data.remove(fixed.name())));
        }
        let mut skills = Vec::new();
        if outline.roles.contains(&Role::Skill) {
            let recipe = Recipe::new(
                component.code(&self.sandbox).await?,
                &self.profile.with_only(&[]),
                &listing_context(cancel),
            );
            skills = skill::read_all(name, &recipe.run_once(&self.sandbox, Instance::describe_skills).await?);
        }
        *self.last_good.lock() = Some(component.clone());
        *self.loaded.write() = Some(Arc::new(Loaded { component: component.clone(), backend_data, skills }));
        Ok(tools)
    }

    async fn list_backend_tools(
        &self,
        component: &Component,
        cancel: &CancellationToken,
    ) -> Result<Vec<backend::Tool>> {
        let mut recipe = Recipe::new(component.code(&self.sandbox).await?, &self.profile, &listing_context(cancel));
        if let Some(file) = self.profile.settings.grants.listing_input.clone() {
            let limit = self.profile.settings.limits.response;
            recipe.stdin = Some(unblock(move || read_input(&file, limit)).await?);
        }
        recipe.run_once(&self.sandbox, Instance::list_backend_tools).await.map_err(|mut error| {
            // What it lists may come from a server that is only down for now.
            error.retryable |= self.profile.settings.grants.http.is_some() && error.code != ErrorCode::PermissionDenied;
            error
        })
    }

    /// Its code, if that needs no more loading.
    pub(crate) fn ready_code(&self) -> Option<Arc<Linked>> {
        self.loaded.read().as_ref()?.component.ready_code().cloned()
    }

    /// Its code, whether or not its tools have ever been listed.
    pub(crate) async fn load_code(&self) -> Result<Arc<Linked>> {
        if self.loaded().is_err() {
            self.load(&CancellationToken::new()).await?;
        }
        self.loaded()?.component.code(&self.sandbox).await.cloned()
    }

    /// Has `work` done by a fresh instance, once it is its turn among the plugin's calls.
    pub(crate) async fn run_fresh<T, F>(
        &self,
        recipe: Recipe,
        work: impl FnOnce(Instance) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let _present = self.queue.join(&recipe.context)?;
        let admission = self.wait_for(self.queue.admit(&self.sandbox.0.places, &recipe.context));
        let Admission { turn: _turn, place } = recipe.context.bound(admission).await?;
        recipe.run_in(&self.sandbox, place, Some(&self.queue.starting), work).await
    }

    pub(crate) fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    pub(crate) fn loaded_skills(&self) -> Vec<SkillInfo> {
        self.loaded().map(|loaded| loaded.skills.clone()).unwrap_or_default()
    }

    /// Waits for `turn`, and fails if waiting calls were dismissed meanwhile.
    async fn wait_for<T>(&self, turn: impl Future<Output = Result<T>>) -> Result<T> {
        let before = self.dismissals.load(Ordering::Relaxed);
        let turn = turn.await?;
        let message = "the plugin's grants changed while this call waited, so it did not run; try again";
        let is_wanted = self.dismissals.load(Ordering::Relaxed) == before;
        is_wanted.then_some(turn).ok_or_else(|| ToolError::new(ErrorCode::NoBackends, message).before_start())
    }

    async fn call_kept(&self, recipe: Recipe, request: Request) -> Result<Output> {
        let _present = self.queue.join(&recipe.context)?;
        let mut lease = self.wait_for(self.kept.lease(&recipe.context)).await?;
        let _turn = self.wait_for(async { Ok(self.queue.turn(&recipe.context).await) }).await?;
        let (old, sandbox) = (lease.take(), self.sandbox.clone());
        let call = async move {
            let mut instance = match old {
                Some(instance) => instance.resume(recipe.context),
                None => {
                    let place = sandbox.0.places.for_kept(&recipe.context)?;
                    recipe.instantiate(&sandbox, place).await?
                }
            };
            Ok((instance.call(request).await, instance.suspend()))
        };
        let (output, survivor) = self.sandbox.0.scheduler.run(call, None).await?;
        if let Some(instance) = survivor {
            lease.keep(instance, self.profile.settings.limits.idle);
        }
        output
    }

    fn check_config(&self, outline: &Outline) -> Result<()> {
        let Some(schema) = outline.manifest.as_ref().and_then(|it| it.config_schema.as_ref()) else { return Ok(()) };
        let validator = toolcrib_core::schema::compile(schema);
        let validator =
            validator.map_err(|why| self.binary.fault(format_args!("has a configSchema that is not valid: {why}")))?;
        // Masked, because config may hold secrets.
        validator.validate(&Value::Object(self.profile.settings.config.clone())).map_err(|fault| {
            ToolError::failed(format!(
                "its settings are not valid: config{}: {}",
                fault.instance_path(),
                fault.masked()
            ))
        })
    }
}

fn read_input(file: &Path, limit: usize) -> Result<Bytes> {
    let unreadable = |cause: std::io::Error| ToolError::failed(format!("{} cannot be read: {cause}", file.display()));
    match fs::metadata(file).map_err(unreadable)? {
        metadata if !metadata.is_file() => Err(unreadable(std::io::Error::other("it is not a regular file"))),
        metadata if metadata.len() > limit as u64 => Err(exceeded("response", limit)),
        _ => fs::read(file).map(Bytes::from).map_err(unreadable),
    }
}

fn listing_context(cancel: &CancellationToken) -> CallContext {
    CallContext::new(Caller::Local, cancel.clone()).with_timeout(LISTING_LIMIT)
}

#[async_trait]
impl Backend for Plugin {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        cancel.run_until_cancelled(self.load(cancel)).await.ok_or_else(ToolError::cancelled)?
    }

    async fn prepare(&self, cancel: &CancellationToken) -> Result<()> {
        let loaded = self.loaded()?;
        let code =
            cancel.run_until_cancelled(loaded.component.code(&self.sandbox)).await.ok_or_else(ToolError::cancelled)?;
        code.map(drop).map_err(|why| ToolError::new(ErrorCode::NoBackends, why.message).before_start())
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let loaded = self.loaded()?;
        let code = loaded.component.code(&self.sandbox).await?;
        let text = || serde_json::to_string(args).map_err(ToolError::internal);
        let request = match (code.functions.get(name), loaded.backend_data.get(name)) {
            (Some(function), _) => Request::Plain { args: function.read_args(args)?, function: function.clone() },
            (None, Some(data)) => Request::Backend { name: name.into(), data: data.clone(), args: text()? },
            (None, None) => Request::Provider { name: name.into(), args: text()? },
        };
        let recipe = Recipe::new(code, &self.profile, context);
        if self.profile.settings.is_kept {
            context.journal_entry().inspect(|entry| entry.forbid_replay("the plugin that made the call is `kept`"));
            // Boxed, since this is the rarer way and has the larger future.
            return context.bound(Box::pin(self.call_kept(recipe, request))).await;
        }
        // Only the answer to a client has somewhere to go meanwhile.
        let sweeper = (context.depth() <= 1).then(|| self.sandbox.0.sweeper.clone());
        let call = async move |mut instance: Instance| {
            let output = instance.call(request).await;
            if let Some(sweeper) = sweeper {
                sweeper.discard(instance);
            }
            output
        };
        self.run_fresh(recipe, call).await
    }

    async fn health(&self, cancel: &CancellationToken) -> Result<()> {
        let loaded = self.loaded()?;
        if !loaded.component.outline.roles.contains(&Role::Backend) {
            return Ok(());
        }
        let recipe = Recipe::new(loaded.component.code(&self.sandbox).await?, &self.profile, &listing_context(cancel));
        recipe.run_once(&self.sandbox, Instance::check_backend_health).await
    }

    fn skills(&self) -> Option<&dyn Skills> {
        Some(self)
    }

    fn calls_tools(&self) -> bool {
        !self.profile.settings.grants.tools.is_empty()
    }
}
