//! JSON on its way into and out of a plugin. A number passes with all its digits, or is refused.

mod finite;
mod rounding;

use serde::Serialize;

pub(crate) use self::rounding::{is_rounded, refuse_rounding};
use crate::Result;

/// `value` as JSON. NaN and the infinities are an error, where serde_json would write `null`.
pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    let json = serde_json::to_string(value)?;
    if json.contains("null") {
        serde_path_to_error::serialize(value, finite::OnlyFinite)?;
    }
    Ok(json)
}
