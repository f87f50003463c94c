//! The catalogue of tools, the one pipeline through which they are called, and the meta-tools.
//!
//! Of its siblings this crate depends on `toolcrib-core` alone. It does no I/O: sources reach it as
//! [`Backend`](toolcrib_core::Backend)s, and clients through [`Service`](toolcrib_core::Service).

mod catalog;
mod direct;
mod expression;
mod gateway;
mod library;
mod local;
mod meta;
mod names;
mod page;
mod pipeline;
mod schema;
mod service;

pub use catalog::{Catalog, Override, Source, SourceOptions, SourceState, SourceStatus};
pub use gateway::{Gateway, GatewayOptions};
pub use meta::META_TOOLS;
