//! Making a crate a plugin.

use serde_json::Value;

use crate::definition::{Spec, Tool, object_without_empty_fields};
use crate::result::begin_call;
use crate::{Error, Result};

/// Makes this crate a plugin. Use it once. Each part is optional, but they keep this order:
///
/// ```
/// # use toolcrib_sdk::{data, plugin, tool};
/// # /// Gets the forecast.
/// # #[tool]
/// # fn forecast() {}
/// # #[data]
/// # struct Settings {}
/// plugin! {
///     name: "weather",       // by default the crate's, like the version and the description
///     tools: [forecast],     // functions with #[tool]
///     // backend: Stations,  // a type that implements Backend
///     // executor: Forth,    // a type that implements Executor
///     // skills: [Outlook],  // types that implement Skill
///     config: Settings,      // the operator's `config` must fit this type
///     requests: {"http": ["https://api.example.com"]},   // shown to the operator; it grants nothing
/// }
/// ```
#[macro_export]
macro_rules! plugin {
    (
        $(name: $name:literal $(,)?)?
        $(tools: [$($tool:path),* $(,)?] $(,)?)?
        $(backend: $($backend:ident)::+ $(,)?)?
        $(executor: $($executor:ident)::+ $(,)?)?
        $(skills: [$($skill:path),* $(,)?] $(,)?)?
        $(config: $($config:ident)::+ $(,)?)?
        $(requests: $requests:tt $(,)?)?
    ) => {
        const _: () = {
            fn __manifest() -> ::std::string::String {
                // An optional part that was left out expands to nothing. So the name is the first of one or two
                // candidates, and each `None` stays as it is unless its part was given.
                $crate::__private::manifest(
                    [$($name,)? env!("CARGO_PKG_NAME")][0],
                    env!("CARGO_PKG_VERSION"),
                    env!("CARGO_PKG_DESCRIPTION"),
                    None$(.or(Some($crate::__private::input_schema::<$($config)::+>())))?,
                    None$(.or(Some($crate::json!($requests))))?,
                )
            }
            $crate::__export!(manifest: __manifest);
            $(
                const __TOOLS: &[$crate::__private::ToolEntry] = &[$($crate::__private::ToolEntry::of::<$tool>()),*];
                $crate::__export!(tools: __TOOLS);
            )?
            $($crate::__export!(backend: $($backend)::+);)?
            $($crate::__export!(executor: $($executor)::+);)?
            $(
                const __SKILLS: &[$crate::__private::SkillEntry] = &[$($crate::__private::SkillEntry::of::<$skill>()),*];
                $crate::__export!(skills: __SKILLS);
            )?
        };
    };
}

/// A tool with its type erased.
pub struct ToolEntry {
    name: &'static str,
    spec: fn() -> Spec,
    call: fn(&str) -> Result<String>,
}

impl ToolEntry {
    /// The entry of the tool `T`.
    pub const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, spec: T::spec, call: T::call }
    }
}

/// The export `manifest.get`.
pub fn manifest(
    name: &str,
    version: &str,
    description: &str,
    config: Option<Value>,
    requests: Option<Value>,
) -> String {
    let manifest = object_without_empty_fields([
        ("name", name.into()),
        ("version", version.into()),
        ("description", description.into()),
        ("configSchema", config.into()),
        ("requests", requests.into()),
    ]);
    manifest.to_string()
}

/// The export `tool-provider.list-tools`.
pub fn list_tools(tools: &[ToolEntry]) -> Vec<String> {
    tools.iter().map(|tool| (tool.spec)().into_definition(tool.name).to_string()).collect()
}

/// The export `tool-provider.call-tool`.
pub fn call_tool(tools: &[ToolEntry], name: &str, args: &str) -> Result<String> {
    begin_call();
    let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
        return Err(Error::new(format!("this plugin has no tool `{name}`")));
    };
    (tool.call)(args)
}
