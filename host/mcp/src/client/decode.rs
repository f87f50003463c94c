//! From the bytes that a server sends to messages, forgiving all that can be forgiven safely.

use memchr::memmem;
use serde_json::Value;
use toolcrib_core::json::fields;
use toolcrib_core::text::clip;

use super::inbox::Inbox;
use crate::wire::{MAX_MESSAGE, Message, RpcError, meta, salvage};

/// Only clients ask these. From a server, such a request is our own, written back to us as a log.
const OURS: [&str; 8] =
    ["initialize", "server/", "tools/", "resources/", "prompts/", "completion/", "logging/", "subscriptions/"];

impl Inbox {
    /// Takes what the server has sent, on the stream of the request `related` if it has one.
    pub fn receive(&self, bytes: &[u8], related: Option<u64>) {
        match Message::parse_json(bytes) {
            Ok(value) => self.receive_json(value, bytes, related),
            Err(cause) => self.receive_damaged(bytes.trim_ascii(), related, &cause),
        }
    }

    /// For a message past [`MAX_MESSAGE`], of which only the two ends were kept.
    pub fn receive_too_long(&self, head: &[u8], tail: &[u8]) {
        if is_marked(head) || is_marked(tail) {
            self.reject_unless_request(head, &salvage::id_at_either_end(head, tail.trim_ascii()), None, &too_large());
        }
    }

    fn receive_json(&self, value: Value, source: &[u8], related: Option<u64>) {
        let mut has_other = false;
        for value in if let Value::Array(batch) = value { batch } else { vec![value] } {
            let is_reply = value["jsonrpc"] == "2.0" && value.get("method").is_none();
            match Message::new(value) {
                Ok(Message::Request { method, .. }) if OURS.iter().any(|ours| method.starts_with(ours)) => {
                    has_other = true
                }
                Ok(message) => self.route(message, related),
                Err(id) if is_reply => self.reject(&id, related, "sent an answer whose `result` is not an object"),
                Err(_) => has_other = true,
            }
        }
        if has_other {
            self.skip(source);
        }
    }

    fn receive_damaged(&self, bytes: &[u8], related: Option<u64>, cause: &RpcError) {
        if !is_marked(bytes) && related.is_none() {
            return self.skip(bytes);
        }
        // A banner or another message with no line break after it may stand before this one.
        let start = if bytes.starts_with(b"{") { 0 } else { memmem::find(bytes, b"{\"").unwrap_or(0) };
        let mended = (cause.code == RpcError::PARSE).then(|| salvage::mend(&bytes[start..]));
        let has_lost_values = mended.as_ref().is_some_and(|it| it.has_lost_values);
        let values = mended.and_then(|it| {
            serde_json::Deserializer::from_str(&it.text).into_iter().collect::<Result<Vec<Value>, _>>().ok()
        });
        match (values, salvage::id(bytes)) {
            // After other words, anything but a result is more likely a log line that quotes a message.
            (Some(values), _) if start == 0 || values.iter().any(|value| value["result"].is_object()) => {
                self.remark(format_args!("sent a message that had to be mended: {}", cause.message));
                for mut value in values {
                    if has_lost_values {
                        mark_as_mended(&mut value);
                    }
                    self.receive_json(value, bytes, related);
                }
            }
            (None, id) if bytes.starts_with(b"{") && !id.is_null() => {
                self.reject_unless_request(
                    bytes,
                    &id,
                    related,
                    &format!("sent an answer that cannot be read: {}", cause.message),
                );
            }
            _ => self.skip(bytes),
        }
    }

    /// The server counts its own requests, so their IDs say nothing about ours.
    fn reject_unless_request(&self, head: &[u8], id: &Value, related: Option<u64>, reason: &str) {
        let place = |key: &[u8]| memmem::find(head, key).unwrap_or(usize::MAX);
        if place(br#""method""#) < place(br#""result""#).min(place(br#""error""#)) {
            return self.remark(format_args!("{}", reason.replace("an answer", "a message")));
        }
        self.reject(id, related, reason);
    }

    fn skip(&self, bytes: &[u8]) {
        let text = self.options.quote(&String::from_utf8_lossy(bytes));
        self.remark(format_args!("wrote something that is no MCP message, which is skipped: {}", clip(&text, 200)));
    }
}

/// Marks the result in `message`, so that its caller can be told that it is not all that the server said.
fn mark_as_mended(message: &mut Value) {
    if let Some(Value::Object(result)) = message.get_mut("result") {
        let mut own = fields(result.shift_remove("_meta").unwrap_or_default());
        own.insert(meta::MENDED.into(), true.into());
        result.insert("_meta".into(), own.into());
    }
}

pub(super) fn too_large() -> String {
    format!("sent an answer that is larger than the limit of {} MiB", MAX_MESSAGE >> 20)
}

fn is_marked(bytes: &[u8]) -> bool {
    memmem::find(bytes, br#""jsonrpc""#).is_some()
}
