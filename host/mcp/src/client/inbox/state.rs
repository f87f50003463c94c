//! What a connection shares with its transport: the requests that wait, and whether the connection has ended.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tokio::sync::mpsc;
use toolcrib_core::{CallContext, CancellationToken, JsonObject};

use super::requests::{PendingRequests, RequestEvent};
use super::users::ConnectionUsers;
use crate::client::options::ClientOptions;
use crate::wire::{Outbox, RpcError, encode};

/// How many complaints about one connection are logged as warnings. The rest are logged for debugging.
const MAX_WARNINGS: usize = 10;

/// Is given the method and the parameters of each notification that belongs to no request.
pub(in crate::client) type NotificationHandler = Arc<dyn Fn(&str, JsonObject) + Send + Sync>;

/// The receiving side of one connection.
pub(in crate::client) struct Inbox {
    pub options: Arc<ClientOptions>,
    /// Holds what is sent to the server with nobody waiting for it.
    pub outbox: Outbox,
    /// Cancelled when the connection has ended.
    pub closed: CancellationToken,
    /// Cancelled when the connection should take no new request: when it has ended, or its session is gone.
    pub retired: CancellationToken,
    pub requests: PendingRequests,
    pub users: ConnectionUsers,
    pub(super) on_notification: NotificationHandler,
    failure: OnceLock<String>,
    messages_received: AtomicUsize,
    complaints: AtomicUsize,
}

impl Inbox {
    pub fn new(
        options: Arc<ClientOptions>,
        outbox: Outbox,
        closed: CancellationToken,
        on_notification: NotificationHandler,
    ) -> Self {
        Self {
            users: ConnectionUsers::new(options.is_for_one_caller),
            retired: closed.child_token(),
            options,
            outbox,
            closed,
            requests: PendingRequests::default(),
            on_notification,
            failure: OnceLock::new(),
            messages_received: AtomicUsize::new(0),
            complaints: AtomicUsize::new(0),
        }
    }

    /// Gives a new request its ID, and the channel for what comes for it. Our own requests have no `context`.
    pub fn register_request(&self, method: &str, context: Option<&CallContext>) -> (u64, mpsc::Receiver<RequestEvent>) {
        if let Some(context) = context {
            self.users.record(context.caller());
        }
        self.requests.register(method, context)
    }

    /// Records that the server has sent a message, and so has not hung.
    pub(super) fn count_message(&self) {
        self.requests.reset_silence();
        self.messages_received.fetch_add(1, Ordering::Relaxed);
    }

    /// How many messages the server has sent.
    pub fn messages_received(&self) -> usize {
        self.messages_received.load(Ordering::Relaxed)
    }

    /// Ends the connection. `reason` continues a sentence that starts with the server's name.
    pub fn fail(&self, reason: String) {
        if !self.closed.is_cancelled() {
            self.failure.get_or_init(|| reason);
            self.closed.cancel();
        }
    }

    /// Why the connection ended, unless we ended it.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Answers a request from the server.
    pub fn reply(&self, id: &Value, outcome: Result<JsonObject, RpcError>) {
        self.requests.remove_question(id);
        self.outbox.offer(encode::response(id, &outcome));
    }

    /// Logs something that the server has done wrong, after the server's name.
    pub(super) fn log_complaint(&self, complaint: fmt::Arguments<'_>) {
        if self.complaints.fetch_add(1, Ordering::Relaxed) < MAX_WARNINGS {
            tracing::warn!("{} {complaint}", self.options);
        } else {
            tracing::debug!("{} {complaint}", self.options);
        }
    }
}
