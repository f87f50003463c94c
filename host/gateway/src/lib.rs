//! The catalogue of tools, the one pipeline through which they are called, and the meta-tools.
//!
//! Of its siblings this crate depends on `toolcrib-core` alone. It does no I/O: sources reach it as
//! [`Backend`](toolcrib_core::Backend)s, and clients through [`Service`](toolcrib_core::Service).
//!
//! Start reading at `gateway.rs`, which makes each part and hands it the parts that it uses.

mod cache;
mod catalog;
mod catalog_reader;
mod condition;
mod confirm;
mod digest;
mod direct;
mod executors;
mod expression;
mod flaw;
mod gateway;
mod limits;
mod local;
pub mod meta;
mod names;
mod options;
mod page;
mod panics;
mod pin;
mod pipeline;
mod policy;
mod rate_limit;
mod recorder;
mod resources;
mod schema;
mod signature;
mod skill;
mod step;
mod toolset;

pub use cache::Caching;
pub use catalog::{Catalog, Mention, Override, Refresher, Source, SourceOptions, SourceState, SourceStatus};
pub use condition::Condition;
pub use confirm::{Answerer, Confirmation};
pub use executors::Executors;
pub use flaw::Flaw;
pub use gateway::Gateway;
pub use limits::RequestLimits;
pub use names::META_TOOLS;
pub use options::GatewayOptions;
pub use pin::{Difference, DifferenceKind, Pinned, Pins};
pub use policy::Policy;
pub use rate_limit::{Rate, RateLimit};
pub use skill::{Skill, SkillFiles, SkillLimits, SkillSpec};
pub use toolset::Toolset;
