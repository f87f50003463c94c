//! Authentication, rate limits, and the HTTP routes that a server has beside MCP.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};

use crate::{Caller, Result, async_trait};

/// How often [`Authenticator::withdrawn`] checks a credential by default.
const RECHECK_INTERVAL: Duration = Duration::from_secs(30);

/// An authenticated caller, and the toolsets that it has been given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The caller that the credential belongs to.
    pub caller: Caller,
    /// The caller may use the tools that are in any of these toolsets. With `None`, the caller may use all tools.
    pub toolsets: Option<Arc<[String]>>,
}

impl Identity {
    /// Creates the identity of `caller`, confined to `toolsets` unless that is `None`.
    pub fn new(caller: Caller, toolsets: Option<Arc<[String]>>) -> Self {
        Self { caller, toolsets }
    }
}

/// Why a credential was not accepted. The message never holds any part of the credential.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// The credential is not valid, for the reason given.
    Invalid(&'static str),
    /// The credential cannot be checked just now, for the reason given.
    Unavailable(String),
}

/// Identifies callers by their bearer credentials.
#[async_trait]
pub trait Authenticator: Send + Sync {
    /// Returns the identity that `credential` stands for.
    async fn authenticate(&self, credential: &str) -> Result<Identity, Rejection>;

    /// Waits until `credential` no longer stands for `identity`. The streams and calls that were opened with the
    /// credential then end. By default the credential is authenticated again every 30 seconds.
    async fn withdrawn(&self, credential: &str, identity: &Identity) {
        loop {
            tokio::time::sleep(RECHECK_INTERVAL).await;
            match self.authenticate(credential).await {
                Ok(current) if current == *identity => {}
                Err(Rejection::Unavailable(_)) => {}
                Ok(_) | Err(Rejection::Invalid(_)) => return,
            }
        }
    }

    /// The authorization server at which a client gets a token, if there is one.
    fn issuer(&self) -> Option<String>;
}

/// What a server answers on HTTP beside MCP, such as its metrics.
#[async_trait]
pub trait HttpRoutes: Send + Sync {
    /// Answers a request whose body has been read whole.
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes>;
}

/// A server's authenticator, and the HTTP routes that it serves beside MCP. A transport that several callers share has
/// to honour `authenticator`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Entrance {
    /// Identifies callers. Without an authenticator, everybody is the caller `local`.
    pub authenticator: Option<Arc<dyn Authenticator>>,
    /// The metrics routes, which are only for callers that have all tools.
    #[doc(hidden)]
    pub metrics: Option<Arc<dyn HttpRoutes>>,
    /// The console's routes, which do their own access checks.
    #[doc(hidden)]
    pub console: Option<Arc<dyn HttpRoutes>>,
}

/// A rate limit's token bucket: an allowance of calls, which fills up again at a steady rate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bucket {
    /// A short key that tells this bucket from all others.
    pub key: String,
    /// The time in which the bucket gains one call.
    pub interval: Duration,
    /// The most calls that the bucket holds.
    pub burst: u32,
}

/// Keeps track of how many calls each [`Bucket`] has left. A bucket that has never been used is full.
#[async_trait]
pub trait Rates: Send + Sync {
    /// Takes one call out of each bucket and returns `None`. If any bucket is empty, takes nothing and returns how long
    /// it is until every bucket has a call.
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>>;
}
