//! One connection: requests over a transport, in the revision that the handshake found.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;
use toolcrib_core::JsonObject;
use toolcrib_core::json::field;

use super::inbox::{Inbox, Question, RequestEvent};
use super::options::ClientOptions;
use super::questions::OpenQuestion;
use super::request::Request;
use super::request_error::RequestError;
use super::transport::{ClientTransport, OutgoingMessage};
use crate::Revision;
use crate::wire::{OutboxReceiver, encode};

/// How long a notification, or an answer to the server, may take to be sent.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// How many questions the server may have open about one call.
const MAX_OPEN_QUESTIONS: usize = 32;

/// What the handshake found.
#[derive(Debug, Clone)]
pub(super) struct Negotiated {
    pub revision: Revision,
    pub server_capabilities: JsonObject,
    /// The server's name and version.
    pub server_name: Option<String>,
}

pub(super) struct Connection {
    pub inbox: Arc<Inbox>,
    pub transport: Arc<dyn ClientTransport>,
    /// Set when the handshake has succeeded.
    pub negotiated: OnceLock<Negotiated>,
}

impl Connection {
    /// `drain` is the other end of the inbox's outbox. A task sends what comes out of it until the connection retires.
    pub fn new(inbox: Arc<Inbox>, transport: Arc<dyn ClientTransport>, drain: OutboxReceiver) -> Arc<Self> {
        let connection = Arc::new(Self { inbox, transport, negotiated: OnceLock::new() });
        let retired = connection.inbox.retired.clone();
        tokio::spawn(retired.run_until_cancelled_owned(connection.clone().send_queued_messages(drain)));
        connection
    }

    pub fn options(&self) -> &ClientOptions {
        &self.inbox.options
    }

    pub fn revision(&self) -> Option<Revision> {
        self.negotiated.get().map(|negotiated| negotiated.revision)
    }

    /// Whether the negotiated revision is one without sessions.
    pub fn is_stateless(&self) -> bool {
        self.revision().is_some_and(Revision::is_stateless)
    }

    /// What the server has declared under the capability `name`, or null.
    pub fn capability(&self, name: &str) -> &Value {
        match self.negotiated.get() {
            Some(negotiated) => field(&negotiated.server_capabilities, name),
            None => &Value::Null,
        }
    }

    /// Sends a message that has no answer.
    pub async fn send_one_way(&self, body: Vec<u8>) -> Result<(), RequestError> {
        let message = OutgoingMessage { body, revision: self.revision(), ..OutgoingMessage::default() };
        match timeout(SEND_TIMEOUT, self.transport.send(message)).await {
            Ok(sent) => sent,
            Err(_) => Err(RequestError::NoAnswer("takes no messages".into())),
        }
    }

    /// Sends `request` once, and passes on its progress, logs and questions until the answer comes. Dropping the
    /// future tells the server to stop.
    pub async fn request(&self, request: &Request<'_>) -> Result<JsonObject, RequestError> {
        if self.inbox.retired.is_cancelled() {
            return Err(RequestError::ConnectionRetired);
        }
        let (id, mut events) = self.inbox.register_request(request.method, request.context);
        let _cancel_on_drop = CancelOnDrop { connection: self, id };
        let mut sending = pin!(self.transport.send(request.to_message(id, self.revision())).fuse());
        let mut open_questions = FuturesUnordered::new();
        let mut may_ask_for_other_calls = false;
        loop {
            let event = tokio::select! {
                biased;
                Some(event) = events.recv() => event,
                Err(error) = &mut sending => {
                    // The error goes through the inbox, so that events which came before it are seen first.
                    self.inbox.requests.answer(id, Err(error));
                    continue;
                }
                Some(_) = open_questions.next() => continue,
                () = self.inbox.closed.cancelled() => {
                    return Err(RequestError::NoAnswer(self.inbox.failure().unwrap_or("was disconnected").into()));
                }
            };
            match event {
                RequestEvent::Answer(answer) => {
                    // A question may be about another call of this client, which still needs its answer.
                    if may_ask_for_other_calls {
                        while open_questions.next().await.is_some() {}
                    }
                    return answer;
                }
                RequestEvent::Progress(progress) => {
                    if let Some(context) = request.context {
                        context.renew_timeout();
                        context.report(progress).await;
                    }
                }
                RequestEvent::Log(message) => {
                    if let Some(peer) = request.peer() {
                        peer.log(message);
                    }
                }
                RequestEvent::Question(Question { id: question_id, method, params, is_call_certain, withdrawn }) => {
                    may_ask_for_other_calls |= !is_call_certain;
                    // A question that is not relayed is dropped, which refuses it.
                    let question = OpenQuestion::new(&self.inbox, question_id, withdrawn.clone());
                    if let Some(context) = request.context
                        && open_questions.len() < MAX_OPEN_QUESTIONS
                    {
                        let revision = self.revision().unwrap_or(Revision::NEWEST);
                        let relaying = question.relay(method, params, context, revision);
                        open_questions.push(withdrawn.run_until_cancelled_owned(relaying));
                    }
                }
                RequestEvent::Acknowledged => {
                    if let Some(acknowledged) = &request.acknowledged {
                        acknowledged.cancel();
                    }
                }
            }
        }
    }

    /// Ends the connection, and waits until a child has gone.
    pub async fn close(&self) {
        self.inbox.closed.cancel();
        self.transport.close().await;
    }

    async fn send_queued_messages(self: Arc<Self>, mut drain: OutboxReceiver) {
        while let Some(body) = drain.next().await {
            let _ = self.send_one_way(body).await;
        }
    }

    /// Whether the server has to be sent a notification to learn that a request was given up.
    fn cancels_by_notification(&self) -> bool {
        // A handshake is never cancelled.
        let Some(revision) = self.revision() else { return false };
        let closing_the_stream_cancels = revision.is_stateless() && self.transport.has_request_streams();
        !closing_the_stream_cancels
    }
}

/// Cancels a request that is dropped before its answer.
struct CancelOnDrop<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let inbox = &self.connection.inbox;
        let needs_notification = self.connection.cancels_by_notification();
        let was_unanswered = inbox.requests.abandon(self.id);
        if was_unanswered && needs_notification {
            let params = json!({"requestId": self.id, "reason": "the caller gave up, or its time ran out"});
            inbox.outbox.offer(encode::notification("notifications/cancelled", &params));
        }
    }
}
