//! Components that know nothing of toolcrib: each function that one exports is a tool.

mod docs;
mod from_json;
#[cfg(test)]
mod properties;
mod schema;
mod to_json;

use std::collections::HashMap;

use serde_json::{Value, json};
use toolcrib_core::{ErrorCode, JsonObject, Result, ToolError};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Type, Val};

use self::docs::WitDocs;
use self::schema::{Direction, Schemas};
use crate::capability::Guest;
use crate::limits::Limits;
use crate::link::Linked;

/// The most list items, bytes included, in the arguments or the result of one call. wasmtime spends
/// some forty bytes on each.
pub(crate) const MAX_ITEMS: usize = 6 << 20;

/// What toolchains export for their own use while they build.
const BUILD_HOOKS: [(Option<&str>, &str); 2] = [(None, "wizer-initialize"), (Some("exports"), "init")];

/// An exported function that can be a tool.
#[derive(Clone)]
pub(crate) struct Function {
    /// The full name of the interface that it is in, unless the world exports it directly.
    interface: Option<String>,
    name: String,
    ty: ComponentFunc,
    index: ComponentExportIndex,
}

/// The tools of `component`, by name.
pub(crate) fn functions(component: &Component, warnings: &mut Vec<String>) -> HashMap<String, Function> {
    let engine = component.engine();
    let mut found = Vec::new();
    let mut consider = |interface: Option<&str>, name: &str, item: ComponentItem| {
        let ComponentItem::ComponentFunc(ty) = item else { return };
        let parent = interface.and_then(|interface| component.get_export_index(None, interface));
        let Some(index) = component.get_export_index(parent.as_ref(), name) else { return };
        let function = Function { interface: interface.map(String::from), name: name.into(), ty, index };
        match function.obstacle() {
            _ if BUILD_HOOKS.contains(&(interface, name)) => {}
            Some(why) => warnings.push(format!("the function `{}` is skipped: {why}", function.qualified(1))),
            None => found.push(function),
        }
    };
    for (name, export) in component.component_type().exports(engine) {
        match export.ty {
            ComponentItem::ComponentInstance(it) => {
                it.exports(engine).for_each(|(f, item)| consider(Some(name), f, item.ty))
            }
            item => consider(None, name, item),
        }
    }

    // Each function takes the shortest of its names that no other has.
    let mut users = HashMap::<_, usize>::new();
    for key in found.iter().flat_map(|function| (0..2).map(|level| (level, function.qualified(level)))) {
        *users.entry(key).or_default() += 1;
    }
    let name =
        |it: &Function| it.qualified((0..2).find(|&level| users[&(level, it.qualified(level))] == 1).unwrap_or(2));
    found.iter().map(|function| (name(function), function.clone())).collect()
}

/// The definitions of those tools, with descriptions from any WIT docs in `bytes`.
pub(crate) fn definitions(code: &Linked, bytes: &[u8]) -> Vec<Value> {
    let mut functions: Vec<_> = code.functions.iter().collect();
    if functions.is_empty() {
        return Vec::new();
    }
    functions.sort_by_key(|(name, _)| *name);
    let docs = WitDocs::read(bytes, code.component());
    functions.into_iter().map(|(name, function)| function.definition(name, &docs)).collect()
}

impl Function {
    /// At level 0 `name`, at 1 `interface.name`, and at 2 with the package and version too.
    fn qualified(&self, level: u8) -> String {
        match (level, &self.interface) {
            (0, _) | (_, None) => self.name.clone(),
            (1, Some(interface)) => format!("{}.{}", short_name(interface), self.name),
            (_, Some(interface)) => format!("{interface}.{}", self.name),
        }
    }

    fn obstacle(&self) -> Option<&'static str> {
        if self.name.starts_with('[') {
            return Some("it belongs to a resource, which JSON cannot hold");
        }
        self.ty.params().map(|(_, ty)| ty).chain(self.ty.results()).find_map(|ty| schema::obstacle(&ty))
    }

    /// What the caller gets when all goes well.
    fn success_type(&self) -> Option<Type> {
        match self.ty.results().next()? {
            Type::Result(result) => result.ok(),
            other => Some(other),
        }
    }

    fn definition(&self, name: &str, docs: &WitDocs) -> Value {
        let description = docs.function(self.interface.as_deref(), &self.name).map_or_else(
            || {
                let params: Vec<_> = self.ty.params().map(|(name, _)| name).collect();
                let origin = self.interface.as_ref().map(|interface| format!(" of `{interface}`")).unwrap_or_default();
                format!("Calls the function `{}({})`{origin}.", self.name, params.join(", "))
            },
            String::from,
        );
        json!({
            "name": name,
            "description": description,
            "inputSchema": Schemas { direction: Direction::In, docs }.object(self.ty.params(), &Value::Null),
            "outputSchema": Schemas { direction: Direction::Out, docs }.payload(self.success_type()),
        })
    }

    pub fn read_args(&self, args: &JsonObject) -> Result<Vec<Val>> {
        let fields = from_json::Reader::new().fields(self.ty.params(), args).map_err(|fault| {
            ToolError::new(ErrorCode::ValidationInput, format!("args{}: {}", fault.path, fault.expected))
                .during("validate_input")
        })?;
        Ok(fields.into_iter().map(|(_, value)| value).collect())
    }

    pub async fn call(
        &self,
        store: &mut Store<Guest>,
        instance: &Instance,
        args: &[Val],
    ) -> wasmtime::Result<Option<Val>> {
        let function =
            instance.get_func(&mut *store, self.index).ok_or_else(|| ToolError::internal("a lost export"))?;
        let mut results = vec![Val::Bool(false); self.ty.results().len()];
        function.call_async(store, args, &mut results).await?;
        Ok(results.pop())
    }

    /// What the function returned, as JSON. If that is a `result`, its `err` is the call's error.
    pub fn read_result(&self, returned: Option<Val>, limits: &Limits) -> Result<Value> {
        let (json, failed) = match (returned, self.ty.results().next()) {
            (Some(Val::Result(Ok(ok))), Some(Type::Result(ty))) => (to_json::payload(ty.ok(), ok)?, false),
            (Some(Val::Result(Err(err))), Some(Type::Result(ty))) => (to_json::payload(ty.err(), err)?, true),
            (returned, ty) => (to_json::payload(ty, returned.map(Box::new))?, false),
        };
        limits.check_output(to_json::size(&json))?;
        let message = match &json {
            _ if !failed => return Ok(json),
            Value::String(text) => text.clone(),
            Value::Null => "the function returned an error with no detail".into(),
            other => format!("the function returned the error {other}"),
        };
        Err(ToolError::failed(message).with_detail("error", json))
    }
}

/// `streams` of `wasi:io/streams@0.2.0`.
fn short_name(interface: &str) -> &str {
    let unversioned = interface.split_once('@').map_or(interface, |(name, _)| name);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}
