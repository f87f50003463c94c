//! The catalogue of tools, the one pipeline through which they are called, and the meta-tools.
//!
//! Of its siblings this crate depends on `toolcrib-core` alone. It does no I/O: sources reach it as
//! [`Backend`](toolcrib_core::Backend)s, and clients through [`Service`](toolcrib_core::Service).

mod catalog;
mod direct;
mod executors;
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
mod signature;
mod step;

pub use catalog::{Catalog, Override, Source, SourceOptions, SourceState, SourceStatus};
pub use executors::Executors;
pub use gateway::{Gateway, GatewayOptions, RequestLimits};
pub use meta::META_TOOLS;
