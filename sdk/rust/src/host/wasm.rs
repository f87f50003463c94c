//! The host, as a plugin sees it.

pub(crate) use self::imports::config::get as config;
pub(crate) use self::imports::log::{Level, write as log};
pub(crate) use self::imports::progress::{partial, report};
pub(crate) use self::imports::tools::{start, start_chain};

use self::bindings::host::toolcrib::plugin as imports;
#[cfg(feature = "http")]
pub(crate) use self::wasi_http::send;
use crate::{Error, Result};

#[cfg(feature = "http")]
#[path = "wasi_http.rs"]
mod wasi_http;

/// One world for each exported interface, so that a plugin exports only the roles that it has.
#[allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
pub mod bindings {
    pub mod host {
        wit_bindgen::generate!({ path: "wit", world: "host" });
    }

    macro_rules! exported {
        ($module:ident, $export_macro:literal, $world:literal) => {
            pub mod $module {
                wit_bindgen::generate!({
                    path: "wit",
                    inline: $world,
                    with: { "toolcrib:plugin/types@0.1.0": super::host::toolcrib::plugin::types },
                    generate_all,
                    pub_export_macro: true,
                    export_macro_name: $export_macro,
                });
            }
        };
    }

    exported!(
        manifest,
        "export_manifest",
        "package toolcrib:sdk; world manifest { export toolcrib:plugin/manifest@0.1.0; }"
    );
    exported!(
        tools,
        "export_tools",
        "package toolcrib:sdk; world tools { export toolcrib:plugin/tool-provider@0.1.0; }"
    );
    exported!(
        backend,
        "export_backend",
        "package toolcrib:sdk; world backend { export toolcrib:plugin/backend@0.1.0; }"
    );
    exported!(
        executor,
        "export_executor",
        "package toolcrib:sdk; world executor { export toolcrib:plugin/executor@0.1.0; }"
    );
    exported!(skills, "export_skills", "package toolcrib:sdk; world skills { export toolcrib:plugin/skill@0.1.0; }");
}

impl From<Error> for imports::types::Error {
    fn from(Error { code, message, details }: Error) -> Self {
        Self { code, message, details: details.map(|details| serde_json::Value::Object(*details).to_string()) }
    }
}

impl From<HostError> for Error {
    fn from(HostError(error): HostError) -> Self {
        let details = error.details.and_then(|details| serde_json::from_str(&details).ok());
        Self { code: error.code, message: error.message, details }
    }
}

/// Wraps an error that the host gave. The generated error type can be displayed, so without this wrapper it would
/// convert into an [`Error`] as mere text, and lose its code and details.
struct HostError(imports::types::Error);

pub(crate) fn storage_get(key: &str) -> Result<Option<Vec<u8>>> {
    Ok(imports::storage::get(key).map_err(HostError)?)
}

pub(crate) fn storage_set(key: &str, value: &[u8]) -> Result<()> {
    Ok(imports::storage::set(key, value).map_err(HostError)?)
}

pub(crate) fn storage_delete(key: &str) -> Result<()> {
    Ok(imports::storage::delete(key).map_err(HostError)?)
}

pub(crate) fn storage_swap(key: &str, expected: Option<&[u8]>, value: &[u8]) -> Result<bool> {
    Ok(imports::storage::swap(key, expected, Some(value)).map_err(HostError)?)
}

pub(crate) fn storage_keys(prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
    Ok(imports::storage::keys(prefix, after, u32::MAX).map_err(HostError)?)
}

pub(crate) fn call_tool(tool_id: &str, args: &str) -> Result<String> {
    Ok(imports::tools::call(tool_id, args).map_err(HostError)?)
}

pub(crate) fn wait(timeout_ms: Option<u32>) -> Option<(u32, Result<String>)> {
    let finished = imports::tools::wait(timeout_ms)?;
    let outcome = finished.outcome.map_err(|error| Error::from(HostError(error)));
    Some((finished.ticket, outcome))
}

pub(crate) fn search_tools(query: &str, limit: u32) -> Result<String> {
    Ok(imports::tools::search(query, limit).map_err(HostError)?)
}

