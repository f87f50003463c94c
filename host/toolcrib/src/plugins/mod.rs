//! Keeps the catalogue's plugins in line with the files that define them.
//!
//! A [`Plan`] says which plugins there should be, and [`Plugins::apply`] changes what differs from the last plan.

mod access;
pub mod built_in;
mod choose;
mod plan;
mod planned;
mod sandbox_settings;
mod scan;
mod stamp;

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcrib_core::{Backend, Executor};
use toolcrib_gateway::{Catalog, Source};
use toolcrib_sandbox::{Plugin, PluginExecutor, Sandbox};

pub use self::plan::Plan;
pub use self::planned::{Fault, PlannedPlugin, id};
use self::sandbox_settings::sandbox_settings;
pub use self::stamp::FileStamp;
use crate::services::SharedServices;
use crate::sources::{self, WarningLog};

/// The plugins of the plan that was last applied.
pub struct Plugins {
    sandbox: Sandbox,
    services: SharedServices,
    catalog: Catalog,
    installed: BTreeMap<String, Installed>,
    warnings: WarningLog,
}

pub struct Installed {
    pub planned: PlannedPlugin,
    /// The plugin in the sandbox. There is none while the plugin is disabled or has a fault.
    pub plugin: Option<Arc<Plugin>>,
}

impl Installed {
    fn dismiss_waiting_calls(&self) {
        if let Some(plugin) = &self.plugin {
            plugin.dismiss_waiting_calls();
        }
    }

    /// Whether this plugin's code may stand in for that of `planned`. Grants that were written for another component
    /// are not handed to the old one's code.
    fn can_stand_in_for(&self, planned: &PlannedPlugin) -> bool {
        self.planned.binary == planned.binary || self.planned.settings == planned.settings
    }
}

impl Plugins {
    pub fn new(sandbox: Sandbox, services: SharedServices, catalog: Catalog) -> Self {
        Self { sandbox, services, catalog, installed: BTreeMap::new(), warnings: WarningLog::default() }
    }

    pub fn installed(&self) -> &BTreeMap<String, Installed> {
        &self.installed
    }

    /// Returns the plugins that may run scripts, in their order of precedence. The built-in engines come last.
    pub fn executors(&self) -> Vec<Arc<dyn Executor>> {
        let mut candidates: Vec<&Installed> = self.installed.values().collect();
        candidates.retain(|installed| !installed.planned.settings.allow.languages.is_empty());
        candidates.sort_by_key(|installed| (installed.planned.is_engine(), installed.planned.rank));

        let mut executors: Vec<Arc<dyn Executor>> = Vec::new();
        for installed in candidates {
            if let Some(plugin) = &installed.plugin {
                let settings = &installed.planned.settings;
                let languages = settings.allow.languages.clone();
                executors.push(Arc::new(PluginExecutor::new(plugin.clone(), languages, settings.timeout())));
            }
        }
        executors
    }

    /// Adds, replaces and removes the plugins that differ in `plan`, and leaves the rest running.
    pub fn apply(&mut self, plan: Plan) {
        let mut warnings = plan.warnings;
        let mut previous = std::mem::take(&mut self.installed);
        let mut new_sources = Vec::new();
        for (name, mut planned) in plan.plugins {
            let old = previous.remove(&name);
            if let Some(Fault::Settings(error)) = &planned.fault
                && let Some(running) = &old
                && running.plugin.is_some()
            {
                warnings.push(format!("{} has lost its grants until its settings parse again: {error}", id(&name)));
                planned = running.planned.without_grants();
            }
            let installed = match old {
                Some(unchanged) if unchanged.planned == planned => unchanged,
                old => {
                    let installed = self.install(&name, planned, old);
                    match catalog_source(&name, &installed) {
                        Some(source) => new_sources.push(source),
                        None => self.catalog.remove(&id(&name)),
                    }
                    installed
                }
            };
            self.installed.insert(name, installed);
        }

        // What is left of the previous plugins is not in the new plan.
        for removed in previous.values() {
            removed.dismiss_waiting_calls();
        }
        for name in previous.keys() {
            self.catalog.remove(&id(name));
        }
        if !new_sources.is_empty() {
            self.catalog.insert(new_sources);
        }
        self.warnings.replace(warnings);
    }

    /// Sets up a plugin that is new, or that differs from its `old` version.
    fn install(&self, name: &str, planned: PlannedPlugin, old: Option<Installed>) -> Installed {
        if let Some(old) = &old
            && !planned.keeps_grants_of(&old.planned)
        {
            old.dismiss_waiting_calls();
        }
        if !planned.can_run() {
            return Installed { planned, plugin: None };
        }

        log_grants(name, &planned);
        let settings = sandbox_settings(&planned, &self.services);
        let mut plugin = Plugin::new(&self.sandbox, name, planned.binary.clone(), settings);
        if let Some(old) = &old
            && old.can_stand_in_for(&planned)
            && let Some(old_plugin) = &old.plugin
        {
            plugin = plugin.replacing(old_plugin);
        }
        Installed { planned, plugin: Some(Arc::new(plugin)) }
    }
}

fn log_grants(name: &str, planned: &PlannedPlugin) {
    let Some(file) = &planned.settings_file else {
        return;
    };
    let grants = planned.settings.describe_grants();
    if grants.is_empty() {
        return;
    }
    let file = file.display();
    if planned.has_own_settings_file() {
        tracing::info!(target: "grants", "{file} grants {}: {grants}", id(name));
    } else {
        tracing::info!("{file} grants {}: {grants}", id(name));
    }
}

/// Returns the plugin's entry in the catalogue. A plugin with a fault has an entry too, so that a call learns why it
/// fails. Without a namespace there can be no entry, and the fault is logged instead.
fn catalog_source(name: &str, installed: &Installed) -> Option<Source> {
    let planned = &installed.planned;
    let fault = if planned.settings.disabled { None } else { planned.fault.as_ref().map(Fault::error) };
    let Some(namespace) = planned.namespace.clone() else {
        if let Some(fault) = fault {
            tracing::warn!("{} did not load: {fault}", id(name));
        }
        return None;
    };
    let plugin = installed.plugin.clone();
    let backend: Arc<dyn Backend> = match fault {
        Some(fault) => sources::failing_backend(fault),
        None => plugin?,
    };
    Some(Source { id: id(name), options: planned.settings.options(namespace), backend })
}
