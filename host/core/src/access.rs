//! Who is calling, and how often they may.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};

use crate::{Caller, Result, async_trait};

/// A caller, and what it has been given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// Who it is.
    pub caller: Caller,
    /// It has the tools that are in any of these toolsets. With `None`, it has all.
    pub toolsets: Option<Arc<[String]>>,
}

impl Identity {
    /// `caller`, confined to `toolsets` unless that is `None`.
    pub fn new(caller: Caller, toolsets: Option<Arc<[String]>>) -> Self {
        Self { caller, toolsets }
    }
}

/// Why a credential names no caller. The words hold no part of it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// It is not good.
    Invalid(&'static str),
    /// Whether it is cannot be found out just now.
    Unavailable(String),
}

/// Tells callers by their bearer credentials.
#[async_trait]
pub trait Authenticator: Send + Sync {
    /// Whose `credential` is.
    async fn authenticate(&self, credential: &str) -> Result<Identity, Rejection>;

    /// Waits until `credential` no longer stands for `identity`. The streams and calls that were opened with it then
    /// end. By default it is authenticated again every 30 seconds.
    async fn withdrawn(&self, credential: &str, identity: &Identity) {
        loop {
            tokio::time::sleep(Duration::from_secs(30)).await;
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
    /// The answer to a request that has been read whole.
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes>;
}

/// What stands at a server's door beside MCP. A transport that callers share has to honour `authenticator`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Entrance {
    /// Without one, everybody is the caller `local`.
    pub authenticator: Option<Arc<dyn Authenticator>>,
    /// For callers that have all tools.
    #[doc(hidden)]
    pub metrics: Option<Arc<dyn HttpRoutes>>,
    /// It guards itself.
    #[doc(hidden)]
    pub console: Option<Arc<dyn HttpRoutes>>,
}

/// An allowance of calls, which fills up again at a steady rate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bucket {
    /// Tells it from all others. It is short.
    pub key: String,
    /// The time in which it gains one call.
    pub interval: Duration,
    /// The most calls that it holds.
    pub burst: u32,
}

/// Keeps the level of [`Bucket`]s. One that it has not heard of is full.
#[async_trait]
pub trait Rates: Send + Sync {
    /// Takes one call out of each, or else out of none and says how long it is until all have one.
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>>;
}
