//! Runs plugins: WebAssembly components, each call in an instance that reaches only what is granted.
//!
//! This crate owns wasmtime. It reads plugin files, reads and writes the compile cache, opens granted
//! folders, and starts the helper that compiles. The network, storage and other tools it reaches only through the traits of
//! `toolcrib-core`. It knows neither the catalogue nor config files: a [`Plugin`] is a
//! [`Backend`](toolcrib_core::Backend), and is handed its [`Settings`].

mod admission;
mod binary;
mod bindings;
mod cache;
mod capability;
mod compiler;
mod component;
mod draft;
mod engine;
mod executor;
mod fault;
mod instance;
mod kept;
mod limits;
mod link;
mod memory;
mod outline;
mod plain;
mod plugin;
mod sandbox;
mod scheduler;
mod settings;
mod skill;
mod snapshot;
mod starting;
mod sweeper;
mod system;
mod warm_slots;

pub use binary::Binary;
pub use compiler::{Helper, serve_compilation};
pub use draft::{Draft, LockedFolder, replace_file};
pub use executor::PluginExecutor;
pub use limits::Limits;
pub use outline::{Manifest, Outline, Role};
pub use plugin::Plugin;
pub use sandbox::Sandbox;
pub use settings::{FolderGrant, Grants, Settings};
pub use system::Thrift;
