//! How a call fails.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BackendKind, JsonObject, ToolId, text};

/// The result of anything whose failure a caller of tools may see.
pub type Result<T, E = ToolError> = std::result::Result<T, E>;

/// What kind of failure a [`ToolError`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// There is no such tool, or not for this caller.
    ToolNotFound,
    /// There is no such toolset, or not for this caller.
    ToolsetNotFound,
    /// There is no such skill, or not for this caller.
    SkillNotFound,
    /// The tool's source is down.
    NoBackends,
    /// The arguments break the schema, and never reached the tool.
    ValidationInput,
    /// The result breaks the schema.
    ValidationOutput,
    /// The tool reported an error, trapped or died.
    ExecutionFailed,
    /// Partial output was asked for with no way to receive it.
    StreamNotSupported,
    /// Partial output could not be delivered.
    StreamFailed,
    /// `backend_override` does not describe a backend.
    BackendOverrideInvalid,
    /// None of the tool's backends fits `backend_override`.
    BackendOverrideNoMatch,
    /// A step of a chain or skill failed. Its own error is among the results.
    ChainStepFailed,
    /// The caller gave up.
    Cancelled,
    /// The call ran out of time.
    Timeout,
    /// The call went past the limit that `details.limit` names.
    LimitExceeded,
    /// The call needs a grant that it does not have.
    PermissionDenied,
    /// The caller has made too many calls lately.
    RateLimited,
    /// A call waits for a person, under `details.approval_id`.
    ConfirmationRequired,
    /// A person has said no, or the run cannot go on; `details.reason` says which.
    ConfirmationDenied,
    /// A fault in toolcrib.
    Internal,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A stage of the pipeline, at which a call can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "docs/architecture.md describes the pipeline")]
pub enum Stage {
    Resolve,
    Load,
    ValidateInput,
    RateLimit,
    Confirm,
    Execute,
    ValidateOutput,
    Audit,
}

impl Stage {
    /// What clients see as an error's `op`, and what a journal stores.
    pub fn name(self) -> &'static str {
        match self {
            Self::Resolve => "resolve",
            Self::Load => "load",
            Self::ValidateInput => "validate_input",
            Self::RateLimit => "rate_limit",
            Self::Confirm => "confirm",
            Self::Execute => "execute",
            Self::ValidateOutput => "validate_output",
            Self::Audit => "audit",
        }
    }

    /// The stage that a journal has stored as `name`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        use Stage::{Audit, Confirm, Execute, Load, RateLimit, Resolve, ValidateInput, ValidateOutput};
        let all = [Resolve, Load, ValidateInput, RateLimit, Confirm, Execute, ValidateOutput, Audit];
        all.into_iter().find(|stage| stage.name() == name)
    }
}

/// A failure, in the shape that clients see under `structuredContent.error`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolError {
    /// What kind of failure it is.
    pub code: ErrorCode,
    /// The cause and the fix, written so that a model can correct itself.
    pub message: String,
    /// The tool that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_id: Option<ToolId>,
    /// The stage that failed, such as `resolve` or `execute`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<&'static str>,
    /// The kind of source that the call went to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend_kind: Option<BackendKind>,
    /// The step of a chain or skill that it is about, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_index: Option<usize>,
    /// Whether trying again is safe and could help.
    pub retryable: bool,
    /// Facts that a program can act on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<JsonObject>>,
    /// Whether the call is known never to have reached its tool.
    #[serde(skip)]
    #[doc(hidden)]
    pub never_started: bool,
    /// The stage of the pipeline that `op` names, if it names one. Code goes by this, and `op` is for people.
    #[serde(skip)]
    #[doc(hidden)]
    pub stage: Option<Stage>,
    /// The failure as its source put it, for a client that is owed that and not our reading of it.
    #[serde(skip)]
    #[doc(hidden)]
    pub raw_failure: Option<Box<RawFailure>>,
}

/// A failure in MCP's own shapes.
#[derive(Debug, Clone, PartialEq)]
pub enum RawFailure {
    /// A tool result with `isError`.
    Result(JsonObject),
    /// A JSON-RPC error: `code`, `message` and perhaps `data`.
    Error(Value),
}

impl ToolError {
    /// The most characters that a message keeps.
    pub const MAX_MESSAGE: usize = 4096;

    /// A failure of a call that may have had effects.
    pub fn new(code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self {
            code,
            message: text::clip(message.as_ref(), Self::MAX_MESSAGE).into_owned(),
            tool_id: None,
            op: None,
            backend_kind: None,
            step_index: None,
            retryable: false,
            details: None,
            never_started: false,
            stage: None,
            raw_failure: None,
        }
    }

    /// [`ErrorCode::ExecutionFailed`].
    pub fn failed(message: impl AsRef<str>) -> Self {
        Self::new(ErrorCode::ExecutionFailed, message)
    }

    /// [`ErrorCode::Internal`].
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Internal, format!("a fault in toolcrib: {cause}"))
    }

    /// [`ErrorCode::Cancelled`].
    pub fn cancelled() -> Self {
        Self::new(ErrorCode::Cancelled, "the call was cancelled")
    }

    /// [`ErrorCode::Timeout`], after `limit`.
    pub fn timeout(limit: Duration) -> Self {
        let millis = u64::try_from(limit.as_millis()).unwrap_or(u64::MAX);
        Self::new(ErrorCode::Timeout, format!("the call was stopped at its time limit of {limit:?}"))
            .with_detail("timeout_ms", millis)
    }

    /// [`ErrorCode::LimitExceeded`], for the limit called `limit`.
    pub fn limit(limit: &str, message: impl AsRef<str>) -> Self {
        Self::new(ErrorCode::LimitExceeded, message).with_detail("limit", limit)
    }

    /// Adds one entry to `details`.
    #[must_use]
    pub fn with_detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// Keeps the failure as its source put it.
    #[must_use]
    #[doc(hidden)]
    pub fn with_raw_failure(self, failure: RawFailure) -> Self {
        Self { raw_failure: Some(Box::new(failure)), ..self }
    }

    /// Says at which stage of the pipeline the call failed, unless the error has an `op` already.
    #[must_use]
    #[doc(hidden)]
    pub fn at_stage(mut self, stage: Stage) -> Self {
        if self.op.is_none() {
            self.op = Some(stage.name());
            self.stage = Some(stage);
        }
        self
    }

    /// Names the work outside the pipeline that failed, such as a meta-tool, unless the error has an `op` already.
    #[must_use]
    #[doc(hidden)]
    pub fn during(mut self, op: &'static str) -> Self {
        self.op.get_or_insert(op);
        self
    }

    /// Marks a passing fault that kept the call from its tool, so that it is safe to try again,
    /// here or on another backend.
    #[must_use]
    #[doc(hidden)]
    pub fn before_start(mut self) -> Self {
        self.never_started = true;
        self.retryable = true;
        self
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ToolError {}
