//! Takes in what a client sends: requests, notifications, responses, and batches of these.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::json::field;

use super::answer::{Answer, PendingAnswer, immediate_answer};
use super::session::{MAX_REQUESTS, Session};
use super::shared::Server;
use super::{batch, handshake, methods};
use crate::wire::{Message, Outbox, Revision, RpcError, repair};

/// The most messages in a batch, whose answers all have to be held until the last is ready.
const MAX_BATCH: usize = 100;

/// A message that could not be read, and what to answer it with.
pub(super) struct UnreadableMessage {
    /// The ID is null if none could be found.
    pub id: Value,
    pub error: RpcError,
}

/// Parses the JSON of a message or a batch.
///
/// A response to one of the server's questions is never refused, since the client would take an error under that ID for
/// the answer to one of its own requests. Such a response is repaired if that changes no value. Otherwise it is
/// replaced by an error response, which fails the question.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, UnreadableMessage> {
    let error = match Message::parse_json(bytes) {
        Ok(json) => return Ok(json),
        Err(error) => error,
    };
    let id = repair::id(bytes.trim_ascii());
    if id.is_null() || !looks_like_response(bytes) {
        return Err(UnreadableMessage { id, error });
    }
    let repaired = repair::repair_json(bytes);
    match Message::parse_json(repaired.text.as_bytes()) {
        Ok(response) if !repaired.has_lost_values => Ok(response),
        _ => Ok(json!({"jsonrpc": "2.0", "id": id, "error": error})),
    }
}

fn looks_like_response(bytes: &[u8]) -> bool {
    let contains = |key: &[u8]| memchr::memmem::find(bytes, key).is_some();
    !contains(br#""method""#) && contains(br#""result""#)
}

/// Takes a message or a batch, and returns its answer if it needs one.
///
/// Whatever depends on the order of messages is done before this function returns, and the future does the rest. What
/// the server says to the client meanwhile goes to `outbox`.
pub(super) fn accept(
    server: &Arc<Server>,
    session: &Arc<Session>,
    json: Value,
    outbox: Option<&Outbox>,
) -> Option<PendingAnswer> {
    match json {
        Value::Array(messages) => accept_batch(server, session, messages, outbox),
        message => accept_message(server, session, message, outbox),
    }
}

fn accept_batch(
    server: &Arc<Server>,
    session: &Arc<Session>,
    messages: Vec<Value>,
    outbox: Option<&Outbox>,
) -> Option<PendingAnswer> {
    let allows_batches = session.handshake.get().is_some_and(|handshake| handshake.revision <= Revision::V2025_03_26);
    if !allows_batches || messages.is_empty() || messages.len() > MAX_BATCH {
        let error = RpcError::invalid_request(format!(
            "a batch has 1 to {MAX_BATCH} messages, and comes after a handshake for 2025-03-26 or earlier; \
             send them one by one"
        ));
        return Some(immediate_answer(&Value::Null, Err(error)));
    }

    let mut answers = Vec::new();
    for message in messages {
        if let Some(answer) = accept_message(server, session, message, outbox) {
            answers.push(answer);
        }
    }
    if answers.is_empty() {
        return None;
    }
    let held = server.held_by_batches.get(&session.access.identity.caller);
    Some(batch::join_answers(answers, held).boxed())
}

fn accept_message(
    server: &Arc<Server>,
    session: &Arc<Session>,
    json: Value,
    outbox: Option<&Outbox>,
) -> Option<PendingAnswer> {
    match Message::new(json) {
        Err(id) => Some(immediate_answer(&id, Err(not_a_message()))),
        Ok(Message::Request { id, method, params }) if method == "initialize" => {
            Some(immediate_answer(&id, handshake::initialize(server, session, &params)))
        }
        Ok(Message::Request { id, method, params }) => {
            Some(begin_request(server, session, id, method, params, outbox.cloned()))
        }
        Ok(Message::Notification { method, params }) => {
            if method == "notifications/cancelled" {
                session.cancel_requests(field(&params, "requestId"));
            }
            None
        }
        Ok(Message::Response { id, outcome }) => {
            session.answer_question(&id, outcome);
            None
        }
    }
}

/// Registers a request at once, so that a cancellation which follows it finds it, and returns the work of answering it.
fn begin_request(
    server: &Arc<Server>,
    session: &Arc<Session>,
    id: Value,
    method: String,
    params: JsonObject,
    outbox: Option<Outbox>,
) -> PendingAnswer {
    let Some(request) = session.register_request(&id) else {
        let outcome = methods::refuse_over_limit(server, session, &method, params, MAX_REQUESTS);
        return immediate_answer(&id, outcome);
    };
    let server = server.clone();
    Box::pin(async move {
        let answering = methods::answer(&server, &request.session, &id, &method, params, outbox);
        let outcome = request.cancel.run_until_cancelled(answering).await?;
        Some(Answer::new(&id, &outcome))
    })
}

fn not_a_message() -> RpcError {
    RpcError::invalid_request(
        r#"not a JSON-RPC 2.0 message: it needs "jsonrpc": "2.0", a method, params that are an object, and an id that is a string or a number"#,
    )
}
