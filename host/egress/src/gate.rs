//! One plugin's way out.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT_ENCODING, HOST, PROXY_AUTHORIZATION};
use http::{HeaderName, HeaderValue, Method, Request, Response};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::OnceCell;
use toolcrib_core::{Body, Egress, EgressError, Secret, async_trait};

use crate::connect::{Connector, Upstream};
use crate::network::Network;
use crate::origin::{Origin, OriginGrant};
use crate::redact::Redactor;

/// How long an unused connection is kept, and how many to one origin.
const IDLE_LIMIT: Duration = Duration::from_secs(20);
const MAX_IDLE: usize = 4;

/// A header that the host adds to requests for one origin. It is no grant to reach that origin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    origin: Origin,
    header: HeaderName,
    /// Marked sensitive, so it does not print.
    value: HeaderValue,
}

impl Credential {
    /// An error does not repeat the value.
    pub fn new(origin: Origin, header: &str, value: &Secret) -> Result<Self, &'static str> {
        let header = header.trim().parse().map_err(|_| "`header` is not the name of an HTTP header")?;
        let mut value: HeaderValue = value
            .expose()
            .trim()
            .parse()
            .map_err(|_| "`value` has a line break or another character that no header can hold")?;
        value.set_sensitive(true);
        Ok(Self { origin, header, value })
    }

    /// Where it is sent.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}

/// Sends one plugin's requests. Its connections are its own.
pub struct Gate {
    connector: Connector,
    redactor: Redactor,
    credentials: Vec<Credential>,
    client: OnceCell<Client<HttpsConnector<Connector>, Body>>,
}

impl Gate {
    /// A gate to what `grants` cover, and to nothing else.
    pub fn new(network: Arc<Network>, grants: Vec<OriginGrant>, credentials: Vec<Credential>) -> Self {
        let connector = Connector { network, grants: grants.into(), upstream: None };
        let redactor = Redactor::new(credentials.iter().map(|credential| &credential.value));
        Self { connector, redactor, credentials, client: OnceCell::new() }
    }

    /// Makes it the gate of the MCP server at `origin`, which may name other origins for its sign-in. Those are then
    /// reached at a private address only if that server is private too.
    #[must_use]
    pub fn for_upstream(mut self, origin: Origin) -> Self {
        self.connector.upstream = Some(Arc::new(Upstream::new(origin)));
        self
    }

    async fn client(&self) -> Result<&Client<HttpsConnector<Connector>, Body>, EgressError> {
        let build = async || {
            let network = self.connector.network.clone();
            let tls = tokio::task::spawn_blocking(move || network.tls()).await.map_err(|cause| classify(&cause))?;
            let connector = HttpsConnectorBuilder::new().with_tls_config(tls.map_err(|cause| classify(&cause))?);
            let mut client = Client::builder(TokioExecutor::new());
            client.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_LIMIT).pool_max_idle_per_host(MAX_IDLE);
            Ok(client.build(connector.https_or_http().enable_http1().wrap_connector(self.connector.clone())))
        };
        self.client.get_or_try_init(build).await
    }
}

#[async_trait]
impl Egress for Gate {
    async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, EgressError> {
        let origin = self.connector.granted(request.uri())?;
        // One would open a raw tunnel, and the other would have the credentials sent back.
        if ["CONNECT", "TRACE", "TRACK"].iter().any(|it| Method::as_str(request.method()).eq_ignore_ascii_case(it)) {
            return Err(EgressError::MethodRefused);
        }

        // The URL and the Host header are written anew from the origin that was checked.
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let slash = if path.starts_with('/') { "" } else { "/" };
        *request.uri_mut() = format!("{origin}{slash}{path}").parse().map_err(|_| EgressError::InvalidUrl)?;
        let headers = request.headers_mut();
        headers.remove(HOST);
        for credential in self.credentials.iter().filter(|credential| credential.origin == origin) {
            headers.insert(credential.header.clone(), credential.value.clone());
        }
        if !self.redactor.is_empty() {
            headers.remove(ACCEPT_ENCODING);
        }
        let proxy = self.connector.proxy(&origin).filter(|_| !origin.is_secure);
        headers.extend(proxy.and_then(|proxy| Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))));

        let response = self.client().await?.request(request).await.map_err(|cause| classify(&cause))?;
        let response = response.map(|body| body.map_err(|cause| classify(&cause)).boxed_unsync());
        if self.redactor.is_empty() { Ok(response) } else { self.redactor.apply(response) }
    }
}

/// Finds the cause that matters under the layers that hyper and rustls wrap it in.
fn classify(error: &(dyn Error + 'static)) -> EgressError {
    // An `io::Error` skips the error that it holds when it is asked for its source.
    let held = error.downcast_ref::<std::io::Error>().and_then(|it| Some(it.get_ref()? as &dyn Error));
    match (error.downcast_ref::<EgressError>(), error.downcast_ref::<rustls::Error>(), held.or_else(|| error.source()))
    {
        (Some(ours), _, _) => ours.clone(),
        (_, Some(rustls::Error::InvalidCertificate(_)), _) => EgressError::Certificate,
        (_, _, Some(inner)) => classify(inner),
        (_, _, None) => EgressError::Other(error.to_string()),
    }
}
