//! A host that follows its files and is ready for clients: what `serve` runs, and what a program embeds.

mod builder;
mod config;
mod console;
mod error;
mod registry;
mod running;

pub use self::builder::Builder;
pub use self::config::Config;
pub use self::error::Error;
pub use self::registry::{SkillRegistry, ToolsetRegistry};
pub(crate) use self::running::HttpUse;
pub use self::running::Server;