pub(crate) fn describe_tool(tool_id: &str) -> Result<String> {
    Ok(imports::tools::describe(tool_id).map_err(HostError)?)
}

pub(crate) fn namespaces() -> Result<Vec<String>> {
    Ok(imports::tools::namespaces().map_err(HostError)?)
}

/// The path of each granted folder, and whether the folder is writable.
pub(crate) fn mounts() -> Vec<(String, bool)> {
    use wasip2::filesystem::preopens::get_directories;
    use wasip2::filesystem::types::DescriptorFlags;

    let mut mounts = Vec::new();
    for (folder, path) in get_directories() {
        let is_writable = folder.get_flags().is_ok_and(|flags| flags.contains(DescriptorFlags::MUTATE_DIRECTORY));
        mounts.push((path, is_writable));
    }
    mounts
}

/// Exports one interface.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    (manifest: $get:ident) => {
        const _: () = {
            use $crate::__private::bindings::manifest as bindings;
            struct Export;
            impl bindings::exports::toolcrib::plugin::manifest::Guest for Export {
                fn get() -> String {
                    $get()
                }
            }
    bindings::export_manifest!(Export with_types_in bindings);
        };
    };
    (backend: $backend:path) => {
        const _: () = {
            use bindings::exports::toolcrib::plugin::backend as wit;
            use $crate::__private::bindings::backend as bindings;
            struct Export;
            impl wit::Guest for Export {
                fn list_tools() -> ::std::result::Result<Vec<wit::Tool>, wit::Error> {
                    let tools = $crate::__private::list_backend_tools::<$backend>()?;
                    Ok(tools.into_iter().map(|(definition, data)| wit::Tool { definition, data }).collect())
                }
                fn health() -> ::std::result::Result<(), wit::Error> {
                    <$backend as $crate::Backend>::health().map_err(Into::into)
                }
                fn call_tool(name: String, data: Vec<u8>, args: String) -> ::std::result::Result<String, wit::Error> {
                    $crate::__private::call_backend_tool::<$backend>(&name, &data, &args).map_err(Into::into)
                }
            }
    bindings::export_backend!(Export with_types_in bindings);
        };
    };
    (executor: $executor:path) => {
        const _: () = {
            use bindings::exports::toolcrib::plugin::executor::{Error, Guest};
            use $crate::__private::bindings::executor as bindings;
            struct Export;
            impl Guest for Export {
                fn languages() -> Vec<String> {
                    $crate::__private::languages::<$executor>()
                }
                fn execute(request: String) -> ::std::result::Result<String, Error> {
                    $crate::__private::execute::<$executor>(&request).map_err(Into::into)
                }
            }
    bindings::export_executor!(Export with_types_in bindings);
        };
    };
    (skills: $skills:ident) => {
        const _: () = {
            use bindings::exports::toolcrib::plugin::skill::{Error, Guest};
            use $crate::__private::bindings::skills as bindings;
            struct Export;
            impl Guest for Export {
                fn describe() -> Vec<String> {
                    $crate::__private::describe_skills($skills)
                }
                fn plan(name: String, input: String) -> ::std::result::Result<String, Error> {
                    $crate::__private::plan_skill($skills, &name, &input).map_err(Into::into)
                }
                fn run(name: String, input: String) -> ::std::result::Result<String, Error> {
                    $crate::__private::run_skill($skills, &name, &input).map_err(Into::into)
                }
            }
    bindings::export_skills!(Export with_types_in bindings);
        };
    };
    (tools: $tools:ident) => {
        const _: () = {
            use bindings::exports::toolcrib::plugin::tool_provider::{Error, Guest};
            use $crate::__private::bindings::tools as bindings;
            struct Export;
            impl Guest for Export {
                fn list_tools() -> Vec<String> {
                    $crate::__private::list_tools($tools)
                }
                fn call_tool(name: String, args: String) -> ::std::result::Result<String, Error> {
                    $crate::__private::call_tool($tools, &name, &args).map_err(Into::into)
                }
            }
    bindings::export_tools!(Export with_types_in bindings);
        };
    };
}
