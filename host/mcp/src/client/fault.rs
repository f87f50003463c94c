//! Why a request to a server has no result.

use http::StatusCode;
use toolcrib_core::{ErrorCode, RawFailure, ToolError};

use super::ClientOptions;
use crate::wire::RpcError;

/// Each text goes on from the server's name, as in "upstream `git` …".
#[derive(Debug, Clone)]
pub(super) enum Fault {
    /// The request did not reach the server.
    Unsent(String),
    /// The server wants a token, or a better one. It ran nothing.
    SignIn { challenge: Option<String>, text: String },
    /// The connection had ended, or the server does not know its session. It ran nothing.
    Retired,
    /// An HTTP status that is no success, and what came with it.
    Status { status: StatusCode, body: String, error: Option<RpcError> },
    /// The request may have reached the server, and no answer came.
    Lost(String),
    /// An answer came that cannot be used.
    Unusable(String),
    /// The server answered with an error.
    Rpc(RpcError),
}

impl Fault {
    pub fn rpc(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) | Self::Status { error: Some(error), .. } => Some(error),
            _ => None,
        }
    }

    /// Whether it says that the server is unwell, and not that the request was wrong.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Unsent(_) | Self::Lost(_) => true,
            Self::Status { status, error, .. } => matches!(status.as_u16(), 502..=504) && error.is_none(),
            _ => false,
        }
    }

    pub fn describe(&self, options: &ClientOptions) -> String {
        match (self, self.rpc()) {
            (Self::Unsent(text) | Self::Lost(text) | Self::Unusable(text) | Self::SignIn { text, .. }, _) => {
                text.clone()
            }
            (Self::Status { status, body, .. }, None) => {
                format!("answered with HTTP {status}: {}", options.quote(body)).trim_end_matches([':', ' ']).into()
            }
            (_, Some(error)) => format!("answered with error {}: {}", error.code, options.quote(&error.message)),
            (_, None) => "ended the connection, or forgot its session, as soon as it had begun".into(),
        }
    }

    pub fn into_error(self, options: &ClientOptions) -> ToolError {
        let message = format!("{options} {}", self.describe(options));
        match self {
            Self::Unsent(_) | Self::SignIn { .. } | Self::Retired => {
                ToolError::new(ErrorCode::NoBackends, message).before_start()
            }
            Self::Status { status: StatusCode::TOO_MANY_REQUESTS, .. } => {
                ToolError::new(ErrorCode::RateLimited, message).before_start()
            }
            Self::Status { status: StatusCode::FORBIDDEN, .. } => ToolError::new(ErrorCode::PermissionDenied, message),
            Self::Rpc(error) | Self::Status { error: Some(error), .. } => {
                let error = options.redact(error.to_json());
                ToolError::failed(message)
                    .with_detail("error", error.clone())
                    .with_raw_failure(RawFailure::Error(error))
            }
            _ => {
                let mut error = ToolError::failed(message);
                error.retryable = self.is_outage();
                error
            }
        }
    }
}
