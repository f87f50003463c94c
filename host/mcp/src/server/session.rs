//! What one client has said so far, and the requests that are in flight in either direction.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;
use tokio_util::task::TaskTracker;
use toolcrib_core::{Backlog, CancellationToken, Identity, JsonObject, LogLevel};

use super::answer::{Answer, Outcome};
use crate::wire::{Outbox, Revision};

/// The most requests that one client may have in flight.
pub(super) const MAX_REQUESTS: usize = 1024;

/// Who sends a request, and what the request may reach. A session serves only requests with the access that began it.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Access {
    pub identity: Identity,
    /// The toolset that the request's path names.
    pub toolset: Option<Arc<[String]>>,
}

/// What the handshake settled.
pub(super) struct Handshake {
    pub revision: Revision,
    pub capabilities: Arc<JsonObject>,
}

pub(super) struct Session {
    /// Tells this session from all others in the process. The number is never sent to a client.
    pub number: u64,
    pub access: Access,
    /// The answers that the client has not read yet.
    pub backlog: Backlog,
    pub handshake: OnceLock<Handshake>,
    pub ended: CancellationToken,
    /// The tasks of those requests whose answers go down one shared stream.
    pub tasks: TaskTracker,
    pub state: Mutex<SessionState>,
}

#[derive(Default)]
pub(super) struct SessionState {
    /// The level that the client has chosen with `logging/setLevel`.
    pub log_level: Option<LogLevel>,
    pub notification_stream: Option<NotificationStream>,
    /// The resources that the client follows, by their URIs. Dropping a guard ends its subscription.
    pub subscriptions: HashMap<String, DropGuard>,
    /// The server's requests to the client that wait for an answer, by their IDs.
    pub questions: HashMap<u64, oneshot::Sender<Outcome>>,
    /// The client's requests that are in flight, by a number of the server's own, since a client's IDs may repeat.
    requests: HashMap<u64, CancellableRequest>,
    last_request_number: u64,
}

/// The stream for notifications that belong to no request.
pub(super) struct NotificationStream {
    pub outbox: Outbox,
    /// Stops the task that sends the notifications.
    pub _stop_when_dropped: DropGuard,
}

struct CancellableRequest {
    id: Value,
    cancel: CancellationToken,
}

impl SessionState {
    fn next_request_number(&mut self) -> u64 {
        self.last_request_number += 1;
        self.last_request_number
    }
}

impl Session {
    pub fn new(access: Access, backlog: Backlog, ended: CancellationToken) -> Arc<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            access,
            backlog,
            handshake: OnceLock::new(),
            ended,
            tasks: TaskTracker::new(),
            state: Mutex::default(),
        })
    }

    /// Cancels the session's requests, and lets go of all that it holds.
    pub fn end(&self) {
        self.ended.cancel();
        let _dropped_outside_the_lock = std::mem::take(&mut *self.state.lock());
    }

    /// The lowest level of the log messages that the client wants.
    pub fn log_level(&self) -> LogLevel {
        self.state.lock().log_level.unwrap_or(LogLevel::Info)
    }

    /// The outbox for notifications that belong to no request, if the client has such a stream open.
    pub fn notification_outbox(&self) -> Option<Outbox> {
        let state = self.state.lock();
        let stream = state.notification_stream.as_ref()?;
        if stream.outbox.is_closed() {
            return None;
        }
        Some(stream.outbox.clone())
    }

    /// Counts the client's request `id` as in flight. Returns `None` if the client has [`MAX_REQUESTS`] already.
    pub fn register_request(self: &Arc<Self>, id: &Value) -> Option<InFlightRequest> {
        let mut state = self.state.lock();
        if state.requests.len() >= MAX_REQUESTS {
            return None;
        }
        let number = state.next_request_number();
        let cancel = self.ended.child_token();
        state.requests.insert(number, CancellableRequest { id: id.clone(), cancel: cancel.clone() });
        Some(InFlightRequest { session: self.clone(), cancel, number })
    }

    /// Cancels every request in flight to which the client has given `id`.
    pub fn cancel_requests(&self, id: &Value) {
        let state = self.state.lock();
        for request in state.requests.values() {
            if request.id == *id {
                request.cancel.cancel();
            }
        }
    }

    /// Returns an ID for a request to the client. The client's response under that ID will go to `sender`.
    pub fn register_question(&self, sender: oneshot::Sender<Outcome>) -> u64 {
        let mut state = self.state.lock();
        let id = state.next_request_number();
        state.questions.insert(id, sender);
        id
    }

    /// Hands the client's response to the question that waits for it, if there is one.
    pub fn answer_question(&self, id: &Value, outcome: Outcome) {
        let Some(id) = id.as_u64() else { return };
        let mut state = self.state.lock();
        if let Some(sender) = state.questions.remove(&id) {
            let _ = sender.send(outcome);
        }
    }

    /// Works out an answer in one of the session's tasks, and puts it into `outbox`.
    pub fn spawn_answer(&self, answer: impl Future<Output = Option<Answer>> + Send + 'static, outbox: Outbox) {
        self.tasks.spawn(async move {
            if let Some(answer) = answer.await {
                outbox.push(answer.bytes);
            }
        });
    }
}

/// A client's request, which counts as in flight until this guard is dropped.
pub(super) struct InFlightRequest {
    pub session: Arc<Session>,
    /// Cancelled when the client cancels the request, or when the session ends.
    pub cancel: CancellationToken,
    number: u64,
}

impl Drop for InFlightRequest {
    fn drop(&mut self) {
        self.session.state.lock().requests.remove(&self.number);
    }
}
