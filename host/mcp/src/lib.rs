//! The protocol: [`Transport`](toolcrib_core::Transport)s that serve a
//! [`Service`](toolcrib_core::Service) over MCP.
//!
//! This crate owns rmcp, and is the only one that knows the wire and its revisions. It may touch
//! stdin and stdout. It knows nothing of what the tools are.

mod handler;
mod message;
mod stdio;

pub use stdio::Stdio;
