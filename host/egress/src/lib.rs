//! HTTP requests from plugins: an [`Egress`](toolcrib_core::Egress) that reaches only what the
//! operator granted, and adds the credentials that a plugin must not hold. A [`Proxy`] does the same checks for a
//! confined server.
//!
//! This crate owns hyper's client and rustls. It resolves names, opens connections and reads
//! certificates. It knows nothing of WebAssembly, and follows no redirect.

mod address;
mod connect;
mod gate;
mod grant;
mod network;
mod origin;
mod proxy;
mod redact;
mod redacted_body;
mod stream;

pub use gate::{Credential, Gate};
pub use grant::OriginGrant;
pub use network::{Network, Proxies, Resolver};
pub use origin::Origin;
pub use proxy::Proxy;
