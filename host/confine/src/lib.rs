//! Sandboxes for MCP servers that run as processes.
//!
//! Two processes take part. *toolcrib* works out a [`Policy`], with [`Runtime`] for what the server's program needs and
//! [`PackageCommand`] for `npx` and `uvx`. It hands the policy to the *keeper*, the small process that starts the server.
//! The keeper's [`Enforcer`] applies the policy, and sends [`Report`]s back to toolcrib's [`Sandbox`].
//!
//! All that depends on the operating system is in the module `platform`, whose interface is [`check`], [`Sandbox`] and
//! [`Enforcer`]. This crate knows nothing of MCP, of config files, or of how an HTTP request is sent.

mod invocation;
mod packages;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod policy;
mod report;
mod runtime;

pub use invocation::Invocation;
pub use packages::{Copying, Installation, PackageCommand};
pub use platform::{Enforcer, Sandbox, check};
pub use policy::{Confinement, Guard, Level, PROXY_ADDRESS, Policy, Protected, Protection, Unsupported};
pub use report::{Refusal, Report};
pub use runtime::{NODE_PROXY_SCRIPT, Runtime};
