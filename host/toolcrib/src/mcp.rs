//! The protocol: transports that serve a [`Server`](crate::Server), and a client of other servers.

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::Secret;
use toolcrib_mcp::Remote;
pub use toolcrib_mcp::{
    Client, ClientOptions, Dial, Endpoint, Event, Flavor, Handler, Http, HttpOptions, Instance, Manager, McpToolset,
    Program, Refresh, Revision, State, Status, Stdio, Streams, TlsFiles,
};

#[cfg(feature = "rmcp")]
pub use toolcrib_mcp::{RmcpService, in_process, rmcp};

use crate::config::{Config, ConfigError};
use crate::home::Home;
use crate::services::SharedServices;
use crate::{Error, subprocess};

/// The endpoint of the MCP server that `program` starts, with no sandbox. See [`run_as_helper`](crate::run_as_helper).
pub fn child(program: Program) -> Endpoint {
    Endpoint::Program(program, Arc::new(subprocess::PlainKeeper))
}

/// The endpoint of the MCP server at `url`, which is sent `headers`. It is reached as an upstream in a config would be.
pub fn remote<'a>(url: &str, headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Endpoint, Error> {
    let headers = headers.into_iter().map(|(name, value)| (name.into(), Secret::new(value))).collect();
    let remote = Remote::new(url, &headers).map_err(ConfigError::new)?;
    // Only the network is needed. The stores are never opened, so any home will do.
    let services = SharedServices::new(&Config::default(), &Home::at(Path::new("/")))?;
    let egress = services.egress_to([&*remote.origin()]);
    Ok(Endpoint::Remote(remote, egress))
}
