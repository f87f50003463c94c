//! How both the SQLite store and the Valkey store write states, times and ranges of keys.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use toolcrib_core::ApprovalState;

/// A range of keys, in the order of their bytes.
pub(crate) struct KeyRange {
    /// The least key in the range.
    pub start: Vec<u8>,
    /// The least key after the range.
    pub end: Vec<u8>,
}

impl KeyRange {
    /// The keys that start with `prefix` and sort after `after`.
    pub fn new(prefix: &str, after: Option<&str>) -> Self {
        let mut start = prefix.as_bytes().to_vec();
        if let Some(after) = after {
            // Nothing sorts between a key and that key with a zero byte added.
            let next_key = [after.as_bytes(), &[0]].concat();
            start = start.max(next_key);
        }
        // No UTF-8 has the byte 0xff, so every key with the prefix sorts before this.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        Self { start, end }
    }
}

/// The name under which `state` is stored, which is its name in JSON.
pub(crate) fn state_name(state: ApprovalState) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().into()
}

/// A time as it is stored: in milliseconds since the Unix epoch.
pub(crate) fn to_millis(time: SystemTime) -> i64 {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX)
}

pub(crate) fn from_millis(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs())
}

pub(crate) fn now_millis() -> i64 {
    to_millis(SystemTime::now())
}

/// Says why a store whose format has a `version` that this toolcrib does not know cannot be used.
pub(crate) fn newer_format_message(version: usize) -> String {
    format!("it has format version {version}, from a newer toolcrib; upgrade this one")
}
