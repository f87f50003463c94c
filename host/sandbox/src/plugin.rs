//! A component under a name, with the operator's settings.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use toolcrib_core::{
    Backend, CallContext, Caller, CancellationToken, ErrorCode, JsonObject, Output, Result, Tool, ToolError,
    async_trait,
};

use crate::binary::Binary;
use crate::capability::Profile;
use crate::component::Component;
use crate::instance::{Instance, Request};
use crate::limits::Limits;
use crate::outline::{Outline, Role, read_definition};
use crate::sandbox::Sandbox;

/// How long a backend may take to list its tools or to say how it is.
const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// What the operator says about a plugin, as far as the sandbox has to know.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Handed to the plugin.
    pub config: JsonObject,
    /// What one instance may use.
    pub limits: Limits,
}

/// A plugin, as a source of tools. To change its code or settings, make a new one.
pub struct Plugin {
    sandbox: Sandbox,
    binary: Binary,
    profile: Arc<Profile>,
    /// The code that last loaded, here or in the plugin that this one replaces.
    last_good: Arc<Mutex<Option<Component>>>,
    loaded: RwLock<Option<Arc<Loaded>>>,
}

struct Loaded {
    component: Component,
    /// For each tool of the backend role, what it was listed with.
    backend_data: HashMap<String, Arc<[u8]>>,
}

impl Plugin {
    /// Nothing is read until its tools are listed.
    pub fn new(sandbox: &Sandbox, name: &str, binary: Binary, settings: Settings) -> Self {
        let profile = Arc::new(Profile::new(name, settings));
        Self { sandbox: sandbox.clone(), binary, profile, last_good: Arc::default(), loaded: RwLock::default() }
    }

    /// If this plugin's own code does not load, it runs that of `old`, under its own settings.
    #[must_use]
    pub fn replacing(mut self, old: &Self) -> Self {
        // Settings that were written for another component are not handed to this one.
        if old.binary == self.binary || old.profile.settings == self.profile.settings {
            self.last_good = old.last_good.clone();
        }
        self
    }

    /// Where its code comes from.
    pub fn binary(&self) -> &Binary {
        &self.binary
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
        let new = Component::load(&self.sandbox, &self.binary).await;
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
        for role in outline.roles.iter().filter(|role| matches!(role, Role::Executor | Role::Skill)) {
            tracing::warn!("plugin `{name}` has the {role} role, which this version of toolcrib does not use");
        }

        let mut tools: Vec<_> = outline.fixed_tools().collect();
        let mut backend_data = HashMap::new();
        if outline.roles.contains(&Role::Backend) {
            let context = listing_context(cancel);
            let instance = Instance::new(&self.sandbox, component.code(&self.sandbox).await?, &self.profile, &context);
            let list = async move { instance.await?.list_backend_tools().await };
            for listed in context.bound(self.sandbox.0.scheduler.run(list)).await? {
                match read_definition(&listed.definition) {
                    Ok((_, tool)) => {
                        backend_data.entry(tool.name().to_owned()).or_insert_with(|| listed.data.into());
                        tools.push(tool);
                    }
                    Err(why) => tracing::warn!("plugin `{name}`: {why}"),
                }
            }
            // Of two tools with one name, the catalogue keeps the first.
            outline.fixed_tools().for_each(|fixed| drop(backend_data.remove(fixed.name())));
        }
        *self.last_good.lock() = Some(component.clone());
        *self.loaded.write() = Some(Arc::new(Loaded { component: component.clone(), backend_data }));
        Ok(tools)
    }

    fn check_config(&self, outline: &Outline) -> Result<()> {
        let Some(schema) = outline.manifest.as_ref().and_then(|it| it.config_schema.as_ref()) else { return Ok(()) };
        let validator = jsonschema::options().offline().build(schema);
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
        let instance = Instance::new(&self.sandbox, code, &self.profile, context);
        context.bound(self.sandbox.0.scheduler.run(async move { instance.await?.call(request).await })).await
    }

    async fn health(&self, cancel: &CancellationToken) -> Result<()> {
        let loaded = self.loaded()?;
        if !loaded.component.outline.roles.contains(&Role::Backend) {
            return Ok(());
        }
        let context = listing_context(cancel);
        let instance =
            Instance::new(&self.sandbox, loaded.component.code(&self.sandbox).await?, &self.profile, &context);
        context.bound(self.sandbox.0.scheduler.run(async move { instance.await?.check_backend_health().await })).await
    }
}
