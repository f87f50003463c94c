//! A plugin's settings: an entry under `plugins`, or a `<name>.yaml` in a plugin folder.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{JsonObject, Secret};
use toolcrib_egress::Credential;
use toolcrib_registry::Reference;
use toolcrib_sandbox::{Limits, Settings};

use super::allow::{Allow, CredentialRule};
use super::component::ComponentRef;
use super::error::ConfigError;
use super::load::{self, FileReferences};
use super::source::source_settings;
use super::values::{Size, TimeLimit};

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
        expanded: Vec<Secret>,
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
        let (settings, used) = load::from_file::<Self>(file, FileReferences::Refused, |_| Ok(()))?;
        Ok(Self { expanded: used.values, ..settings })
    }

    /// Reads settings that toolcrib has written, whose paths are absolute.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        load::parse_literal(text)
    }

    /// Returns the sandbox's settings without any grants, which have to be checked and set up first.
    pub fn for_sandbox(&self, default_limits: Limits) -> Settings {
        let mut settings = Settings::default();
        settings.limits = self.limits.applied_to(default_limits);
        settings.config = self.config.clone();
        settings.is_kept = self.instance == Lifetime::Kept;
        settings
    }

    /// Returns where in a registry the component is pulled from, if it is pulled.
    pub fn reference(&self) -> Option<&Reference> {
        match &self.component {
            Some(ComponentRef::Oci(reference)) => Some(reference),
            _ => None,
        }
    }

    pub fn credentials(&self) -> Vec<Credential> {
        self.credentials.iter().map(|rule| rule.credential.clone()).collect()
    }

    /// Describes each grant for a person to read, with no secret in it.
    pub fn grants(&self) -> Vec<String> {
        let mut grants = self.allow.describe();
        for rule in &self.credentials {
            grants.push(format!("credentials for {}", rule.credential.origin()));
        }
        grants
    }

    /// Describes all grants in one line, which is empty if nothing is granted.
    pub fn describe_grants(&self) -> String {
        self.grants().join(", ")
    }

    /// Returns the values of the credentials, without a scheme such as `Bearer`, and those of the variables in the
    /// plugin's own settings file.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let credentials = self.credentials.iter().filter_map(|rule| rule.value.expose().rsplit(' ').next());
        credentials.chain(self.expanded.iter().map(Secret::expose))
    }

    pub fn has_confirmation_rule(&self) -> bool {
        self.require_confirmation || self.confirm_when.condition.is_some()
    }

    pub fn withdraw_grants(&mut self) {
        self.allow = Allow::default();
        self.credentials.clear();
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.limits.timeout.map(|TimeLimit(limit)| limit)
    }
}

impl LimitSettings {
    /// Returns `limits` with those that are set here. `timeout` is not among them, since the gateway enforces it.
    fn applied_to(&self, mut limits: Limits) -> Limits {
        if let Some(Size(bytes)) = self.memory {
            limits.memory = bytes;
        }
        if let Some(Size(bytes)) = self.output {
            limits.output = bytes;
        }
        if let Some(Size(bytes)) = self.response {
            limits.response = bytes;
        }
        if let Some(Size(bytes)) = self.storage {
            limits.storage = bytes;
        }
        if let Some(concurrency) = self.concurrency {
            limits.concurrency = concurrency.get();
        }
        if let Some(queue) = self.queue {
            limits.queue = queue;
        }
        if let Some(TimeLimit(idle)) = self.idle {
            limits.idle = idle;
        }
        limits
    }
}
