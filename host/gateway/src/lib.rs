//! The catalogue of tools, the one pipeline through which they are called, and the meta-tools.
//!
//! Of its siblings this crate depends on `toolcrib-core` alone. It does no I/O: sources reach it as
//! [`Backend`](toolcrib_core::Backend)s, and clients through [`Service`](toolcrib_core::Service).

mod catalog;
mod confirm;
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
mod policy;
mod schema;
mod service;
mod signature;
mod skill;
mod step;
mod toolset;

pub use catalog::{Catalog, Override, Source, SourceOptions, SourceState, SourceStatus};
pub use confirm::{Answerer, Condition, Confirmation};
pub use executors::Executors;
pub use gateway::{Gateway, GatewayOptions, RequestLimits};
pub use meta::META_TOOLS;
pub use policy::{Flaw, Policy};
pub use skill::{Skill, SkillFiles, SkillLimits, SkillSpec};
pub use toolset::Toolset;
