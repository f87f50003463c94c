//! Runs plugins: WebAssembly components, each call in an instance that reaches only what is granted.
//!
//! This crate owns wasmtime. It reads plugin files, reads and writes the compile cache, opens granted
//! folders, and starts the helper that compiles. It reaches the network, storage and other tools only through the
//! traits of `toolcrib-core`. It knows neither the catalogue nor config files: a [`Plugin`] is a
//! [`Backend`](toolcrib_core::Backend), and is handed its [`Settings`].

mod admission;
mod artifacts;
mod binary;
mod bindings;
mod blocking;
mod cache;
mod capability;
mod compiler;
mod component;
mod deferred_drop;
mod discovery;
mod draft;
mod engine;
mod executor;
mod guest;
mod instance;
mod interfaces;
mod kept;
mod limiter;
mod limits;
mod link;
mod listing;
mod memory;
mod outline;
mod plain;
mod plugin;
mod runtime;
mod sandbox;
mod scheduler;
mod settings;
mod skill;
mod snapshot;
mod start_limiter;
mod stubs;
mod system;
mod trap;
mod warm_slots;

pub use binary::Binary;
pub use capability::{AllowEntry, FolderGrant, Grants, describe_grant};
pub use compiler::{Helper, serve_compilation};
pub use draft::{Draft, LockedFolder, replace_file};
pub use executor::PluginExecutor;
pub use limits::Limits;
pub use outline::{Manifest, Outline, Role};
pub use plugin::Plugin;
pub use sandbox::Sandbox;
pub use settings::Settings;
pub use system::TrimOnDrop;
