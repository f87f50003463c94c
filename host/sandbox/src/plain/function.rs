//! An exported function as a tool: its name, its definition, and a call to it.

use std::collections::HashMap;

use serde_json::{Value, json};
use toolcrib_core::{ErrorCode, JsonObject, Result, Stage, ToolError};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Type, Val};

use super::docs::WitDocs;
use super::items::{NamedItem, flatten, short_name};
use super::schema::{self, Direction, Schemas};
use super::{from_json, to_json};
use crate::guest::Guest;
use crate::limits::Limits;

/// An exported function that can be a tool.
#[derive(Clone)]
pub(crate) struct Function {
    /// The full name of the interface that the function is in, unless the world exports it directly.
    interface: Option<String>,
    name: String,
    ty: ComponentFunc,
    index: ComponentExportIndex,
}

/// How much of a function's origin its name as a tool includes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NameForm {
    /// `name`
    Bare,
    /// `interface.name`
    WithInterface,
    /// `namespace:package/interface@version.name`
    Full,
}

/// The forms that two functions can have in common, shortest first.
const SHORT_FORMS: [NameForm; 2] = [NameForm::Bare, NameForm::WithInterface];

/// The functions of `component` that can be tools, by their names as tools. Each other function gets a warning.
pub(crate) fn find_functions(component: &Component, warnings: &mut Vec<String>) -> HashMap<String, Function> {
    let engine = component.engine();
    let mut functions = Vec::new();
    for (name, export) in component.component_type().exports(engine) {
        for item in flatten(engine, name, export.ty) {
            let Some(function) = Function::from_export(component, item) else { continue };
            if function.is_build_hook() {
                continue;
            }
            if let Some(reason) = function.unsupported_reason() {
                let name = function.name_in(NameForm::WithInterface);
                warnings.push(format!("the function `{name}` is skipped: {reason}"));
                continue;
            }
            functions.push(function);
        }
    }
    assign_tool_names(functions)
}

/// Gives each function the shortest of its names that no other function has.
fn assign_tool_names(functions: Vec<Function>) -> HashMap<String, Function> {
    let mut name_counts = HashMap::<(NameForm, String), usize>::new();
    for function in &functions {
        for form in SHORT_FORMS {
            *name_counts.entry((form, function.name_in(form))).or_default() += 1;
        }
    }
    let mut by_name = HashMap::new();
    for function in functions {
        let unique_form = SHORT_FORMS.into_iter().find(|&form| name_counts[&(form, function.name_in(form))] == 1);
        by_name.insert(function.name_in(unique_form.unwrap_or(NameForm::Full)), function);
    }
    by_name
}

/// The definitions of `functions` as tools, with descriptions from any WIT docs in `bytes`, the component's binary.
pub(crate) fn tool_definitions(
    functions: &HashMap<String, Function>,
    component: &Component,
    bytes: &[u8],
) -> Vec<Value> {
    if functions.is_empty() {
        return Vec::new();
    }
    let mut functions: Vec<_> = functions.iter().collect();
    functions.sort_by_key(|(name, _)| *name);
    let docs = WitDocs::read(bytes, component);
    functions.into_iter().map(|(name, function)| function.definition(name, &docs)).collect()
}

impl Function {
    /// The function that `export` is, if it is one.
    fn from_export(component: &Component, export: NamedItem) -> Option<Self> {
        let NamedItem { interface, name, item } = export;
        let ComponentItem::ComponentFunc(ty) = item else { return None };
        let parent = interface.as_deref().and_then(|interface| component.get_export_index(None, interface));
        let index = component.get_export_index(parent.as_ref(), name.as_str())?;
        Some(Self { interface, name, ty, index })
    }

    /// Whether a toolchain exports the function for its own use while it builds.
    fn is_build_hook(&self) -> bool {
        match &self.interface {
            None => self.name == "wizer-initialize",
            Some(interface) => interface == "exports" && self.name == "init",
        }
    }

    fn name_in(&self, form: NameForm) -> String {
        let Some(interface) = &self.interface else { return self.name.clone() };
        match form {
            NameForm::Bare => self.name.clone(),
            NameForm::WithInterface => format!("{}.{}", short_name(interface), self.name),
            NameForm::Full => format!("{interface}.{}", self.name),
        }
    }

    /// Why the function cannot be a tool, if it cannot.
    fn unsupported_reason(&self) -> Option<&'static str> {
        // A resource's functions have names such as `[method]file.read`.
        if self.name.starts_with('[') {
            return Some("it belongs to a resource, which JSON cannot hold");
        }
        let param_types = self.ty.params().map(|(_, ty)| ty);
        param_types.chain(self.ty.results()).find_map(|ty| schema::unsupported_reason(&ty))
    }

    /// The type of what the caller gets when all goes well.
    fn success_type(&self) -> Option<Type> {
        match self.ty.results().next()? {
            Type::Result(result) => result.ok(),
            other => Some(other),
        }
    }

    fn definition(&self, tool_name: &str, docs: &WitDocs) -> Value {
        let description = match docs.of_function(self.interface.as_deref(), &self.name) {
            Some(text) => text.to_owned(),
            None => self.default_description(),
        };
        json!({
            "name": tool_name,
            "description": description,
            "inputSchema": Schemas { direction: Direction::In, docs }.object(self.ty.params(), &Value::Null),
            "outputSchema": Schemas { direction: Direction::Out, docs }.payload(self.success_type()),
        })
    }

    fn default_description(&self) -> String {
        let params: Vec<_> = self.ty.params().map(|(name, _)| name).collect();
        let signature = format!("{}({})", self.name, params.join(", "));
        match &self.interface {
            Some(interface) => format!("Calls the function `{signature}` of `{interface}`."),
            None => format!("Calls the function `{signature}`."),
        }
    }

    pub fn read_args(&self, args: &JsonObject) -> Result<Vec<Val>> {
        let fields = from_json::Reader::new().fields(self.ty.params(), args).map_err(|mismatch| {
            ToolError::new(ErrorCode::ValidationInput, format!("args{}: {}", mismatch.path, mismatch.expected))
                .at_stage(Stage::ValidateInput)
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
        // wasmtime overwrites these placeholders.
        let mut results = vec![Val::Bool(false); self.ty.results().len()];
        function.call_async(store, args, &mut results).await?;
        Ok(results.pop())
    }

    /// What the function returned, as JSON. If that is a `result`, its `err` is the call's error.
    pub fn read_result(&self, returned: Option<Val>, limits: &Limits) -> Result<Value> {
        match (returned, self.ty.results().next()) {
            (Some(Val::Result(Ok(ok))), Some(Type::Result(ty))) => to_json_within_limit(ty.ok(), ok, limits),
            (Some(Val::Result(Err(err))), Some(Type::Result(ty))) => {
                Err(returned_error(to_json_within_limit(ty.err(), err, limits)?))
            }
            (returned, ty) => to_json_within_limit(ty, returned.map(Box::new), limits),
        }
    }
}

fn to_json_within_limit(ty: Option<Type>, val: Option<Box<Val>>, limits: &Limits) -> Result<Value> {
    let json = to_json::payload(ty, val)?;
    limits.check_output(to_json::size(&json))?;
    Ok(json)
}

/// The call's error, for a function that returned the `err` of a `result`.
fn returned_error(err: Value) -> ToolError {
    let message = match &err {
        Value::String(text) => text.clone(),
        Value::Null => "the function returned an error with no detail".into(),
        other => format!("the function returned the error {other}"),
    };
    ToolError::failed(message).with_detail("error", err)
}
