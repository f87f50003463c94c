//! JSON as CEL values, and back.

use std::collections::HashMap;

use cel::common::traits::Indexer;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, CelUInt,
};
use cel::common::value::Val;
use serde_json::{Number, Value};
use toolcrib_core::JsonObject;

use super::long_number::LongNumber;
use super::object::Object;
use super::weight::weight;

pub(super) fn to_cel(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => number_to_cel(number),
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(fields) => Box::new(object_to_cel(fields)),
    }
}

/// Integers enter as `int` where they fit, so that `result.n + 1` works.
fn number_to_cel(number: &Number) -> Box<dyn Val> {
    if let Some(int) = number.as_i64() {
        return Box::new(CelInt::from(int));
    }
    if let Some(uint) = number.as_u64() {
        return Box::new(CelUInt::from(uint));
    }
    if toolcrib_core::number::is_long(number) {
        return Box::new(LongNumber { number: number.clone() });
    }
    Box::new(CelDouble::from(number.as_f64().unwrap_or_default()))
}

fn object_to_cel(fields: &JsonObject) -> Object {
    let entries = fields.iter().map(|(key, value)| (CelMapKey::from(key.clone()), to_cel(value)));
    let map = CelMap::from(entries.collect::<HashMap<_, _>>());
    let keys = fields.keys().map(|key| Box::new(CelString::from(key.clone())) as Box<dyn Val>);
    let keys = CelList::from(keys.collect::<Vec<_>>());
    let weight = weight(&map);
    Object::new(map, keys, weight)
}

/// `source` is the text of the expression that gave `value`. It decides the order of keys in the maps that it built.
pub(super) fn from_cel(value: &dyn Val, source: &str) -> Result<Value, String> {
    if let Some(object) = Object::downcast(value) {
        return object_from_cel(object, source);
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        return map_from_cel(map, source);
    }
    if let Some(long) = LongNumber::downcast(value) {
        return Ok(Value::Number(long.number.clone()));
    }
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().map(|item| from_cel(&**item, source)).collect();
    }
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return match optional.inner() {
            Some(value) => from_cel(value, source),
            None => Ok(Value::Null),
        };
    }
    scalar_from_cel(value)
        .ok_or_else(|| format!("it gives a value of type {} that JSON cannot hold", value.get_type().name()))
}

/// An object that came from JSON keeps the order of its keys.
fn object_from_cel(object: &Object, source: &str) -> Result<Value, String> {
    let mut fields = JsonObject::with_capacity(object.keys().inner().len());
    for key in object.keys().inner().iter() {
        let value = Indexer::get(object, &**key).map_err(|error| error.to_string())?;
        fields.insert(key_from_cel(&**key, source)?, from_cel(&*value, source)?);
    }
    Ok(Value::Object(fields))
}

/// A map that the expression built has no order, so its keys are put in the order in which `source` mentions them.
fn map_from_cel(map: &CelMap<'_>, source: &str) -> Result<Value, String> {
    let mut fields = Vec::new();
    for (key, value) in map.inner().iter() {
        fields.push((key_from_cel(key.inner(), source)?, from_cel(&**value, source)?));
    }
    fields.sort_by_cached_key(|(key, _)| (first_mention(key, source), key.clone()));
    Ok(fields.into_iter().collect())
}

/// Where `source` first has `key` as a string literal, in either kind of quotes.
fn first_mention(key: &str, source: &str) -> Option<usize> {
    let literals = [format!("'{key}'"), format!("\"{key}\"")];
    literals.iter().filter_map(|literal| source.find(literal.as_str())).min()
}

/// CEL's keys may be numbers or booleans, which become their JSON text.
fn key_from_cel(key: &dyn Val, source: &str) -> Result<String, String> {
    match from_cel(key, source)? {
        Value::String(text) => Ok(text),
        other => Ok(other.to_string()),
    }
}

/// `None` for a value that JSON cannot hold, such as bytes or an infinite double.
fn scalar_from_cel(value: &dyn Val) -> Option<Value> {
    if let Some(text) = value.downcast_ref::<CelString>() {
        return Some(Value::from(text.inner()));
    }
    if let Some(int) = value.downcast_ref::<CelInt>() {
        return Some(Value::from(*int.inner()));
    }
    if let Some(uint) = value.downcast_ref::<CelUInt>() {
        return Some(Value::from(*uint.inner()));
    }
    if let Some(double) = value.downcast_ref::<CelDouble>() {
        return Number::from_f64(*double.inner()).map(Value::Number);
    }
    if let Some(boolean) = value.downcast_ref::<CelBool>() {
        return Some(Value::from(*boolean.inner()));
    }
    if value.downcast_ref::<CelNull>().is_some() {
        return Some(Value::Null);
    }
    None
}
