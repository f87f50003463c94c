//! Log messages for a client.

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, LogLevel};

use crate::wire::{Outbox, RpcError, encode};

pub(super) fn parse_log_level(level: &Value) -> Result<LogLevel, RpcError> {
    LogLevel::deserialize(level)
        .map_err(|_| RpcError::invalid_params("the log level has to be one of syslog's, from `debug` to `emergency`"))
}

/// Passes on a log message, unless it is below `lowest_level` or `outbox` is full.
pub(super) fn send_log_message(outbox: &Outbox, lowest_level: LogLevel, mut message: JsonObject) {
    let level = parse_log_level(field(&message, "level")).unwrap_or(LogLevel::Info);
    if level < lowest_level {
        return;
    }
    message.retain(|key, value| key == "data" || (key == "logger" && value.is_string()));
    message.insert("level".into(), json!(level));
    outbox.offer(encode::notification("notifications/message", &message));
}
