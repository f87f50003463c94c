//! Puts the service's results and refusals into the form that the client's revision has for them.

use serde_json::{Value, json};
use toolcrib_core::json::{field, fields};
use toolcrib_core::{JsonObject, RawFailure, Refusal, ToolError};

use super::answer::Outcome;
use crate::wire::{Revision, RpcError, bridge, meta};

/// Makes the response to a request of `method` that has run something.
pub(super) fn call_outcome(method: &str, result: Result<JsonObject, Refusal>, revision: Revision) -> Outcome {
    let mut result = match result {
        Ok(result) => result,
        Err(Refusal::Failed(error)) if method == "tools/call" => failed_tool_outcome(error, revision)?,
        Err(refusal) => return Err(refusal_to_error(refusal, revision)),
    };
    bridge::fit_result(&mut result, revision);
    if method == "resources/read" && revision.is_stateless() {
        return Ok(with_cache_hints(result));
    }
    result.retain(|key, _| key != "ttlMs" && key != "cacheScope");
    Ok(result)
}

/// Makes the response for a direct tool that has failed.
fn failed_tool_outcome(mut error: ToolError, revision: Revision) -> Outcome {
    match error.raw_failure.take().map(|boxed| *boxed) {
        Some(RawFailure::Result(mut result)) => {
            result.entry("content").or_insert(json!([]));
            Ok(result)
        }
        Some(RawFailure::Error(original)) if asks_client_to_act(&original, revision) => {
            Err(RpcError::from_json(original))
        }
        _ => {
            // toolcrib's error stays out of `structuredContent`, where it would break the tool's output schema.
            let text = format!("{}: {error}", error.code);
            Ok(fields(json!({
                "content": [{"type": "text", "text": text}],
                "isError": true,
                "_meta": {"toolcrib/error": error},
            })))
        }
    }
}

/// Whether a JSON-RPC error is one for the client to act on, and not one for its model to read.
fn asks_client_to_act(error: &Value, revision: Revision) -> bool {
    match error["code"].as_i64() {
        Some(RpcError::URL_ELICITATION_REQUIRED) => true,
        Some(RpcError::MISSING_CAPABILITY) => revision.is_stateless(),
        _ => false,
    }
}

pub(super) fn refusal_to_error(refusal: Refusal, revision: Revision) -> RpcError {
    let message = refusal.to_string();
    let mut error = match refusal {
        Refusal::BadRequest(_) => RpcError::invalid_params(message),
        Refusal::NoSuchResource(uri) => {
            RpcError::new(RpcError::NO_SUCH_RESOURCE, message).with_data(json!({"uri": uri}))
        }
        Refusal::Failed(error) => match error.raw_failure.as_deref() {
            Some(RawFailure::Error(original)) => RpcError::from_json(original.clone()),
            _ => RpcError::new(RpcError::INTERNAL, message).with_data(json!(error)),
        },
        _ => RpcError::new(RpcError::INTERNAL, message),
    };
    error.code = code_for_client(&error, revision);
    error
}

/// Translates the code of an error, which may come from an upstream of another revision.
fn code_for_client(error: &RpcError, revision: Revision) -> i64 {
    let names_resource = error.data.as_ref().is_some_and(|data| data["uri"].is_string());
    match error.code {
        RpcError::NO_SUCH_RESOURCE if revision.is_stateless() => RpcError::INVALID_PARAMS,
        RpcError::INVALID_PARAMS if !revision.is_stateless() && names_resource => RpcError::NO_SUCH_RESOURCE,
        RpcError::MISSING_CAPABILITY if !revision.is_stateless() => RpcError::INTERNAL,
        // These codes mean something between toolcrib and an upstream, but the client has done nothing of the kind.
        RpcError::HEADER_MISMATCH
        | RpcError::UNSUPPORTED_REVISION
        | RpcError::NO_SUCH_METHOD
        | RpcError::PARSE
        | RpcError::INVALID_REQUEST => RpcError::INTERNAL,
        code => code,
    }
}

/// Says how a result may be cached. Anything that toolcrib serves may change at any moment, and may differ from one
/// caller to the next. So a result is private, and has no time to live unless its source gave it one.
pub(super) fn with_cache_hints(mut result: JsonObject) -> JsonObject {
    let ttl = field(&result, "ttlMs").as_u64().unwrap_or(0);
    result.insert("ttlMs".into(), ttl.into());
    result.insert("cacheScope".into(), "private".into());
    result
}

/// Adds what every result carries in a revision without a handshake.
pub(super) fn with_required_fields(mut result: JsonObject, server_info: &Value, revision: Revision) -> JsonObject {
    if !revision.is_stateless() {
        return result;
    }
    result.entry("resultType").or_insert("complete".into());
    let mut result_meta = fields(result.shift_remove("_meta").unwrap_or_default());
    result_meta.insert(meta::SERVER_INFO.into(), server_info.clone());
    result.insert("_meta".into(), result_meta.into());
    result
}
