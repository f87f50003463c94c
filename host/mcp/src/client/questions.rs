//! Putting a server's questions (elicitation, sampling and roots) to the client behind a call.

use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{CallContext, CancellationToken, JsonObject, RawFailure, ToolError};

use super::inbox::Inbox;
use crate::Revision;
use crate::wire::{RpcError, bridge, random_id};

/// How many random characters set the key of a relayed question apart from others.
const KEY_SUFFIX_LENGTH: usize = 8;

/// Puts questions to the client behind a call, and stops the call's clock meanwhile.
pub(super) async fn ask_client(questions: JsonObject, context: &CallContext) -> Result<JsonObject, ToolError> {
    let Some(peer) = context.peer() else {
        return Err(ToolError::failed("the tool has a question, and this call has no client to ask"));
    };
    let _pause = context.pause();
    peer.ask(questions).await
}

/// A request from the server that is owed an answer. If this is dropped first, the server gets an error, unless it has
/// withdrawn the question.
pub(super) struct OpenQuestion<'a> {
    inbox: &'a Inbox,
    id: Value,
    withdrawn: CancellationToken,
    is_answered: bool,
}

impl<'a> OpenQuestion<'a> {
    pub fn new(inbox: &'a Inbox, id: Value, withdrawn: CancellationToken) -> Self {
        Self { inbox, id, withdrawn, is_answered: false }
    }

    /// Asks the client behind `context`, and sends what comes of it to the server, which speaks `revision`.
    pub async fn relay(mut self, method: String, params: JsonObject, context: &CallContext, revision: Revision) {
        let key = format!("question-{}", &random_id()[..KEY_SUFFIX_LENGTH]);
        let questions = fields(json!({&key: {"method": method, "params": params}}));
        let outcome = match ask_client(questions, context).await {
            Ok(mut answers) => {
                let mut answer = fields(answers.swap_remove(&key).unwrap_or_default());
                if method == "sampling/createMessage" {
                    bridge::fit_sampling_message(&mut answer, revision);
                }
                Ok(answer)
            }
            Err(error) => Err(to_rpc_error(error)),
        };
        self.is_answered = true;
        self.inbox.reply(&self.id, outcome);
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.is_answered || self.withdrawn.is_cancelled() {
            return;
        }
        let error = RpcError::new(RpcError::INTERNAL, "the call has ended, or has too many questions open");
        self.inbox.reply(&self.id, Err(error));
    }
}

/// The client's own error is passed on. A client that lacks the capability, or cannot be asked, lacks the method.
fn to_rpc_error(error: ToolError) -> RpcError {
    match error.raw_failure.map(|boxed| *boxed) {
        Some(RawFailure::Error(client_error)) if client_error["code"] != RpcError::MISSING_CAPABILITY => {
            RpcError::from_json(client_error)
        }
        _ => RpcError::new(RpcError::NO_SUCH_METHOD, error.message),
    }
}
