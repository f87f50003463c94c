//! Joining a component to the host: its imports to our functions, and its exports to roles.

use std::collections::HashMap;

use toolcrib_core::{Result, ToolError};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker, LinkerInstance, ResourceType};
use wasmtime::{Engine, format_err};

use crate::bindings::{backend, executor, manifest, skill, tool_provider};
use crate::capability::Guest;
use crate::plain;

/// The version of WASI that wasmtime-wasi defines.
pub(crate) const WASI_VERSION: &str = "0.2.12";
const PLUGIN_PACKAGE: &str = "toolcrib:plugin/";
/// Each family of interfaces that the host has, the versions that it serves, and the exact one that
/// the linker knows it by.
const HOSTED: [(&str, &str, &str); 2] = [("wasi:", "0.2.", WASI_VERSION), (PLUGIN_PACKAGE, "0.1.", "0.1.0")];

/// A component that is ready to be instantiated.
pub(crate) struct Linked {
    pub pre: InstancePre<Guest>,
    pub roles: Roles,
    /// The tools of a plain component, which has no role.
    pub functions: HashMap<String, plain::Function>,
    /// What the operator should know about it.
    pub warnings: Vec<String>,
}

/// Where to find each interface that the component exports.
pub(crate) struct Roles {
    pub manifest: Option<manifest::GuestIndices>,
    pub tool_provider: Option<tool_provider::GuestIndices>,
    pub backend: Option<backend::GuestIndices>,
    pub executor: Option<executor::GuestIndices>,
    pub skill: Option<skill::GuestIndices>,
}

impl Linked {
    /// An error's message goes after the name of the component's file.
    pub fn new(linker: &Linker<Guest>, component: &Component) -> Result<Self> {
        let mut warnings = Vec::new();
        let pre = linker.instantiate_pre(component).or_else(|_| {
            let mut stubs = Stubs { engine: component.engine(), resources: Vec::new(), warnings: &mut warnings };
            stubs.complete(linker.clone(), component).instantiate_pre(component)
        });
        let pre =
            pre.map_err(|cause| ToolError::failed(format!("has an import that the host cannot serve: {cause:#}")))?;

        let ty = component.component_type();
        let ours: Vec<_> =
            ty.exports(component.engine()).map(|it| it.0).filter(|it| it.starts_with(PLUGIN_PACKAGE)).collect();
        if let Some(other) = ours.iter().find(|name| hosted_name(name).is_none()) {
            return Err(ToolError::failed(format!(
                "exports `{other}`, and this toolcrib knows version 0.1; upgrade it"
            )));
        }
        macro_rules! role {
            ($bindings:ident, $name:literal) => {
                ours.iter()
                    .any(|export| export.starts_with(concat!("toolcrib:plugin/", $name, "@")))
                    .then(|| $bindings::GuestIndices::new(&pre))
                    .transpose()
                    .map_err(|cause| ToolError::failed(format!("exports a `{}` that is not ours: {cause:#}", $name)))?
            };
        }
        let roles = Roles {
            manifest: role!(manifest, "manifest"),
            tool_provider: role!(tool_provider, "tool-provider"),
            backend: role!(backend, "backend"),
            executor: role!(executor, "executor"),
            skill: role!(skill, "skill"),
        };
        let functions = if ours.is_empty() { plain::functions(component, &mut warnings) } else { HashMap::new() };
        Ok(Self { pre, roles, functions, warnings })
    }

    pub fn component(&self) -> &Component {
        self.pre.component()
    }
}

/// The name under which the linker has the interface `name`, if the host serves its version.
fn hosted_name(name: &str) -> Option<String> {
    let (interface, version) = name.split_once('@')?;
    let serves = |&(family, series, _): &_| name.starts_with(family) && version.starts_with(series);
    let (_, _, exact) = HOSTED.into_iter().find(serves).filter(|_| !version.contains('-'))?;
    Some(format!("{interface}@{exact}"))
}

/// Stands in for the imports that the host does not have, with functions that trap.
///
/// wasmtime's own `define_unknown_imports_as_traps` goes by exact names, and so would also stub out
/// all of WASI for a guest that was built against another patch version of it.
struct Stubs<'a> {
    engine: &'a Engine,
    /// A resource is defined where it first appears. Later interfaces only refer to it.
    resources: Vec<ResourceType>,
    warnings: &'a mut Vec<String>,
}

impl Stubs<'_> {
    fn complete(&mut self, mut linker: Linker<Guest>, component: &Component) -> Linker<Guest> {
        for (name, import) in component.component_type().imports(self.engine) {
            let defined_as = hosted_name(name).unwrap_or_else(|| name.into());
            if self.stub(&mut linker.root(), &defined_as, name, import.ty) {
                self.warnings.push(format!(
                    "it imports `{name}`, which the host lacks in whole or in part; a call that uses it will fail"
                ));
            }
        }
        linker
    }

    /// Whether a function was missing. Defining what is there already fails, and leaves it alone.
    fn stub(&mut self, linker: &mut LinkerInstance<'_, Guest>, name: &str, path: &str, item: ComponentItem) -> bool {
        match item {
            ComponentItem::ComponentFunc(function) => {
                let message = format!("the plugin called `{path}`, an import that the host does not have");
                let fail = move || format_err!(ToolError::failed(&message));
                let defined = if function.async_() {
                    linker.func_new_concurrent(name, move |_, _, _, _| Box::pin(std::future::ready(Err(fail()))))
                } else {
                    linker.func_new(name, move |_, _, _, _| Err(fail()))
                };
                defined.is_ok()
            }
            ComponentItem::ComponentInstance(interface) => linker.instance(name).is_ok_and(|mut linker| {
                let items = interface.exports(self.engine);
                items.fold(false, |any, (name, item)| {
                    self.stub(&mut linker, name, &format!("{path}#{name}"), item.ty) | any
                })
            }),
            ComponentItem::Resource(resource) if !self.resources.contains(&resource) => {
                self.resources.push(resource);
                let _ = linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()));
                false
            }
            _ => false,
        }
    }
}
