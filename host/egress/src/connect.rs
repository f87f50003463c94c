//! Opening a connection: resolve once, check what came back, and connect to just that.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use toolcrib_core::EgressError;
use tower_service::Service;

use crate::address::Realm;
use crate::network::Network;
use crate::origin::{Host, Origin, OriginGrant};

/// How long one address, or a proxy, has to accept a connection.
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Connector {
    pub network: Arc<Network>,
    pub grants: Arc<[OriginGrant]>,
    pub upstream: Option<Arc<Upstream>>,
}

/// The MCP server that a gate is for.
pub(crate) struct Upstream {
    origin: Origin,
    /// It is never forgotten, or a server could become private for a moment by changing what its name resolves to.
    has_been_public: AtomicBool,
}

impl Upstream {
    pub fn new(origin: Origin) -> Self {
        Self { origin, has_been_public: AtomicBool::new(false) }
    }

    fn note_addresses(&self, addresses: &[IpAddr]) {
        if addresses.iter().any(|&address| Realm::of(address) == Realm::Public) {
            self.has_been_public.store(true, Ordering::Relaxed);
        }
    }
}

impl Connector {
    /// The origin of `uri`, if it is granted.
    pub fn granted(&self, uri: &Uri) -> Result<Origin, EgressError> {
        let origin = Origin::of(uri).ok_or(EgressError::InvalidUrl)?;
        if self.covering(&origin).next().is_none() {
            return Err(EgressError::NotGranted { origin: origin.to_string() });
        }
        Ok(origin)
    }

    /// The proxy for `origin`. This machine is never reached through one.
    pub fn proxy(&self, origin: &Origin) -> Option<Intercept> {
        let is_here = matches!(origin.host, Host::Address(it) if it.is_loopback()) || origin.host.is_localhost();
        self.network.proxies.intercept(&origin.to_string().parse().ok()?).filter(|_| !is_here)
    }

    fn covering(&self, origin: &Origin) -> impl Iterator<Item = &OriginGrant> {
        self.grants.iter().filter(|grant| grant.covers(origin))
    }

    async fn resolve(&self, origin: &Origin) -> Result<Vec<IpAddr>, EgressError> {
        match &origin.host {
            Host::Address(address) => Ok(vec![*address]),
            host if host.is_localhost() => Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
            Host::Name(name) => self.network.resolver.resolve(name).await.map_err(|_| EgressError::UnknownHost),
        }
    }

    /// Whether a server on the internet has pointed us at `origin`, and that is inside our own network.
    async fn leads_inside(&self, upstream: &Upstream, origin: &Origin, addresses: &[IpAddr]) -> bool {
        if *origin == upstream.origin {
            upstream.note_addresses(addresses);
            return false;
        }
        if addresses.iter().all(|&address| Realm::of(address) == Realm::Public) {
            return false;
        }
        let Ok(own_addresses) = self.resolve(&upstream.origin).await else {
            return true;
        };
        upstream.note_addresses(&own_addresses);
        upstream.has_been_public.load(Ordering::Relaxed)
    }

    /// The addresses of `origin`, provided that every one of them is admitted.
    async fn addresses(&self, origin: &Origin) -> Result<Vec<IpAddr>, EgressError> {
        let addresses = self.resolve(origin).await?;
        if let Some(upstream) = &self.upstream
            && self.leads_inside(upstream, origin, &addresses).await
        {
            let why = format!("{origin} is at a private address, and a server that is not private may not point there");
            return Err(EgressError::Other(why));
        }
        match addresses.iter().find(|&&address| !self.covering(origin).any(|grant| grant.admits(address))) {
            Some(&address) => {
                let can_opt_in = Realm::of(address) != Realm::Special && matches!(origin.host, Host::Name(_));
                let named = Origin { host: Host::Address(address), ..origin.clone() };
                let remedy = if can_opt_in {
                    format!("{{origin: \"{origin}\", private: true}}")
                } else {
                    format!("\"{named}\"")
                };
                Err(EgressError::AddressRefused { origin: origin.to_string(), remedy })
            }
            None if addresses.is_empty() => Err(EgressError::UnknownHost),
            None => Ok(addresses),
        }
    }

    async fn connect(self, uri: Uri) -> Result<Stream, EgressError> {
        let origin = self.granted(&uri)?;
        let addresses = self.addresses(&origin).await;
        let Some(proxy) = self.proxy(&origin) else {
            return Ok(Stream { io: TokioIo::new(direct(addresses?, origin.port).await?), is_proxy: false });
        };
        // Behind a proxy there is often no DNS. That is no reason to let `*` reach any name that the
        // proxy happens to know.
        match addresses {
            Err(EgressError::UnknownHost) if self.covering(&origin).any(OriginGrant::is_vouched_for) => {}
            other => drop(other?),
        }
        let io =
            timeout(CONNECT_LIMIT, through(proxy, &origin)).await.unwrap_or_else(|_| Err("it did not answer".into()));
        let io = io.map_err(|cause| EgressError::Other(format!("the proxy failed: {cause}")))?;
        Ok(Stream { io, is_proxy: !origin.is_secure })
    }
}

async fn direct(addresses: Vec<IpAddr>, port: u16) -> Result<TcpStream, EgressError> {
    let mut failure = EgressError::UnknownHost;
    for address in addresses {
        failure = match timeout(CONNECT_LIMIT, TcpStream::connect((address, port))).await {
            Ok(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream).map_err(|_| EgressError::Unreachable),
            Ok(Err(_)) => EgressError::Unreachable,
            Err(_) => EgressError::TimedOut,
        };
    }
    Err(failure)
}

/// The proxy is the operator's own choice, so its address is not checked.
async fn through(
    proxy: Intercept,
    origin: &Origin,
) -> Result<TokioIo<TcpStream>, Box<dyn std::error::Error + Send + Sync>> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err("only http:// proxies are supported".into());
    }
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    if !origin.is_secure {
        return Ok(tcp.call(proxy.uri().clone()).await?);
    }
    let tunnel = proxy.basic_auth().cloned().into_iter().fold(Tunnel::new(proxy.uri().clone(), tcp), Tunnel::with_auth);
    Ok({ tunnel }.call(origin.to_string().parse()?).await?)
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = EgressError;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, EgressError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), EgressError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().connect(uri))
    }
}

/// A TCP stream that can tell hyper to write whole URLs, as a proxy needs them.
pub(crate) struct Stream {
    io: TokioIo<TcpStream>,
    is_proxy: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_proxy)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
