//! JSON on its way into and out of a plugin. A number passes with all its digits, or is refused.

mod exact;
mod finite;
mod number;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use self::exact::ExactDeserializer;
use self::finite::FiniteFloatCheck;
pub(crate) use self::number::fits_double;
use crate::Result;

/// Reads `json` as a `T`. A number that `T` would round is an error that names its path.
pub(crate) fn read<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    if !number::may_have_long_number(json) {
        return serde_json::from_str(json).map_err(|error| error.to_string());
    }
    let refused = Cell::new(None);
    let outcome = T::deserialize(ExactDeserializer::new(json, &refused));
    match refused.get() {
        None => outcome.map_err(|error| error.to_string()),
        Some(number) => Err(format!(
            "the number at `{}` has more digits than this plugin can hold. Send it as a string, or have the plugin \
             read it as a `Value`, with the feature `exact-numbers` of toolcrib-sdk",
            json_pointer_to(number, json)
        )),
    }
}

/// Reads JSON that came as bytes, as [`read`] does.
pub(crate) fn read_bytes<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    Ok(read(str::from_utf8(json)?)?)
}

/// The JSON pointer to `part`, which is a slice of `json`.
fn json_pointer_to(part: &str, json: &str) -> String {
    let mut pointer = String::new();
    let mut parent = json;
    while let Some((key, child)) = find_child_containing(part, parent) {
        pointer.push('/');
        pointer.push_str(&key);
        parent = child.get();
    }
    pointer
}

/// Finds the item or field of `json` that `part` is a slice of, and gives it after its index or key.
fn find_child_containing<'a>(part: &str, json: &'a str) -> Option<(String, &'a RawValue)> {
    let contains_part = |child: &RawValue| child.get().as_bytes().as_ptr_range().contains(&part.as_ptr());
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        let index = items.iter().position(|item| contains_part(item))?;
        return Some((index.to_string(), items[index]));
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    fields.into_iter().find(|(_, field)| contains_part(field))
}

/// `value` as JSON. NaN and the infinities are an error, where serde_json would write `null`.
pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    if value.serialize(FiniteFloatCheck).is_err() {
        // Keeping track of the path is slower, so that is done only for the error.
        serde_path_to_error::serialize(value, FiniteFloatCheck)?;
    }
    Ok(serde_json::to_string(value)?)
}
