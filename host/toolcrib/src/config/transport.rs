//! `transport` and `health`: how clients reach the server.

use std::num::NonZeroUsize;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_mcp::{HttpOptions, TlsFiles};

use super::values::TimeLimit;
use super::{Config, ConfigError, resolve_path};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type")]
    pub kind: TransportKind,
    http: Http,
    streamable: Streamable,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TransportKind {
    #[default]
    Stdio,
    #[serde(alias = "http", alias = "streamable-http")]
    #[value(alias = "http", alias = "streamable-http")]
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
    /// The port, if the config names one.
    pub fn port(&self) -> Option<u16> {
        self.http.port
    }

    /// Switches TLS on, with files that take the place of the config's.
    pub fn enable_tls(&mut self, cert: Option<&Path>, key: Option<&Path>) {
        let tls = &mut self.http.tls;
        tls.enabled = true;
        for (own, given) in [(&mut tls.cert, cert), (&mut tls.key, key)] {
            given.inspect(|file| *own = file.to_string_lossy().into());
        }
    }
}

impl Config {
    /// `file` is where this config is from.
    pub fn http(&self, file: &Path) -> Result<HttpOptions, ConfigError> {
        let (Transport { http, streamable, .. }, mut options) = (self.transport.clone(), HttpOptions::default());
        options.host = http.host.unwrap_or(options.host);
        options.port = http.port.unwrap_or(options.port);
        options.path = http.path.unwrap_or(options.path);
        options.public_url = Some(self.auth.resource.clone()).filter(|url| !url.is_empty());
        options.read_header_timeout = http.read_header_timeout.map_or(options.read_header_timeout, |TimeLimit(it)| it);
        (options.allowed_origins, options.allowed_hosts) = (http.allowed_origins, http.allowed_hosts);
        options.max_connections = http.max_connections.map_or(options.max_connections, NonZeroUsize::get);
        (options.stateless, options.json_response) = (streamable.stateless, streamable.json_response);
        options.session_timeout = streamable.session_timeout.map_or(options.session_timeout, |TimeLimit(it)| it);
        options.max_sessions = streamable.max_sessions.map_or(options.max_sessions, NonZeroUsize::get);
        options.health_path =
            self.health.http_path.clone().or(options.health_path).filter(|_| self.health.enabled != Some(false));

        let path = |text: &str| {
            resolve_path(text, file.parent().unwrap_or(file)).map_err(|_| {
                ConfigError::new("TLS needs a certificate and its key")
                    .hint("give --tls-cert and --tls-key, or `cert` and `key` under `transport.http.tls`")
            })
        };
        if http.tls.enabled {
            options.tls = Some(TlsFiles::new(path(&http.tls.cert)?, path(&http.tls.key)?));
        }
        Ok(options)
    }
}
