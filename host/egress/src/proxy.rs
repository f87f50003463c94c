//! An HTTP proxy for one confined server, which keeps to that server's grants.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use toolcrib_core::{Body, Egress, EgressError};

use crate::connect::Connector;
use crate::gate::Gate;
use crate::grant::OriginGrant;
use crate::network::Network;
use crate::origin::{Origin, Scheme};

/// How long a connection may take to send the head of its next request.
const HEAD_TIMEOUT: Duration = Duration::from_mins(5);
/// In this header, toolcrib's script for Node says which scheme a tunnel is for.
const SCHEME_HEADER: &str = "toolcrib-scheme";

/// Serves plain requests, and `CONNECT` for tunnels. What passes through a tunnel is not read.
pub struct Proxy {
    gate: Gate,
    connector: Connector,
    on_refusal: Box<dyn Fn(&EgressError) + Send + Sync>,
}

/// A connection that is to become a tunnel, and the tunnel's far end.
type PendingTunnel = (hyper::upgrade::OnUpgrade, TcpStream);

impl Proxy {
    /// Makes a proxy that reaches what `grants` cover. `on_refusal` is told of each request that they do not cover.
    pub fn new(
        network: Arc<Network>,
        grants: Vec<OriginGrant>,
        on_refusal: impl Fn(&EgressError) + Send + Sync + 'static,
    ) -> Self {
        let connector = Connector { network: network.clone(), grants: grants.clone().into(), upstream: None };
        Self { gate: Gate::new(network, grants, Vec::new()), connector, on_refusal: Box::new(on_refusal) }
    }

    /// Serves one connection until it ends. Dropping the future closes the connection and its tunnel.
    pub async fn serve(&self, connection: TcpStream) {
        let _ = connection.set_nodelay(true);
        let (tunnel_sender, mut tunnel_receiver) = mpsc::channel(1);
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.respond(request, &tunnel_sender).await) });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).auto_date_header(false);
        let _ = builder.serve_connection(TokioIo::new(connection), service).with_upgrades().await;

        if let Ok((upgrade, mut far_end)) = tunnel_receiver.try_recv()
            && let Ok(near_end) = upgrade.await
        {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near_end), &mut far_end).await;
        }
    }

    async fn respond(&self, request: Request<Incoming>, tunnels: &mpsc::Sender<PendingTunnel>) -> Response<Body> {
        let outcome = if request.method() == Method::CONNECT {
            self.open_tunnel(request, tunnels).await
        } else {
            self.forward(request).await
        };
        let error = match outcome {
            Ok(response) => return response,
            Err(error) => error,
        };
        let status = match error {
            EgressError::NotGranted { .. } | EgressError::AddressRefused { .. } => {
                (self.on_refusal)(&error);
                StatusCode::FORBIDDEN
            }
            EgressError::InvalidUrl | EgressError::MethodRefused => StatusCode::BAD_REQUEST,
            EgressError::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::BAD_GATEWAY,
        };
        let mut response = Response::new(text_body(format!("toolcrib: {error}\n")));
        *response.status_mut() = status;
        response
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Body>, EgressError> {
        let mut request =
            request.map(|body| body.map_err(|cause| EgressError::Other(cause.to_string())).boxed_unsync());
        remove_headers_for_one_hop(request.headers_mut());
        let mut response = self.gate.send(request).await?;
        remove_headers_for_one_hop(response.headers_mut());
        Ok(response)
    }

    async fn open_tunnel(
        &self,
        request: Request<Incoming>,
        tunnels: &mpsc::Sender<PendingTunnel>,
    ) -> Result<Response<Body>, EgressError> {
        let far_end = self.connector.open_tunnel(&self.origin_of_tunnel(&request)?).await?;
        let _ = tunnels.try_send((hyper::upgrade::on(request), far_end));
        Ok(Response::new(text_body(String::new())))
    }

    /// A request for a tunnel names a host and a port, but no scheme. A grant of either scheme opens it. If there is none,
    /// the likelier origin is given, to be refused by name.
    fn origin_of_tunnel(&self, request: &Request<Incoming>) -> Result<Origin, EgressError> {
        let authority = request.uri().authority().ok_or(EgressError::InvalidUrl)?;
        let https: Origin = format!("https://{authority}").parse().map_err(|_| EgressError::InvalidUrl)?;
        let http = Origin { scheme: Scheme::Http, ..https.clone() };
        let is_likely_plain = match request.headers().get(SCHEME_HEADER) {
            Some(scheme) => scheme == "http",
            None => https.port == 80,
        };
        let (likelier, other) = if is_likely_plain { (http, https) } else { (https, http) };
        if !self.connector.is_granted(&likelier) && self.connector.is_granted(&other) {
            return Ok(other);
        }
        Ok(likelier)
    }
}

fn remove_headers_for_one_hop(headers: &mut HeaderMap) {
    for name in [CONNECTION, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION] {
        headers.remove(name);
    }
    headers.remove("keep-alive");
    headers.remove("proxy-connection");
}

fn text_body(text: String) -> Body {
    Full::new(Bytes::from(text)).map_err(|never| match never {}).boxed_unsync()
}
