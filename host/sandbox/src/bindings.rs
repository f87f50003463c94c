//! The plugin interface, as Rust.

pub(crate) use self::exports::toolcrib::plugin::{backend, executor, manifest, skill, tool_provider};
pub(crate) use self::toolcrib::plugin::{config, log, progress, storage, tools, types};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, JsonObject, ToolError};

// No plugin has this world. The world only makes bindings for every role, each of which is looked up alone.
wasmtime::component::bindgen!({
    path: "plugin-wit",
    inline: "
        package toolcrib:host;
        world every-role {
            include toolcrib:plugin/host@0.1.0;
            export toolcrib:plugin/manifest@0.1.0;
            export toolcrib:plugin/tool-provider@0.1.0;
            export toolcrib:plugin/backend@0.1.0;
            export toolcrib:plugin/executor@0.1.0;
            export toolcrib:plugin/skill@0.1.0;
        }",
    imports: { default: async | trappable },
    exports: { default: async },
});

/// What a host function that can fail gives. The outer error stops the guest, and the inner is the guest's to handle.
pub(crate) type HostResult<T> = wasmtime::Result<Result<T, types::Error>>;

/// Gives `result` to the guest, which goes on running even if it is an error.
pub(crate) fn return_to_guest<T>(result: Result<T, ToolError>) -> HostResult<T> {
    Ok(result.map_err(types::Error::from))
}

/// The most bytes of `details` that a plugin's error keeps.
const MAX_DETAILS_BYTES: usize = 64 << 10;
/// The most characters that are shown of an error code which a plugin has made up.
pub(crate) const MAX_CODE_CHARS: usize = 64;

/// The codes that a plugin may use. The others are the host's word, which a plugin must not forge.
const PLUGIN_CODES: [ErrorCode; 7] = [
    ErrorCode::ExecutionFailed,
    ErrorCode::ValidationInput,
    ErrorCode::PermissionDenied,
    ErrorCode::RateLimited,
    ErrorCode::LimitExceeded,
    ErrorCode::Timeout,
    ErrorCode::NoBackends,
];

impl From<types::Error> for ToolError {
    fn from(types::Error { code, message, details }: types::Error) -> Self {
        let known = PLUGIN_CODES.into_iter().find(|known| known.to_string() == code);
        let mut error = Self::new(known.unwrap_or(ErrorCode::ExecutionFailed), message);
        if let Some(details) = details {
            if details.len() > MAX_DETAILS_BYTES {
                error = error.with_detail("omitted_bytes", details.len());
            } else {
                error.details = serde_json::from_str::<JsonObject>(&details).ok().map(Box::new);
            }
        }
        if known.is_none() {
            error = error.with_detail("code", clip(&code, MAX_CODE_CHARS));
        }
        error
    }
}

impl From<ToolError> for types::Error {
    fn from(error: ToolError) -> Self {
        let details = error.details.map(|details| Value::Object(*details).to_string());
        Self { code: error.code.to_string(), message: error.message, details }
    }
}
