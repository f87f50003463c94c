//! The top level of the config file, and the options that it gives to the rest of the program.
//!
//! The names and doc comments of types that derive `JsonSchema`, here and in the sections' modules, appear in the
//! schema that editors show.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Pattern, Rates, Secret};
use toolcrib_gateway::{Answerer, GatewayOptions, META_TOOLS, Mention, Policy, RateLimit, SkillSpec, Toolset};
use toolcrib_mcp::HttpOptions;
use toolcrib_telemetry::AuditTarget;

use super::auth::{AuthSettings, ConsoleSettings};
use super::backends::Backends;
use super::client_file::ClientFile;
use super::error::ConfigError;
use super::execution::{Execution, Scripting};
use super::expand::ExpandedValues;
use super::load::{self, FileReferences};
use super::metatools::{self, MetatoolsKeys};
use super::oversight::{AuditSettings, CacheSettings, MetricsSettings, RateLimitSettings, StateSettings};
use super::plugin::PluginSettings;
use super::policy::{ConfirmationSettings, SkillDefaults, add_skills, add_toolsets, skills_schema};
use super::providers::Providers;
use super::search::Search;
use super::transport::{Health, Transport};
use super::upstream::UpstreamSettings;
use super::values::{ConfigPath, DurationOrZero, Size};

