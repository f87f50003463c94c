//! Keeps the catalogue's plugins in line with the files that define them.

pub mod built_in;
mod plan;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use toolcrib_core::{
    Backend, BackendKind, CallContext, JsonObject, Output, Provided, SourceId, Tool, ToolError, ToolProvider,
    async_trait,
};
use toolcrib_gateway::{Catalog, Source};
use toolcrib_sandbox::{Binary, Plugin, Sandbox};

pub use self::plan::{Fault, Plan, Planned};

/// The plugins as they were last planned.
pub struct Plugins {
    sandbox: Sandbox,
    catalog: Catalog,
    current: BTreeMap<String, Installed>,
    warnings: Vec<String>,
}

pub struct Installed {
    pub planned: Planned,
    /// It has none while it is disabled or at fault.
    pub plugin: Option<Arc<Plugin>>,
    stamp: Option<Stamp>,
}

impl Plugins {
    pub fn new(sandbox: Sandbox, catalog: Catalog) -> Self {
        Self { sandbox, catalog, current: BTreeMap::new(), warnings: Vec::new() }
    }

    pub fn installed(&self) -> &BTreeMap<String, Installed> {
        &self.current
    }

    /// Adds, replaces and removes what differs, and leaves the rest running.
    pub fn apply(&mut self, plan: Plan) {
        plan.warnings.iter().filter(|it| !self.warnings.contains(it)).for_each(|warning| tracing::warn!("{warning}"));
        self.warnings = plan.warnings;

        let mut previous = std::mem::take(&mut self.current);
        let mut sources = Vec::new();
        for (name, planned) in plan.plugins {
            let stamp = if let Binary::File(path) = &planned.binary { Stamp::of(path) } else { None };
            let installed = match previous.remove(&name) {
                Some(old) if old.planned == planned && old.stamp == stamp => old,
                old => {
                    let plugin = self.instantiate(&name, &planned, old.and_then(|old| old.plugin));
                    match source(&name, &planned, plugin.clone()) {
                        Some(source) => sources.push(source),
                        None => self.catalog.remove(&id(&name)),
                    }
                    Installed { planned, plugin, stamp }
                }
            };
            self.current.insert(name, installed);
        }
        previous.keys().for_each(|name| self.catalog.remove(&id(name)));
        if !sources.is_empty() {
            self.catalog.insert(sources);
        }
    }

    fn instantiate(&self, name: &str, planned: &Planned, old: Option<Arc<Plugin>>) -> Option<Arc<Plugin>> {
        if planned.settings.disabled || planned.fault.is_some() {
            return None;
        }
        let plugin = Plugin::new(&self.sandbox, name, planned.binary.clone(), planned.settings.for_sandbox());
        Some(Arc::new(old.iter().fold(plugin, |plugin, old| plugin.replacing(old))))
    }
}

/// The plugin's entry in the catalogue. One that is at fault has one too, so that a call learns why.
fn source(name: &str, planned: &Planned, plugin: Option<Arc<Plugin>>) -> Option<Source> {
    let fault = planned.fault.as_ref().filter(|_| !planned.settings.disabled).map(Fault::error);
    let Some(namespace) = planned.namespace.clone() else {
        fault.inspect(|fault| tracing::warn!("{} did not load: {fault}", id(name)));
        return None;
    };
    let backend: Arc<dyn Backend> = match fault {
        Some(fault) => Arc::new(Provided(Broken(ToolError::failed(fault.to_string())))),
        None => plugin?,
    };
    Some(Source { id: id(name), options: planned.settings.options(namespace), backend })
}

pub fn id(name: &str) -> SourceId {
    SourceId::new(BackendKind::Provider, name)
}

struct Broken(ToolError);

#[async_trait]
impl ToolProvider for Broken {
    fn tools(&self) -> toolcrib_core::Result<Vec<Tool>> {
        Err(self.0.clone())
    }

    async fn call(&self, _: &str, _: &JsonObject, _: &CallContext) -> toolcrib_core::Result<Output> {
        Err(self.0.clone())
    }
}

/// Differs when a file may have changed.
#[derive(PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// A copy can keep its size and modification time, but not these.
    #[cfg(unix)]
    inode_and_change_time: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = path.metadata().ok()?;
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode_and_change_time: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
