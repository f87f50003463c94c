//! Fetching and publishing components: at a URL, or as Wasm artifacts in an OCI registry.
//!
//! Downloads and sign-ins go through an [`Egress`](toolcrib_core::Egress). oci-client cannot be given one, and cannot be
//! told to bound a response or to refuse a redirect, so it only uploads, with the feature `push`. This crate reads
//! Docker's stored credentials, and writes no file.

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
