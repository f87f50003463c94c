//! HTTP requests on a plugin's behalf.

use std::fmt;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;

use crate::async_trait;

/// The body of a request or a response, as it streams.
pub type Body = UnsyncBoxBody<Bytes, EgressError>;

/// One plugin's access to the network. An implementation enforces that plugin's grant, and follows no redirect.
#[async_trait]
pub trait Egress: Send + Sync {
    /// Sends `request`, if it is granted, and gives the response as soon as its head has come.
    async fn send(&self, request: Request<Body>) -> Result<Response<Body>, EgressError>;
}

/// Why a request has no response.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum EgressError {
    /// No grant covers the origin.
    NotGranted {
        /// The origin, as an entry of `allow.http` would spell it.
        origin: String,
    },
    /// The origin is granted, but not at the address that it leads to.
    AddressRefused {
        /// The origin that the request was for.
        origin: String,
        /// The entry of `allow.http` that would admit that address, in YAML.
        remedy: String,
    },
    /// No grant can allow the request's method.
    MethodRefused,
    /// The URL has no origin, or one that could be read in two ways.
    InvalidUrl,
    /// The host name resolves to no address.
    UnknownHost,
    /// Nothing accepted the connection.
    Unreachable,
    /// The connection timed out.
    TimedOut,
    /// The server's certificate is not trusted.
    Certificate,
    /// Any other failure, with a message that holds no secret.
    Other(String),
}

impl fmt::Display for EgressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotGranted { origin } => write!(f, "{origin} is not granted"),
            Self::AddressRefused { origin, .. } => write!(f, "{origin} is at an address that is not public"),
            Self::MethodRefused => f.write_str("CONNECT, TRACE and TRACK are never sent"),
            Self::InvalidUrl => f.write_str("the URL has no plain scheme, host and port"),
            Self::UnknownHost => f.write_str("no such host was found"),
            Self::Unreachable => f.write_str("the connection was refused"),
            Self::TimedOut => f.write_str("the connection timed out"),
            Self::Certificate => f.write_str("the certificate is not trusted"),
            Self::Other(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for EgressError {}
