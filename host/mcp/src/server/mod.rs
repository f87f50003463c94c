//! Serving clients.
//!
//! A transport frames messages and hands each to a session, which holds what one client has said so
//! far. A request becomes an exchange: the service's answer, in the client's revision, with whatever
//! is said to the client meanwhile.

mod exchange;
mod http;
mod listen;
mod methods;
mod parking;
mod progress;
mod requester;
mod session;
mod stdio;

use std::sync::Arc;

use serde_json::{Value, json};
use toolcrib_core::{CallContext, Caller, CancellationToken, Service};

pub use self::http::{Http, HttpOptions, TlsFiles};
use self::parking::Parking;
pub use self::stdio::Stdio;

/// What all the sessions of one transport share.
struct Server {
    service: Arc<dyn Service>,
    /// Its name and version, as `serverInfo` has them.
    identity: Value,
    /// The toolset that all its clients are confined to.
    toolset: Option<String>,
    /// Whether a client that shakes hands is remembered afterwards.
    keeps_sessions: bool,
    parking: Parking,
    /// Cancelled when the transport begins to stop. Streams that only wait for news end then.
    closing: CancellationToken,
    /// Cancelled when calls have had their time to finish.
    closed: CancellationToken,
}

impl Server {
    fn new(service: Arc<dyn Service>, toolset: Option<String>, keeps_sessions: bool) -> Arc<Self> {
        let (info, closed) = (service.info(&CallContext::default()), CancellationToken::new());
        let identity = json!({"name": info.name, "version": info.version});
        Arc::new(Self {
            service,
            identity,
            toolset,
            keeps_sessions,
            parking: Parking::default(),
            closing: closed.child_token(),
            closed,
        })
    }

    /// For a request of a client that may be confined to a `toolset` of its own too.
    fn context(&self, cancel: CancellationToken, toolset: Option<&str>) -> CallContext {
        let toolsets = self.toolset.as_deref().into_iter().chain(toolset);
        toolsets.fold(CallContext::new(Caller::Local, cancel), |context, name| self.service.confine(context, name))
    }
}
