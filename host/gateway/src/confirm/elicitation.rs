//! Putting a question to the client's user, as an MCP elicitation.
//!
//! MCP has two ways. Up to 2025-11-25 the server asks *by request*: it sends a request of its own while the client's
//! stays open. From 2026-07-28 it asks *by result*: it ends the client's request with `input_required`, and the client
//! repeats that request with the answer.

use serde_json::json;
use toolcrib_core::json::{field, fields};
use toolcrib_core::{AskMode, CallContext, JsonObject, Question, Refusal, Result, ToolError};

use super::settings::{Answerer, Confirmation};

/// The key of the question in an `input_required` result, and of its answer in the repeated request.
const QUESTION_KEY: &str = "confirm";

/// What the client's user said.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Yes,
    No,
}

/// How the client is asked. There is no way if only an operator may answer, or the client cannot ask its user.
pub(super) fn ask_mode(settings: &Confirmation, context: &CallContext) -> Option<AskMode> {
    match settings.by {
        Answerer::Client => context.peer()?.elicitation_mode(),
        Answerer::Operator => None,
    }
}

/// Asks the client's user, and waits with the calling script's time limit paused. There is no answer if the client may not or
/// cannot be asked, fails, or takes too long.
///
/// This also works for a client that is asked by result: the transport then holds the call in memory until the client
/// repeats its request. That is the only way for a run that cannot be replayed.
pub(super) async fn ask_and_wait(
    question: &Question,
    settings: &Confirmation,
    context: &CallContext,
) -> Option<Answer> {
    let (Some(_), Some(client)) = (ask_mode(settings, context), context.peer()) else {
        return None;
    };
    let _paused = context.pause();
    // A repeated request may carry answers under any keys. With a random key, none that was sent earlier fits this question.
    let key = format!("confirm-{}", random_id().ok()?);
    match tokio::time::timeout(settings.expires, client.ask(elicitation(&key, question))).await {
        Ok(Ok(answers)) => read_answer(&answers, &key),
        Ok(Err(_)) | Err(_) => None,
    }
}

/// The `input_required` result that asks `question`. The client sends `approval_id` back as its `requestState`.
pub(super) fn ask_by_result(question: &Question, approval_id: &str) -> Refusal {
    Refusal::InputRequired { questions: elicitation(QUESTION_KEY, question), state: approval_id.into() }
}

/// The answer about that approval which came with this request, if the client is allowed to give one.
pub(super) fn answer_in_request(approval_id: &str, settings: &Confirmation, context: &CallContext) -> Option<Answer> {
    let may_client_answer = ask_mode(settings, context).is_some();
    let responses = context.peer()?.input_responses()?;
    if !may_client_answer || responses.state != approval_id {
        return None;
    }
    read_answer(&responses.answers, QUESTION_KEY)
}

/// One `elicitation/create` under `key`. Its form has no fields, so the user only accepts or declines.
fn elicitation(key: &str, question: &Question) -> JsonObject {
    let message = format!("Allow this call?\n{}", question.show());
    let params = json!({"message": message, "requestedSchema": {"type": "object", "properties": {}}});
    fields(json!({key: {"method": "elicitation/create", "params": params}}))
}

fn read_answer(answers: &JsonObject, key: &str) -> Option<Answer> {
    match field(answers, key)["action"].as_str()? {
        "accept" => Some(Answer::Yes),
        _ => Some(Answer::No),
    }
}

/// 128 random bits, in hexadecimal.
pub(super) fn random_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(ToolError::internal)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
