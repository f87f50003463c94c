//! A plugin's settings: an entry under `plugins`, or a `<name>.yaml` in a plugin folder.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use toolcrib_core::JsonObject;
use toolcrib_sandbox::{Binary, Settings};

use super::error::ConfigError;
use super::source::source_settings;
use super::values::{Size, TimeLimit, spelled_as_text};
use super::{expand, read};
use crate::plugins::built_in;

source_settings! {
    pub struct PluginSettings {
        pub component: Option<ComponentRef>,
        config: JsonObject,
        limits: LimitSettings,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct LimitSettings {
    memory: Option<Size>,
    timeout: Option<TimeLimit>,
    output: Option<Size>,
}

impl PluginSettings {
    /// Reads a `<name>.yaml`. Such a file may have come with a plugin, so it cannot read other files.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        read(file, false)
    }

    pub fn for_sandbox(&self) -> Settings {
        let mut settings = Settings::default();
        let LimitSettings { memory, output, timeout: _ } = self.limits;
        settings.config = self.config.clone();
        settings.limits.memory = memory.map_or(settings.limits.memory, |Size(bytes)| bytes);
        settings.limits.output = output.map_or(settings.limits.output, |Size(bytes)| bytes);
        settings
    }

    fn timeout(&self) -> Option<Duration> {
        self.limits.timeout.map(|TimeLimit(limit)| limit)
    }
}

/// `builtin:NAME`, or a path.
#[derive(Debug, Clone, PartialEq)]
pub enum ComponentRef {
    BuiltIn(Binary),
    Path(String),
}

spelled_as_text!(ComponentRef);

impl FromStr for ComponentRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("builtin:") {
            let unknown = || ConfigError::new("there is no such built-in plugin").suggest(name, &built_in::names());
            return built_in::named(name.trim()).map(Self::BuiltIn).ok_or_else(|| unknown().to_string());
        }
        if text.contains("://") {
            return Err("expected `builtin:NAME` or a path; download the component, and name its file".into());
        }
        Ok(Self::Path(text.into()))
    }
}

impl ComponentRef {
    /// A relative path starts at `folder`.
    pub fn resolve(&self, folder: &Path) -> Result<Binary, ConfigError> {
        match self {
            Self::BuiltIn(binary) => Ok(binary.clone()),
            Self::Path(text) => expand::path(text, folder).map(Binary::File),
        }
    }
}
