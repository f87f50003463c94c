//! Runs scripts outside WebAssembly: in Docker containers or, for development, in plain subprocesses.
//!
//! This crate owns bollard. It talks to a Docker engine, starts processes, and keeps one small file for
//! each server that has containers. It reaches tools only through the traits of `toolcrib-core`.
//!
//! Either way a script runs under a small runner, from `runners/`, that gives it `tools` over its own
//! stdin and stderr. So it needs no network and no mount, and the engine may be on another machine.

mod channel;
mod docker;
mod engine;
mod frames;
mod leftovers;
mod runtime;
mod subprocess;

pub use docker::{Docker, DockerLimits};
pub use engine::Diagnosis;
pub use runtime::Runtime;
pub use subprocess::Subprocess;

/// A name that nothing else has, or can guess.
fn unique() -> toolcrib_core::Result<String> {
    getrandom::u64().map(|number| format!("{number:016x}")).map_err(toolcrib_core::ToolError::internal)
}
