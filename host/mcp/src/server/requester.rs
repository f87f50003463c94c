//! The client as one of its requests shows it: its revision, what it can do, and the way back to it.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use toolcrib_core::json::{field, fields};
use toolcrib_core::text::clip;
use toolcrib_core::{AskMode, InputResponses, JsonObject, LogLevel, Peer, RawFailure, Result, ToolError, async_trait};

use super::parking::Inquest;
use super::session::Session;
use crate::Revision;
use crate::wire::{Outbox, RpcError, bridge, encode, meta};

/// How long a client has to answer a question.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_mins(10);
/// The most bytes in each part of a trace context, as W3C allows for the largest.
const MAX_TRACE: usize = 8192;

pub(super) struct Requester {
    pub revision: Revision,
    /// Questions that have to go out as a result, and not as requests.
    pub inquest: Inquest,
    /// It changes when a later request takes up this one's call.
    pub line: Mutex<Line>,
    pub input_responses: Option<InputResponses>,
    session: Weak<Session>,
    identity: u64,
    capabilities: Arc<JsonObject>,
    trace: JsonObject,
}

/// The way to the client while one request is open.
#[derive(Default)]
pub(super) struct Line {
    pub outlet: Option<Outbox>,
    progress_token: Option<Value>,
    log_level: Option<LogLevel>,
    capabilities: Arc<JsonObject>,
}

impl Line {
    /// Where progress goes, and under which token, if it is wanted and can be delivered.
    pub fn progress(&self) -> Option<(Outbox, Value)> {
        self.progress_token.clone().and_then(|token| Some((self.outlet.clone()?, token)))
    }
}

impl Requester {
    /// Takes `_meta` out of `params`. A request either says its revision there, or comes after a handshake.
    pub fn new(session: &Arc<Session>, params: &mut JsonObject, outlet: Option<Outbox>) -> Result<Self, RpcError> {
        let mut own = fields(params.swap_remove("_meta").unwrap_or_default());
        let (revision, capabilities, log_level) = match (stated_revision(&own)?, session.handshake.get()) {
            (Some(revision), _) => {
                let declared = own.get(meta::CAPABILITIES).filter(|it| it.is_object());
                let declared = declared
                    .ok_or_else(|| RpcError::invalid_params(format!("`_meta` lacks `{}`", meta::CAPABILITIES)))?;
                (revision, askable(declared), own.get(meta::LOG_LEVEL).map(log_level).transpose()?)
            }
            (None, Some(it)) => {
                (it.revision, it.capabilities.clone(), session.state.lock().log_level.or(Some(LogLevel::Info)))
            }
            (None, None) => {
                return Err(RpcError::invalid_params(format!(
                    "send `initialize` first, or put `{}` in `_meta`",
                    meta::REVISION
                )));
            }
        };
        let progress_token =
            own.swap_remove(meta::PROGRESS_TOKEN).filter(|token| token.is_string() || token.is_number());
        own.retain(|key, value| {
            meta::TRACE.contains(&&**key) && value.as_str().is_some_and(|it| it.len() <= MAX_TRACE)
        });
        let (line, inquest) = (
            Mutex::new(Line { outlet, progress_token, log_level, capabilities: capabilities.clone() }),
            Inquest::default(),
        );
        Ok(Self {
            revision,
            inquest,
            line,
            input_responses: None,
            session: Arc::downgrade(session),
            identity: session.identity,
            capabilities,
            trace: own,
        })
    }

    /// A server with sessions is told that the client can do everything. So where its failure comes of
    /// that, we say what the client lacked, and what it would have the client do is for those that can.
    pub fn fit(&self, mut error: ToolError) -> ToolError {
        let takes_urls =
            self.revision == Revision::V2025_11_25 && field(&self.capabilities, "elicitation")["url"].is_object();
        error.raw_failure.take_if(|it| {
            !takes_urls && matches!(&**it, RawFailure::Error(own) if own["code"] == RpcError::URL_ELICITATION_REQUIRED)
        });
        match self.inquest.lack().filter(|lack| self.revision.is_stateless() && error.message.contains(&lack.message)) {
            Some(lack) => error.with_raw_failure(RawFailure::Error(lack.to_json())),
            None => error,
        }
    }

    /// Asks by a request of our own.
    async fn request(&self, question: Value) -> Result<Value> {
        let unreachable = || ToolError::failed("the client cannot be asked, since no stream to it is open");
        let (session, outlet) = self.session.upgrade().zip(self.line.lock().outlet.clone()).ok_or_else(unreachable)?;
        let (sender, answer) = oneshot::channel();
        let id = session.state.lock().next_number();
        session.state.lock().questions.insert(id, sender);
        let _open = OpenQuestion { session: &session, outlet: &outlet, id };

        let request = encode::request(id, question["method"].as_str().unwrap_or_default(), &question["params"]);
        outlet.send(request).await.then_some(()).ok_or_else(unreachable)?;
        match tokio::time::timeout(ANSWER_LIMIT, answer).await {
            Ok(Ok(Ok(answer))) => Ok(answer.into()),
            Ok(Ok(Err(error))) => {
                let message = format!("the client did not answer the tool's question: {}", error.message);
                Err(ToolError::failed(message).with_raw_failure(RawFailure::Error(error.to_json())))
            }
            _ => Err(ToolError::failed(format!(
                "the client left, or did not answer the tool's question within {ANSWER_LIMIT:?}"
            ))),
        }
    }
}

