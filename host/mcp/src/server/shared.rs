//! What all the sessions of one transport share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_core::{Backlog, CallContext, Caller, CancellationToken, Service};

use super::parked_calls::ParkedCalls;
use super::session::{Access, Session};
use crate::wire::Outbox;

/// While this many bytes of answers wait for a client to read them, none of its calls starts.
pub(super) const MAX_UNREAD_ANSWERS: usize = 64 << 20;

/// Whether a server remembers a client after its handshake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionMode {
    Stateful,
    Stateless,
}

/// A service as one transport serves it.
pub(super) struct Server {
    pub service: Arc<dyn Service>,
    /// The server's name and version, as `serverInfo` has them.
    pub server_info: Value,
    /// The toolset that all clients are confined to.
    toolset: Option<Arc<[String]>>,
    session_mode: SessionMode,
    pub parked_calls: ParkedCalls,
    /// The unread answers of each caller, over all the connections that it has.
    unread_answers: BacklogsByCaller,
    /// The answers of each caller that wait for the rest of their batch.
    pub held_by_batches: BacklogsByCaller,
    /// Cancelled when the transport begins to stop. Streams that only wait for notifications end then.
    pub closing: CancellationToken,
    /// Cancelled when calls have had their time to finish.
    pub closed: CancellationToken,
}

impl Server {
    pub fn new(service: Arc<dyn Service>, toolset: Option<String>, session_mode: SessionMode) -> Arc<Self> {
        let info = service.info(&CallContext::default());
        let closed = CancellationToken::new();
        Arc::new(Self {
            service,
            server_info: json!({"name": info.name, "version": info.version}),
            toolset: toolset.map(|name| [name].into()),
            session_mode,
            parked_calls: ParkedCalls::default(),
            unread_answers: BacklogsByCaller::default(),
            held_by_batches: BacklogsByCaller::default(),
            closing: closed.child_token(),
            closed,
        })
    }

    pub fn keeps_sessions(&self) -> bool {
        self.session_mode == SessionMode::Stateful
    }

    /// Makes a session whose answers each have a connection of their own. They count against its caller's backlog.
    pub fn new_session(&self, access: Access) -> Arc<Session> {
        let backlog = self.unread_answers.get(&access.identity.caller);
        Session::new(access, backlog, self.closed.child_token())
    }

    /// Makes a session whose answers all go through `outbox`.
    pub fn new_session_on_stream(&self, access: Access, outbox: &Outbox) -> Arc<Session> {
        Session::new(access, outbox.backlog().clone(), self.closed.child_token())
    }

    /// Makes a context in which a tool has to be within the toolsets of the server, of the caller and of the request's
    /// path, as far as each of these has any.
    pub fn context(&self, access: &Access, cancel: CancellationToken) -> CallContext {
        let mut context = CallContext::new(access.identity.caller.clone(), cancel);
        let confinements = [&self.toolset, &access.identity.toolsets, &access.toolset];
        for toolsets in confinements.into_iter().flatten() {
            context = self.service.confine(context, toolsets.clone());
        }
        context
    }

    /// Makes the context for work that is done for `session`, and which `cancel` stops.
    pub fn session_context(&self, session: &Session, cancel: CancellationToken) -> CallContext {
        self.context(&session.access, cancel).with_backlog(session.backlog.clone())
    }

    /// Waits until `session` has ended, or until the server is closing and the session's tasks are done.
    pub async fn session_finished(&self, session: &Session) {
        let shutdown = async {
            self.closing.cancelled().await;
            session.tasks.close();
            session.tasks.wait().await;
        };
        session.ended.run_until_cancelled(shutdown).await;
    }
}

/// One count of bytes for each caller.
#[derive(Default)]
pub(super) struct BacklogsByCaller {
    backlogs: Mutex<HashMap<Caller, Backlog>>,
}

impl BacklogsByCaller {
    /// Returns the backlog of `caller`, which is made if there is none yet.
    pub fn get(&self, caller: &Caller) -> Backlog {
        let mut backlogs = self.backlogs.lock();
        if let Some(backlog) = backlogs.get(caller) {
            return backlog.clone();
        }
        // Callers that have left are forgotten only when the map would have to grow.
        if backlogs.len() == backlogs.capacity() {
            backlogs.retain(|_, backlog| backlog.is_shared());
        }
        let backlog = Backlog::new(MAX_UNREAD_ANSWERS);
        backlogs.insert(caller.clone(), backlog.clone());
        backlog
    }
}
