//! The client as one of its requests shows it: its revision, what it can do, and the way back to it.

use std::fmt;
use std::sync::{Arc, Weak};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use toolcrib_core::json::{field, fields};
use toolcrib_core::text::clip;
use toolcrib_core::{AskMode, InputResponses, JsonObject, LogLevel, Peer, RawFailure, Result, ToolError, async_trait};

use super::logging::{parse_log_level, send_log_message};
use super::params::{MAX_QUOTED_NAME, question_capabilities, stateless_revision};
use super::questions::{ANSWER_TIMEOUT, OpenQuestions};
use super::session::Session;
use crate::wire::{Outbox, Revision, RpcError, bridge, encode, meta};

/// The most bytes in each part of a trace context, as W3C allows for the largest.
const MAX_TRACE_PART: usize = 8192;

/// The [`Peer`] through which a call reaches the client that made it.
pub(super) struct Requester {
    pub revision: Revision,
    /// The questions that have to go out in a result, and not as requests.
    pub questions: OpenQuestions,
    /// The channel is replaced when a later request resumes this request's call.
    pub channel: Mutex<ReplyChannel>,
    pub input_responses: Option<InputResponses>,
    session: Weak<Session>,
    session_number: u64,
    capabilities: Arc<JsonObject>,
    trace: JsonObject,
}

/// The way to the client while one request is open, and what that request has asked to be sent.
#[derive(Default)]
pub(super) struct ReplyChannel {
    pub outbox: Option<Outbox>,
    progress_token: Option<Value>,
    log_level: Option<LogLevel>,
    capabilities: Arc<JsonObject>,
}

/// Where a call's progress goes, and under which token.
pub(super) struct ProgressTarget {
    pub outbox: Outbox,
    pub token: Value,
}

/// What a client has said about itself.
struct ClientSettings {
    revision: Revision,
    capabilities: Arc<JsonObject>,
    /// Without a level, the client is sent no log messages.
    log_level: Option<LogLevel>,
}

impl ClientSettings {
    /// A request either states these in its `_meta`, or comes after a handshake.
    fn for_request(request_meta: &JsonObject, session: &Session) -> Result<Self, RpcError> {
        if let Some(revision) = stateless_revision(request_meta)? {
            let declared = field(request_meta, meta::CAPABILITIES);
            if !declared.is_object() {
                return Err(RpcError::invalid_params(format!("`_meta` lacks `{}`", meta::CAPABILITIES)));
            }
            let log_level = request_meta.get(meta::LOG_LEVEL).map(parse_log_level).transpose()?;
            return Ok(Self { revision, capabilities: question_capabilities(declared), log_level });
        }
        let Some(handshake) = session.handshake.get() else {
            let message = format!("send `initialize` first, or put `{}` in `_meta`", meta::REVISION);
            return Err(RpcError::invalid_params(message));
        };
        Ok(Self {
            revision: handshake.revision,
            capabilities: handshake.capabilities.clone(),
            log_level: Some(session.log_level()),
        })
    }
}

impl Requester {
    /// Takes `_meta` out of `params`, and reads it.
    pub fn new(session: &Arc<Session>, params: &mut JsonObject, outbox: Option<Outbox>) -> Result<Self, RpcError> {
        let mut request_meta = fields(params.swap_remove("_meta").unwrap_or_default());
        let ClientSettings { revision, capabilities, log_level } = ClientSettings::for_request(&request_meta, session)?;
        let progress_token =
            request_meta.swap_remove(meta::PROGRESS_TOKEN).filter(|token| token.is_string() || token.is_number());
        let channel = ReplyChannel { outbox, progress_token, log_level, capabilities: capabilities.clone() };
        Ok(Self {
            revision,
            questions: OpenQuestions::default(),
            channel: Mutex::new(channel),
            input_responses: None,
            session: Arc::downgrade(session),
            session_number: session.number,
            capabilities,
            trace: trace_context(request_meta),
        })
    }

    /// Returns where progress goes, if the client wants it and it can be delivered.
    pub fn progress_target(&self) -> Option<ProgressTarget> {
        let channel = self.channel.lock();
        let token = channel.progress_token.clone()?;
        let outbox = channel.outbox.clone()?;
        Some(ProgressTarget { outbox, token })
    }

    /// Fits a call's failure to what this client can do.
    ///
    /// An upstream with sessions is told that the client can do everything. So its demand that the user visit a URL is
    /// passed on only to a client that takes URLs. And where it has failed because the client could not be asked a
    /// question, the client is told which capability it lacked.
    pub fn fit_error(&self, mut error: ToolError) -> ToolError {
        if requires_url_elicitation(&error) && !self.supports_url_elicitation_error() {
            error.raw_failure = None;
        }
        if self.revision.is_stateless()
            && let Some(missing_capability) = self.questions.missing_capability()
            && is_caused_by(&error, &missing_capability)
        {
            return error.with_raw_failure(RawFailure::Error(missing_capability.to_json()));
        }
        error
    }

    fn supports_url_elicitation_error(&self) -> bool {
        self.revision == Revision::V2025_11_25 && field(&self.capabilities, "elicitation")["url"].is_object()
    }

