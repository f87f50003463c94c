//! The answers to a JSON-RPC batch, which all have to be held until the last is ready.

use futures_util::future::join_all;
use serde_json::Value;
use toolcrib_core::{Backlog, Unsent};

use super::answer::{Answer, PendingAnswer};
use super::shared::MAX_UNREAD_ANSWERS;
use crate::wire::{RpcError, repair};

const MIB: usize = 1 << 20;
/// An answer of up to this many bytes is always kept, so that one large batch costs the caller's others nothing.
const SMALL_ANSWER: usize = 16 << 10;

/// An answer that waits for the rest of its batch.
struct HeldAnswer {
    bytes: Vec<u8>,
    /// Counts the answer among those that its caller's batches hold.
    _counted: Unsent,
}

/// Waits for all of `pending`, and returns the answers as one array, or `None` if every request was cancelled.
///
/// Meanwhile the answers count in `held`, with those of the caller's other batches. They cannot count among its unread
/// answers: those keep calls from starting, and the batch would wait for itself.
pub(super) async fn join_answers(pending: Vec<PendingAnswer>, held: Backlog) -> Option<Answer> {
    let finished = join_all(pending.into_iter().map(|answer| hold_answer(answer, &held))).await;
    let answers: Vec<&[u8]> = finished.iter().flatten().map(|answer| answer.bytes.as_slice()).collect();
    if answers.is_empty() {
        return None;
    }
    let bytes = [b"[", answers.join(&b',').as_slice(), b"]"].concat();
    Some(Answer { bytes, error_code: None })
}

async fn hold_answer(pending: PendingAnswer, held: &Backlog) -> Option<HeldAnswer> {
    let mut answer = pending.await?;
    if answer.bytes.len() > SMALL_ANSWER && held.is_full() {
        answer = answer_left_out(&repair::id(&answer.bytes));
    }
    let counted = held.add(answer.bytes.len());
    Some(HeldAnswer { bytes: answer.bytes, _counted: counted })
}

/// The error that takes the place of an answer for which there is no room.
fn answer_left_out(id: &Value) -> Answer {
    let message = format!(
        "this request was carried out, but its answer is left out, since the answers of batches may take {} MiB; \
         send requests with large answers one by one",
        MAX_UNREAD_ANSWERS / MIB
    );
    Answer::new(id, &Err(RpcError::invalid_request(message)))
}
