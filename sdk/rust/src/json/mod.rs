//! JSON on its way into and out of a plugin. A number passes with all its digits, or is refused.

mod finite;
mod rounding;

use serde::Serialize;

use self::finite::OnlyFinite;
pub(crate) use self::rounding::{is_rounded, refuse_rounding};
use crate::Result;

/// `value` as JSON. NaN and the infinities are an error, where serde_json would write `null`.
pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    if value.serialize(OnlyFinite).is_err() {
        // Keeping track of the path is slower, so that is done only for the error.
        serde_path_to_error::serialize(value, OnlyFinite)?;
    }
    Ok(serde_json::to_string(value)?)
}
