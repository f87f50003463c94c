//! Runs plugins: WebAssembly components, each call in a fresh instance that can reach nothing.
//!
//! This crate owns wasmtime. It reads plugin files, and reads and writes the compile cache. It knows
//! neither the catalogue nor config files: a [`Plugin`] is a [`Backend`](toolcrib_core::Backend),
//! and is handed its [`Settings`].

mod admission;
mod binary;
mod bindings;
mod cache;
mod capability;
mod component;
mod engine;
mod instance;
mod limits;
mod link;
mod outline;
mod plain;
mod plugin;
mod sandbox;
mod scheduler;
mod system;

pub use binary::Binary;
pub use limits::Limits;
pub use outline::{Manifest, Outline, Role};
pub use plugin::{Plugin, Settings};
pub use sandbox::Sandbox;
