//! How a script ended, from what its runner reported and from the runner's exit status.

use serde_json::Value;
use toolcrib_core::json::fields;
use toolcrib_core::text::clip;
use toolcrib_core::{Channel, ErrorCode, Result, ToolError, Transcript};

use crate::request::Request;

/// How much of the last line on stderr an error quotes.
const MAX_QUOTED_LENGTH: usize = 1000;

/// What the runner said about how the script ended.
pub(crate) enum Report {
    /// The runner has not said how the script ended.
    Missing,
    Returned(Value),
    Failed(ToolError),
}

impl Report {
    /// Reads a `value` request, which has the script's value.
    pub fn from_value(request: &Request) -> Self {
        match request.input_as_json() {
            Ok(value) => Self::Returned(value),
            // A shell has only text, so its value need not be JSON.
            Err(_) if request.subject == "text" => Self::Returned(request.input.as_str().into()),
            Err(error) => Self::Failed(error),
        }
    }

    /// Reads an `error` request, which has the error that the script did not catch.
    pub fn from_error(request: &Request) -> Self {
        let uncaught = match request.input_as_json() {
            Ok(uncaught) => uncaught,
            Err(error) => return Self::Failed(error),
        };
        let code =
            if uncaught["code"] == "limit_exceeded" { ErrorCode::LimitExceeded } else { ErrorCode::ExecutionFailed };
        let mut error = ToolError::new(code, uncaught["message"].as_str().unwrap_or_default());
        error.details = Some(fields(uncaught["details"].clone()).into());
        Self::Failed(error)
    }

    /// Whether the runner got as far as saying how the script ended.
    #[cfg(feature = "docker")]
    pub fn is_complete(&self) -> bool {
        !matches!(self, Self::Missing)
    }

    /// The script's result, now that its runner has exited with `status`.
    pub fn into_result(self, status: i64, transcript: &Transcript) -> Result<Value> {
        match self {
            Self::Failed(error) => Err(error),
            _ if status != 0 => Err(exit_error(status, transcript)),
            Self::Returned(value) => Ok(value),
            Self::Missing => Ok(Value::Null),
        }
    }
}

fn exit_error(status: i64, transcript: &Transcript) -> ToolError {
    let stderr = transcript.text(Channel::Stderr);
    let message = match stderr.trim_end().lines().last() {
        Some(last_line) => format!("the code exited with status {status}: {}", clip(last_line, MAX_QUOTED_LENGTH)),
        None => format!("the code exited with status {status}"),
    };
    ToolError::failed(message).with_detail("exit_code", status)
}
