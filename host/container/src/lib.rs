//! Runs scripts outside WebAssembly: in Docker containers or, for development, in plain subprocesses.
//!
//! This crate owns bollard. It talks to a Docker engine, starts processes, and keeps one small file for
//! each server that has containers. It reaches tools only through the traits of `toolcrib-core`.
//!
//! Either way a script runs under a small runner, from `runners/`, that gives it `tools` over its own
//! stdin and stderr. So it needs no network and no mount, and the engine may be on another machine.

#[cfg(feature = "docker")]
mod confinement;
#[cfg(feature = "docker")]
mod docker;
#[cfg(feature = "docker")]
mod engine;
mod frames;
mod limits;
#[cfg(feature = "docker")]
mod orphans;
mod random;
mod report;
mod request;
mod runner;
mod runtime;
mod subprocess;

pub use limits::DockerLimits;
pub use runtime::Runtime;
pub use subprocess::Subprocess;
#[cfg(feature = "docker")]
pub use {docker::Docker, engine::Diagnosis};
