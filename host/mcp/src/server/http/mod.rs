//! MCP over HTTP: the streamable transport, and beside it the HTTP+SSE of 2024-11-05 if asked.
//!
//! A request comes from `listener`, or from an embedder's server through `handler`. `routes` has it checked by
//! `browser_guard` and `sign_in`, and hands it to `streamable` or `legacy`.

mod body;
mod browser_guard;
mod event_streams;
mod failed_sign_ins;
mod handler;
mod header_check;
mod legacy;
mod listener;
mod options;
mod paths;
mod peer;
mod response;
mod routes;
mod sessions;
mod sign_in;
mod state;
mod streamable;
mod tls;
mod transport;
mod write_timeout;

pub use self::handler::Handler;
pub use self::options::HttpOptions;
pub use self::tls::TlsFiles;
pub use self::transport::Http;
