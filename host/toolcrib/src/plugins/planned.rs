//! One plugin as it should be: its component, its settings, and what keeps it from running.

use std::path::PathBuf;

use toolcrib_core::{BackendKind, Digest, Namespace, SourceId};
use toolcrib_sandbox::Binary;

use super::access::FileAccess;
use super::built_in;
use super::stamp::FileStamp;
use crate::config::{ConfigError, PluginSettings};

/// A plugin in a plan. While this stays the same, a reload leaves the plugin running.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedPlugin {
    pub binary: Binary,
    pub settings: PluginSettings,
    /// A plugin has no namespace if it is an engine, its name is reserved, or another source has a better claim.
    pub namespace: Option<Namespace>,
    pub fault: Option<Fault>,
    pub files: FileAccess,
    /// The digest that `plugin add` recorded for the component.
    pub pinned: Option<Digest>,
    /// The file that `settings` come from.
    pub settings_file: Option<PathBuf>,
    /// The stamp differs when the component's file may have changed.
    pub(super) stamp: Option<FileStamp>,
    pub(super) rank: Rank,
}

/// Why a plugin cannot run as it is.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The plugin's settings file cannot be read, so its settings are only the defaults.
    Settings(ConfigError),
    /// The settings were read, but the component, the namespace or a grant cannot be used.
    Other(ConfigError),
}

impl Fault {
    pub fn error(&self) -> &ConfigError {
        match self {
            Self::Settings(error) | Self::Other(error) => error,
        }
    }
}

/// Where a plugin is defined. In a clash, the earlier variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Config,
    Folder,
    BuiltIn,
}

impl PlannedPlugin {
    /// Whether the settings are in a `<name>.yaml`, which is easier to overlook than the config.
    pub fn has_own_settings_file(&self) -> bool {
        self.rank == Rank::Folder && self.settings_file.is_some()
    }

    /// Whether this is a built-in engine. Engines have no tools, so they stay out of the catalogue and are not loaded
    /// before a script needs them.
    pub fn is_engine(&self) -> bool {
        built_in::engine_languages(&self.binary).is_some()
    }

    pub(super) fn can_run(&self) -> bool {
        !self.settings.disabled && self.fault.is_none()
    }

    /// Whether this plugin runs, and with the very grants that `old` has.
    pub fn keeps_grants_of(&self, old: &Self) -> bool {
        self.can_run()
            && self.settings.allow == old.settings.allow
            && self.settings.credentials() == old.settings.credentials()
    }

    /// Returns this plugin as it goes on once its settings file no longer parses, which is with no grants. Its filters
    /// and limits stay, since the defaults would allow more.
    pub fn without_grants(&self) -> Self {
        let mut settings = self.settings.clone();
        settings.withdraw_grants();
        Self { settings, files: FileAccess::default(), stamp: FileStamp::of_binary(&self.binary), ..self.clone() }
    }
}

/// Returns the ID that the plugin `name` has in the catalogue.
pub fn id(name: &str) -> SourceId {
    SourceId::new(BackendKind::Provider, name)
}
