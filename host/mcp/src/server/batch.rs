//! The answers to a JSON-RPC batch, which all have to be held until the last is ready.

use futures_util::future::join_all;
use serde_json::Value;
use toolcrib_core::{Backlog, Unsent};

use super::MAX_UNREAD_ANSWERS;
use super::session::{Answer, Answering};
use crate::wire::{RpcError, salvage};

/// Waits for all of `parts`, and gives their answers as one array. There is none if no part has an answer.
///
/// Meanwhile the answers count in `held`, with those of the caller's other batches. They cannot count among its unread
/// answers: those keep calls from starting, and the batch would wait for itself.
pub(super) async fn join(parts: Vec<Answering>, held: Backlog) -> Option<Answer> {
    let finished = join_all(parts.into_iter().map(|part| hold(part, &held))).await;
    let answers: Vec<&[u8]> = finished.iter().flatten().map(|(answer, _)| answer.bytes.as_slice()).collect();
    if answers.is_empty() {
        return None;
    }
    let bytes = [b"[", answers.join(&b',').as_slice(), b"]"].concat();
    Some(Answer { bytes, error: None })
}

/// An answer of up to this many bytes is always kept, so that one large batch costs the caller's others nothing.
const SMALL_ANSWER: usize = 16 << 10;

async fn hold(part: Answering, held: &Backlog) -> Option<(Answer, Unsent)> {
    let mut answer = part.await?;
    if answer.bytes.len() > SMALL_ANSWER && held.is_full() {
        answer = no_room(&salvage::id(&answer.bytes));
    }
    let counted = held.add(answer.bytes.len());
    Some((answer, counted))
}

fn no_room(id: &Value) -> Answer {
    let why = format!(
        "this request was carried out, but its answer is left out, since the answers of batches may take {} MiB; \
         send requests with large answers one by one",
        MAX_UNREAD_ANSWERS >> 20
    );
    Answer::new(id, &Err(RpcError::invalid_request(why)))
}
