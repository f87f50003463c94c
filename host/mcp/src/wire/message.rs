//! JSON-RPC messages.

use serde::Serialize;
use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::json::{MAX_VALUES, has_reserved_key, has_too_many_values};

/// The most bytes in a message, from a client or from a server.
pub(crate) const MAX_MESSAGE: usize = 32 << 20;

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
    /// Its `id` is null if the other side could not read one.
    Response {
        id: Value,
        outcome: Result<JsonObject, RpcError>,
    },
}

impl Message {
    /// The JSON of one message or of a batch.
    pub fn parse_json(bytes: &[u8]) -> Result<Value, RpcError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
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

    /// If `value` is no message, gives the ID to say so under.
    pub fn new(value: Value) -> Result<Self, Value> {
        let Value::Object(mut fields) = value else { return Err(Value::Null) };
        let is_marked = fields.get("jsonrpc").is_some_and(|version| version == "2.0");
        let mut take = |key| fields.swap_remove(key);
        let id = match take("id") {
            Some(Value::Bool(_) | Value::Array(_) | Value::Object(_)) => return Err(Value::Null),
            id => id,
        };
        let Some(method) = take("method") else {
            // Some servers leave out `jsonrpc`, or write `null` for the half that they do not mean.
            let outcome = match (take("result"), take("error").filter(|error| !error.is_null())) {
                (_, Some(error)) if is_marked || error["code"].is_i64() => Err(RpcError::read(error)),
                (Some(Value::Object(result)), None) => Ok(result),
                (Some(Value::Null), None) if is_marked => Ok(JsonObject::new()),
                _ => return Err(id.unwrap_or_default()),
            };
            return Ok(Self::Response { id: id.unwrap_or_default(), outcome });
        };
        let params = match take("params") {
            None | Some(Value::Null) => Some(JsonObject::new()),
            Some(Value::Object(params)) => Some(params),
            Some(_) => None,
        };
        match (method, params.filter(|_| is_marked), id) {
            (Value::String(method), Some(params), None) => Ok(Self::Notification { method, params }),
            (Value::String(method), Some(params), Some(id)) if !id.is_null() => {
                Ok(Self::Request { id, method, params })
            }
            (_, _, id) => Err(id.unwrap_or_default()),
        }
    }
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
    /// Until 2025-11-25. Later it is [`Self::INVALID_PARAMS`].
    pub const NO_SUCH_RESOURCE: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_REVISION: i64 = -32022;
    /// Only in 2025-11-25.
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

    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!("the message is larger than the limit of {} MiB; send less in one", limit >> 20))
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    /// Whatever the other side has put under `error`.
    pub fn read(mut error: Value) -> Self {
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), String::from);
        let data = error.get_mut("data").map(Value::take).filter(|data| !data.is_null()).map(Box::new);
        Self { code: error["code"].as_i64().unwrap_or(Self::INTERNAL), message, data }
    }

    pub fn to_json(&self) -> Value {
        json!(self)
    }
}

/// Messages as bytes, each on one line.
pub(crate) mod encode {
    use super::*;

    pub fn request(id: u64, method: &str, params: &impl Serialize) -> Vec<u8> {
        finish(field(field(field(start(), "id", &id), "method", method), "params", params))
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
        finish(field(field(start(), "method", method), "params", params))
    }

    pub fn response(id: &Value, outcome: &Result<JsonObject, RpcError>) -> Vec<u8> {
        let head = field(start(), "id", id);
        finish(match outcome {
            Ok(result) => field(head, "result", result),
            Err(error) => field(head, "error", error),
        })
    }

    fn start() -> Vec<u8> {
        let mut bytes = Vec::with_capacity(512);
        bytes.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        bytes
    }

    fn field(mut bytes: Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
        [",\"", key, "\":"].iter().for_each(|part| bytes.extend_from_slice(part.as_bytes()));
        serde_json::to_writer(&mut bytes, value).expect("JSON can be written to memory");
        bytes
    }

    fn finish(mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.push(b'}');
        bytes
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
