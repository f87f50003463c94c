//! The catalogue of tools, the one pipeline through which they are called, and the meta-tools.
//!
//! Of its siblings this crate depends on `toolcrib-core` alone. It does no I/O: sources reach it as
//! [`Backend`](toolcrib_core::Backend)s, and clients through [`Service`](toolcrib_core::Service).

mod cache;
mod catalog;
mod confirm;
mod direct;
mod executors;
mod expression;
mod gateway;
mod library;
mod local;
pub mod meta;
mod names;
mod page;
mod pin;
mod pipeline;
mod policy;
mod rate_limit;
mod schema;
mod service;
mod signature;
mod skill;
mod step;
mod toolset;
mod witness;

pub use cache::Caching;
pub use catalog::{Catalog, Mention, Override, Refresher, Source, SourceOptions, SourceState, SourceStatus};
pub use confirm::{Answerer, Condition, Confirmation};
pub use executors::Executors;
pub use gateway::{Gateway, GatewayOptions, RequestLimits};
pub use meta::META_TOOLS;
pub use pin::{Difference, Pinned, Pins};
pub use policy::{Flaw, Policy};
pub use rate_limit::{Rate, RateLimit};
pub use skill::{Skill, SkillFiles, SkillLimits, SkillSpec};
pub use toolset::Toolset;
