//! Keeps the catalogue's plugins in line with the files that define them.

mod access;
pub mod built_in;
mod guard;
mod plan;
mod stamp;

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcrib_core::{Backend, BackendKind, Executor, SourceId};
use toolcrib_gateway::{Catalog, Source};
use toolcrib_sandbox::{Plugin, PluginExecutor, Sandbox};

pub use self::guard::{Guard, Rule, Trail};
pub use self::plan::{Fault, Plan, Planned};
pub use self::stamp::Stamp;
use crate::facilities::Facilities;
use crate::sources::{self, Warnings};

/// The plugins as they were last planned.
pub struct Plugins {
    sandbox: Sandbox,
    facilities: Facilities,
    catalog: Catalog,
    current: BTreeMap<String, Installed>,
    warnings: Warnings,
}

pub struct Installed {
    pub planned: Planned,
    /// It has none while it is disabled or at fault.
    pub plugin: Option<Arc<Plugin>>,
}

impl Installed {
    fn dismiss_waiting_calls(&self) {
        self.plugin.iter().for_each(|plugin| plugin.dismiss_waiting_calls());
    }
}

impl Plugins {
    pub fn new(sandbox: Sandbox, facilities: Facilities, catalog: Catalog) -> Self {
        Self { sandbox, facilities, catalog, current: BTreeMap::new(), warnings: Warnings::default() }
    }

    pub fn installed(&self) -> &BTreeMap<String, Installed> {
        &self.current
    }

    /// Those that may run scripts, in their order of precedence. Our own engines give way to any other.
    pub fn executors(&self) -> Vec<Arc<dyn Executor>> {
        let mut granted: Vec<_> =
            self.current.values().filter(|it| !it.planned.settings.allow.languages.is_empty()).collect();
        granted.sort_by_key(|it| (it.planned.is_engine(), it.planned.rank));
        let executor = |Installed { planned: Planned { settings, .. }, plugin }: &Installed| {
            Some(Arc::new(PluginExecutor::new(plugin.clone()?, settings.allow.languages.clone(), settings.timeout()))
                as _)
        };
        granted.into_iter().filter_map(executor).collect()
    }

    /// Adds, replaces and removes what differs, and leaves the rest running.
    pub fn apply(&mut self, Plan { plugins, mut warnings, .. }: Plan) {
        let mut previous = std::mem::take(&mut self.current);
        let mut sources = Vec::new();
        for (name, mut planned) in plugins {
            let old = previous.remove(&name);
            if let Some(Fault::Settings(error)) = &planned.fault
                && let Some(running) = old.as_ref().filter(|old| old.plugin.is_some())
            {
                warnings.push(format!("{} has lost its grants until its settings parse again: {error}", id(&name)));
                planned = running.planned.without_grants();
            }
            let installed = match old {
                Some(old) if old.planned == planned => old,
                old => {
                    old.iter()
                        .filter(|old| !planned.keeps_grants_of(&old.planned))
                        .for_each(Installed::dismiss_waiting_calls);
                    let plugin = self.instantiate(&name, &planned, old);
                    match source(&name, &planned, plugin.clone()) {
                        Some(source) => sources.push(source),
                        None => self.catalog.remove(&id(&name)),
                    }
                    Installed { planned, plugin }
                }
            };
            self.current.insert(name, installed);
        }
        previous.values().for_each(Installed::dismiss_waiting_calls);
        previous.keys().for_each(|name| self.catalog.remove(&id(name)));
        if !sources.is_empty() {
            self.catalog.insert(sources);
        }
        self.warnings.replace(warnings);
    }

    fn instantiate(&self, name: &str, planned: &Planned, old: Option<Installed>) -> Option<Arc<Plugin>> {
        if planned.settings.disabled || planned.fault.is_some() {
            return None;
        }
        log_grants(name, planned);
        let plugin = Plugin::new(&self.sandbox, name, planned.binary.clone(), self.facilities.equip(planned));
        // Grants that were written for another component are not handed to the old one's code.
        let can_stand_in =
            |old: &Installed| old.planned.binary == planned.binary || old.planned.settings == planned.settings;
        let old = old.filter(can_stand_in).and_then(|old| old.plugin);
        Some(Arc::new(old.iter().fold(plugin, |plugin, old| plugin.replacing(old))))
    }
}

fn log_grants(name: &str, planned: &Planned) {
    let grants = planned.settings.describe_grants();
    let Some(file) = planned.settings_file.as_ref().filter(|_| !grants.is_empty()).map(|file| file.display()) else {
        return;
    };
    if planned.has_own_settings_file() {
        tracing::info!(target: "grants", "{file} grants {}: {grants}", id(name));
    } else {
        tracing::info!("{file} grants {}: {grants}", id(name));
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
        Some(fault) => sources::broken(fault),
        None => plugin?,
    };
    Some(Source { id: id(name), options: planned.settings.options(namespace), backend })
}

pub fn id(name: &str) -> SourceId {
    SourceId::new(BackendKind::Provider, name)
}
