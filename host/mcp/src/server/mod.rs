//! Serves MCP clients.
//!
//! A message goes through these modules in turn:
//!
//! 1. A transport, `stdio` or `http`, reads it and finds its `session`, which holds what that client has said so far.
//! 2. `dispatch` tells requests from notifications, responses and batches.
//! 3. `methods` answers a request. For one that runs something, such as a tool, `calls` drives a `running_call`.
//! 4. `results` puts what the service gave into the form of the client's revision.
//!
//! While a call runs, the service reaches the client through a `requester`, to ask it a question or to log to it.

mod answer;
mod batch;
mod calls;
mod dispatch;
mod handshake;
mod http;
mod logging;
mod methods;
mod notifications;
mod params;
mod parked_calls;
mod progress;
mod questions;
mod requester;
mod results;
mod running_call;
mod session;
mod shared;
mod stdio;

pub use self::http::{Handler, Http, HttpOptions, TlsFiles};
pub use self::stdio::Stdio;
#[cfg(feature = "rmcp-server")]
mod rmcp_service;
#[cfg(feature = "rmcp-server")]
pub use self::rmcp_service::RmcpService;
