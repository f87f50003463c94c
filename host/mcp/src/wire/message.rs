//! JSON-RPC messages and errors, and how they are read.

use serde::Serialize;
use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::json::{MAX_VALUES, field, has_reserved_key, has_too_many_values};

const MIB: usize = 1 << 20;
/// The most bytes in a message, from a client or from a server.
pub(crate) const MAX_MESSAGE: usize = 32 * MIB;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Message {
    Request {
        id: Value,
        method: String,
        params: JsonObject,
    },
    Notification {
        method: String,
        params: JsonObject,
    },
    Response {
        /// The ID is null if the other side could not read one.
        id: Value,
        outcome: Result<JsonObject, RpcError>,
    },
}

impl Message {
    /// Parses the JSON of one message or of a batch.
    pub fn parse_json(bytes: &[u8]) -> Result<Value, RpcError> {
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        if has_too_many_values(bytes) {
            return Err(RpcError::invalid_request(format!(
                "the message holds more than {MAX_VALUES} values; send less in one"
            )));
        }
        if has_reserved_key(bytes) {
            return Err(RpcError::invalid_request("an object's first key may not start with `$serde_json::private::`"));
        }
        serde_json::from_slice(bytes)
            .map_err(|cause| RpcError::new(RpcError::PARSE, format!("the message is not valid JSON: {cause}")))
    }

    /// Reads `value` as a message. If it is not one, the error is the ID under which to tell its sender so.
    pub fn new(value: Value) -> Result<Self, Value> {
        let Value::Object(mut fields) = value else {
            return Err(Value::Null);
        };
        let id = fields.swap_remove("id");
        if matches!(id, Some(Value::Bool(_) | Value::Array(_) | Value::Object(_))) {
            return Err(Value::Null);
        }
        let Some(method) = fields.swap_remove("method") else {
            return Self::read_response(id.unwrap_or_default(), fields);
        };

        if !states_json_rpc_version(&fields) {
            return Err(id.unwrap_or_default());
        }
        let Value::String(method) = method else {
            return Err(id.unwrap_or_default());
        };
        let params = match fields.swap_remove("params") {
            None | Some(Value::Null) => JsonObject::new(),
            Some(Value::Object(params)) => params,
            Some(_) => return Err(id.unwrap_or_default()),
        };
        match id {
            None => Ok(Self::Notification { method, params }),
            Some(Value::Null) => Err(Value::Null),
            Some(id) => Ok(Self::Request { id, method, params }),
        }
    }

    /// Some servers leave out `jsonrpc`, or write `null` for whichever of `result` and `error` they do not mean. That
    /// is accepted, as long as the object cannot be a line of a log instead.
    fn read_response(id: Value, mut fields: JsonObject) -> Result<Self, Value> {
        let states_version = states_json_rpc_version(&fields);
        let error = fields.swap_remove("error").unwrap_or_default();
        if !error.is_null() {
            if !states_version && !error["code"].is_i64() {
                return Err(id);
            }
            return Ok(Self::Response { id, outcome: Err(RpcError::from_json(error)) });
        }
        let result = match fields.swap_remove("result") {
            Some(Value::Object(result)) => result,
            Some(Value::Null) if states_version => JsonObject::new(),
            _ => return Err(id),
        };
        Ok(Self::Response { id, outcome: Ok(result) })
    }
}

fn states_json_rpc_version(message: &JsonObject) -> bool {
    field(message, "jsonrpc") == "2.0"
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

impl RpcError {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const NO_SUCH_METHOD: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    /// Revisions up to 2025-11-25 have this code. Later ones use [`Self::INVALID_PARAMS`] in its place.
    pub const NO_SUCH_RESOURCE: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_REVISION: i64 = -32022;
    /// Only 2025-11-25 has this code.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// The error for a message of more than `limit` bytes.
    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!("the message is larger than the limit of {} MiB; send less in one", limit / MIB))
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    /// Reads whatever the other side has put under `error`, even if it is not a proper error object.
    pub fn from_json(mut error: Value) -> Self {
        let code = error["code"].as_i64().unwrap_or(Self::INTERNAL);
        let message = match error["message"].as_str().or(error.as_str()) {
            Some(message) => message.to_owned(),
            None => error.to_string(),
        };
        let data = match error.get_mut("data") {
            None | Some(Value::Null) => None,
            Some(data) => Some(Box::new(data.take())),
        };
        Self { code, message, data }
    }

    pub fn to_json(&self) -> Value {
        json!(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_may_be_untidy_but_a_log_line_is_none() {
        let answer = |outcome| Ok(Message::Response { id: json!(1), outcome });
        for (value, expected) in [
            (json!({"id": 1, "result": {}, "error": null}), answer(Ok(JsonObject::new()))),
            (json!({"jsonrpc": "2.0", "id": 1, "result": null}), answer(Ok(JsonObject::new()))),
            (json!({"jsonrpc": "2.0", "id": 1, "error": "no"}), answer(Err(RpcError::new(RpcError::INTERNAL, "no")))),
            (json!({"id": 1, "level": "warn", "error": "disk full"}), Err(json!(1))),
            (json!({"id": 1, "method": "GET"}), Err(json!(1))),
            (json!({"jsonrpc": "2.0", "id": null, "method": "ping"}), Err(json!(null))),
        ] {
            assert_eq!(Message::new(value.clone()), expected, "{value}");
        }
    }
}