/// The revision that a request's `_meta` states, if it is one without a handshake.
pub(super) fn stated_revision(own: &JsonObject) -> Result<Option<Revision>, RpcError> {
    let Some(stated) = own.get(meta::REVISION) else { return Ok(None) };
    let revision: Revision = stated.as_str().and_then(|it| it.parse().ok()).ok_or_else(|| unsupported(stated))?;
    Ok(Some(revision).filter(|revision| revision.is_stateless()))
}

pub(super) fn unsupported(requested: &Value) -> RpcError {
    let requested = clip(&requested.as_str().map_or_else(|| requested.to_string(), String::from), 100).into_owned();
    RpcError::new(
        RpcError::UNSUPPORTED_REVISION,
        "this revision of MCP is not supported; `data.supported` has those that are",
    )
    .with_data(json!({"supported": Revision::ALL, "requested": requested}))
}

pub(super) fn log_level(level: &Value) -> Result<LogLevel, RpcError> {
    LogLevel::deserialize(level)
        .map_err(|_| RpcError::invalid_params("the log level has to be one of syslog's, from `debug` to `emergency`"))
}

/// The capabilities that bear on questions, and no more of them than that, since a session keeps them.
pub(super) fn askable(declared: &Value) -> Arc<JsonObject> {
    let parts = |of: &Value| {
        ["form", "url", "tools", "context"]
            .into_iter()
            .filter(|it| of[it].is_object())
            .map(|it| (it, json!({})))
            .collect()
    };
    let names = ["elicitation", "sampling", "roots"].into_iter().filter(|name| declared[name].is_object());
    Arc::new(names.map(|name| (name.into(), parts(&declared[name]))).collect())
}

#[async_trait]
impl Peer for Requester {
    fn identity(&self) -> u64 {
        self.identity
    }

    fn trace(&self) -> &JsonObject {
        &self.trace
    }

    fn capabilities(&self) -> &JsonObject {
        &self.capabilities
    }

    fn elicitation_mode(&self) -> Option<AskMode> {
        bridge::question("elicitation/create", &mut JsonObject::new(), self.revision, &self.capabilities).ok()?;
        if self.revision.is_stateless() {
            return Some(AskMode::ByResult);
        }
        self.line.lock().outlet.is_some().then_some(AskMode::ByRequest)
    }

    fn input_responses(&self) -> Option<&InputResponses> {
        self.input_responses.as_ref()
    }

    async fn ask(&self, mut questions: JsonObject) -> Result<JsonObject> {
        let capabilities = self.line.lock().capabilities.clone();
        for question in questions.values_mut() {
            let method = question["method"].as_str().unwrap_or_default().to_owned();
            let mut params = fields(question.get_mut("params").map(Value::take).unwrap_or_default());
            bridge::question(&method, &mut params, self.revision, &capabilities).map_err(|required| {
                let message = format!("the tool asks for `{}`, which this client does not support", clip(&method, 100));
                let error = RpcError::new(RpcError::MISSING_CAPABILITY, &message)
                    .with_data(json!({"requiredCapabilities": required}));
                self.inquest.note_lack(error.clone());
                ToolError::failed(message).with_raw_failure(RawFailure::Error(error.to_json()))
            })?;
            *question = json!({"method": method, "params": params});
        }
        if self.revision.is_stateless() {
            return self.inquest.put(questions).await;
        }
        let ask = |(key, question)| self.request(question).map_ok(|answer| (key, answer));
        try_join_all(questions.into_iter().map(ask)).await.map(JsonObject::from_iter)
    }

    fn log_level(&self) -> Option<LogLevel> {
        self.line.lock().log_level
    }

    fn log(&self, message: JsonObject) {
        let line = self.line.lock();
        line.outlet.iter().for_each(|outlet| log(outlet, line.log_level, message.clone()));
    }
}

/// Passes on a log message that is of level `wanted` or above.
pub(super) fn log(outlet: &Outbox, wanted: Option<LogLevel>, mut message: JsonObject) {
    let level = log_level(field(&message, "level")).unwrap_or(LogLevel::Info);
    if wanted.is_some_and(|wanted| level >= wanted) {
        message.retain(|key, value| key == "data" || key == "logger" && value.is_string());
        message.insert("level".into(), json!(level));
        outlet.offer(encode::notification("notifications/message", &message));
    }
}

impl fmt::Debug for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "client {} on {}", self.identity, self.revision)
    }
}

/// Withdraws a question that is dropped before its answer.
struct OpenQuestion<'a> {
    session: &'a Session,
    outlet: &'a Outbox,
    id: u64,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.session.state.lock().questions.remove(&self.id).is_some() {
            self.outlet.offer(encode::notification("notifications/cancelled", &json!({"requestId": self.id})));
        }
    }
}
