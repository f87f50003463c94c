//! The host, as a plugin sees it.

pub(crate) use self::imports::config::get as config;
pub(crate) use self::imports::log::{Level, write as log};
pub(crate) use self::imports::progress::{partial, report};

use self::bindings::host::toolcrib::plugin as imports;
use crate::Error;

/// One world for each exported interface, so that a plugin exports only the roles that it has.
#[allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
pub mod bindings {
    pub mod host {
        wit_bindgen::generate!({ path: "../../wit", world: "host" });
    }

    macro_rules! exported {
        ($module:ident, $export_macro:literal, $world:literal) => {
            pub mod $module {
                wit_bindgen::generate!({
                    path: "../../wit",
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
}

impl From<Error> for imports::types::Error {
    fn from(Error { code, message, details }: Error) -> Self {
        Self { code, message, details: details.map(|details| serde_json::Value::Object(*details).to_string()) }
    }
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
