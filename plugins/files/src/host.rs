//! What the host does for this plugin, since WASI cannot: changes that are all or nothing.

pub use self::bindings::toolcrib::built_in::files::*;

#[allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package toolcrib:files; world built-in { import toolcrib:built-in/files; }",
        generate_all,
    });
}
