//! What one client has said so far, and the requests that it has under way.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, future};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;
use tokio_util::task::TaskTracker;
use toolcrib_core::json::field;
use toolcrib_core::{Backlog, CallContext, CancellationToken, JsonObject, LogLevel};

use super::{Server, Visitor, batch};
use crate::Revision;
use crate::wire::{Message, Outbox, RpcError, encode, salvage};

/// The most requests that one client may have under way.
const MAX_REQUESTS: usize = 1024;
/// The most messages in a batch, whose answers all have to be held until the last is ready.
const MAX_BATCH: usize = 100;

pub(super) type Outcome = Result<JsonObject, RpcError>;

/// What the handshake settled.
pub(super) struct Handshake {
    pub revision: Revision,
    pub capabilities: Arc<JsonObject>,
}

pub(super) struct Session {
    pub server: Arc<Server>,
    pub identity: u64,
    pub visitor: Visitor,
    /// The answers that its client has not read yet.
    pub backlog: Backlog,
    pub handshake: OnceLock<Handshake>,
    pub ended: CancellationToken,
    /// Its requests whose answers go down a stream that they share.
    pub tasks: TaskTracker,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub log_level: Option<LogLevel>,
    /// Where news goes that belongs to no request, and what stops the task that sends it.
    pub standing: Option<(Outbox, DropGuard)>,
    pub subscriptions: HashMap<String, DropGuard>,
    /// Our questions that wait for an answer, by their IDs.
    pub questions: HashMap<u64, oneshot::Sender<Outcome>>,
    /// By a number of our own, since a client's IDs may repeat.
    requests: HashMap<u64, (Value, CancellationToken)>,
    last_number: u64,
}

impl State {
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

/// The answer to one message or batch.
pub(super) struct Answer {
    pub bytes: Vec<u8>,
    /// The code, if it is a single error.
    pub error: Option<i64>,
}

impl Answer {
    pub fn new(id: &Value, outcome: &Outcome) -> Self {
        Self { bytes: encode::response(id, outcome), error: outcome.as_ref().err().map(|error| error.code) }
    }
}

/// It gives nothing if the request was cancelled, since no answer is then owed.
pub(super) type Answering = BoxFuture<'static, Option<Answer>>;

impl Session {
    /// A session whose answers each have a connection of their own. They count against its caller's backlog.
    pub fn new(server: &Arc<Server>, visitor: Visitor) -> Arc<Self> {
        let backlog = server.unread_answers.of(&visitor.identity.caller);
        Self::with_backlog(server, visitor, backlog)
    }

    /// A session whose answers all go through `outbox`.
    pub fn on_one_stream(server: &Arc<Server>, visitor: Visitor, outbox: &Outbox) -> Arc<Self> {
        Self::with_backlog(server, visitor, outbox.backlog().clone())
    }

    fn with_backlog(server: &Arc<Server>, visitor: Visitor, backlog: Backlog) -> Arc<Self> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let (identity, ended) = (LAST.fetch_add(1, Ordering::Relaxed) + 1, server.closed.child_token());
        Arc::new(Self {
            server: server.clone(),
            identity,
            backlog,
            visitor,
            handshake: OnceLock::new(),
            ended,
            tasks: TaskTracker::new(),
            state: Mutex::default(),
        })
    }

    pub fn context(&self, cancel: CancellationToken) -> CallContext {
        self.server.context(cancel, &self.visitor).with_backlog(self.backlog.clone())
    }

    /// Waits until it has ended, or until the server is closing and its [`Self::tasks`] are done.
    pub async fn finished(&self) {
        let winding_down = async {
            self.server.closing.cancelled().await;
            self.tasks.close();
            self.tasks.wait().await;
        };
        self.ended.run_until_cancelled(winding_down).await;
    }

    /// Cancels its requests, and lets go of all that it holds.
    pub fn end(&self) {
        self.ended.cancel();
        let _dropped_outside_the_lock = std::mem::take(&mut *self.state.lock());
    }

