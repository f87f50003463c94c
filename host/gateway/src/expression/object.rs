//! A JSON object as a CEL value.

use std::any::Any;
use std::sync::Arc;

use cel::common::traits::{Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{CelList, CelMap, Type};
use cel::common::value::{BuiltinRef, CowVal, Val};

/// A JSON object. Unlike CEL's own map it keeps its keys in order, and copies share it.
#[derive(Debug, Clone)]
pub(super) struct Object {
    entries: Arc<Entries>,
}

#[derive(Debug)]
struct Entries {
    map: CelMap<'static>,
    /// The keys of `map`, in the order that the JSON had them.
    keys: CelList<'static>,
    /// The weight of `map`, kept so that paying for the object does not walk it each time.
    weight: usize,
}

impl Object {
    pub fn new(map: CelMap<'static>, keys: CelList<'static>, weight: usize) -> Self {
        Self { entries: Arc::new(Entries { map, keys, weight }) }
    }

    /// `value` as an object, if it is one.
    pub fn downcast(value: &dyn Val) -> Option<&Self> {
        value.as_any()?.downcast_ref()
    }

    pub fn keys(&self) -> &CelList<'static> {
        &self.entries.keys
    }

    pub fn weight(&self) -> usize {
        self.entries.weight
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
        Some(&self.entries.map)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(&self.entries.map)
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
        Some(&self.entries.keys)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(&self.entries.map)
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        Some(&self.entries.map)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.entries.map.equals(other)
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
        self.entries.map.as_builtin()
    }
}

impl Indexer for Object {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, cel::ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&self.entries.map, key)
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, cel::ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&*self, key).map(CowVal::into_owned)
    }
}
