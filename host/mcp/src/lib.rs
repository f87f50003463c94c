//! Both sides of MCP: [`Transport`](toolcrib_core::Transport)s that serve a
//! [`Service`](toolcrib_core::Service), and a [`Client`] that makes a
//! [`Backend`](toolcrib_core::Backend) of another server.
//!
//! This is the only crate that knows the wire and its revisions. It may touch stdin and stdout, listen
//! on a port, read a certificate and start programs. It reaches other hosts and the disk only through
//! the traits of `toolcrib-core`, and knows nothing of what the tools are.
//!
//! Messages stay plain JSON. A typed model would drop the fields that it does not know, and refuse a
//! whole list for one odd item, and a gateway may do neither. rmcp is here for its OAuth client and, with the
//! feature `rmcp-server`, for embedders who write on it.

mod client;
mod server;
mod wire;

#[cfg(unix)]
pub use client::keep_child;
pub use client::{
    Client, ClientOptions, Dial, Endpoint, Event, Flavor, Instance, Keeper, Login, Manager, McpToolset, OAuthSettings,
    Program, Refresh, Remote, State, Status, Streams, hand_to_keeper,
};
pub use server::{Handler, Http, HttpOptions, Stdio, TlsFiles};
pub use wire::Revision;
#[cfg(feature = "rmcp-server")]
pub use {client::in_process, rmcp, server::RmcpService};
