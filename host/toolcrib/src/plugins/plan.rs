//! Which plugins there should be, going by the config, the plugin folders and the built-ins.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toolcrib_sandbox::Binary;

use super::access::{FileAccess, openapi_spec_file};
use super::built_in;
use super::choose::{Candidates, local_component};
use super::planned::{Fault, PlannedPlugin, Rank, id};
use super::scan::scan_folders;
use crate::config::{Config, ConfigError, PluginSettings};
use crate::plugin_folder::Lock;
use crate::protected::{Guard, ResolvedPath, Rule};
use crate::sources::Namespaces;
use crate::upstreams::UpstreamPlan;

#[derive(Debug, Default)]
pub struct Plan {
    /// The plugins by name.
    pub plugins: BTreeMap<String, PlannedPlugin>,
    /// Warnings about clashes, and about folders that cannot be read.
    pub warnings: Vec<String>,
    /// The files and folders to watch, since a change in them could change the plan.
    pub inputs: BTreeSet<PathBuf>,
    /// What no grant may reach.
    guard: Guard,
    /// The folders that any plugin or confined server may write, with links resolved.
    writable_folders: Vec<PathBuf>,
}

impl Plan {
    /// Works out the plan, and gives the `upstreams` their namespaces. This reads settings files, but no component.
    ///
    /// The plugin `folders` come in their order of precedence.
    pub fn new(
        config: &Config,
        config_file: &Path,
        folders: &[PathBuf],
        state: &Path,
        guard: Guard,
        upstreams: &mut UpstreamPlan,
    ) -> Self {
        let scan = scan_folders(folders, config_file);
        let mut plan = Self { warnings: scan.warnings, inputs: scan.inputs, guard, ..Self::default() };

        // A plugin that is in the config or built in need not have any file in the plugin folders.
        let mut files_by_name = scan.plugins;
        for name in config.plugins.keys().cloned().chain(built_in::on_by_default().map(String::from)) {
            files_by_name.entry(name).or_default();
        }
        for (name, in_folders) in &files_by_name {
            let candidates = Candidates { name, config_file, in_config: config.plugins.get(name), in_folders };
            plan.add_plugin(&candidates, state);
        }

        plan.assign_namespaces(upstreams);
        plan.protect_plugin_files(folders);
        plan.writable_folders = upstreams.writable_folders();
        plan.admit_file_grants();
        plan.inputs.extend(upstreams.admit_grants(&plan.guard, &plan.writable_folders));
        plan
    }

    /// Fails if a new plugin with `settings` would be refused its folders.
    pub fn admit(&self, settings: &PluginSettings) -> Result<(), ConfigError> {
        let mut writable = writable_folders_of(settings);
        writable.extend_from_slice(&self.writable_folders);
        FileAccess::admit(settings, None, &self.guard, &writable)?;
        Ok(())
    }

    fn add_plugin(&mut self, candidates: &Candidates<'_>, state: &Path) {
        let plugin = candidates.choose(state);
        if let Some(component) = local_component(&plugin.binary, &plugin.settings) {
            self.inputs.insert(component.into());
            self.inputs.insert(Lock::path_for(component));
        }
        self.warnings.extend(candidates.warnings(&plugin));
        self.plugins.insert(candidates.name.to_owned(), plugin);
    }

    /// Lets every source claim its namespace. The first claim wins.
    fn assign_namespaces(&mut self, upstreams: &mut UpstreamPlan) {
        let mut namespaces = Namespaces::default();
        self.claim_namespaces(Rank::Config, &mut namespaces);
        upstreams.assign_namespaces(&mut namespaces);
        self.claim_namespaces(Rank::Folder, &mut namespaces);
        self.claim_namespaces(Rank::BuiltIn, &mut namespaces);
    }

    fn claim_namespaces(&mut self, rank: Rank, namespaces: &mut Namespaces) {
        for (name, plugin) in &mut self.plugins {
            if plugin.rank != rank || plugin.settings.disabled || plugin.is_engine() {
                continue;
            }
            match namespaces.claim(id(name), plugin.settings.namespace.as_ref()) {
                Ok(namespace) => plugin.namespace = Some(namespace),
                // Nobody asked for this plugin, so its clash is no fault of the config.
                Err(_) if rank == Rank::BuiltIn => {
                    plugin.settings.disabled = true;
                    self.warnings.push(format!(
                        "the built-in plugin `{name}` is not used, since its namespace clashes with that of another source; \
                         give it a `namespace`, or set `disabled: true`, under `plugins.{name}`"
                    ));
                }
                Err(clash) => plugin.fault = Some(Fault::Other(clash)),
            }
        }
    }

    fn protect_plugin_files(&mut self, folders: &[PathBuf]) {
        for folder in folders {
            self.guard.protect("a plugin folder", folder, Rule::NotHeld);
        }
        // The folders do not cover a plugin's files: those may be links to elsewhere, and a component may be named by
        // any path.
        for plugin in self.plugins.values() {
            if let Some(file) = &plugin.settings_file {
                self.guard.protect("a plugin's settings", file, Rule::NotHeld);
            }
            if let Binary::File(file) = &plugin.binary {
                self.guard.protect("a plugin", file, Rule::NotWritten);
            }
        }
    }

    /// Gives each plugin the files that it is granted, or a fault if the guard refuses one.
    fn admit_file_grants(&mut self) {
        for plugin in self.plugins.values() {
            self.writable_folders.extend(writable_folders_of(&plugin.settings));
        }
        for plugin in self.plugins.values_mut() {
            if plugin.fault.is_some() {
                continue;
            }
            let Some(file) = &plugin.settings_file else {
                continue;
            };
            let spec = openapi_spec_file(&plugin.binary, &plugin.settings, file.parent().unwrap_or(file));
            match FileAccess::admit(&plugin.settings, spec.as_deref(), &self.guard, &self.writable_folders) {
                Ok(files) => plugin.files = files,
                Err(refusal) => plugin.fault = Some(Fault::Other(refusal.in_file(file))),
            }
            // A granted folder is watched only while it is missing, so that the plugin loads once it is created.
            for rule in &plugin.settings.allow.files {
                if !rule.folder().exists() {
                    self.inputs.insert(rule.folder().into());
                }
            }
            self.inputs.extend(spec);
        }
    }
}

/// Returns the folders that `settings` allow writing to, with links resolved.
fn writable_folders_of(settings: &PluginSettings) -> Vec<PathBuf> {
    let write_rules = settings.allow.files.iter().filter(|rule| rule.write);
    write_rules.map(|rule| ResolvedPath::of(rule.folder()).end).collect()
}
