//! The functions and types that a component exports or imports, taken out of the interfaces that group them.

use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;

/// One function, type or other item of a component.
pub(super) struct NamedItem {
    /// The full name of the interface that the item is in, unless the world has the item directly.
    pub interface: Option<String>,
    pub name: String,
    pub item: ComponentItem,
}

/// The members of the export or import `name` if that is an interface, and otherwise just itself.
pub(super) fn flatten(engine: &Engine, name: &str, item: ComponentItem) -> Vec<NamedItem> {
    let interface = match item {
        ComponentItem::ComponentInstance(interface) => interface,
        item => return vec![NamedItem { interface: None, name: name.into(), item }],
    };
    let mut members = Vec::new();
    for (member_name, member) in interface.exports(engine) {
        members.push(NamedItem { interface: Some(name.into()), name: member_name.into(), item: member.ty });
    }
    members
}

/// An interface's name without its package and version, such as `streams` for `wasi:io/streams@0.2.0`.
pub(super) fn short_name(interface: &str) -> &str {
    let unversioned = interface.split_once('@').map_or(interface, |(name, _)| name);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}
