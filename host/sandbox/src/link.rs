//! Joining a component to the host: its imports to our functions, and its exports to roles.

use std::collections::HashMap;

use toolcrib_core::{Result, ToolError};
use wasmtime::component::{Component, InstancePre, Linker};

use crate::bindings::{backend, executor, manifest, skill, tool_provider};
use crate::guest::Guest;
use crate::interfaces::{PLUGIN_PACKAGE, name_in_linker};
use crate::plain;
use crate::stubs::stub_missing_imports;

/// A component that is ready to be instantiated.
pub(crate) struct LinkedComponent {
    pub pre: InstancePre<Guest>,
    pub roles: RoleExports,
    /// The tools of a plain component, which exports none of toolcrib's interfaces.
    pub functions: HashMap<String, plain::Function>,
    /// What the operator should know about the component.
    pub warnings: Vec<String>,
}

/// Where to find each of toolcrib's interfaces that the component exports.
pub(crate) struct RoleExports {
    pub manifest: Option<manifest::GuestIndices>,
    pub tool_provider: Option<tool_provider::GuestIndices>,
    pub backend: Option<backend::GuestIndices>,
    pub executor: Option<executor::GuestIndices>,
    pub skill: Option<skill::GuestIndices>,
}

impl LinkedComponent {
    /// Links `component`. An error's message goes after the name of the component's file.
    pub fn new(linker: &Linker<Guest>, component: &Component) -> Result<Self> {
        let mut warnings = Vec::new();
        let pre = link_imports(linker, component, &mut warnings)
            .map_err(|cause| ToolError::failed(format!("has an import that the host cannot serve: {cause:#}")))?;

        let component_type = component.component_type();
        let export_names = component_type.exports(component.engine()).map(|(name, _)| name);
        let plugin_exports: Vec<&str> = export_names.filter(|name| name.starts_with(PLUGIN_PACKAGE)).collect();
        if let Some(unknown) = plugin_exports.iter().find(|name| name_in_linker(name).is_none()) {
            let message = format!("exports `{unknown}`, and this toolcrib knows version 0.1; upgrade it");
            return Err(ToolError::failed(message));
        }
        let roles = RoleExports {
            manifest: find_role(&plugin_exports, "manifest", || manifest::GuestIndices::new(&pre))?,
            tool_provider: find_role(&plugin_exports, "tool-provider", || tool_provider::GuestIndices::new(&pre))?,
            backend: find_role(&plugin_exports, "backend", || backend::GuestIndices::new(&pre))?,
            executor: find_role(&plugin_exports, "executor", || executor::GuestIndices::new(&pre))?,
            skill: find_role(&plugin_exports, "skill", || skill::GuestIndices::new(&pre))?,
        };
        let is_plain = plugin_exports.is_empty();
        let functions = if is_plain { plain::find_functions(component, &mut warnings) } else { HashMap::new() };
        Ok(Self { pre, roles, functions, warnings })
    }

    pub fn component(&self) -> &Component {
        self.pre.component()
    }
}

/// Links the imports of `component`, with stubs for those that the host lacks.
fn link_imports(
    linker: &Linker<Guest>,
    component: &Component,
    warnings: &mut Vec<String>,
) -> wasmtime::Result<InstancePre<Guest>> {
    if let Ok(pre) = linker.instantiate_pre(component) {
        return Ok(pre);
    }
    let mut linker = linker.clone();
    stub_missing_imports(&mut linker, component, warnings);
    linker.instantiate_pre(component)
}

/// Looks up the functions of the interface `role`, if it is among `exports`.
fn find_role<T>(exports: &[&str], role: &str, look_up: impl FnOnce() -> wasmtime::Result<T>) -> Result<Option<T>> {
    let prefix = format!("{PLUGIN_PACKAGE}{role}@");
    if !exports.iter().any(|export| export.starts_with(&prefix)) {
        return Ok(None);
    }
    match look_up() {
        Ok(indices) => Ok(Some(indices)),
        Err(cause) => Err(ToolError::failed(format!("exports a `{role}` that is not ours: {cause:#}"))),
    }
}
