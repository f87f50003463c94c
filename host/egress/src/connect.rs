//! Opening a connection: resolve once, check what came back, and connect to just that.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use toolcrib_core::EgressError;
use tower_service::Service;

use crate::address::AddressClass;
use crate::grant::OriginGrant;
use crate::network::Network;
use crate::origin::{Host, Origin, Scheme};
use crate::stream::Stream;

/// How long one address, or a proxy, has to accept a connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens connections for hyper's client, to granted origins at admitted addresses only.
#[derive(Clone)]
pub(crate) struct Connector {
    pub network: Arc<Network>,
    pub grants: Arc<[OriginGrant]>,
    pub upstream: Option<Arc<Upstream>>,
}

/// The MCP server whose requests a connector carries.
pub(crate) struct Upstream {
    origin: Origin,
    /// Whether the server has ever had a public address. This is never reset, or a server could become private for a
    /// moment by changing what its name resolves to.
    has_been_public: AtomicBool,
}

/// What a proxy on the way does with a connection.
#[derive(Clone, Copy, PartialEq)]
enum ProxyUse {
    ReadsRequests,
    Tunnel,
}

impl Upstream {
    pub fn new(origin: Origin) -> Self {
        Self { origin, has_been_public: AtomicBool::new(false) }
    }

    fn note_addresses(&self, addresses: &[IpAddr]) {
        if addresses.iter().any(is_public) {
            self.has_been_public.store(true, Ordering::Relaxed);
        }
    }
}

impl Connector {
    /// Gives the origin of `uri`, and fails unless a grant covers it.
    pub fn granted_origin(&self, uri: &Uri) -> Result<Origin, EgressError> {
        let origin = Origin::from_uri(uri).ok_or(EgressError::InvalidUrl)?;
        if !self.is_granted(&origin) {
            return Err(EgressError::NotGranted { origin: origin.to_string() });
        }
        Ok(origin)
    }

    pub fn is_granted(&self, origin: &Origin) -> bool {
        self.grants_covering(origin).next().is_some()
    }

    /// The proxy for `origin`. This machine is never reached through a proxy.
    pub fn proxy_for(&self, origin: &Origin) -> Option<Intercept> {
        if origin.host.is_loopback() {
            return None;
        }
        let uri: Uri = origin.to_string().parse().ok()?;
        self.network.proxies.intercept(&uri)
    }

    fn grants_covering(&self, origin: &Origin) -> impl Iterator<Item = &OriginGrant> {
        self.grants.iter().filter(|grant| grant.covers(origin))
    }

    /// Opens a connection that passes any bytes on to `origin`.
    pub async fn open_tunnel(&self, origin: &Origin) -> Result<TcpStream, EgressError> {
        if !self.is_granted(origin) {
            return Err(EgressError::NotGranted { origin: origin.to_string() });
        }
        Ok(self.connect_to(origin, ProxyUse::Tunnel).await?.io.into_inner())
    }

    async fn connect(self, uri: Uri) -> Result<Stream, EgressError> {
        let origin = self.granted_origin(&uri)?;
        let proxy_use = if origin.scheme == Scheme::Http { ProxyUse::ReadsRequests } else { ProxyUse::Tunnel };
        self.connect_to(&origin, proxy_use).await
    }

    async fn connect_to(&self, origin: &Origin, proxy_use: ProxyUse) -> Result<Stream, EgressError> {
        let addresses = self.resolve_and_check(origin).await;
        let Some(proxy) = self.proxy_for(origin) else {
            let tcp = connect_directly(addresses?, origin.port).await?;
            return Ok(Stream { io: TokioIo::new(tcp), is_read_by_proxy: false });
        };

        match addresses {
            Ok(_) => {}
            // Behind a proxy there is often no DNS. That is no reason to let `*` reach any name that the proxy happens
            // to know.
            Err(EgressError::UnknownHost) if self.grants_covering(origin).any(OriginGrant::allows_unresolved_names) => {
            }
            Err(refusal) => return Err(refusal),
        }
        match timeout(CONNECT_TIMEOUT, connect_through_proxy(proxy, origin, proxy_use)).await {
            Ok(Ok(stream)) => Ok(stream),
            Ok(Err(cause)) => Err(EgressError::Other(format!("the proxy failed: {cause}"))),
            Err(_) => Err(EgressError::Other("the proxy failed: it did not answer".into())),
        }
    }

