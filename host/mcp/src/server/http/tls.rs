//! The server's TLS certificate, which is read again when its files change.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

/// A certificate chain and its key, as PEM. They are read again when either file changes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The server's certificate, then any intermediates.
    pub cert: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
}

impl TlsFiles {
    /// The chain in `cert`, with the key in `key`.
    pub fn new(cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { cert: cert.into(), key: key.into() }
    }

    pub(super) fn read(&self) -> io::Result<Arc<CertifiedKey>> {
        let chain = self.read_chain()?;
        let key = self.read_key()?;
        match CertifiedKey::from_der(chain, key, &crypto_provider()) {
            Ok(certified_key) => Ok(Arc::new(certified_key)),
            Err(rustls::Error::InconsistentKeys(_)) => Err(self.unusable_key("it is not the key of the certificate")),
            Err(cause) => Err(self.unusable_certificate(cause)),
        }
    }

    fn read_chain(&self) -> io::Result<Vec<CertificateDer<'static>>> {
        let pem = std::fs::read(&self.cert).map_err(|cause| self.unusable_certificate(cause))?;
        let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
        match parsed {
            Ok(chain) if !chain.is_empty() => Ok(chain),
            // The parser's error is not shown, since it can quote the file.
            _ => Err(self.unusable_certificate("it holds no certificate in PEM")),
        }
    }

    fn read_key(&self) -> io::Result<PrivateKeyDer<'static>> {
        let pem = std::fs::read(&self.key).map_err(|cause| self.unusable_key(cause))?;
        // The parser's error is not shown, since it can quote the file.
        PrivateKeyDer::from_pem_slice(&pem).map_err(|_| self.unusable_key("it holds no unencrypted private key in PEM"))
    }

    fn unusable_certificate(&self, cause: impl Display) -> io::Error {
        let message = format!("the TLS certificate {} cannot be used: {cause}", self.cert.display());
        io::Error::new(io::ErrorKind::InvalidInput, message)
    }

    fn unusable_key(&self, cause: impl Display) -> io::Error {
        let message = format!("the TLS key {} cannot be used: {cause}", self.key.display());
        io::Error::new(io::ErrorKind::InvalidInput, message)
    }

    fn versions(&self) -> FileVersions {
        FileVersions { cert: FileVersion::of(&self.cert), key: FileVersion::of(&self.key) }
    }
}

/// The versions of both files. A file that cannot be looked at has none.
#[derive(Debug, PartialEq)]
struct FileVersions {
    cert: Option<FileVersion>,
    key: Option<FileVersion>,
}

/// What shows that a file has changed, without reading it.
#[derive(Debug, PartialEq)]
struct FileVersion {
    size: u64,
    modified: SystemTime,
}

impl FileVersion {
    fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        Some(Self { size: metadata.len(), modified: metadata.modified().ok()? })
    }
}

fn crypto_provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and needs only a C compiler")]
    rustls::crypto::ring::default_provider()
}

pub(super) fn acceptor(files: TlsFiles) -> io::Result<TlsAcceptor> {
    let loaded = LoadedCertificate { versions: files.versions(), certified_key: files.read()? };
    let resolver = ReloadingResolver { files, loaded: Mutex::new(loaded) };
    let mut config = rustls::ServerConfig::builder_with_provider(Arc::new(crypto_provider()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(resolver));
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

/// Gives each handshake the certificate that is in the files now, or else the last good one.
#[derive(Debug)]
struct ReloadingResolver {
    files: TlsFiles,
    loaded: Mutex<LoadedCertificate>,
}

#[derive(Debug)]
struct LoadedCertificate {
    /// The versions of the files when they were last read, whether or not they could be used.
    versions: FileVersions,
    certified_key: Arc<CertifiedKey>,
}

impl ResolvesServerCert for ReloadingResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        // Two `stat` calls cost little beside a handshake, and work however the files are replaced.
        let versions = self.files.versions();
        let mut loaded = self.loaded.lock();
        if loaded.versions != versions {
            loaded.versions = versions;
            match self.files.read() {
                Ok(certified_key) => loaded.certified_key = certified_key,
                Err(cause) => tracing::warn!("the last good certificate stays in use: {cause}"),
            }
        }
        Some(loaded.certified_key.clone())
    }
}
