//! The client behind a request, as a tool that has something to ask or tell sees it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{JsonObject, Result, async_trait};

/// How much a log message matters, from least to most. These are syslog's levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs)]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// How a client is asked something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AskMode {
    /// By a request, while its own stays open.
    ByRequest,
    /// By a result, after which it makes its request again.
    ByResult,
}

/// What a request brings that follows a [`Refusal::InputRequired`](crate::Refusal::InputRequired). All of it is the client's word.
#[derive(Debug, Clone, PartialEq)]
pub struct InputResponses {
    /// The refusal's `state`.
    pub state: String,
    /// By the keys of its questions.
    pub answers: JsonObject,
}

/// The client that made a request. Whatever passes through it keeps MCP's own shapes.
#[async_trait]
pub trait Peer: fmt::Debug + Send + Sync {
    /// Equal only for requests that are known to come from one client. It is never 0.
    fn identity(&self) -> u64;

    /// The request's `traceparent`, `tracestate` and `baggage`.
    fn trace(&self) -> &JsonObject;

    /// What it can be asked: those of `elicitation`, `sampling` and `roots` that it has declared.
    fn capabilities(&self) -> &JsonObject;

    /// How a form can be put before its user, if one can.
    fn elicitation_mode(&self) -> Option<AskMode>;

    /// What the request brings in answer to an earlier one's questions.
    fn input_responses(&self) -> Option<&InputResponses>;

    /// Puts questions, each a `method` and its `params`, and gives the answers under the same keys.
    async fn ask(&self, questions: JsonObject) -> Result<JsonObject>;

    /// The lowest level of the log messages that it wants, if it wants any.
    fn log_level(&self) -> Option<LogLevel>;

    /// Passes on a message with a `level` and `data`, unless the client is not interested or behind.
    fn log(&self, message: JsonObject);
}
