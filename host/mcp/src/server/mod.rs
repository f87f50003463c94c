//! Serving clients.
//!
//! A transport frames messages and hands each to a session, which holds what one client has said so
//! far. A request becomes an exchange: the service's answer, in the client's revision, with whatever
//! is said to the client meanwhile.

mod batch;
mod exchange;
mod http;
mod listen;
mod methods;
mod parking;
mod progress;
mod requester;
mod session;
mod stdio;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use serde_json::{Value, json};
use toolcrib_core::{Backlog, CallContext, Caller, CancellationToken, Identity, Service};

pub use self::http::{Handler, Http, HttpOptions, TlsFiles};
use self::parking::Parking;
pub use self::stdio::Stdio;

/// While this many bytes of answers wait for a client to read them, none of its calls starts.
const MAX_UNREAD_ANSWERS: usize = 64 << 20;

/// What all the sessions of one transport share.
struct Server {
    service: Arc<dyn Service>,
    /// Its name and version, as `serverInfo` has them.
    identity: Value,
    /// The toolset that all its clients are confined to.
    toolset: Option<Arc<[String]>>,
    /// Whether a client that shakes hands is remembered afterwards.
    keeps_sessions: bool,
    parking: Parking,
    /// The unread answers of each caller, over all the connections that it has.
    unread_answers: BacklogsByCaller,
    /// The answers of each caller that wait for the rest of their batch.
    held_by_batches: BacklogsByCaller,
    /// Cancelled when the transport begins to stop. Streams that only wait for news end then.
    closing: CancellationToken,
    /// Cancelled when calls have had their time to finish.
    closed: CancellationToken,
}

/// Who sends a request, and the toolset that its path names. A session serves only the one that began it.
#[derive(Clone, Default, PartialEq)]
struct Visitor {
    identity: Identity,
    toolset: Option<Arc<[String]>>,
}

impl Server {
    fn new(service: Arc<dyn Service>, toolset: Option<String>, keeps_sessions: bool) -> Arc<Self> {
        let (info, closed) = (service.info(&CallContext::default()), CancellationToken::new());
        let identity = json!({"name": info.name, "version": info.version});
        Arc::new(Self {
            service,
            identity,
            toolset: toolset.map(|name| [name].into()),
            keeps_sessions,
            parking: Parking::default(),
            unread_answers: BacklogsByCaller::default(),
            held_by_batches: BacklogsByCaller::default(),
            closing: closed.child_token(),
            closed,
        })
    }

    /// A tool has to be within each confinement that there is.
    fn context(&self, cancel: CancellationToken, Visitor { identity, toolset }: &Visitor) -> CallContext {
        let confinements = [&self.toolset, &identity.toolsets, toolset].into_iter().flatten().cloned();
        confinements
            .fold(CallContext::new(identity.caller.clone(), cancel), |context, it| self.service.confine(context, it))
    }
}

/// One count of bytes for each caller.
#[derive(Default)]
struct BacklogsByCaller(Mutex<HashMap<Caller, Backlog>>);

impl BacklogsByCaller {
    fn of(&self, caller: &Caller) -> Backlog {
        let mut backlogs = self.0.lock();
        if let Some(backlog) = backlogs.get(caller) {
            return backlog.clone();
        }
        // Callers that have left are forgotten only when the map would have to grow.
        if backlogs.len() == backlogs.capacity() {
            backlogs.retain(|_, backlog| backlog.is_shared());
        }
        backlogs.entry(caller.clone()).or_insert_with(|| Backlog::new(MAX_UNREAD_ANSWERS)).clone()
    }
}
