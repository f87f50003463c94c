//! Chooses one plugin's settings and component, among the config, the plugin folders and the built-ins.

use std::path::{Path, PathBuf};

use toolcrib_core::Pattern;
use toolcrib_sandbox::Binary;

use super::access::FileAccess;
use super::built_in;
use super::planned::{Fault, PlannedPlugin, Rank};
use super::scan::PluginFiles;
use super::stamp::FileStamp;
use crate::config::{ConfigError, PluginSettings};
use crate::plugin_folder::Lock;

/// All that could define the plugin `name`.
pub(super) struct Candidates<'a> {
    pub name: &'a str,
    pub config_file: &'a Path,
    /// The plugin's entry under `plugins` in the config.
    pub in_config: Option<&'a PluginSettings>,
    pub in_folders: &'a PluginFiles,
}

/// The settings that a plugin gets, and where they are from.
struct ChosenSettings<'a> {
    rank: Rank,
    file: Option<&'a Path>,
    settings: Result<PluginSettings, ConfigError>,
}

impl Candidates<'_> {
    /// Returns the plugin, as yet with no namespace and no access to files. Pulled components are kept under `state`.
    pub fn choose(&self, state: &Path) -> PlannedPlugin {
        let chosen = self.choose_settings();
        let mut fault = None;
        let mut settings = match chosen.settings {
            Ok(settings) => settings,
            Err(error) => {
                fault = Some(Fault::Settings(error));
                PluginSettings::default()
            }
        };

        let folder = chosen.file.and_then(Path::parent);
        let binary = match configured_component(&settings, folder, state) {
            Ok(Some(binary)) => binary,
            Ok(None) => self.find_component(folder),
            Err(error) => {
                record_fault(&mut fault, error, chosen.file);
                self.find_component(folder)
            }
        };

        let mut pinned = None;
        let mut stamp = None;
        if let Some(component) = local_component(&binary, &settings) {
            match Lock::read_for(component) {
                Ok(lock) => pinned = lock.map(|lock| lock.digest),
                Err(error) => record_fault(&mut fault, error, chosen.file),
            }
            if !component.exists() {
                let error = ConfigError::new(format!("there is no file {}", component.display()))
                    .hint("put the plugin there, or name it with `component`");
                record_fault(&mut fault, error, chosen.file);
            }
            stamp = FileStamp::of(component);
        }
        add_engine_grants(&mut settings, &binary);

        PlannedPlugin {
            binary,
            settings,
            namespace: None,
            fault,
            files: FileAccess::default(),
            pinned,
            settings_file: chosen.file.map(PathBuf::from),
            stamp,
            rank: chosen.rank,
        }
    }

    fn choose_settings(&self) -> ChosenSettings<'_> {
        if let Some(settings) = self.in_config {
            return ChosenSettings { rank: Rank::Config, file: Some(self.config_file), settings: Ok(settings.clone()) };
        }
        if let Some(file) = self.in_folders.settings.first() {
            let settings = PluginSettings::read(file);
            return ChosenSettings { rank: Rank::Folder, file: Some(file.as_path()), settings };
        }
        let rank = if self.in_folders.components.is_empty() { Rank::BuiltIn } else { Rank::Folder };
        ChosenSettings { rank, file: None, settings: Ok(PluginSettings::default()) }
    }

    /// Finds the component by the plugin's name: beside its settings, in a plugin folder, or among the built-ins.
    fn find_component(&self, settings_folder: Option<&Path>) -> Binary {
        let beside_settings = settings_folder.unwrap_or(Path::new("")).join(format!("{}.wasm", self.name));
        if settings_folder.is_some() && beside_settings.is_file() {
            return Binary::File(beside_settings);
        }
        if let Some(file) = self.in_folders.components.first() {
            return Binary::File(file.clone());
        }
        // A component that is nowhere is reported as missing from beside the settings.
        built_in::named(self.name).unwrap_or(Binary::File(beside_settings))
    }

    /// Returns what the operator should know about `plugin`, which was chosen from these candidates.
    pub fn warnings(&self, plugin: &PlannedPlugin) -> Vec<String> {
        let name = self.name;
        let mut warnings = Vec::new();
        if !plugin.settings.allow.languages.is_empty() && plugin.settings.has_confirmation_rule() {
            warnings.push(format!(
                "the confirmation rule of plugin `{name}` is about its tools and skills; nobody is asked before a script"
            ));
        }
        if plugin.settings.disabled
            && let Some(fault) = &plugin.fault
        {
            warnings.push(format!("plugin `{name}` is disabled, and would not load: {}", fault.error()));
        }

        let used = &plugin.binary;
        for other in self.components() {
            if other != *used {
                warnings.push(format!("two plugins are called `{name}`: {used} is used, and {other} is not"));
            }
        }
        if let Some(used) = &plugin.settings_file {
            for other in self.in_folders.settings.iter().filter(|other| *other != used) {
                warnings.push(format!(
                    "plugin `{name}` has settings twice: {} is used, and {} is not",
                    used.display(),
                    other.display()
                ));
            }
        }
        warnings
    }

    /// Returns the components that would be loaded under this name without any setting.
    fn components(&self) -> Vec<Binary> {
        let mut components: Vec<Binary> = self.in_folders.components.iter().cloned().map(Binary::File).collect();
        if built_in::on_by_default().any(|name| name == self.name) {
            components.extend(built_in::named(self.name));
        }
        components
    }
}

/// Returns the component that the settings name with `component`, if they name one.
fn configured_component(
    settings: &PluginSettings,
    settings_folder: Option<&Path>,
    state: &Path,
) -> Result<Option<Binary>, ConfigError> {
    match (&settings.component, settings_folder) {
        (Some(component), Some(folder)) => component.resolve(folder, state).map(Some),
        _ => Ok(None),
    }
}

/// Returns the component's file, unless the component is built in or pulled from a registry. A pulled component comes
/// when the plugin loads and never changes, so there is nothing to check or to watch.
pub(super) fn local_component<'a>(binary: &'a Binary, settings: &PluginSettings) -> Option<&'a Path> {
    match binary {
        Binary::File(file) if settings.reference().is_none() => Some(file.as_path()),
        _ => None,
    }
}

/// Keeps the first fault that is found.
fn record_fault(fault: &mut Option<Fault>, error: ConfigError, settings_file: Option<&Path>) {
    if fault.is_some() {
        return;
    }
    let error = match settings_file {
        Some(file) => error.in_file(file),
        None => error,
    };
    *fault = Some(Fault::Other(error));
}

/// Gives a built-in engine its languages and every tool, unless its settings say otherwise. That is safe because a
/// script has only its caller's rights, and the built-in engines do nothing but run scripts.
fn add_engine_grants(settings: &mut PluginSettings, binary: &Binary) {
    let Some(languages) = built_in::engine_languages(binary) else {
        return;
    };
    let allow = &mut settings.allow;
    if allow.languages.is_empty() {
        allow.languages = languages;
    }
    if allow.tools.is_none() {
        allow.tools = Some(vec![Pattern::new("*")]);
    }
}
