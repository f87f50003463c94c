//! The two kinds of event stream that a response's body can be: one for a session, and one for a single request.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, stream};
use toolcrib_core::Backlog;

use super::response::count_until_written;
use crate::server::answer::{Answer, PendingAnswer};
use crate::wire::{OutboxReceiver, sse};

/// How many bytes may wait on one stream before a call that reports progress has to wait too.
pub(super) const MAX_UNSENT: usize = 1 << 20;

pub(super) fn message_event(message: Vec<u8>) -> Bytes {
    sse::encode("message", &message)
}

/// Yields the messages of `drain` until `end` completes, and then those that are left in it. `guard` is dropped with
/// the stream.
pub(super) fn session_events<G: Send + 'static>(
    drain: OutboxReceiver,
    end: BoxFuture<'static, ()>,
    guard: G,
) -> impl Stream<Item = Bytes> + Send {
    let state = SessionEvents { drain, end: Some(end), _guard: guard };
    stream::unfold(state, next_session_event)
}

struct SessionEvents<G> {
    drain: OutboxReceiver,
    /// The future is gone once it has completed.
    end: Option<BoxFuture<'static, ()>>,
    _guard: G,
}

async fn next_session_event<G>(mut state: SessionEvents<G>) -> Option<(Bytes, SessionEvents<G>)> {
    if let Some(end) = &mut state.end {
        let message = tokio::select! {
            biased;
            () = end => None,
            Some(message) = state.drain.next() => Some(message),
        };
        if let Some(message) = message {
            return Some((message_event(message), state));
        }
        state.end = None;
    }
    let message = state.drain.try_next()?;
    Some((message_event(message), state))
}

/// Yields the messages of `drain` while a request runs, and then its answer, which counts in `backlog` until it is
/// written. Polling the stream is what runs the request.
pub(super) fn request_events(
    pending: PendingAnswer,
    drain: OutboxReceiver,
    backlog: Backlog,
) -> impl Stream<Item = Bytes> + Send {
    stream::unfold(Some(RequestEvents { pending, drain, backlog }), next_request_event)
}

struct RequestEvents {
    pending: PendingAnswer,
    drain: OutboxReceiver,
    backlog: Backlog,
}

/// There is no state once the answer has been yielded.
async fn next_request_event(state: Option<RequestEvents>) -> Option<(Bytes, Option<RequestEvents>)> {
    let mut state = state?;
    tokio::select! {
        biased;
        Some(message) = state.drain.next() => Some((message_event(message), Some(state))),
        answer = &mut state.pending => Some((final_events(state.drain, answer, &state.backlog), None)),
    }
}

/// Encodes the end of a request's stream: the messages that still wait in `drain`, and then the answer. The bytes count
/// in `backlog` until they are written.
pub(super) fn final_events(mut drain: OutboxReceiver, answer: Option<Answer>, backlog: &Backlog) -> Bytes {
    let mut events = Vec::new();
    while let Some(message) = drain.try_next() {
        events.push(message_event(message));
    }
    if let Some(answer) = answer {
        events.push(message_event(answer.bytes));
    }
    // Most often the answer is the only event, and need not be copied.
    let bytes = if events.len() == 1 { events.swap_remove(0) } else { Bytes::from(events.concat()) };
    count_until_written(bytes, backlog)
}
