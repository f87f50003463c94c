//! The requests on one connection that wait for an answer.
//!
//! A request is either a *call*, which is made for one of the gateway's clients, or our own, such as a list or a ping.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use toolcrib_core::{CallContext, CancellationToken, JsonObject, Peer, Progress};

use crate::client::request_error::RequestError;

/// How many events may wait for one request. More are dropped, so that no call holds up the others.
const MAX_WAITING_EVENTS: usize = 1024;
/// How long a call that was abandoned may still be what a question is about.
const ABANDONED_CALL_LINGERS: Duration = Duration::from_secs(60);
/// How many requests in a row may be abandoned, with no message from the server, before it may have hung.
const MAX_ABANDONED_IN_SILENCE: usize = 3;
/// How often clients that are behind with their answers are looked at.
const BACKLOG_POLL: Duration = Duration::from_millis(10);
/// Stands for the client of a call that has no peer.
const NO_PEER: u64 = 0;

/// What the server sends for one request.
pub(in crate::client) enum RequestEvent {
    Progress(Progress),
    Log(JsonObject),
    Question(Question),
    /// A subscription has begun.
    Acknowledged,
    Answer(Result<JsonObject, RequestError>),
}

/// A request from the server to the client behind a call: elicitation, sampling or roots.
pub(in crate::client) struct Question {
    pub id: Value,
    pub method: String,
    pub params: JsonObject,
    /// Whether the question cannot be about another call of the same client.
    pub is_call_certain: bool,
    /// Cancelled when the server no longer wants an answer.
    pub withdrawn: CancellationToken,
}

/// The call that a question or a log message is taken to be about.
pub(super) struct Cause {
    pub call_id: u64,
    /// Whether the message cannot be about another call of the same client.
    pub is_certain: bool,
}

#[derive(Default)]
pub(in crate::client) struct PendingRequests {
    /// Notified when several requests in a row have been abandoned while the server said nothing.
    pub hang_suspected: Notify,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    pending: BTreeMap<u64, PendingRequest>,
    /// Calls that were given up, and that the server may still be running.
    abandoned: BTreeMap<u64, AbandonedCall>,
    /// The server's open questions, by their IDs as JSON.
    questions: HashMap<String, QuestionEntry>,
    /// How many requests have been abandoned since the server last sent a message.
    abandoned_in_silence: usize,
}

struct PendingRequest {
    events: mpsc::Sender<RequestEvent>,
    /// Room for the answer, however many other events wait.
    answer_permit: mpsc::OwnedPermit<RequestEvent>,
    /// The identity of the client that the request is made for. Our own requests have none.
    client: Option<u64>,
    /// The call that the request is made for.
    context: Option<CallContext>,
    /// A subscription stays pending, and nobody waits for its answer.
    is_subscription: bool,
}

struct AbandonedCall {
    client: u64,
    abandoned_at: Instant,
}

struct QuestionEntry {
    /// The call that carries the question to its client.
    call_id: u64,
    withdrawn: CancellationToken,
}

