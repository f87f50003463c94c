//! The transport that opens a port of its own.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use toolcrib_core::{CancellationToken, Service, Transport, TransportInfo, async_trait};

use super::options::HttpOptions;
use super::state::HttpState;
use super::{listener, paths, tls};
use crate::Flavor;

/// How many connections may wait to be accepted.
const LISTEN_BACKLOG: u32 = 4096;

/// Serves any number of clients on a port.
pub struct Http {
    options: HttpOptions,
    url: String,
    tls: Option<TlsAcceptor>,
    /// The listener is taken by whichever of `serve` and `close` comes first.
    listener: Mutex<Option<TcpListener>>,
    closed: CancellationToken,
}

impl Http {
    /// Opens the port. Clients wait there until the transport serves.
    pub fn bind(options: HttpOptions) -> io::Result<Self> {
        options.check()?;
        let tls = options.tls.clone().map(tls::acceptor).transpose()?;
        let listener =
            listen(options.host_without_brackets(), options.port).map_err(|cause| cannot_listen(&options, &cause))?;
        let url = url_for_clients(&options, listener.local_addr()?);
        Ok(Self { options, url, tls, listener: Mutex::new(Some(listener)), closed: CancellationToken::new() })
    }
}

fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    // If a name has both kinds of address, clients are surer to try IPv4.
    let addresses = (host, port).to_socket_addrs()?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

fn cannot_listen(options: &HttpOptions, cause: &io::Error) -> io::Error {
    let hint = match cause.kind() {
        io::ErrorKind::AddrInUse => "stop the program that has it, or choose another with --port",
        io::ErrorKind::PermissionDenied => "choose a port above 1023",
        _ => "the host has to be an address of this machine",
    };
    let message = format!("cannot listen on port {} of {}: {cause}; {hint}", options.port, options.host);
    io::Error::new(cause.kind(), message)
}

/// The URL to give to clients of a server that listens on `address`.
fn url_for_clients(options: &HttpOptions, address: SocketAddr) -> String {
    let scheme = if options.tls.is_some() { "https" } else { "http" };
    let host_is_address = options.host_without_brackets().parse::<IpAddr>().is_ok();
    let authority = if host_is_address { address.to_string() } else { format!("{}:{}", options.host, address.port()) };
    let path = if options.is_console_only {
        paths::CONSOLE
    } else if options.flavor == Flavor::Sse {
        paths::LEGACY_STREAM
    } else {
        options.path.as_str()
    };
    format!("{scheme}://{authority}{path}")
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
        let Some(listener) = self.listener.lock().take() else {
            return Ok(());
        };
        let needs_authentication = !self.options.is_loopback() && !self.options.allows_anonymous;
        if needs_authentication && service.entrance().authenticator.is_none() {
            let message = "beyond loopback, a server needs `auth` in its config, or `allows_anonymous`";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        let state = HttpState::new(service, self.options.clone());
        let cancelled_or_closed = cancel.run_until_cancelled(self.closed.cancelled());
        listener::serve(listener, self.tls.clone(), state, cancelled_or_closed).await;
        Ok(())
    }

    async fn close(&self) {
        self.closed.cancel();
        self.listener.lock().take();
    }
}
