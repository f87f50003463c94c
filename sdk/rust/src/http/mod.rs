//! HTTP, to the origins that `allow.http` grants. It needs the Cargo feature `http`.
//!
//! The host adds the operator's `credentials` itself, so a plugin need never hold a secret.
//!
//! ```no_run
//! use toolcrib_sdk::http::Request;
//!
//! let response = Request::get("https://api.example.com/status")?.send()?;
//! let status: toolcrib_sdk::Value = response.error_for_status()?.json()?;
//! # Ok::<(), toolcrib_sdk::Error>(())
//! ```

pub(crate) mod request;
mod response;
mod send;

pub use url::Url;

pub use self::request::Request;
pub use self::response::Response;
