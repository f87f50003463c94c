//! Fetching and publishing components: at a URL, or as Wasm artifacts in an OCI registry.
//!
//! With the feature `push`, oci-client lays out an artifact and its manifest. But every request goes through an
//! [`Egress`](toolcrib_core::Egress), and none through oci-client's own HTTP client. That client cannot be told to bound
//! a response or to refuse plain HTTP, and after two redirects it sends the registry's password to another origin.
//!
//! This crate reads Docker's stored credentials, and writes no file.

mod artifact;
mod credentials;
mod pull;
#[cfg(feature = "push")]
mod push;
mod reference;
mod repository;
mod web;

pub use artifact::Artifact;
pub use reference::Reference;
pub use url::Url;
pub use web::{Meter, Web};
