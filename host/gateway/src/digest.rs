//! Recognising the same arguments again.

use serde_json::Value;

/// A hash of `value` that does not depend on the order of its keys, nor on how its doubles are spelled.
pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    toolcrib_core::number::normalize_doubles(&mut value);
    blake3::hash(&serde_json::to_vec(&value).unwrap_or_default()).to_string()
}