impl PendingRequests {
    /// Gives a new request its ID, and the channel for its events.
    pub(super) fn register(&self, method: &str, context: Option<&CallContext>) -> (u64, mpsc::Receiver<RequestEvent>) {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_EVENTS);
        let request = PendingRequest {
            answer_permit: sender.clone().try_reserve_owned().expect("a new channel has room"),
            events: sender,
            client: context.map(client_identity),
            context: context.cloned(),
            is_subscription: method == "subscriptions/listen",
        };
        let mut table = self.table.lock();
        table.last_id += 1;
        let id = table.last_id;
        table.pending.insert(id, request);
        (id, receiver)
    }

    /// Ends the request `id` with `answer`, if it is still pending.
    pub fn answer(&self, id: u64, answer: Result<JsonObject, RequestError>) {
        let mut table = self.table.lock();
        table.abandoned.remove(&id);
        if let Some(request) = table.pending.remove(&id) {
            request.answer_permit.send(RequestEvent::Answer(answer));
        }
    }

    /// Stops waiting for a request, and says whether it was still unanswered.
    pub fn abandon(&self, id: u64) -> bool {
        let mut table = self.table.lock();
        let Some(PendingRequest { client, .. }) = table.pending.remove(&id) else { return false };
        table.abandoned.retain(|_, call| call.may_still_run());
        if let Some(client) = client {
            table.abandoned.insert(id, AbandonedCall { client, abandoned_at: Instant::now() });
        }
        table.abandoned_in_silence += 1;
        if table.abandoned_in_silence >= MAX_ABANDONED_IN_SILENCE {
            self.hang_suspected.notify_one();
        }
        true
    }

    /// Starts the count toward [`Self::hang_suspected`] afresh.
    pub(super) fn reset_silence(&self) {
        self.table.lock().abandoned_in_silence = 0;
    }

    /// Hands `event` to the request `id`, and says whether that is pending and had room.
    pub(super) fn deliver(&self, id: u64, event: RequestEvent) -> bool {
        let table = self.table.lock();
        let Some(request) = table.pending.get(&id) else { return false };
        request.events.try_send(event).is_ok()
    }

    pub fn is_pending(&self, id: u64) -> bool {
        self.table.lock().pending.contains_key(&id)
    }

    /// The call that the request `id` is made for.
    pub fn context_of(&self, id: u64) -> Option<CallContext> {
        self.table.lock().pending.get(&id)?.context.clone()
    }

    /// The IDs of the pending calls, oldest first.
    pub fn call_ids(&self) -> Vec<u64> {
        self.table.lock().call_ids()
    }

    /// The ID of the pending request, if there is exactly one.
    pub(super) fn only_pending_id(&self) -> Option<u64> {
        let table = self.table.lock();
        if table.pending.len() != 1 {
            return None;
        }
        table.pending.keys().next().copied()
    }

    /// Whether any request has been answered or abandoned.
    pub fn has_any_ended(&self) -> bool {
        let table = self.table.lock();
        (table.pending.len() as u64) < table.last_id
    }

    /// Records that the call `call_id` carries a question, and gives the token that withdraws the question.
    pub(super) fn add_question(&self, question_id: &Value, call_id: u64) -> CancellationToken {
        let withdrawn = CancellationToken::new();
        let entry = QuestionEntry { call_id, withdrawn: withdrawn.clone() };
        self.table.lock().questions.insert(question_id.to_string(), entry);
        withdrawn
    }

    /// Forgets a question, and gives the token that withdraws it if it was open.
    pub(super) fn remove_question(&self, question_id: &Value) -> Option<CancellationToken> {
        let entry = self.table.lock().questions.remove(&question_id.to_string())?;
        Some(entry.withdrawn)
    }

    /// The call that a question or a log message is about. `related_request` is the request on whose stream it came.
    pub(super) fn find_cause(&self, related_request: Option<u64>) -> Option<Cause> {
        let table = self.table.lock();
        let Some(id) = related_request else { return table.guess_cause() };
        if !table.pending.get(&id)?.is_call() {
            return None;
        }
        Some(Cause { call_id: id, is_certain: true })
    }

    /// Waits while every pending request is for a client that has too many answers still to read. Reading on would only
    /// pile up more. The calls' clocks stand still meanwhile.
    pub async fn wait_for_slow_clients(&self) {
        loop {
            let _pauses: Vec<_> = {
                let table = self.table.lock();
                if !table.are_all_clients_behind() {
                    return;
                }
                table.pending.values().filter_map(|request| request.context.as_ref()?.pause()).collect()
            };
            tokio::time::sleep(BACKLOG_POLL).await;
        }
    }
}

impl Table {
    fn call_ids(&self) -> Vec<u64> {
        self.pending.iter().filter(|(_, request)| request.is_call()).map(|(&id, _)| id).collect()
    }

    /// Whether some request waits for an answer, and each that does is for a client that is behind.
    fn are_all_clients_behind(&self) -> bool {
        let mut awaited = self.pending.values().filter(|request| !request.is_subscription).peekable();
        awaited.peek().is_some() && awaited.all(PendingRequest::is_client_behind)
    }

    /// Nothing says which call a message is about unless it comes on a request's stream. A guess is safe only while
    /// one client has all the calls. The guess is then the newest call that carries no question yet.
    fn guess_cause(&self) -> Option<Cause> {
        let call_ids = self.call_ids();
        let newest = *call_ids.last()?;
        let call_id = call_ids.iter().copied().rfind(|&id| !self.carries_question(id)).unwrap_or(newest);
        let client = self.pending.get(&call_id)?.client?;
        if self.has_calls_of_other_than(client) {
            return None;
        }
        Some(Cause { call_id, is_certain: call_ids.len() == 1 })
    }

    fn carries_question(&self, call_id: u64) -> bool {
        self.questions.values().any(|question| question.call_id == call_id)
    }

    /// Whether the server may be running a call for any client but `client`.
    fn has_calls_of_other_than(&self, client: u64) -> bool {
        self.pending.values().any(|request| request.is_call() && request.client != Some(client))
            || self.abandoned.values().any(|call| call.may_still_run() && call.client != client)
    }
}

impl PendingRequest {
    fn is_call(&self) -> bool {
        self.client.is_some()
    }

    fn is_client_behind(&self) -> bool {
        self.context.as_ref().is_some_and(CallContext::is_client_behind)
    }
}

impl AbandonedCall {
    fn may_still_run(&self) -> bool {
        self.abandoned_at.elapsed() < ABANDONED_CALL_LINGERS
    }
}

fn client_identity(context: &CallContext) -> u64 {
    context.peer().map_or(NO_PEER, Peer::identity)
}
