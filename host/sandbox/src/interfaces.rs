//! The families of WIT interfaces that the host serves, and their versions.

/// The version of WASI that wasmtime-wasi defines.
pub(crate) const WASI_VERSION: &str = "0.2.12";
/// How the name of each of toolcrib's own interfaces begins.
pub(crate) const PLUGIN_PACKAGE: &str = "toolcrib:plugin/";

struct Family {
    name_prefix: &'static str,
    /// How every version that the host serves begins.
    version_prefix: &'static str,
    /// The exact version by which the linker knows the family.
    linked_version: &'static str,
}

const FAMILIES: [Family; 2] = [
    Family { name_prefix: "wasi:", version_prefix: "0.2.", linked_version: WASI_VERSION },
    Family { name_prefix: PLUGIN_PACKAGE, version_prefix: "0.1.", linked_version: "0.1.0" },
];

/// The name under which the linker has the interface `name`, if the host serves its version.
pub(crate) fn name_in_linker(name: &str) -> Option<String> {
    let (interface, version) = name.split_once('@')?;
    let is_prerelease = version.contains('-');
    if is_prerelease {
        return None;
    }
    for family in FAMILIES {
        if name.starts_with(family.name_prefix) && version.starts_with(family.version_prefix) {
            return Some(format!("{interface}@{}", family.linked_version));
        }
    }
    None
}
