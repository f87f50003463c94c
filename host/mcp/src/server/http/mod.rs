//! MCP over HTTP: the streamable transport, and beside it the HTTP+SSE of 2024-11-05 if asked.

mod body;
mod failed_sign_ins;
mod gate;
mod handler;
mod legacy;
mod listener;
mod peer;
mod response;
mod routes;
mod sessions;
mod sign_in;
mod streamable;
mod tls;

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use toolcrib_core::{CancellationToken, Service, Transport, TransportInfo, async_trait};

pub use self::handler::Handler;
use self::routes::Site;
use crate::Flavor;

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// The settings of an [`Http`] transport.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HttpOptions {
    /// With [`Flavor::Sse`], `/sse` and `/messages` are served too.
    pub flavor: Flavor,
    /// The name or address to listen on.
    pub host: String,
    /// 0 picks a free one.
    pub port: u16,
    /// Of the streamable endpoint.
    pub path: String,
    /// That endpoint as clients know it, where that differs from what they send as `Host`.
    pub public_url: Option<String>,
    /// Serves the console, and no MCP.
    #[doc(hidden)]
    pub is_console_only: bool,
    /// Whether a service that asks nobody who they are is open to everyone. Otherwise it listens only on loopback, and
    /// serves only this process's user.
    pub allows_anonymous: bool,
    /// The toolset that every client is confined to.
    pub toolset: Option<String>,
    /// Where liveness is answered. Without it, readiness is not either.
    pub health_path: Option<String>,
    /// How long a request's head may take, and how long its body may stall.
    pub read_header_timeout: Duration,
    /// The web pages that may use the server, beside its own.
    pub allowed_origins: Vec<String>,
    /// The names that it may be reached by, beside `host`, `localhost` and any address.
    pub allowed_hosts: Vec<String>,
    /// Without them it speaks plain HTTP.
    pub tls: Option<TlsFiles>,
    /// Keeps no sessions.
    pub stateless: bool,
    /// Answers with JSON where it would with a stream.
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
    /// Whether only this machine can connect. It looks up no name.
    pub fn is_loopback(&self) -> bool {
        gate::is_loopback(self.bare_host())
    }

    /// Says what is wrong with the settings or the certificate, if anything. It opens no port.
    pub fn check(&self) -> io::Result<()> {
        let invalid = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        let paths = [Some(&self.path), self.health_path.as_ref()];
        if let Some(path) = paths.into_iter().flatten().find(|path| !routes::is_path(path)) {
            return invalid(format!(
                "`{path}` cannot be a route: it has to start with `/`, and have no `?`, `#` or space"
            ));
        }
        if [routes::READY, routes::METRICS, legacy::STREAM, legacy::MESSAGES].contains(&&*self.path)
            || routes::is_console(&self.path)
            || routes::toolset_of(&self.path).is_some()
            || Some(&self.path) == self.health_path.as_ref()
        {
            return invalid(format!("`{}` is another route already; choose another path", self.path));
        }
        let is_url = |text: &String| url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !self.public_url.iter().all(is_url) {
            return invalid(
                "the public URL, `auth.resource`, has to be a URL like `https://mcp.example.com/mcp`".into(),
            );
        }
        if let Some(origin) = self.allowed_origins.iter().find(|origin| gate::normal_origin(origin).is_none()) {
            return invalid(format!(
                "`allowed_origins` has `{origin}`; expected `*`, or an origin like `https://app.example.com`"
            ));
        }
        if let Some(host) = self.allowed_hosts.iter().find(|host| host.contains('/')) {
            return invalid(format!(
                "`allowed_hosts` has `{host}`; expected a name like `mcp.example.com`, with no scheme"
            ));
        }
        self.tls.iter().try_for_each(|files| files.read().map(drop))
    }

    fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

/// A certificate chain and its key, as PEM. They are read again when either file changes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The server's certificate, then any intermediates.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// Serves any number of clients on a port.
pub struct Http {
    options: HttpOptions,
    url: String,
    tls: Option<TlsAcceptor>,
    listener: Mutex<Option<TcpListener>>,
    closed: CancellationToken,
}

impl Http {
    /// Opens the port. Clients wait there until it serves.
    pub fn bind(options: HttpOptions) -> io::Result<Self> {
        options.check()?;
        let tls = options.tls.clone().map(tls::acceptor).transpose()?;
        let listener = listen(options.bare_host(), options.port).map_err(|cause| {
            let hint = match cause.kind() {
                io::ErrorKind::AddrInUse => "; stop the program that has it, or choose another with --port",
                io::ErrorKind::PermissionDenied => "; choose a port above 1023",
                _ => "; the host has to be an address of this machine",
            };
            io::Error::new(
                cause.kind(),
                format!("cannot listen on port {} of {}: {cause}{hint}", options.port, options.host),
            )
        })?;
        let (address, scheme) = (listener.local_addr()?, if tls.is_some() { "https" } else { "http" });
        let is_address = options.bare_host().parse::<IpAddr>().is_ok();
        let authority = if is_address { address.to_string() } else { format!("{}:{}", options.host, address.port()) };
        let path = match options.flavor {
            _ if options.is_console_only => routes::CONSOLE,
            Flavor::Sse => legacy::STREAM,
            _ => &options.path,
        };
        Ok(Self {
            url: format!("{scheme}://{authority}{path}"),
            options,
            tls,
            listener: Mutex::new(Some(listener)),
            closed: CancellationToken::new(),
        })
    }
}

fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    // Of a name with both kinds of address, clients are surer to try the older.
    let address = (host, port)
        .to_socket_addrs()?
        .min_by_key(|address| address.is_ipv6())
        .ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[async_trait]
impl Transport for Http {
    fn name(&self) -> &'static str {
        if self.options.flavor == Flavor::Sse { "sse" } else { "streamable" }
    }

    fn info(&self) -> TransportInfo {
        let mut info = TransportInfo::default();
        info.url = Some(self.url.clone());
        info
    }

    async fn serve(&self, service: Arc<dyn Service>, cancel: CancellationToken) -> io::Result<()> {
        let Some(listener) = self.listener.lock().take() else { return Ok(()) };
        if !self.options.is_loopback() && !self.options.allows_anonymous && service.entrance().authenticator.is_none() {
            let why = "beyond loopback, a server needs `auth` in its config, or `allows_anonymous`";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        let site = Site::new(service, self.options.clone());
        listener::serve(listener, self.tls.clone(), site, cancel.run_until_cancelled(self.closed.cancelled())).await;
        Ok(())
    }

    async fn close(&self) {
        self.closed.cancel();
        self.listener.lock().take();
    }
}
