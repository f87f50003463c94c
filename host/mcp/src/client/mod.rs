//! Talking to other MCP servers.
//!
//! A [`Client`] outlives its connections. Its `supervisor` opens one when something needs it, and replaces it when it
//! ends. A `connection` speaks one revision over one `transport`, and its `inbox` takes each message from the server
//! to the request that it belongs to. `calls`, `listing` and `subscribing` make requests over whichever connection the
//! supervisor has.

mod api;
mod attempt;
mod body;
mod breaker;
mod call_history;
mod calls;
mod connection;
mod connector;
mod endpoint;
mod handshake;
mod inbox;
mod listing;
mod lists;
mod liveness;
mod manager;
mod notifications;
mod oauth;
mod options;
mod per_caller;
mod questions;
mod request;
mod request_error;
mod saved_lists;
mod status;
mod subscribing;
mod subscriptions;
mod supervisor;
mod toolset;
mod transport;
mod upstream_handle;

pub use self::api::Client;
pub use self::endpoint::{Dial, Endpoint, Flavor, Keeper, OAuthSettings, Program, Remote, Streams};
pub use self::manager::Manager;
pub use self::oauth::Login;
pub use self::options::{ClientOptions, Instance, Refresh};
pub use self::status::{Event, State, Status};
pub use self::toolset::McpToolset;
pub use self::transport::hand_to_keeper;
#[cfg(unix)]
pub use self::transport::keep_child;
#[cfg(feature = "rmcp-server")]
mod rmcp_handler;
#[cfg(feature = "rmcp-server")]
pub use self::rmcp_handler::in_process;
