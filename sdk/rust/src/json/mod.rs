//! JSON on its way into and out of a plugin. A number passes with all its digits, or is refused.

mod exact;
mod finite;
mod number;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use self::exact::Exact;
use self::finite::OnlyFinite;
pub(crate) use self::number::fits_double;
use crate::Result;

/// Reads `json` as a `T`. A number that `T` would round is an error that names its path.
pub(crate) fn read<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    if !number::may_have_long_number(json) {
        return serde_json::from_str(json).map_err(|error| error.to_string());
    }
    let refused = Cell::new(None);
    let outcome = T::deserialize(Exact::new(json, &refused));
    match refused.get() {
        None => outcome.map_err(|error| error.to_string()),
        Some(number) => Err(format!(
            "the number at `{}` has more digits than this plugin can hold. Send it as a string, or have the plugin \
             read it as a `Value`, with the feature `exact-numbers` of toolcrib-sdk",
            path_to(number, json)
        )),
    }
}

/// Reads JSON that came as bytes, as [`read`] does.
pub(crate) fn read_bytes<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    Ok(read(str::from_utf8(json)?)?)
}

/// The JSON pointer to `part`, which is a slice of `json`.
fn path_to<'a>(part: &str, mut json: &'a str) -> String {
    let mut path = String::new();
    loop {
        let children: Vec<(String, &'a RawValue)> = match serde_json::from_str::<Vec<&RawValue>>(json) {
            Ok(items) => items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
            Err(_) => serde_json::from_str::<BTreeMap<_, _>>(json).unwrap_or_default().into_iter().collect(),
        };
        let has_part = |child: &RawValue| child.get().as_bytes().as_ptr_range().contains(&part.as_ptr());
        let Some((step, child)) = children.into_iter().find(|(_, child)| has_part(child)) else {
            return path;
        };
        path += &format!("/{step}");
        json = child.get();
    }
}

/// `value` as JSON. NaN and the infinities are an error, where serde_json would write `null`.
pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    if value.serialize(OnlyFinite).is_err() {
        // Keeping track of the path is slower, so that is done only for the error.
        serde_path_to_error::serialize(value, OnlyFinite)?;
    }
    Ok(serde_json::to_string(value)?)
}
