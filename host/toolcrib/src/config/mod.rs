//! The config file, and plugins' settings files.

mod allow;
mod document;
mod error;
mod expand;
mod plugin;
mod reader;
mod source;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolcrib_gateway::{GatewayOptions, META_TOOLS};
use toolcrib_index::Boosts;

pub use self::allow::FileRule;
use self::document::Node;
pub use self::error::ConfigError;
use self::expand::Variables;
pub use self::expand::path as resolve_path;
pub use self::plugin::{ComponentRef, PluginSettings};
use self::reader::Reader;
pub use self::values::ConfigPath;
use self::values::TimeLimit;

/// The config file. What it leaves out has the default of the crate that it is for.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Config {
    server: Server,
    pub transport: Transport,
    providers: DisabledMetaTools,
    search: Search,
    execution: Execution,
    pub network: NetworkSettings,
    pub plugin_dirs: Vec<ConfigPath>,
    pub plugins: BTreeMap<String, PluginSettings>,
    /// What `${file:…}` read.
    #[serde(skip)]
    pub secret_files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NetworkSettings {
    pub ca_file: Option<ConfigPath>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Server {
    name: Option<String>,
    version: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type")]
    pub kind: TransportKind,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TransportKind {
    #[default]
    Stdio,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Search {
    strategy: Strategy,
    bm25: Bm25,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    #[serde(alias = "lexical")]
    Bm25,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Bm25 {
    name_boost: Option<u8>,
    namespace_boost: Option<u8>,
    tags_boost: Option<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Execution {
    timeout: Option<TimeLimit>,
    max_tool_calls: Option<usize>,
}

/// `providers`, which has a section for each meta-tool.
#[derive(Debug, Clone, Default, PartialEq)]
struct DisabledMetaTools(BTreeSet<String>);

impl Config {
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        read(file, true).map(|(config, secret_files)| Self { secret_files, ..config })
    }

    pub fn gateway(&self) -> GatewayOptions {
        let mut options = GatewayOptions::default();
        options.name = self.server.name.clone().unwrap_or(options.name);
        options.version = self.server.version.clone().unwrap_or(options.version);
        options.timeout = self.execution.timeout.map_or(options.timeout, |TimeLimit(limit)| limit);
        options.max_tool_calls = self.execution.max_tool_calls.unwrap_or(options.max_tool_calls);
        options.disabled = self.providers.0.clone();
        options
    }

    pub fn boosts(&self) -> Boosts {
        let (Search { strategy: Strategy::Bm25, bm25 }, usual) = (&self.search, Boosts::default());
        Boosts {
            name: bm25.name_boost.unwrap_or(usual.name),
            namespace: bm25.namespace_boost.unwrap_or(usual.namespace),
            tags: bm25.tags_boost.unwrap_or(usual.tags),
        }
    }

    /// Whether a running server that has this config would have to restart to follow `other`.
    pub fn needs_restart_for(&self, other: &Self) -> bool {
        let fixed = |config: &Self| Self {
            plugin_dirs: Vec::new(),
            plugins: BTreeMap::new(),
            secret_files: Vec::new(),
            ..config.clone()
        };
        fixed(self) != fixed(other)
    }
}

/// Also gives the files that `${file:…}` read.
fn read<T: DeserializeOwned>(file: &Path, may_read_files: bool) -> Result<(T, Vec<PathBuf>), ConfigError> {
    let text = document::read_text(file).map_err(|why| ConfigError::new(format!("the file cannot be read: {why}")));
    let folder = file.parent().unwrap_or(file);
    let variables =
        Variables { environment: &variable, files: may_read_files.then_some(folder), read: Default::default() };
    let settings = text.and_then(|text| parse(&reader::File { text: &text, folder, variables: &variables }));
    Ok((settings.map_err(|error| error.in_file(file))?, variables.read.take()))
}

/// The value of an environment variable, if it is set.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned())
}

fn parse<T: DeserializeOwned>(file: &reader::File<'_>) -> Result<T, ConfigError> {
    T::deserialize(Reader { file, node: &Node::parse(file.text)?, key: String::new(), allows_shorthand: false })
}

impl<'de> Deserialize<'de> for DisabledMetaTools {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_struct("providers", &META_TOOLS, Self::default())
    }
}

impl<'de> Visitor<'de> for DisabledMetaTools {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut sections: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Section {
            enabled: Option<bool>,
        }
        while let Some((name, Section { enabled })) = sections.next_entry()? {
            self.0.extend(Some(name).filter(|_| enabled == Some(false)));
        }
        Ok(self)
    }
}
