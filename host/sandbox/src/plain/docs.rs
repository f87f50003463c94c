//! WIT doc comments, which a component has if its `package-docs` section was kept or added.

use serde_json::Value;
use wasmparser::{Parser, Payload};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::items::{NamedItem, flatten, short_name};

#[derive(Default)]
pub(super) struct WitDocs {
    /// The JSON of each `package-docs` section.
    packages: Vec<Value>,
    /// Each documented type with its docs. wasmtime's types have no names, so docs are found by comparing types.
    types: Vec<(Type, Value)>,
}

impl WitDocs {
    /// Reads the docs in `bytes`, from which `component` was compiled.
    pub fn read(bytes: &[u8], component: &Component) -> Self {
        let mut docs = Self { packages: read_packages(bytes), types: Vec::new() };
        let engine = component.engine();
        let component_type = component.component_type();
        for (name, outer_item) in component_type.exports(engine).chain(component_type.imports(engine)) {
            for item in flatten(engine, name, outer_item.ty) {
                docs.add_if_documented_type(item);
            }
        }
        docs
    }

    fn add_if_documented_type(&mut self, item: NamedItem) {
        let ComponentItem::Type(ty) = item.item else { return };
        let scopes = self.scopes(item.interface.as_deref());
        let type_docs = scopes.into_iter().find_map(|scope| scope["types"].get(item.name.as_str())).cloned();
        if let Some(type_docs) = type_docs {
            self.types.push((ty, type_docs));
        }
    }

    pub fn of_function(&self, interface: Option<&str>, name: &str) -> Option<&str> {
        let scopes = self.scopes(interface);
        scopes.into_iter().flat_map(|scope| [&scope["func_exports"][name], &scope["funcs"][name]]).find_map(doc_text)
    }

    /// The docs of `ty` in the form `{docs, items: {FIELD: docs}}`, or null.
    pub fn of_type(&self, ty: &Type) -> &Value {
        // An alias of `string` would otherwise lend its docs to every string.
        let is_nominal = matches!(ty, Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Flags(_));
        if !is_nominal {
            return &Value::Null;
        }
        let mut candidates = self.types.iter().filter(|(known, _)| known == ty).map(|(_, docs)| docs);
        let Some(first) = candidates.next() else { return &Value::Null };
        // Types of one shape cannot be told apart, and no docs are better than another type's.
        let is_ambiguous = candidates.any(|other| other != first);
        if is_ambiguous { &Value::Null } else { first }
    }

    /// Where the items of `interface`, or else of a world, may be documented.
    fn scopes(&self, interface: Option<&str>) -> Vec<&Value> {
        let mut scopes = Vec::new();
        for package in &self.packages {
            let worlds = package["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values());
            let Some(name) = interface.map(short_name) else {
                scopes.extend(worlds);
                continue;
            };
            scopes.push(&package["interfaces"][name]);
            for world in worlds {
                scopes.push(&world["interface_exports"][name]);
                scopes.push(&world["interfaces"][name]);
            }
        }
        scopes
    }
}

fn read_packages(bytes: &[u8]) -> Vec<Value> {
    let mut packages = Vec::new();
    for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
        // The section is a version byte and then JSON. Both versions so far are read.
        if let Payload::CustomSection(section) = payload
            && section.name() == "package-docs"
            && let [_version, json @ ..] = section.data()
            && let Ok(package) = serde_json::from_slice(json)
        {
            packages.push(package);
        }
    }
    packages
}

/// The text of an entry, which is either that text or an object that has it under `docs`.
pub(super) fn doc_text(entry: &Value) -> Option<&str> {
    let text = entry.as_str().or_else(|| entry["docs"].as_str())?.trim();
    if text.is_empty() { None } else { Some(text) }
}