    /// Takes a message or a batch. Whatever depends on their order is done before this returns, and the
    /// future does the rest. What is said to the client meanwhile goes to `outlet`.
    pub fn accept(self: &Arc<Self>, json: Value, outlet: Option<&Outbox>) -> Option<Answering> {
        let Value::Array(batch) = json else { return self.accept_one(Message::new(json), outlet) };
        let has_batches = self.handshake.get().is_some_and(|it| it.revision <= Revision::V2025_03_26);
        if !has_batches || !(1..=MAX_BATCH).contains(&batch.len()) {
            let why = format!(
                "a batch has 1 to {MAX_BATCH} messages, and comes after a handshake for 2025-03-26 or earlier; send them one by one"
            );
            return Some(at_once(&Value::Null, Err(RpcError::invalid_request(why))));
        }
        let parts: Vec<_> = batch.into_iter().filter_map(|json| self.accept_one(Message::new(json), outlet)).collect();
        if parts.is_empty() {
            return None;
        }
        let held = self.server.held_by_batches.of(&self.visitor.identity.caller);
        Some(batch::join(parts, held).boxed())
    }

    fn accept_one(self: &Arc<Self>, message: Result<Message, Value>, outlet: Option<&Outbox>) -> Option<Answering> {
        match message {
            Ok(Message::Request { id, method, params }) if method == "initialize" => {
                Some(at_once(&id, self.initialize(&params)))
            }
            Ok(Message::Request { id, method, params }) => Some(self.begin(id, method, params, outlet.cloned())),
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled" {
                    let state = self.state.lock();
                    state
                        .requests
                        .values()
                        .filter(|(id, _)| id == field(&params, "requestId"))
                        .for_each(|(_, it)| it.cancel());
                }
                None
            }
            Ok(Message::Response { id, outcome }) => {
                let _ = self.state.lock().questions.remove(&id.as_u64()?)?.send(outcome);
                None
            }
            Err(id) => Some(at_once(&id, Err(not_a_message()))),
        }
    }

    fn begin(self: &Arc<Self>, id: Value, method: String, params: JsonObject, outlet: Option<Outbox>) -> Answering {
        let mut state = self.state.lock();
        if state.requests.len() >= MAX_REQUESTS {
            drop(state);
            return at_once(&id, self.turn_away(&method, params, MAX_REQUESTS));
        }
        let (number, cancel) = (state.next_number(), self.ended.child_token());
        state.requests.insert(number, (id.clone(), cancel.clone()));
        drop(state);

        let under_way = UnderWay { session: self.clone(), number };
        Box::pin(async move {
            let answering = under_way.session.answer(&id, &method, params, outlet);
            cancel.run_until_cancelled(answering).await.map(|outcome| Answer::new(&id, &outcome))
        })
    }
}

/// The JSON of a message, or else the ID and the error to answer with.
///
/// An answer to a question of ours is mended if that changes no value, or else fails that question.
/// An error under its ID would be
/// taken for the answer to one of the client's own requests.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, (Value, RpcError)> {
    Message::parse_json(bytes).or_else(|error| {
        let (id, has) = (salvage::id(bytes.trim_ascii()), |key: &[u8]| memchr::memmem::find(bytes, key).is_some());
        if id.is_null() || has(br#""method""#) || !has(br#""result""#) {
            return Err((id, error));
        }
        let mended = salvage::mend(bytes);
        match Message::parse_json(mended.text.as_bytes()) {
            Ok(answer) if !mended.has_lost_values => Ok(answer),
            _ => Ok(json!({"jsonrpc": "2.0", "id": id, "error": error})),
        }
    })
}

fn not_a_message() -> RpcError {
    RpcError::invalid_request(
        r#"not a JSON-RPC 2.0 message: it needs "jsonrpc": "2.0", a method, params that are an object, and an id that is a string or a number"#,
    )
}

pub(super) fn at_once(id: &Value, outcome: Outcome) -> Answering {
    future::ready(Some(Answer::new(id, &outcome))).boxed()
}

struct UnderWay {
    session: Arc<Session>,
    number: u64,
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.session.state.lock().requests.remove(&self.number);
    }
}
