//! `transport` and `health`: how clients reach the server.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_mcp::{HttpOptions, TlsFiles};

use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::TimeLimit;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type")]
    pub kind: TransportKind,
    http: Http,
    streamable: Streamable,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum TransportKind {
    #[default]
    Stdio,
    #[serde(alias = "http", alias = "streamable-http")]
    #[cfg_attr(feature = "cli", value(alias = "http", alias = "streamable-http"))]
    Streamable,
    Sse,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Http {
    host: Option<String>,
    port: Option<u16>,
    path: Option<String>,
    read_header_timeout: Option<TimeLimit>,
    allowed_origins: Vec<String>,
    allowed_hosts: Vec<String>,
    max_connections: Option<NonZeroUsize>,
    tls: Tls,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Tls {
    enabled: bool,
    cert: String,
    key: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Streamable {
    stateless: bool,
    json_response: bool,
    session_timeout: Option<TimeLimit>,
    max_sessions: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Health {
    enabled: Option<bool>,
    http_path: Option<String>,
}

impl Transport {
    /// Returns the port, if the config names one.
    pub fn port(&self) -> Option<u16> {
        self.http.port
    }

    /// Switches TLS on, with files that take the place of the config's.
    pub fn enable_tls(&mut self, cert: Option<&Path>, key: Option<&Path>) {
        let tls = &mut self.http.tls;
        tls.enabled = true;
        if let Some(cert) = cert {
            tls.cert = cert.to_string_lossy().into_owned();
        }
        if let Some(key) = key {
            tls.key = key.to_string_lossy().into_owned();
        }
    }

    /// Returns the options that this section sets. Relative paths start beside `config_file`.
    pub(super) fn http_options(&self, config_file: &Path) -> Result<HttpOptions, ConfigError> {
        let mut options = HttpOptions::default();
        self.http.apply_to(&mut options);
        self.streamable.apply_to(&mut options);
        let tls = &self.http.tls;
        if tls.enabled {
            let cert = resolve_tls_file(&tls.cert, config_file)?;
            let key = resolve_tls_file(&tls.key, config_file)?;
            options.tls = Some(TlsFiles::new(cert, key));
        }
        Ok(options)
    }
}

impl Http {
    fn apply_to(&self, options: &mut HttpOptions) {
        if let Some(host) = &self.host {
            options.host.clone_from(host);
        }
        if let Some(port) = self.port {
            options.port = port;
        }
        if let Some(path) = &self.path {
            options.path.clone_from(path);
        }
        if let Some(TimeLimit(timeout)) = self.read_header_timeout {
            options.read_header_timeout = timeout;
        }
        options.allowed_origins.clone_from(&self.allowed_origins);
        options.allowed_hosts.clone_from(&self.allowed_hosts);
        if let Some(max_connections) = self.max_connections {
            options.max_connections = max_connections.get();
        }
    }
}

impl Streamable {
    fn apply_to(&self, options: &mut HttpOptions) {
        options.stateless = self.stateless;
        options.json_response = self.json_response;
        if let Some(TimeLimit(timeout)) = self.session_timeout {
            options.session_timeout = timeout;
        }
        if let Some(max_sessions) = self.max_sessions {
            options.max_sessions = max_sessions.get();
        }
    }
}

impl Health {
    pub(super) fn apply_to(&self, options: &mut HttpOptions) {
        if self.enabled == Some(false) {
            options.health_path = None;
        } else if let Some(path) = &self.http_path {
            options.health_path = Some(path.clone());
        }
    }
}

fn resolve_tls_file(path: &str, config_file: &Path) -> Result<PathBuf, ConfigError> {
    let folder = config_file.parent().unwrap_or(config_file);
    resolve_path(path, folder).map_err(|_| {
        ConfigError::new("TLS needs a certificate and its key")
            .hint("give --tls-cert and --tls-key, or `cert` and `key` under `transport.http.tls`")
    })
}
