//! The encoded answer to a client's message.

use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use serde_json::Value;
use toolcrib_core::JsonObject;

use crate::wire::{RpcError, encode};

/// The `result` or the `error` of a JSON-RPC response.
pub(super) type Outcome = Result<JsonObject, RpcError>;

/// The answer to one message or batch.
pub(super) struct Answer {
    pub bytes: Vec<u8>,
    /// The error's code, if the answer is a single error.
    pub error_code: Option<i64>,
}

impl Answer {
    pub fn new(id: &Value, outcome: &Outcome) -> Self {
        let error_code = match outcome {
            Ok(_) => None,
            Err(error) => Some(error.code),
        };
        Self { bytes: encode::response(id, outcome), error_code }
    }
}

/// The work of answering a message. The future gives `None` if the request was cancelled, since no answer is then owed.
pub(super) type PendingAnswer = BoxFuture<'static, Option<Answer>>;

/// Wraps an answer that is known already.
pub(super) fn immediate_answer(id: &Value, outcome: Outcome) -> PendingAnswer {
    future::ready(Some(Answer::new(id, &outcome))).boxed()
}
