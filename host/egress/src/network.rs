//! What is the same for every plugin: name resolution, trusted roots and proxies.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hyper_util::client::proxy::matcher::Matcher;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use toolcrib_core::async_trait;

/// FairSemaphore names into addresses.
#[async_trait]
pub trait Resolver: Send + Sync {
    /// The addresses of `name`, in the order in which to try them.
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// The usual proxy variables. An empty one is not set.
#[derive(Default)]
pub struct Proxies {
    /// `http_proxy`.
    pub http: String,
    /// `https_proxy`.
    pub https: String,
    /// `all_proxy`, for a scheme that has none of its own.
    pub all: String,
    /// `no_proxy`.
    pub except: String,
}

/// The way out of this machine.
pub struct Network {
    pub(crate) resolver: Box<dyn Resolver>,
    pub(crate) proxies: Matcher,
    extra_roots: RootCertStore,
    roots: OnceLock<Arc<RootCertStore>>,
}

impl Network {
    /// The system's resolver and roots.
    pub fn new(Proxies { http, https, all, except }: Proxies) -> Self {
        let proxies = Matcher::builder().http(http).https(https).all(all).no(except).build();
        Self {
            resolver: Box::new(SystemResolver),
            proxies,
            extra_roots: RootCertStore::empty(),
            roots: OnceLock::new(),
        }
    }

    /// Resolves names in another way.
    #[must_use]
    pub fn with_resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Box::new(resolver), ..self }
    }

    /// Also trusts the certificates in a PEM file.
    pub fn trusting(mut self, file: &Path) -> io::Result<Self> {
        for certificate in CertificateDer::pem_file_iter(file).map_err(io::Error::other)? {
            self.extra_roots.add(certificate.map_err(io::Error::other)?).map_err(io::Error::other)?;
        }
        if self.extra_roots.is_empty() { Err(io::Error::other("it holds no PEM certificate")) } else { Ok(self) }
    }

    /// New settings on each call, so that no two plugins share a cache of TLS sessions. The first
    /// call reads the system's roots.
    pub(crate) fn tls(&self) -> Result<ClientConfig, rustls::Error> {
        let roots = self.roots.get_or_init(|| {
            let (mut roots, system) = (self.extra_roots.clone(), rustls_native_certs::load_native_certs());
            system
                .errors
                .iter()
                .for_each(|cause| tracing::warn!("some of the system's certificates cannot be read: {cause}"));
            roots.add_parsable_certificates(system.certs);
            Arc::new(roots)
        });
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and needs only a C compiler"
        )]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots.clone()).with_no_client_auth())
    }
}
