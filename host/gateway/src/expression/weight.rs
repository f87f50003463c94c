//! How much of the work budget a value costs.

use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;

use super::long_number::LongNumber;
use super::object::Object;

/// How many bytes of text weigh as much as one value.
const BYTES_PER_UNIT: usize = 16;

/// Roughly what it costs to copy or compare `value`.
pub(super) fn weight(value: &dyn Val) -> usize {
    let contents = if let Some(object) = Object::downcast(value) {
        object.weight()
    } else if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_UNIT
    } else if let Some(long) = LongNumber::downcast(value) {
        long.number.as_str().len() / BYTES_PER_UNIT
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(&**value)).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, weight)
    } else {
        0
    };
    1 + contents
}
