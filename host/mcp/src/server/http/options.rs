//! The settings of the HTTP transport, and their validation.

use std::io;
use std::time::Duration;

use url::Url;

use super::paths;
use super::tls::TlsFiles;
use crate::Flavor;

/// The settings of an [`Http`](crate::Http) transport.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HttpOptions {
    /// With [`Flavor::Sse`], `/sse` and `/messages` are served too.
    pub flavor: Flavor,
    /// The name or address to listen on.
    pub host: String,
    /// The port to listen on. 0 picks a free one.
    pub port: u16,
    /// The path of the streamable endpoint.
    pub path: String,
    /// The URL of the streamable endpoint as clients know it, where that differs from what they send as `Host`.
    pub public_url: Option<String>,
    /// Whether the server serves only the console, and no MCP.
    #[doc(hidden)]
    pub is_console_only: bool,
    /// Whether a service that asks nobody who they are is open to everyone. Otherwise it listens only on loopback, and
    /// serves only this process's user.
    pub allows_anonymous: bool,
    /// The toolset that every client is confined to.
    pub toolset: Option<String>,
    /// The path of the liveness probe. Without it, there is no readiness probe either.
    pub health_path: Option<String>,
    /// How long a request's head may take, and how long its body may stall.
    pub read_header_timeout: Duration,
    /// The web pages that may use the server, beside its own.
    pub allowed_origins: Vec<String>,
    /// The names that the server may be reached by, beside `host`, `localhost` and any address.
    pub allowed_hosts: Vec<String>,
    /// The certificate and its key. Without them the server speaks plain HTTP.
    pub tls: Option<TlsFiles>,
    /// Whether the server keeps no sessions.
    pub stateless: bool,
    /// Whether the server answers with JSON where it would otherwise answer with a stream.
    pub json_response: bool,
    /// How long an unused session is kept.
    pub session_timeout: Duration,
    /// The most sessions at once.
    pub max_sessions: usize,
    /// The most connections at once.
    pub max_connections: usize,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            flavor: Flavor::Streamable,
            host: "127.0.0.1".into(),
            port: 8080,
            path: "/mcp".into(),
            public_url: None,
            is_console_only: false,
            allows_anonymous: false,
            toolset: None,
            health_path: Some("/healthz".into()),
            read_header_timeout: Duration::from_secs(10),
            allowed_origins: Vec::new(),
            allowed_hosts: Vec::new(),
            tls: None,
            stateless: false,
            json_response: false,
            session_timeout: Duration::from_mins(30),
            max_sessions: 20_000,
            max_connections: 16_000,
        }
    }
}

impl HttpOptions {
    /// Whether only this machine can connect. No name is looked up to tell.
    pub fn is_loopback(&self) -> bool {
        toolcrib_core::is_loopback(self.host_without_brackets())
    }

    /// Says what is wrong with the settings or the certificate, if anything. No port is opened.
    pub fn check(&self) -> io::Result<()> {
        check_route(&self.path)?;
        if let Some(health_path) = &self.health_path {
            check_route(health_path)?;
        }
        if paths::is_reserved(&self.path) || self.health_path.as_ref() == Some(&self.path) {
            return Err(invalid_setting(format!("`{}` is another route already; choose another path", self.path)));
        }
        if let Some(url) = &self.public_url
            && !is_http_url(url)
        {
            return Err(invalid_setting(
                "the public URL, `auth.resource`, has to be a URL like `https://mcp.example.com/mcp`",
            ));
        }
        if let Some(origin) = self.allowed_origins.iter().find(|origin| normalize_origin(origin).is_none()) {
            return Err(invalid_setting(format!(
                "`allowed_origins` has `{origin}`; expected `*`, or an origin like `https://app.example.com`"
            )));
        }
        if let Some(host) = self.allowed_hosts.iter().find(|host| host.contains('/')) {
            return Err(invalid_setting(format!(
                "`allowed_hosts` has `{host}`; expected a name like `mcp.example.com`, with no scheme"
            )));
        }
        if let Some(files) = &self.tls {
            files.read()?;
        }
        Ok(())
    }

    pub(super) fn host_without_brackets(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(super) fn parsed_public_url(&self) -> Option<Url> {
        Url::parse(self.public_url.as_ref()?).ok()
    }
}

/// Spells an entry of `allowed_origins` as a browser would. Returns `None` if the entry is neither an origin nor `*`.
pub(super) fn normalize_origin(text: &str) -> Option<String> {
    if text == "*" {
        return Some(text.into());
    }
    let url = Url::parse(text.trim()).ok()?;
    let host = url.host_str()?;
    let has_path = !matches!(url.path(), "" | "/");
    if has_path || url.query().is_some() || host.contains('*') {
        return None;
    }
    let scheme = url.scheme();
    match url.port() {
        Some(port) => Some(format!("{scheme}://{host}:{port}")),
        None => Some(format!("{scheme}://{host}")),
    }
}

fn check_route(path: &str) -> io::Result<()> {
    if !paths::is_valid(path) {
        return Err(invalid_setting(format!(
            "`{path}` cannot be a route: it has to start with `/`, and have no `?`, `#` or space"
        )));
    }
    Ok(())
}

fn is_http_url(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn invalid_setting(message: impl Into<String>) -> io::Error {
    let message: String = message.into();
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