    /// Fits `question` to the client's revision, or fails if `capabilities` do not allow the question.
    fn fit_question(&self, question: &mut Value, capabilities: &JsonObject) -> Result<()> {
        let method = question["method"].as_str().unwrap_or_default().to_owned();
        let mut params = fields(question.get_mut("params").map(Value::take).unwrap_or_default());
        if let Err(required) = bridge::fit_question(&method, &mut params, self.revision, capabilities) {
            let method = clip(&method, MAX_QUOTED_NAME);
            let message = format!("the tool asks for `{method}`, which this client does not support");
            let error = RpcError::new(RpcError::MISSING_CAPABILITY, &message)
                .with_data(json!({"requiredCapabilities": required}));
            self.questions.set_missing_capability(error.clone());
            return Err(ToolError::failed(message).with_raw_failure(RawFailure::Error(error.to_json())));
        }
        *question = json!({"method": method, "params": params});
        Ok(())
    }

    /// Sends `question` to the client as a request. Returns the answer, with the `key` that it belongs under.
    async fn ask_and_wait(&self, key: String, question: Value) -> Result<(String, Value)> {
        let session = self.session.upgrade().ok_or_else(no_open_stream)?;
        let outbox = self.channel.lock().outbox.clone().ok_or_else(no_open_stream)?;
        let (sender, response) = oneshot::channel();
        let id = session.register_question(sender);
        let _cancel_if_unanswered = CancelQuestionOnDrop { session: &session, outbox: &outbox, id };

        let request = encode::request(id, question["method"].as_str().unwrap_or_default(), &question["params"]);
        if !outbox.send(request).await {
            return Err(no_open_stream());
        }
        let Ok(Ok(outcome)) = tokio::time::timeout(ANSWER_TIMEOUT, response).await else {
            let message = format!("the client left, or did not answer the tool's question within {ANSWER_TIMEOUT:?}");
            return Err(ToolError::failed(message));
        };
        match outcome {
            Ok(answer) => Ok((key, answer.into())),
            Err(error) => {
                let message = format!("the client did not answer the tool's question: {}", error.message);
                Err(ToolError::failed(message).with_raw_failure(RawFailure::Error(error.to_json())))
            }
        }
    }
}

/// Keeps of a request's `_meta` only the parts of its trace context.
fn trace_context(mut request_meta: JsonObject) -> JsonObject {
    request_meta.retain(|key, value| {
        meta::TRACE.contains(&key.as_str()) && value.as_str().is_some_and(|part| part.len() <= MAX_TRACE_PART)
    });
    request_meta
}

fn requires_url_elicitation(error: &ToolError) -> bool {
    match error.raw_failure.as_deref() {
        Some(RawFailure::Error(original)) => original["code"] == RpcError::URL_ELICITATION_REQUIRED,
        _ => false,
    }
}

/// Whether `failure` came of the error that an upstream got for its question. An upstream makes a new error of its own,
/// so the only sign of that cause is that the new message quotes the old one.
fn is_caused_by(failure: &ToolError, question_error: &RpcError) -> bool {
    failure.message.contains(&question_error.message)
}

fn no_open_stream() -> ToolError {
    ToolError::failed("the client cannot be asked, since no stream to it is open")
}

#[async_trait]
impl Peer for Requester {
    fn identity(&self) -> u64 {
        self.session_number
    }

    fn trace(&self) -> &JsonObject {
        &self.trace
    }

    fn capabilities(&self) -> &JsonObject {
        &self.capabilities
    }

    fn elicitation_mode(&self) -> Option<AskMode> {
        let mut empty_form = JsonObject::new();
        let supports_forms =
            bridge::fit_question("elicitation/create", &mut empty_form, self.revision, &self.capabilities).is_ok();
        if !supports_forms {
            return None;
        }
        if self.revision.is_stateless() {
            return Some(AskMode::ByResult);
        }
        let has_open_stream = self.channel.lock().outbox.is_some();
        if has_open_stream { Some(AskMode::ByRequest) } else { None }
    }

    fn input_responses(&self) -> Option<&InputResponses> {
        self.input_responses.as_ref()
    }

    async fn ask(&self, mut questions: JsonObject) -> Result<JsonObject> {
        let capabilities = self.channel.lock().capabilities.clone();
        for question in questions.values_mut() {
            self.fit_question(question, &capabilities)?;
        }
        if self.revision.is_stateless() {
            return self.questions.ask(questions).await;
        }
        let answers =
            try_join_all(questions.into_iter().map(|(key, question)| self.ask_and_wait(key, question))).await?;
        Ok(JsonObject::from_iter(answers))
    }

    fn log_level(&self) -> Option<LogLevel> {
        self.channel.lock().log_level
    }

    fn log(&self, message: JsonObject) {
        let channel = self.channel.lock();
        if let Some(outbox) = &channel.outbox
            && let Some(lowest_level) = channel.log_level
        {
            send_log_message(outbox, lowest_level, message);
        }
    }
}

impl fmt::Debug for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "client {} on {}", self.session_number, self.revision)
    }
}

/// Tells the client that a question is cancelled, if this guard is dropped before the answer has come.
struct CancelQuestionOnDrop<'a> {
    session: &'a Session,
    outbox: &'a Outbox,
    id: u64,
}

impl Drop for CancelQuestionOnDrop<'_> {
    fn drop(&mut self) {
        let was_unanswered = self.session.state.lock().questions.remove(&self.id).is_some();
        if was_unanswered {
            self.outbox.offer(encode::notification("notifications/cancelled", &json!({"requestId": self.id})));
        }
    }
}
