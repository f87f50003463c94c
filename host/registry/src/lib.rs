//! Fetching and publishing components: at a URL, or as Wasm artifacts in an OCI registry.
//!
//! Requests go through an [`Egress`](toolcrib_core::Egress), so they have the same proxies and trusted
//! certificates as all others. This crate reads Docker's stored credentials, and writes no file.

mod artifact;
mod credentials;
mod reference;
mod repository;
mod web;

pub use artifact::Artifact;
pub use reference::Reference;
pub use url::Url;
pub use web::{Meter, Web};
