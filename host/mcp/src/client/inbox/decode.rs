//! From the bytes that a server sends to messages, forgiving all that can be forgiven safely.

use memchr::memmem;
use serde_json::Value;
use toolcrib_core::json::fields;
use toolcrib_core::text::clip;

use super::state::Inbox;
use crate::client::request_error::describe_too_large;
use crate::wire::{Message, RpcError, meta, repair};

/// The starts of methods that only clients send. From a server, such a request is our own, written back to us as a log.
const CLIENT_METHODS: [&str; 8] =
    ["initialize", "server/", "tools/", "resources/", "prompts/", "completion/", "logging/", "subscriptions/"];
/// How much of the output that is skipped is logged.
const MAX_SKIPPED_QUOTE: usize = 200;

/// The JSON that could be recovered from damaged bytes.
struct Recovered {
    values: Vec<Value>,
    /// Whether some value, such as a `NaN`, had to be replaced.
    has_lost_values: bool,
}

impl Inbox {
    /// Takes what the server has sent. `related_request` is the request on whose own stream it came, if any.
    pub fn receive(&self, bytes: &[u8], related_request: Option<u64>) {
        match Message::parse_json(bytes) {
            Ok(value) => self.receive_json(value, bytes, related_request),
            Err(cause) => self.receive_damaged(bytes.trim_ascii(), related_request, &cause),
        }
    }

    /// Takes a line that was too long to keep, of which only the two ends are left.
    pub fn receive_too_long(&self, head: &[u8], tail: &[u8]) {
        if mentions_jsonrpc(head) || mentions_jsonrpc(tail) {
            let id = repair::id_at_either_end(head, tail.trim_ascii());
            self.reject_unreadable(head, &id, None, &describe_too_large());
        }
    }

    /// Routes one message or a batch. `source` is the bytes that `json` was read from.
    fn receive_json(&self, json: Value, source: &[u8], related_request: Option<u64>) {
        let values = match json {
            Value::Array(batch) => batch,
            single => vec![single],
        };
        let mut has_skipped = false;
        for value in values {
            let is_answer = value["jsonrpc"] == "2.0" && value.get("method").is_none();
            match Message::new(value) {
                Ok(Message::Request { method, .. }) if is_client_method(&method) => has_skipped = true,
                Ok(message) => self.route(message, related_request),
                Err(id) if is_answer => {
                    self.reject_answer(&id, related_request, "sent an answer whose `result` is not an object");
                }
                Err(_) => has_skipped = true,
            }
        }
        if has_skipped {
            self.log_skipped(source);
        }
    }

    fn receive_damaged(&self, bytes: &[u8], related_request: Option<u64>, cause: &RpcError) {
        if !mentions_jsonrpc(bytes) && related_request.is_none() {
            self.log_skipped(bytes);
            return;
        }
        // A banner or another message with no line break after it may stand before this one.
        let start = if bytes.starts_with(b"{") { 0 } else { memmem::find(bytes, b"{\"").unwrap_or(0) };
        let Some(recovered) = recover_json(&bytes[start..], cause) else {
            let id = repair::id(bytes);
            if bytes.starts_with(b"{") && !id.is_null() {
                self.reject_unreadable(bytes, &id, related_request, &format!("cannot be read: {}", cause.message));
            } else {
                self.log_skipped(bytes);
            }
            return;
        };
        // After other words, anything but a result is more likely a log line that quotes a message.
        if start > 0 && !recovered.values.iter().any(|value| value["result"].is_object()) {
            self.log_skipped(bytes);
            return;
        }

        self.log_complaint(format_args!("sent a message that had to be mended: {}", cause.message));
        for mut value in recovered.values {
            if recovered.has_lost_values {
                mark_as_mended(&mut value);
            }
            self.receive_json(value, bytes, related_request);
        }
    }

    /// Fails the request that an unreadable message answers. `defect` follows the words "sent an answer that".
    fn reject_unreadable(&self, head: &[u8], id: &Value, related_request: Option<u64>, defect: &str) {
        // The server counts its own requests, so their IDs say nothing about ours.
        if looks_like_request(head) {
            self.log_complaint(format_args!("sent a message that {defect}"));
            return;
        }
        self.reject_answer(id, related_request, &format!("sent an answer that {defect}"));
    }

    fn log_skipped(&self, bytes: &[u8]) {
        let text = self.options.quote(&String::from_utf8_lossy(bytes));
        let text = clip(&text, MAX_SKIPPED_QUOTE);
        self.log_complaint(format_args!("wrote something that is no MCP message, which is skipped: {text}"));
    }
}

/// Mends bytes that `cause` says are not valid JSON. What was refused for any other cause stays refused.
fn recover_json(bytes: &[u8], cause: &RpcError) -> Option<Recovered> {
    if cause.code != RpcError::PARSE {
        return None;
    }
    let mended = repair::repair_json(bytes);
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&mended.text).into_iter().collect();
    Some(Recovered { values: values.ok()?, has_lost_values: mended.has_lost_values })
}

/// Marks the result in `message`, so that its caller can be told that it is not all that the server said.
fn mark_as_mended(message: &mut Value) {
    if let Some(Value::Object(result)) = message.get_mut("result") {
        let mut result_meta = fields(result.shift_remove("_meta").unwrap_or_default());
        result_meta.insert(meta::REPAIRED.into(), true.into());
        result.insert("_meta".into(), result_meta.into());
    }
}

fn is_client_method(method: &str) -> bool {
    CLIENT_METHODS.iter().any(|prefix| method.starts_with(prefix))
}

fn mentions_jsonrpc(bytes: &[u8]) -> bool {
    memmem::find(bytes, br#""jsonrpc""#).is_some()
}

/// Whether the key `method` comes before any `result` or `error` in the start of a message.
fn looks_like_request(head: &[u8]) -> bool {
    let position = |key: &[u8]| memmem::find(head, key).unwrap_or(usize::MAX);
    position(br#""method""#) < position(br#""result""#).min(position(br#""error""#))
}
