//! The client behind a request, as seen by a tool that has a question or a log message for it.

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
    /// The server sends a request of its own, while the client's request stays open.
    ByRequest,
    /// The server ends the client's request with an `input_required` result, and the client repeats it with the answers.
    ByResult,
}

/// What a client adds when it repeats a request that ended in `input_required`. None of it can be trusted.
#[derive(Debug, Clone, PartialEq)]
pub struct InputResponses {
    /// The `requestState` that the client was given with the questions.
    pub state: String,
    /// The answers, by the keys of their questions.
    pub answers: JsonObject,
}

/// The client that made a request. Questions, answers and log messages keep MCP's own shapes.
#[async_trait]
pub trait Peer: fmt::Debug + Send + Sync {
    /// A number that is equal only for requests known to come from one client. The number is never 0.
    fn identity(&self) -> u64;

    /// The request's `traceparent`, `tracestate` and `baggage`.
    fn trace(&self) -> &JsonObject;

    /// What the client can be asked: those of `elicitation`, `sampling` and `roots` that it has declared.
    fn capabilities(&self) -> &JsonObject;

    /// How a form can be shown to the client's user, or `None` if the client cannot show one.
    fn elicitation_mode(&self) -> Option<AskMode>;

    /// The answers that this request brings to the questions of an earlier request, if it brings any.
    fn input_responses(&self) -> Option<&InputResponses>;

    /// Asks the client `questions`, each a `method` and its `params`, and returns the answers under the same keys.
    async fn ask(&self, questions: JsonObject) -> Result<JsonObject>;

    /// The lowest level of the log messages that the client wants, if it wants any.
    fn log_level(&self) -> Option<LogLevel>;

    /// Sends the client a log message with a `level` and `data`, unless the client does not want it or has fallen
    /// behind.
    fn log(&self, message: JsonObject);
}
