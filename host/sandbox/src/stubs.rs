//! Standing in for the imports that the host does not have, with functions that trap.
//!
//! wasmtime's own `define_unknown_imports_as_traps` goes by exact names, and so would also stub out
//! all of WASI for a guest that was built against another patch version of it.

use toolcrib_core::ToolError;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, LinkerInstance, ResourceType};
use wasmtime::{Engine, format_err};

use crate::guest::Guest;
use crate::interfaces::name_in_linker;

/// Adds a stub to `linker` for each import of `component` that it lacks, and a warning about that to `warnings`.
pub(crate) fn stub_missing_imports(linker: &mut Linker<Guest>, component: &Component, warnings: &mut Vec<String>) {
    let engine = component.engine();
    let mut stubs = Stubs { engine, defined_resources: Vec::new() };
    for (name, import) in component.component_type().imports(engine) {
        let defined_as = name_in_linker(name).unwrap_or_else(|| name.into());
        let was_missing = stubs.define(&mut linker.root(), &defined_as, name, import.ty);
        if was_missing {
            warnings.push(format!(
                "it imports `{name}`, which the host lacks in whole or in part; a call that uses it will fail"
            ));
        }
    }
}

struct Stubs<'a> {
    engine: &'a Engine,
    /// A resource is defined where it first appears. Later interfaces only refer to it.
    defined_resources: Vec<ResourceType>,
}

impl Stubs<'_> {
    /// Defines `item` as `name`, and says whether a function was missing. `path` is what messages call the item.
    ///
    /// Defining what the linker has already fails, and leaves that alone.
    fn define(&mut self, linker: &mut LinkerInstance<'_, Guest>, name: &str, path: &str, item: ComponentItem) -> bool {
        match item {
            ComponentItem::ComponentFunc(function) => {
                let message = format!("the plugin called `{path}`, an import that the host does not have");
                let trap = move || format_err!(ToolError::failed(&message));
                let defined = if function.async_() {
                    linker.func_new_concurrent(name, move |_, _, _, _| Box::pin(std::future::ready(Err(trap()))))
                } else {
                    linker.func_new(name, move |_, _, _, _| Err(trap()))
                };
                defined.is_ok()
            }
            ComponentItem::ComponentInstance(interface) => {
                let Ok(mut interface_linker) = linker.instance(name) else { return false };
                let mut was_any_missing = false;
                for (name, export) in interface.exports(self.engine) {
                    was_any_missing |= self.define(&mut interface_linker, name, &format!("{path}#{name}"), export.ty);
                }
                was_any_missing
            }
            ComponentItem::Resource(resource) if !self.defined_resources.contains(&resource) => {
                self.defined_resources.push(resource);
                let _ = linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()));
                false
            }
            _ => false,
        }
    }
}
