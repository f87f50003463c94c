//! One plugin's HTTP client, which keeps to its grants and adds its credentials.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT_ENCODING, HOST, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::OnceCell;
use toolcrib_core::{Body, Egress, EgressError, Secret, async_trait};

use crate::connect::{Connector, Upstream};
use crate::grant::OriginGrant;
use crate::network::Network;
use crate::origin::{Origin, Scheme};
use crate::redact::Redactor;
use crate::redacted_body::redact_response;

/// How long an unused connection is kept.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// How many unused connections to one origin are kept.
const MAX_IDLE_PER_ORIGIN: usize = 4;

/// `CONNECT` would open a raw tunnel, and `TRACE` and `TRACK` would have the credentials sent back.
const FORBIDDEN_METHODS: [&str; 3] = ["CONNECT", "TRACE", "TRACK"];

type HyperClient = Client<HttpsConnector<Connector>, Body>;

/// A header that the host adds to requests for one origin. A credential is no grant to reach that origin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    origin: Origin,
    header: HeaderName,
    /// The value is marked sensitive, so it does not print.
    value: HeaderValue,
}

impl Credential {
    /// Checks that `header` and `value` make an HTTP header. An error does not repeat the value.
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

    /// The origin that the credential is sent to.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}

/// Sends one plugin's requests, on connections that no other plugin shares.
pub struct Gate {
    connector: Connector,
    redactor: Redactor,
    credentials: Vec<Credential>,
    /// The client is built for the first request.
    client: OnceCell<HyperClient>,
}

impl Gate {
    /// Makes a client that reaches what `grants` cover, and nothing else.
    pub fn new(network: Arc<Network>, grants: Vec<OriginGrant>, credentials: Vec<Credential>) -> Self {
        let connector = Connector { network, grants: grants.into(), upstream: None };
        let redactor = Redactor::new(credentials.iter().map(|credential| &credential.value));
        Self { connector, redactor, credentials, client: OnceCell::new() }
    }

    /// Makes this the client of the MCP server at `origin`, which may name other origins for its sign-in. Those are
    /// then reached at a private address only if that server is private too.
    #[must_use]
    pub fn for_upstream(mut self, origin: Origin) -> Self {
        self.connector.upstream = Some(Arc::new(Upstream::new(origin)));
        self
    }

    async fn build_client(&self) -> Result<HyperClient, EgressError> {
        let network = self.connector.network.clone();
        // The first TLS settings read the system's certificates from disk.
        let task = tokio::task::spawn_blocking(move || network.new_tls_config());
        let outcome = task.await.map_err(|cause| classify_error(&cause))?;
        let tls_config = outcome.map_err(|cause| classify_error(&cause))?;

        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls_config)
            .https_or_http()
            .enable_http1()
            .wrap_connector(self.connector.clone());
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN)
            .build(connector);
        Ok(client)
    }

    fn add_credentials(&self, headers: &mut HeaderMap, origin: &Origin) {
        for credential in &self.credentials {
            if credential.origin == *origin {
                headers.insert(credential.header.clone(), credential.value.clone());
            }
        }
    }

    /// Adds the proxy's password to a plain HTTP request. For HTTPS, the password goes with the request for a tunnel.
    fn add_proxy_authorization(&self, headers: &mut HeaderMap, origin: &Origin) {
        if origin.scheme == Scheme::Http
            && let Some(proxy) = self.connector.proxy_for(origin)
            && let Some(authorization) = proxy.basic_auth()
        {
            headers.insert(PROXY_AUTHORIZATION, authorization.clone());
        }
    }
}

#[async_trait]
impl Egress for Gate {
    async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, EgressError> {
        let origin = self.connector.granted_origin(request.uri())?;
        if is_forbidden_method(request.method()) {
            return Err(EgressError::MethodRefused);
        }

        // The URL is written anew from the origin that was checked, and hyper writes the Host header from the URL.
        *request.uri_mut() = replace_origin(request.uri(), &origin)?;
        let headers = request.headers_mut();
        headers.remove(HOST);
        self.add_credentials(headers, &origin);
        if self.redactor.has_secrets() {
            // The response has to be searched for the credentials, which most compression would prevent.
            headers.remove(ACCEPT_ENCODING);
        }
        self.add_proxy_authorization(headers, &origin);

        let client = self.client.get_or_try_init(|| self.build_client()).await?;
        let response = client.request(request).await.map_err(|cause| classify_error(&cause))?;
        let response = response.map(|body| body.map_err(|cause| classify_error(&cause)).boxed_unsync());
        if self.redactor.has_secrets() {
            return redact_response(response, &self.redactor);
        }
        Ok(response)
    }
}

fn is_forbidden_method(method: &Method) -> bool {
    FORBIDDEN_METHODS.iter().any(|forbidden| method.as_str().eq_ignore_ascii_case(forbidden))
}

/// The path and query of `uri`, at `origin`.
fn replace_origin(uri: &Uri, origin: &Origin) -> Result<Uri, EgressError> {
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let slash = if path.starts_with('/') { "" } else { "/" };
    format!("{origin}{slash}{path}").parse().map_err(|_| EgressError::InvalidUrl)
}

/// Finds the cause that matters under the layers that hyper and rustls wrap it in.
fn classify_error(error: &(dyn Error + 'static)) -> EgressError {
    if let Some(egress_error) = error.downcast_ref::<EgressError>() {
        return egress_error.clone();
    }
    if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref::<rustls::Error>() {
        return EgressError::Certificate;
    }
    // An `io::Error` skips the error that it holds when it is asked for its source.
    if let Some(io_error) = error.downcast_ref::<io::Error>()
        && let Some(held) = io_error.get_ref()
    {
        return classify_error(held);
    }
    match error.source() {
        Some(source) => classify_error(source),
        None => EgressError::Other(error.to_string()),
    }
}
