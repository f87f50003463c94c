//! JSON that is read as a WIT value is written as JSON that reads as the same value.

#![no_main]

#[path = "../../host/sandbox/src/plain/from_json.rs"]
mod from_json;
#[path = "../../host/sandbox/src/plain/to_json.rs"]
mod to_json;

use std::sync::LazyLock;

use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

const MAX_ITEMS: usize = 1000;

const DEFINITIONS: [&str; 12] = [
    "(list u8)",
    r#"(enum "a" "b")"#,
    r#"(flags "a" "b")"#,
    "(tuple s8 u64 s64)",
    "(tuple f32 f64 char)",
    "(list f32)",
    "(option $t2)",
    "(result $t0 (error $t1))",
    r#"(record (field "a" $t6) (field "b" string) (field "tag" bool))"#,
    r#"(variant (case "a") (case "b" $t8) (case "c" $t7))"#,
    "(list $t9)",
    "(result)",
];

static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let declare = |(n, it)| format!(r#"(type $d{n} {it}) (export $t{n} "t{n}" (type $d{n}))"#);
    let (engine, text) = (Engine::default(), DEFINITIONS.into_iter().enumerate().map(declare).collect::<String>());
    let component = Component::new(&engine, format!("(component {text})")).unwrap().component_type();
    let types =
        component.exports(&engine).map(|(_, it)| if let ComponentItem::Type(ty) = it.ty { Some(ty) } else { None });
    types.flatten().collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(json) = serde_json::from_slice(bytes) else { return };
    for ty in &*TYPES {
        let Ok(val) = from_json::Reader::new().value(ty, &json) else { continue };
        let written = to_json::value(ty, val.clone()).unwrap().to_string();
        assert_eq!(from_json::Reader::new().value(ty, &serde_json::from_str(&written).unwrap()).unwrap(), val);
    }
});
