//! Answers the requests that run something: `tools/call`, `resources/read`, `prompts/get` and `completion/complete`.
//!
//! From 2026-07-28 such a request may end in an `input_required` result, which holds questions and a `requestState`.
//! The client then retries the request with that state and its answers.

use serde_json::{Value, json};
use toolcrib_core::json::{fields, text};
use toolcrib_core::{CancellationToken, InputResponses, Inquiry, JsonObject, Peer, Refusal, Subject};

use super::answer::Outcome;
use super::params::required_string;
use super::parked_calls::RequestFingerprint;
use super::requester::Requester;
use super::results;
use super::running_call::{CallState, Operation, RunningCall};
use super::session::Session;
use super::shared::Server;
use crate::wire::RpcError;

/// Starts a `requestState` that is the service's own, and not the name of a parked call.
const SERVICE_STATE_PREFIX: &str = "s.";

/// Starts a call, or resumes one that was parked with a question, and runs it until it ends or asks again.
pub(super) async fn answer(
    server: &Server,
    session: &Session,
    method: &str,
    mut params: JsonObject,
    mut requester: Requester,
) -> Outcome {
    let mut retry = Retry::take_from(&mut params)?;
    let operation = parse_operation(method, params)?;
    requester.input_responses = retry.take_service_responses();

    let revision = requester.revision;
    let cancel = CancellationToken::new();
    let context = server.session_context(session, cancel.clone());
    // Hashing a request takes time, so it is done only for a call that may be parked or may have been.
    let can_be_parked = revision.is_stateless() && !requester.capabilities().is_empty();
    let fingerprint = if can_be_parked || retry.state.is_some() {
        Some(RequestFingerprint::new(context.caller(), &operation.canonical_bytes()))
    } else {
        None
    };

    let mut call = if let Some(state) = &retry.state
        && let Some(fingerprint) = &fingerprint
    {
        let call = server.parked_calls.take(state, fingerprint)?;
        call.resume(requester.channel.into_inner(), retry.answers);
        call
    } else {
        requester.questions.set_early_answers(retry.answers);
        RunningCall::start(server.service.clone(), operation, requester, context, cancel)
    };

    match call.advance().await {
        CallState::WaitingForInput(questions) => {
            let Some(fingerprint) = fingerprint else {
                // A call has no fingerprint only if its client cannot be asked in a result.
                return Ok(questions);
            };
            call.detach_from_request();
            let state = server.parked_calls.park(call, fingerprint);
            Ok(input_required(questions, &state))
        }
        CallState::Done(Err(Refusal::InputRequired { questions, state })) => {
            Ok(input_required(questions, &format!("{SERVICE_STATE_PREFIX}{state}")))
        }
        CallState::Done(result) => {
            // Whatever the call has left running is cancelled before its result is worked on.
            drop(call);
            results::call_outcome(method, result, revision)
        }
    }
}

fn input_required(questions: JsonObject, state: &str) -> JsonObject {
    fields(json!({"resultType": "input_required", "inputRequests": questions, "requestState": state}))
}

/// What a request carries to go on after `input_required`.
struct Retry {
    state: Option<String>,
    answers: JsonObject,
}

impl Retry {
    fn take_from(params: &mut JsonObject) -> Result<Self, RpcError> {
        let state = match params.swap_remove("requestState") {
            None | Some(Value::Null) => None,
            Some(Value::String(state)) => Some(state),
            Some(_) => return Err(RpcError::invalid_params("`requestState` has to be the string that was given out")),
        };
        let answers = match params.swap_remove("inputResponses") {
            None | Some(Value::Null) => JsonObject::new(),
            Some(Value::Object(answers)) if answers.values().all(Value::is_object) => answers,
            Some(_) => {
                let message = "`inputResponses` has to map each key of `inputRequests` to an object";
                return Err(RpcError::invalid_params(message));
            }
        };
        Ok(Self { state, answers })
    }

    /// Takes the state and the answers out, if they are meant for the service itself and not for a parked call.
    fn take_service_responses(&mut self) -> Option<InputResponses> {
        let state = self.state.as_ref()?.strip_prefix(SERVICE_STATE_PREFIX)?.to_owned();
        self.state = None;
        Some(InputResponses { state, answers: std::mem::take(&mut self.answers) })
    }
}

fn parse_operation(method: &str, mut params: JsonObject) -> Result<Operation, RpcError> {
    let subject = match method {
        "tools/call" => return parse_tool_call(params),
        "resources/read" => Subject::Resource(required_string(&params, "uri", method)?.into()),
        "prompts/get" => Subject::Prompt(required_string(&params, "name", method)?.into()),
        _ => take_completion_subject(&mut params)?,
    };
    params.retain(|key, _| matches!(key.as_str(), "arguments" | "argument" | "context"));
    let mut inquiry = Inquiry::new(subject, params);
    inquiry.is_completion = method == "completion/complete";
    Ok(Operation::Inquire(inquiry))
}

fn parse_tool_call(mut params: JsonObject) -> Result<Operation, RpcError> {
    let args = match params.swap_remove("arguments") {
        None | Some(Value::Null) => JsonObject::new(),
        Some(Value::Object(args)) => args,
        Some(_) => return Err(RpcError::invalid_params("the `arguments` of tools/call have to be an object")),
    };
    let name = required_string(&params, "name", "tools/call")?.to_owned();
    Ok(Operation::CallTool { name, args })
}

/// Takes out of `params` the resource or prompt whose argument is to be completed.
fn take_completion_subject(params: &mut JsonObject) -> Result<Subject, RpcError> {
    let reference = fields(params.swap_remove("ref").unwrap_or_default());
    if text(&reference, "type") == "ref/resource" {
        Ok(Subject::Resource(required_string(&reference, "uri", "its `ref`")?.into()))
    } else {
        Ok(Subject::Prompt(required_string(&reference, "name", "its `ref`")?.into()))
    }
}
