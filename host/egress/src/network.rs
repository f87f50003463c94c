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

use crate::address::AddressClass;

/// Turns host names into addresses.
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

/// The values of the usual proxy variables. An empty value means that the variable is not set.
#[derive(Default)]
pub struct Proxies {
    /// The value of `http_proxy`.
    pub http: String,
    /// The value of `https_proxy`.
    pub https: String,
    /// The value of `all_proxy`, for a scheme that has no proxy of its own.
    pub all: String,
    /// The value of `no_proxy`.
    pub except: String,
}

/// The network settings that all plugins share.
pub struct Network {
    pub(crate) resolver: Box<dyn Resolver>,
    pub(crate) proxies: Matcher,
    /// The certificates that the operator trusts beside the system's.
    extra_roots: RootCertStore,
    /// The system's roots and the extra ones together, once they have been needed.
    all_roots: OnceLock<Arc<RootCertStore>>,
}

impl Network {
    /// A network with the system's resolver and trusted roots.
    pub fn new(proxies: Proxies) -> Self {
        let Proxies { http, https, all, except } = proxies;
        Self {
            resolver: Box::new(SystemResolver),
            proxies: Matcher::builder().http(http).https(https).all(all).no(except).build(),
            extra_roots: RootCertStore::empty(),
            all_roots: OnceLock::new(),
        }
    }

    /// Resolves names with `resolver`, in place of the system's.
    #[must_use]
    pub fn with_resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Box::new(resolver), ..self }
    }

    /// Also trusts the certificates in a PEM file.
    pub fn with_extra_roots(mut self, file: &Path) -> io::Result<Self> {
        for certificate in CertificateDer::pem_file_iter(file).map_err(io::Error::other)? {
            let certificate = certificate.map_err(io::Error::other)?;
            self.extra_roots.add(certificate).map_err(io::Error::other)?;
        }
        if self.extra_roots.is_empty() {
            return Err(io::Error::other("it holds no PEM certificate"));
        }
        Ok(self)
    }

    /// The addresses of a host that the operator has named. They may be private, but none is a cloud's metadata service.
    pub async fn addresses_of_granted_name(&self, name: &str) -> Vec<IpAddr> {
        let mut addresses = self.resolver.resolve(name).await.unwrap_or_default();
        addresses.retain(|&address| AddressClass::of(address) != AddressClass::Special);
        addresses
    }

    /// Makes new TLS settings on each call, so that no two plugins share a cache of TLS sessions. The first call reads
    /// the system's roots.
    pub(crate) fn new_tls_config(&self) -> Result<ClientConfig, rustls::Error> {
        let roots = self.all_roots.get_or_init(|| Arc::new(self.load_roots()));
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and needs only a C compiler"
        )]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots.clone()).with_no_client_auth())
    }

    fn load_roots(&self) -> RootCertStore {
        let system = rustls_native_certs::load_native_certs();
        for cause in &system.errors {
            tracing::warn!("some of the system's certificates cannot be read: {cause}");
        }
        let mut roots = self.extra_roots.clone();
        roots.add_parsable_certificates(system.certs);
        roots
    }
}