/// The config file. What it leaves out has the default of the crate that it is for.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    server: Server,
    pub transport: Transport,
    health: Health,
    expose: Expose,
    notify: Notify,
    providers: Providers,
    pub search: Search,
    execution: Execution,
    limits: Limits,
    pub network: NetworkSettings,
    pub plugin_dirs: Vec<ConfigPath>,
    pub plugins: BTreeMap<String, PluginSettings>,
    #[serde(rename = "mcpServers", alias = "mcp_servers")]
    pub mcp_servers: BTreeMap<String, UpstreamSettings>,
    pub backends: Backends,
    toolsets: Vec<Toolset>,
    pub skill_dirs: Vec<ConfigPath>,
    #[schemars(schema_with = "skills_schema")]
    skills: Vec<SkillSpec>,
    skill_defaults: SkillDefaults,
    confirmation: ConfirmationSettings,
    pub auth: AuthSettings,
    pub console: ConsoleSettings,
    rate_limit: RateLimitSettings,
    cache: CacheSettings,
    pub audit: AuditSettings,
    pub metrics: MetricsSettings,
    state: StateSettings,
    middleware: metatools::Middleware,
    secrets: metatools::Secrets,
    #[serde(skip)]
    pub used: ExpandedValues,
    /// Those that `--servers` names.
    #[serde(skip)]
    pub client_files: Vec<ClientFile>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetworkSettings {
    pub ca_file: Option<ConfigPath>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Server {
    name: Option<String>,
    version: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Expose {
    meta_tools: Option<bool>,
    direct: Vec<Pattern>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Notify {
    tool_list_changed: Option<bool>,
    debounce: Option<DurationOrZero>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Limits {
    /// For all instances of plugins and scripts together.
    total_memory: Option<Size>,
}

impl Config {
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let (config, used) = load::from_file(file, FileReferences::Allowed, Self::check)?;
        Ok(Self { used, ..config })
    }

    /// Reads `text` as if it were in `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let (config, used) = load::from_text(text, file, FileReferences::Allowed, Self::check)?;
        Ok(Self { used, ..config })
    }

    /// Finds the mistakes that lie between one value and another.
    fn check(&self) -> Result<(), ConfigError> {
        let metatools_keys = MetatoolsKeys {
            middleware: &self.middleware,
            secrets: &self.secrets,
            local_backend: &self.backends.local,
            bm25: &self.search.bm25,
            state: &self.state,
        };
        metatools_keys.check()?;
        self.search.check()?;
        self.rate_limit.check()?;
        self.cache.check()?;
        let policy = self.policy()?;
        self.auth.check(self.console.token.as_ref(), &policy)
    }

    /// Returns `options` with this config's settings applied.
    pub fn gateway_options(&self, mut options: GatewayOptions) -> GatewayOptions {
        if let Some(name) = &self.server.name {
            options.name.clone_from(name);
        }
        if let Some(version) = &self.server.version {
            options.version.clone_from(version);
        }
        options.limits = self.execution.request_limits();
        options.disabled.extend(self.providers.disabled.clone());
        if self.expose.meta_tools == Some(false) {
            options.disabled.extend(META_TOOLS.map(String::from));
        }
        options.caching = self.cache.caching();
        options.direct.extend(self.expose.direct.clone());
        if let Some(announces_tools) = self.notify.tool_list_changed {
            options.announces_tools = announces_tools;
        }
        if let Some(DurationOrZero(debounce)) = self.notify.debounce {
            options.debounce = debounce;
        }
        options
    }

    /// Returns the HTTP server's options. Relative paths start beside `file`, which this config was read from.
    pub fn http(&self, file: &Path) -> Result<HttpOptions, ConfigError> {
        let mut options = self.transport.http_options(file)?;
        self.health.apply_to(&mut options);
        options.public_url = self.auth.public_url();
        Ok(options)
    }

    /// Returns the whole policy except the skills in `skill_dirs`, which have to be read from their folders.
    pub fn policy(&self) -> Result<Policy, ConfigError> {
        let mut policy = Policy::default();
        add_toolsets(&mut policy, &self.toolsets)?;
        add_skills(&mut policy, &self.skills)?;
        self.skill_defaults.apply_to(&mut policy);
        self.confirmation.apply_to(&mut policy);
        policy.other_mentions = self.mentioned_tools();
        Ok(policy)
    }

    /// Returns the tools that are named by settings other than toolsets and confirmation.
    fn mentioned_tools(&self) -> Vec<Mention> {
        let direct = self.expose.direct.iter().map(|id| Mention::of_id("`expose.direct` has", id));
        let cached = self.cache.tools.iter().map(|id| Mention::of_id("`cache.tools` has", id));
        let limited = self.rate_limit.per_tool.keys().map(|id| Mention::of_id("`rate_limit.per_tool` has", id));
        direct.chain(cached).chain(limited).collect()
    }

    /// Returns who confirms a call, if the config says. The default depends on whether callers sign in.
    pub fn answerer(&self) -> Option<Answerer> {
        self.confirmation.by
    }

    pub fn total_memory(&self) -> Option<usize> {
        self.limits.total_memory.map(|Size(bytes)| bytes)
    }

    pub fn scripting(&self) -> Result<Scripting, ConfigError> {
        self.execution.scripting(self.providers.profile)
    }

    /// Returns the console's token, or `None` if the console is off.
    pub fn console_token(&self) -> Result<Option<Secret>, ConfigError> {
        self.console.token_if_enabled()
    }

    /// Returns the API keys and the console's token.
    pub fn credentials(&self) -> impl Iterator<Item = &Secret> {
        self.auth.key_secrets().chain(&self.console.token)
    }

    /// Returns the rate limiter, or `None` if nothing is limited. The limiter keeps its counts in `rates`.
    pub fn rate_limit(&self, rates: Arc<dyn Rates>) -> Option<RateLimit> {
        self.rate_limit.limiter(rates)
    }

    /// Returns where the audit log goes. A relative path starts beside `file`, which this config was read from.
    pub fn audit_target(&self, file: &Path) -> Result<Option<AuditTarget>, ConfigError> {
        self.audit.target(file)
    }

    pub fn state_url(&self) -> Option<&Secret> {
        self.state.url()
    }

    /// Whether a running server that has this config would have to restart to follow `other`.
    pub fn needs_restart_for(&self, other: &Self) -> bool {
        let has_other_token = other.console.token.is_some() && other.console.token != self.console.token;
        self.without_reloadable_settings() != other.without_reloadable_settings()
            || self.auth.needs_restart_for(&other.auth)
            || has_other_token
    }

    /// Returns a copy in which all that a running server can reload has its default.
    fn without_reloadable_settings(&self) -> Self {
        Self {
            plugin_dirs: Vec::new(),
            plugins: BTreeMap::new(),
            mcp_servers: BTreeMap::new(),
            backends: Backends::default(),
            toolsets: Vec::new(),
            skill_dirs: Vec::new(),
            skills: Vec::new(),
            skill_defaults: SkillDefaults::default(),
            confirmation: ConfirmationSettings::default(),
            auth: AuthSettings::default(),
            // Flags change the console's settings too, so a running server's may differ from the file's.
            console: ConsoleSettings::default(),
            used: ExpandedValues::default(),
            client_files: Vec::new(),
            ..self.clone()
        }
    }
}
