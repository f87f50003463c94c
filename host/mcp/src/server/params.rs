//! Reads the parameters that several of a client's requests have, and says what is wrong with them.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::json::field;
use toolcrib_core::text::clip;

use crate::wire::{Revision, RpcError, meta};

/// The most characters of a method's or a revision's name that an error repeats.
pub(super) const MAX_QUOTED_NAME: usize = 100;

/// The capabilities that say which questions a client can be asked.
const QUESTION_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];
/// The keys within those capabilities that the server looks at.
const QUESTION_FEATURES: [&str; 4] = ["form", "url", "tools", "context"];

/// Returns the string under `key`. `owner` is what the error calls `params`.
pub(super) fn required_string<'a>(params: &'a JsonObject, key: &str, owner: &str) -> Result<&'a str, RpcError> {
    match field(params, key).as_str() {
        Some(text) => Ok(text),
        None => Err(RpcError::invalid_params(format!("{owner} needs a `{key}` that is a string"))),
    }
}

/// Returns the revision that a request's `_meta` states, if that is a revision without a handshake.
pub(super) fn stateless_revision(request_meta: &JsonObject) -> Result<Option<Revision>, RpcError> {
    let Some(stated) = request_meta.get(meta::REVISION) else {
        return Ok(None);
    };
    let Some(text) = stated.as_str() else {
        return Err(unsupported_revision(&stated.to_string()));
    };
    match text.parse::<Revision>() {
        Ok(revision) if revision.is_stateless() => Ok(Some(revision)),
        Ok(_) => Ok(None),
        Err(_) => Err(unsupported_revision(text)),
    }
}

/// Copies the capabilities that bear on questions, and no more of `declared` than that, since a session keeps the copy.
pub(super) fn question_capabilities(declared: &Value) -> Arc<JsonObject> {
    let mut capabilities = JsonObject::new();
    for name in QUESTION_CAPABILITIES {
        let capability = &declared[name];
        if !capability.is_object() {
            continue;
        }
        let mut features = JsonObject::new();
        for feature in QUESTION_FEATURES {
            if capability[feature].is_object() {
                features.insert(feature.into(), json!({}));
            }
        }
        capabilities.insert(name.into(), features.into());
    }
    Arc::new(capabilities)
}

pub(super) fn unsupported_revision(requested: &str) -> RpcError {
    let message = "this revision of MCP is not supported; `data.supported` has those that are";
    let data = json!({"supported": Revision::ALL, "requested": clip(requested, MAX_QUOTED_NAME)});
    RpcError::new(RpcError::UNSUPPORTED_REVISION, message).with_data(data)
}

pub(super) fn no_such_method(method: &str) -> RpcError {
    let message = format!("there is no method `{}` in this revision of MCP", clip(method, MAX_QUOTED_NAME));
    RpcError::new(RpcError::NO_SUCH_METHOD, message)
}
