//! WIT doc comments, which a component has if its `package-docs` section was kept or added.

use serde_json::Value;
use wasmparser::{Parser, Payload};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::short_name;

#[derive(Default)]
pub(super) struct WitDocs {
    /// One for each section.
    packages: Vec<Value>,
    /// wasmtime's types have no names, so docs are found by comparing types.
    types: Vec<(Type, Value)>,
}

impl WitDocs {
    pub fn read(bytes: &[u8], component: &Component) -> Self {
        let packages = Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(|payload| match payload {
            // A version byte, then JSON. Both versions so far are read.
            Payload::CustomSection(it) if it.name() == "package-docs" => {
                serde_json::from_slice(it.data().get(1..)?).ok()
            }
            _ => None,
        });
        let mut docs = Self { packages: packages.collect(), types: Vec::new() };

        let (engine, ty) = (component.engine(), component.component_type());
        let mut types = Vec::new();
        let mut consider = |interface: Option<&str>, name: &str, item: ComponentItem| {
            if let ComponentItem::Type(ty) = item {
                types.extend(
                    docs.scopes(interface).find_map(|scope| scope["types"].get(name)).map(|it| (ty, it.clone())),
                );
            }
        };
        for (name, item) in ty.exports(engine).chain(ty.imports(engine)) {
            match item.ty {
                ComponentItem::ComponentInstance(it) => {
                    it.exports(engine).for_each(|(t, item)| consider(Some(name), t, item.ty))
                }
                item => consider(None, name, item),
            }
        }
        docs.types = types;
        docs
    }

    pub fn function(&self, interface: Option<&str>, name: &str) -> Option<&str> {
        let mut entries =
            self.scopes(interface).flat_map(|scope| [&scope["func_exports"][name], &scope["funcs"][name]]);
        entries.find_map(text)
    }

    /// `{docs, items: {FIELD: docs}}`, or null.
    pub fn of_type(&self, ty: &Type) -> &Value {
        // An alias of `string` would otherwise lend its docs to every string.
        let is_nominal = matches!(ty, Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Flags(_));
        // Types of one shape cannot be told apart, and no docs are better than another type's.
        let mut all = self.types.iter().filter(|(known, _)| is_nominal && known == ty).map(|(_, docs)| docs);
        all.next().filter(|first| all.all(|other| other == *first)).unwrap_or(&Value::Null)
    }

    /// Where the items of `interface`, or else of a world, may be documented.
    fn scopes<'a>(&'a self, interface: Option<&str>) -> impl Iterator<Item = &'a Value> + use<'a> {
        let mut scopes = Vec::new();
        for package in &self.packages {
            let worlds = package["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values());
            match interface.map(short_name) {
                None => scopes.extend(worlds),
                Some(name) => {
                    scopes.push(&package["interfaces"][name]);
                    scopes.extend(
                        worlds.flat_map(|world| [&world["interface_exports"][name], &world["interfaces"][name]]),
                    );
                }
            }
        }
        scopes.into_iter()
    }
}

/// An entry is its docs, or an object that has them.
pub(super) fn text(entry: &Value) -> Option<&str> {
    entry.as_str().or_else(|| entry["docs"].as_str()).map(str::trim).filter(|text| !text.is_empty())
}
