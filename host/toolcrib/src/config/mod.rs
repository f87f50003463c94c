//! The config file, plugins' settings files, and MCP clients' own files.
//!
//! A file is first parsed into a tree (`document`). `reader` turns the tree into typed settings, and expands variables
//! on the way (`expand`). `config_file` has the top level of the config, and most other modules have one section each.

mod allow;
mod auth;
mod backends;
mod client_file;
mod component;
mod config_file;
mod dialect;
mod document;
#[cfg(feature = "cli")]
pub mod edit;
mod env_file;
mod environment;
mod error;
mod execution;
mod expand;
mod launch;
mod load;
mod metatools;
mod oversight;
mod plugin;
mod policy;
mod program;
mod providers;
mod reader;
mod schema;
mod search;
mod secrets;
mod server_sandbox;
mod source;
mod transport;
mod upstream;
mod values;

pub use self::allow::FileRule;
pub use self::client_file::ClientFile;
pub use self::component::ComponentRef;
pub use self::config_file::Config;
pub use self::document::read_text;
pub use self::environment::variable;
pub use self::error::ConfigError;
pub use self::execution::{Profile, ScriptBackend, Scripting};
pub use self::expand::{ExpandedValues, resolve_path};
pub use self::launch::{Launch, Target};
pub use self::load::parse_literal;
pub use self::plugin::PluginSettings;
pub use self::policy::check_toolset;
pub use self::schema::schema;
pub use self::search::Model;
pub use self::secrets::redactable_secrets;
pub use self::server_sandbox::{ServerAllow, ServerSandbox, SocketAddress, SocketRule};
pub use self::transport::TransportKind;
pub use self::upstream::UpstreamSettings;
pub use self::values::ConfigPath;
