//! The server's certificate, which follows its files.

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

use super::TlsFiles;

/// The size and the time of change of both files.
type Stamps = [Option<(u64, SystemTime)>; 2];

fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and needs only a C compiler")]
    rustls::crypto::ring::default_provider()
}

pub(super) fn acceptor(files: TlsFiles) -> io::Result<TlsAcceptor> {
    let current = Mutex::new((files.stamps(), files.read()?));
    let builder =
        rustls::ServerConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions();
    let mut config = builder
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Certificate { files, current }));
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

impl TlsFiles {
    /// The chain in `cert`, with the key in `key`.
    pub fn new(cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { cert: cert.into(), key: key.into() }
    }

    pub(super) fn read(&self) -> io::Result<Arc<CertifiedKey>> {
        let unusable = |what: &str, file: &Path, cause: &dyn std::fmt::Display| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("the TLS {what} {} cannot be used: {cause}", file.display()),
            )
        };
        let pem = |what, file| std::fs::read(file).map_err(|cause| unusable(what, file, &cause));
        // The parser's own errors can quote the file.
        let chain =
            CertificateDer::pem_slice_iter(&pem("certificate", &self.cert)?).collect::<Result<Vec<_>, _>>().ok();
        let chain = chain
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| unusable("certificate", &self.cert, &"it holds no certificate in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(&pem("key", &self.key)?);
        let key = key.map_err(|_| unusable("key", &self.key, &"it holds no unencrypted private key in PEM"))?;
        CertifiedKey::from_der(chain, key, &provider()).map(Arc::new).map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => unusable("key", &self.key, &"it is not the key of the certificate"),
            cause => unusable("certificate", &self.cert, &cause),
        })
    }

    fn stamps(&self) -> Stamps {
        [&self.cert, &self.key].map(|file| file.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok())
    }
}

#[derive(Debug)]
struct Certificate {
    files: TlsFiles,
    current: Mutex<(Stamps, Arc<CertifiedKey>)>,
}

impl ResolvesServerCert for Certificate {
    /// Two `stat` calls cost little beside a handshake, and work however the files are replaced.
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (stamps, mut current) = (self.files.stamps(), self.current.lock());
        if std::mem::replace(&mut current.0, stamps) != stamps {
            match self.files.read() {
                Ok(certificate) => current.1 = certificate,
                Err(cause) => tracing::warn!("the last good certificate stays in use: {cause}"),
            }
        }
        Some(current.1.clone())
    }
}
