//! Writes JSON-RPC messages as bytes, each on one line.

use serde::Serialize;
use serde_json::Value;
use toolcrib_core::JsonObject;

use super::message::RpcError;

/// Most messages fit in this many bytes, so their buffer never has to grow.
const INITIAL_CAPACITY: usize = 512;

pub fn request(id: u64, method: &str, params: &impl Serialize) -> Vec<u8> {
    let mut message = MessageWriter::new();
    message.write_field("id", &id);
    message.write_field("method", method);
    message.write_field("params", params);
    message.finish()
}

pub fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    let mut message = MessageWriter::new();
    message.write_field("method", method);
    message.write_field("params", params);
    message.finish()
}

pub fn response(id: &Value, outcome: &Result<JsonObject, RpcError>) -> Vec<u8> {
    let mut message = MessageWriter::new();
    message.write_field("id", id);
    match outcome {
        Ok(result) => message.write_field("result", result),
        Err(error) => message.write_field("error", error),
    }
    message.finish()
}

/// Writes a message field by field, so that no value has to be copied into a JSON object first.
struct MessageWriter {
    bytes: Vec<u8>,
}

impl MessageWriter {
    fn new() -> Self {
        let mut bytes = Vec::with_capacity(INITIAL_CAPACITY);
        bytes.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        Self { bytes }
    }

    /// `key` is written as it is, so it may hold nothing that JSON escapes.
    fn write_field(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.bytes.extend_from_slice(b",\"");
        self.bytes.extend_from_slice(key.as_bytes());
        self.bytes.extend_from_slice(b"\":");
        serde_json::to_writer(&mut self.bytes, value).expect("JSON can be written to memory");
    }

    fn finish(mut self) -> Vec<u8> {
        self.bytes.push(b'}');
        self.bytes
    }
}
