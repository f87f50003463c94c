//! The config file, plugins' settings files, and MCP clients' own files.

mod allow;
mod auth;
mod client_file;
mod dialect;
mod document;
mod env_file;
mod error;
mod execution;
mod expand;
mod metatools;
mod oversight;
mod plugin;
mod policy;
mod providers;
mod reader;
mod schema;
mod search;
mod secrets;
mod source;
mod transport;
mod upstream;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toolcrib_core::Pattern;
use toolcrib_gateway::{GatewayOptions, META_TOOLS, SkillSpec, Toolset};

pub use self::allow::FileRule;
use self::auth::{AuthSettings, ConsoleSettings};
pub use self::client_file::ClientFile;
use self::document::Node;
pub use self::document::read_text;
pub use self::error::ConfigError;
use self::execution::Execution;
pub use self::execution::{Placement, Profile, Scripting};
pub use self::expand::Used;
use self::expand::Variables;
pub use self::expand::path as resolve_path;
use self::oversight::{AuditSettings, CacheSettings, MetricsSettings, RateLimitSettings, StateSettings};
pub use self::plugin::{ComponentRef, PluginSettings};
pub use self::policy::check_toolset;
use self::policy::{ConfirmationSettings, SkillDefaults};
use self::providers::Providers;
use self::reader::Reader;
pub use self::schema::schema;
pub use self::search::Model;
use self::search::Search;
pub use self::secrets::sift;
pub use self::transport::TransportKind;
use self::transport::{Health, Transport};
use self::upstream::Backends;
pub use self::upstream::{Launch, Target, UpstreamSettings};
pub use self::values::ConfigPath;
use self::values::{Size, Span};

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
    #[schemars(schema_with = "schema::skills")]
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
    pub used: Used,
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
    debounce: Option<Span>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Limits {
    /// For all instances of plugins and scripts together.
    total_memory: Option<Size>,
}

impl Config {
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        read(file, true, Self::check).map(|(config, used)| Self { used, ..config })
    }

    /// Reads `text` as if it were in `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        read_from(Ok(text.into()), file, true, Self::check).map(|(config, used)| Self { used, ..config })
    }

    fn check(&self) -> Result<(), ConfigError> {
        self.check_metatools_keys()?;
        self.search.check()?;
        self.check_oversight()?;
        self.check_auth(&self.policy()?)
    }

    /// `options`, with what this says about them.
    pub fn gateway(&self, mut options: GatewayOptions) -> GatewayOptions {
        options.name = self.server.name.clone().unwrap_or(options.name);
        options.version = self.server.version.clone().unwrap_or(options.version);
        options.limits = self.execution.limits();
        options.disabled.extend(self.providers.disabled.clone());
        options
            .disabled
            .extend(META_TOOLS.into_iter().filter(|_| self.expose.meta_tools == Some(false)).map(String::from));
        options.caching = self.caching();
        options.direct.extend(self.expose.direct.clone());
        options.announces_tools = self.notify.tool_list_changed.unwrap_or(options.announces_tools);
        options.debounce = self.notify.debounce.map_or(options.debounce, |Span(quiet)| quiet);
        options
    }

    pub fn total_memory(&self) -> Option<usize> {
        self.limits.total_memory.map(|Size(bytes)| bytes)
    }

    pub fn scripting(&self) -> Result<Scripting, ConfigError> {
        self.execution.scripting(self.providers.profile)
    }

    /// Whether a running server that has this config would have to restart to follow `other`.
    pub fn needs_restart_for(&self, other: &Self) -> bool {
        let fixed = |config: &Self| Self {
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
            // Flags have a say in it too.
            console: ConsoleSettings::default(),
            used: Used::default(),
            client_files: Vec::new(),
            ..config.clone()
        };
        let has_other_token = other.console.token.is_some() && other.console.token != self.console.token;
        fixed(self) != fixed(other) || self.auth.fixed() != other.auth.fixed() || has_other_token
    }
}

/// `check` finds what is wrong only between one value and another.
fn read<T: DeserializeOwned>(
    file: &Path,
    may_read_files: bool,
    check: fn(&T) -> Result<(), ConfigError>,
) -> Result<(T, Used), ConfigError> {
    let text = document::read_text(file).map_err(|why| ConfigError::new(format!("the file cannot be read: {why}")));
    read_from(text, file, may_read_files, check)
}

fn read_from<T: DeserializeOwned>(
    text: Result<String, ConfigError>,
    file: &Path,
    may_read_files: bool,
    check: fn(&T) -> Result<(), ConfigError>,
) -> Result<(T, Used), ConfigError> {
    let folder = file.parent().unwrap_or(file);
    let variables = Variables::new(&variable, folder, may_read_files);
    let settings = text.and_then(|text| parse(&reader::File { text: &text, folder, variables: &variables }, check));
    Ok((settings.map_err(|error| error.in_file(file))?, variables.used.take()))
}

/// The value of an environment variable, if it is set.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned())
}

fn parse<T: DeserializeOwned>(
    file: &reader::File<'_>,
    check: fn(&T) -> Result<(), ConfigError>,
) -> Result<T, ConfigError> {
    let node = &Node::parse(file.text)?;
    let settings = T::deserialize(Reader { file, node, key: String::new(), allows_shorthand: false })?;
    check(&settings).map(|()| settings).map_err(|mut error| match error.key.take() {
        Some(key) => error.at(node.locate(&key)),
        None => error,
    })
}

/// Reads YAML that is not the operator's, so that nothing in it is expanded.
pub fn parse_literal<T: DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    if text.contains("${") {
        return Err(ConfigError::new("it has a `${…}`, and only the operator's own files can use variables"));
    }
    let folder = Path::new("/");
    parse(&reader::File { text, folder, variables: &Variables::new(&|_| None, folder, false) }, |_| Ok(()))
}
