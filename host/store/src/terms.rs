//! The limits and the spellings that both stores keep to.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use toolcrib_core::{Approval, ApprovalState, ToolError};

/// How many approvals may be pending or approved, and how many bytes these may hold.
pub(crate) const ROOM_FOR_CALLER: (i64, i64) = (100, 64 << 20);
pub(crate) const ROOM_FOR_ALL: (i64, i64) = (1000, 256 << 20);
/// How many of the others are remembered, and for how long, so that an error can say what became of one.
pub(crate) const MAX_REMEMBERED: u32 = 10_000;
pub(crate) const REMEMBERED_FOR: Duration = Duration::from_hours(24);
/// What a plugin's entry costs beside its key and value, so that empty ones are not free.
pub(crate) const ENTRY_OVERHEAD: usize = 32;

pub(crate) fn no_room_for(approval: &Approval) -> ToolError {
    let message = format!(
        "`{}` needs a person's confirmation and has not run, and too many calls wait for one already; \
         try again once some have been answered or have expired",
        approval.question.tool_id
    );
    ToolError::limit("approvals", message).during("confirm")
}

pub(crate) fn too_new(version: usize) -> String {
    format!("it has format version {version}, from a newer toolcrib; upgrade this one")
}

/// The keys that start with `prefix` and sort after `after` lie from the first of these up to the second.
pub(crate) fn key_range(prefix: &str, after: Option<&str>) -> (Vec<u8>, Vec<u8>) {
    // No UTF-8 has the byte 0xff, and nothing sorts between a key and that key with a zero byte.
    let from = after.map(|after| [after.as_bytes(), &[0]].concat()).unwrap_or_default().max(prefix.into());
    (from, [prefix.as_bytes(), &[0xff]].concat())
}

pub(crate) fn name(state: ApprovalState) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().into()
}

pub(crate) fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(i64::MAX))
}

pub(crate) fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs())
}

pub(crate) fn now() -> i64 {
    millis(SystemTime::now())
}
