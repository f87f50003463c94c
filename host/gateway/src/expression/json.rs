//! JSON as CEL values, and back.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::common::traits::{Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, CelUInt, Type,
};
use cel::common::value::{BuiltinRef, CowVal, Val};
use serde_json::{Number, Value};

use super::cost;
use super::long_number::LongNumber;

/// Integers enter as `int` where they fit, so that `result.n + 1` works.
pub(super) fn to_cel(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (_, Some(uint)) => Box::new(CelUInt::from(uint)),
            _ if toolcrib_core::number::is_long(number) => Box::new(LongNumber(number.clone())),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let entries = fields.iter().map(|(key, value)| (CelMapKey::from(key.clone()), to_cel(value)));
            let map = CelMap::from(entries.collect::<HashMap<_, _>>());
            let keys = fields.keys().map(|key| Box::new(CelString::from(key.clone())) as Box<dyn Val>);
            let keys = CelList::from(keys.collect::<Vec<_>>());
            Box::new(Object(Arc::new(Entries { weight: cost::weight(&map), map, keys })))
        }
    }
}

/// A map that the expression built has its keys in the order in which `source` mentions them.
pub(super) fn from_cel(value: &dyn Val, source: &str) -> Result<Value, String> {
    if let Some(object) = value.as_any().and_then(<dyn Any>::downcast_ref::<Object>) {
        let field = |key: &dyn Val| {
            let value = Indexer::get(object, key).map_err(|error| error.to_string())?;
            Ok((key_text(key, source)?, from_cel(&*value, source)?))
        };
        return object.0.keys.inner().iter().map(|key| field(&**key)).collect();
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let fields =
            map.inner().iter().map(|(key, value)| Ok((key_text(key.inner(), source)?, from_cel(&**value, source)?)));
        let mut fields = fields.collect::<Result<Vec<_>, String>>()?;
        fields.sort_by_cached_key(|(key, _)| {
            let mentions = ['\'', '"'].map(|quote| source.find(&format!("{quote}{key}{quote}")));
            (mentions.into_iter().flatten().min(), key.clone())
        });
        return Ok(fields.into_iter().collect());
    }
    if let Some(LongNumber(number)) = LongNumber::of(value) {
        return Ok(number.clone().into());
    }
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().map(|item| from_cel(&**item, source)).collect();
    }
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return optional.inner().map_or(Ok(Value::Null), |value| from_cel(value, source));
    }
    None.or_else(|| value.downcast_ref::<CelString>().map(|text| text.inner().into()))
        .or_else(|| value.downcast_ref::<CelInt>().map(|int| (*int.inner()).into()))
        .or_else(|| value.downcast_ref::<CelUInt>().map(|uint| (*uint.inner()).into()))
        .or_else(|| Number::from_f64(*value.downcast_ref::<CelDouble>()?.inner()).map(Value::Number))
        .or_else(|| value.downcast_ref::<CelBool>().map(|bool| (*bool.inner()).into()))
        .or_else(|| value.downcast_ref::<CelNull>().map(|_| Value::Null))
        .ok_or_else(|| format!("it gives a value of type {} that JSON cannot hold", value.get_type().name()))
}

fn key_text(key: &dyn Val, source: &str) -> Result<String, String> {
    Ok(match from_cel(key, source)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

/// A JSON object. Unlike CEL's own map it keeps its keys in order, and copies share it.
#[derive(Debug, Clone)]
pub(super) struct Object(Arc<Entries>);

#[derive(Debug)]
struct Entries {
    map: CelMap<'static>,
    keys: CelList<'static>,
    weight: usize,
}

impl Object {
    pub fn weight(&self) -> usize {
        self.0.weight
    }
}

impl Val for Object {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(&self.0.map)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(&self.0.map)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(&self.0.keys)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(&self.0.map)
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        Some(&self.0.map)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.map.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.0.map.as_builtin()
    }
}

impl Indexer for Object {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, cel::ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&self.0.map, key)
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, cel::ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&*self, key).map(CowVal::into_owned)
    }
}
