//! A plugin's settings: an entry under `plugins`, or a `<name>.yaml` in a plugin folder.

use std::num::NonZeroUsize;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::JsonObject;
use toolcrib_egress::Credential;
use toolcrib_registry::Reference;
use toolcrib_sandbox::{Binary, Limits, Settings};

use super::allow::{Allow, CredentialRule};
use super::error::ConfigError;
use super::source::source_settings;
use super::values::{Size, TimeLimit, spelled_as_text};
use super::{expand, read};
use crate::plugins::built_in;

source_settings! {
    pub struct PluginSettings {
        pub component: Option<ComponentRef>,
        pub config: JsonObject,
        pub allow: Allow,
        credentials: Vec<CredentialRule>,
        instance: Lifetime,
        limits: LimitSettings,
        /// What variables put into its own file.
        #[serde(skip)]
        expanded: Vec<toolcrib_core::Secret>,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct LimitSettings {
    memory: Option<Size>,
    timeout: Option<TimeLimit>,
    output: Option<Size>,
    response: Option<Size>,
    storage: Option<Size>,
    concurrency: Option<NonZeroUsize>,
    queue: Option<usize>,
    idle: Option<TimeLimit>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Lifetime {
    #[default]
    Fresh,
    Kept,
}

impl PluginSettings {
    /// Reads a `<name>.yaml`. Such a file may have come with a plugin, so it cannot read other files.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        read(file, false, |_| Ok(())).map(|(settings, used)| Self { expanded: used.values, ..settings })
    }

    /// Reads settings that toolcrib has written, whose paths are absolute.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        super::parse_literal(text)
    }

    /// All but the grants, which have to be checked and given the means.
    pub fn for_sandbox(&self, defaults: Limits) -> Settings {
        let mut settings = Settings::default();
        settings.limits = defaults;
        (settings.config, settings.is_kept) = (self.config.clone(), self.instance == Lifetime::Kept);
        let LimitSettings { memory, timeout: _, output, response, storage, concurrency, queue, idle } = self.limits;
        let (limits, bytes) = (&mut settings.limits, |Size(bytes)| bytes);
        limits.memory = memory.map_or(limits.memory, bytes);
        limits.output = output.map_or(limits.output, bytes);
        limits.response = response.map_or(limits.response, bytes);
        limits.storage = storage.map_or(limits.storage, bytes);
        limits.concurrency = concurrency.map_or(limits.concurrency, NonZeroUsize::get);
        limits.queue = queue.unwrap_or(limits.queue);
        limits.idle = idle.map_or(limits.idle, |TimeLimit(limit)| limit);
        settings
    }

    /// Where its component is pulled from, if it is.
    pub fn reference(&self) -> Option<&Reference> {
        if let Some(ComponentRef::Oci(reference)) = &self.component { Some(reference) } else { None }
    }

    pub fn credentials(&self) -> Vec<Credential> {
        self.credentials.iter().map(|CredentialRule(credential, _)| credential.clone()).collect()
    }

    /// For people, and with no secret. Empty if nothing is granted.
    pub fn grants(&self) -> Vec<String> {
        let credentials =
            self.credentials.iter().map(|CredentialRule(it, _)| format!("credentials for {}", it.origin()));
        self.allow.in_words().chain(credentials).collect()
    }

    pub fn describe_grants(&self) -> String {
        self.grants().join(", ")
    }

    /// The values of its credentials, without a scheme such as `Bearer`.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let credentials = self.credentials.iter().flat_map(|CredentialRule(_, it)| it.expose().rsplit(' ').take(1));
        credentials.chain(self.expanded.iter().map(|it| it.expose()))
    }

    pub fn has_confirmation_rule(&self) -> bool {
        self.require_confirmation || self.confirm_when.0.is_some()
    }

    pub fn withdraw_grants(&mut self) {
        (self.allow, self.credentials) = Default::default();
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.limits.timeout.map(|TimeLimit(limit)| limit)
    }
}

/// `builtin:NAME`, `oci://…`, or a path.
#[derive(Debug, Clone, PartialEq)]
pub enum ComponentRef {
    BuiltIn(Binary),
    Oci(Reference),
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
        if text.starts_with("oci://") {
            return Ok(Self::Oci(text.parse()?));
        }
        if text.contains("://") {
            return Err("expected `builtin:NAME`, `oci://…` or a path; `toolcrib plugin add` takes a URL".into());
        }
        Ok(Self::Path(text.into()))
    }
}

impl ComponentRef {
    /// A relative path starts at `folder`. What is pulled is kept under `state`.
    pub fn resolve(&self, folder: &Path, state: &Path) -> Result<Binary, ConfigError> {
        match self {
            Self::BuiltIn(binary) => Ok(binary.clone()),
            Self::Oci(reference) => Ok(Binary::File(crate::sharing::pulled_file(reference, state))),
            Self::Path(text) => expand::path(text, folder).map(Binary::File),
        }
    }
}