    /// The addresses of `origin`, provided that every one of them is admitted.
    async fn resolve_and_check(&self, origin: &Origin) -> Result<Vec<IpAddr>, EgressError> {
        let addresses = self.resolve(origin).await?;
        if let Some(upstream) = &self.upstream
            && self.leads_from_public_to_private(upstream, origin, &addresses).await
        {
            let message =
                format!("{origin} is at a private address, and a server that is not private may not point there");
            return Err(EgressError::Other(message));
        }
        for &address in &addresses {
            let is_admitted = self.grants_covering(origin).any(|grant| grant.admits(address));
            if !is_admitted {
                let remedy = suggest_grant(origin, address);
                return Err(EgressError::AddressRefused { origin: origin.to_string(), remedy });
            }
        }
        if addresses.is_empty() {
            return Err(EgressError::UnknownHost);
        }
        Ok(addresses)
    }

    async fn resolve(&self, origin: &Origin) -> Result<Vec<IpAddr>, EgressError> {
        match &origin.host {
            Host::Address(address) => Ok(vec![*address]),
            host if host.is_localhost() => Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
            Host::Name(name) => self.network.resolver.resolve(name).await.map_err(|_| EgressError::UnknownHost),
        }
    }

    /// Whether an upstream on the internet has pointed at `origin`, whose `addresses` are inside our own network.
    async fn leads_from_public_to_private(&self, upstream: &Upstream, origin: &Origin, addresses: &[IpAddr]) -> bool {
        if *origin == upstream.origin {
            upstream.note_addresses(addresses);
            return false;
        }
        if addresses.iter().all(is_public) {
            return false;
        }
        // An upstream whose name does not resolve cannot be shown to be private.
        let Ok(upstream_addresses) = self.resolve(&upstream.origin).await else {
            return true;
        };
        upstream.note_addresses(&upstream_addresses);
        upstream.has_been_public.load(Ordering::Relaxed)
    }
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

fn is_public(address: &IpAddr) -> bool {
    AddressClass::of(*address) == AddressClass::Public
}

/// The entry of `allow.http` to suggest to an operator who wants `origin` reached at `address`.
fn suggest_grant(origin: &Origin, address: IpAddr) -> String {
    let is_name = matches!(origin.host, Host::Name(_));
    if is_name && AddressClass::of(address) != AddressClass::Special {
        return format!("{{origin: \"{origin}\", private: true}}");
    }
    let by_address = Origin { scheme: origin.scheme, host: Host::Address(address), port: origin.port };
    format!("\"{by_address}\"")
}

/// Tries `addresses` in their order. If none accepts, the error is that of the last.
async fn connect_directly(addresses: Vec<IpAddr>, port: u16) -> Result<TcpStream, EgressError> {
    let mut last_error = EgressError::UnknownHost;
    for address in addresses {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect((address, port))).await {
            Ok(Ok(tcp)) => {
                tcp.set_nodelay(true).map_err(|_| EgressError::Unreachable)?;
                return Ok(tcp);
            }
            Ok(Err(_)) => last_error = EgressError::Unreachable,
            Err(_) => last_error = EgressError::TimedOut,
        }
    }
    Err(last_error)
}

/// The proxy is the operator's own choice, so its address is not checked.
async fn connect_through_proxy(
    proxy: Intercept,
    origin: &Origin,
    proxy_use: ProxyUse,
) -> Result<Stream, Box<dyn Error + Send + Sync>> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err("only http:// proxies are supported".into());
    }
    let mut tcp_connector = HttpConnector::new();
    tcp_connector.set_nodelay(true);
    if proxy_use == ProxyUse::ReadsRequests {
        let io = tcp_connector.call(proxy.uri().clone()).await?;
        return Ok(Stream { io, is_read_by_proxy: true });
    }

    let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp_connector);
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    // A tunnel's port is 443 unless it is written, whatever the scheme.
    let destination: Uri = Origin { scheme: Scheme::Https, ..origin.clone() }.to_string().parse()?;
    let io = tunnel.call(destination).await?;
    Ok(Stream { io, is_read_by_proxy: false })
}
