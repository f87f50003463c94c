//! Why a request to a server has no result.

use http::StatusCode;
use toolcrib_core::{ErrorCode, RawFailure, ToolError};

use super::options::ClientOptions;
use crate::wire::{MAX_MESSAGE, RpcError};

/// The statuses with which a proxy says that the server behind it is down.
const OUTAGE_STATUSES: [StatusCode; 3] =
    [StatusCode::BAD_GATEWAY, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT];

/// Why a request has no result. Each text continues a sentence that starts with the server's name, as in
/// "upstream `git` …".
#[derive(Debug, Clone)]
pub(super) enum RequestError {
    /// The request did not reach the server.
    NotSent(String),
    /// The server wants a token, or a better one, and ran nothing. `challenge` is its `WWW-Authenticate` header.
    SignInRequired { challenge: Option<String>, text: String },
    /// The connection had ended, or the server does not know its session. The server ran nothing.
    ConnectionRetired,
    /// An HTTP status that is no success, and what came with it.
    HttpStatus { status: StatusCode, body: String, error: Option<RpcError> },
    /// The request may have reached the server, and no answer came.
    NoAnswer(String),
    /// An answer came that cannot be used.
    BadAnswer(String),
    /// The server answered with a JSON-RPC error.
    Rpc(RpcError),
}

impl RequestError {
    pub fn answer_too_large() -> Self {
        Self::BadAnswer(format!("sent an answer that {}", describe_too_large()))
    }

    /// The JSON-RPC error that the server sent, under whatever HTTP status.
    pub fn rpc_error(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) | Self::HttpStatus { error: Some(error), .. } => Some(error),
            _ => None,
        }
    }

    pub fn is_no_such_method(&self) -> bool {
        self.rpc_error().is_some_and(|error| error.code == RpcError::NO_SUCH_METHOD)
    }

    /// Whether the error says that the server is unwell, and not that the request was wrong.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::NoAnswer(_) => true,
            Self::HttpStatus { status, error: None, .. } => OUTAGE_STATUSES.contains(status),
            _ => false,
        }
    }

    /// The words that follow the server's name in a message.
    pub fn describe(&self, options: &ClientOptions) -> String {
        match self {
            Self::NotSent(text) | Self::NoAnswer(text) | Self::BadAnswer(text) | Self::SignInRequired { text, .. } => {
                text.clone()
            }
            Self::Rpc(error) | Self::HttpStatus { error: Some(error), .. } => {
                format!("answered with error {}: {}", error.code, options.quote(&error.message))
            }
            Self::HttpStatus { status, body, error: None } => {
                let text = format!("answered with HTTP {status}: {}", options.quote(body));
                // The body may be empty.
                text.trim_end_matches([':', ' ']).to_owned()
            }
            Self::ConnectionRetired => "ended the connection, or forgot its session, as soon as it had begun".into(),
        }
    }

    pub fn into_tool_error(self, options: &ClientOptions) -> ToolError {
        let message = format!("{options} {}", self.describe(options));
        match self {
            Self::NotSent(_) | Self::SignInRequired { .. } | Self::ConnectionRetired => {
                ToolError::new(ErrorCode::NoBackends, message).before_start()
            }
            Self::HttpStatus { status: StatusCode::TOO_MANY_REQUESTS, .. } => {
                ToolError::new(ErrorCode::RateLimited, message).before_start()
            }
            Self::HttpStatus { status: StatusCode::FORBIDDEN, .. } => {
                ToolError::new(ErrorCode::PermissionDenied, message)
            }
            Self::Rpc(error) | Self::HttpStatus { error: Some(error), .. } => {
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

/// What is wrong with a message past [`MAX_MESSAGE`], in words that follow "sent an answer that".
pub(super) fn describe_too_large() -> String {
    format!("is larger than the limit of {} MiB", MAX_MESSAGE >> 20)
}
