//! The mapping between WIT and JSON, checked both ways on random types.

use std::fmt::Write;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type, Val};

use super::docs::WitDocs;
use super::from_json::Reader;
use super::schema::{Direction, Schemas};
use super::to_json;

/// A type in WebAssembly text, with a `%` in place of each of its parts.
#[derive(Debug, Clone)]
struct Shape {
    template: &'static str,
    parts: Vec<Shape>,
}

fn shapes() -> impl Strategy<Value = Shape> {
    const LEAVES: &[&str] = &[
        "bool",
        "s8",
        "s16",
        "s32",
        "s64",
        "u8",
        "u16",
        "u32",
        "u64",
        "f32",
        "f64",
        "char",
        "string",
        "(list u8)",
        "(result)",
        r#"(enum "red" "dark-blue")"#,
        r#"(flags "a" "b" "c")"#,
    ];
    const BRANCHES: &[&str] = &[
        "(list %)",
        "(option %)",
        "(tuple % %)",
        "(result %)",
        "(result (error %))",
        "(result % (error %))",
        r#"(record (field "z" %) (field "tag" %))"#,
        r#"(variant (case "nothing") (case "one" %) (case "two" %))"#,
    ];
    select(LEAVES).prop_map(|leaf| Shape { template: leaf, parts: Vec::new() }).prop_recursive(4, 24, 2, |part| {
        (select(BRANCHES), [part.clone(), part])
            .prop_map(|(branch, parts)| Shape { template: branch, parts: parts.into() })
    })
}

/// The real type, as wasmtime reads it from a component.
fn to_wasmtime_type(shape: &Shape) -> Type {
    fn declare(shape: &Shape, text: &mut String, count: &mut usize) -> String {
        let mut definition = shape.template.to_owned();
        for part in shape.parts.iter().take(shape.template.matches('%').count()) {
            definition = definition.replacen('%', &declare(part, text, count), 1);
        }
        *count += 1;
        write!(text, r#"(type $d{count} {definition}) (export $t{count} "t{count}" (type $d{count}))"#).unwrap();
        format!("$t{count}")
    }
    static ENGINE: LazyLock<Engine> = LazyLock::new(Engine::default);
    let mut text = String::new();
    let name = declare(shape, &mut text, &mut 0);
    let component = Component::from_binary(&ENGINE, &wat::parse_str(format!("(component {text})")).unwrap()).unwrap();
    match component.component_type().get_export(&ENGINE, &name[1..]).unwrap().ty {
        ComponentItem::Type(ty) => ty,
        other => panic!("not a type: {other:?}"),
    }
}

fn values(ty: &Type) -> BoxedStrategy<Val> {
    use proptest::num::{f32, f64};
    let payload =
        |ty: Option<Type>| ty.map_or(Just(None).boxed(), |ty| values(&ty).prop_map(|val| Some(Box::new(val))).boxed());
    let names = |names: &mut dyn Iterator<Item = &str>| names.map(String::from).collect::<Vec<_>>();
    match ty {
        Type::Bool => any::<bool>().prop_map(Val::Bool).boxed(),
        Type::S8 => any::<i8>().prop_map(Val::S8).boxed(),
        Type::S16 => any::<i16>().prop_map(Val::S16).boxed(),
        Type::S32 => any::<i32>().prop_map(Val::S32).boxed(),
        Type::S64 => prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX)].prop_map(Val::S64).boxed(),
        Type::U8 => any::<u8>().prop_map(Val::U8).boxed(),
        Type::U16 => any::<u16>().prop_map(Val::U16).boxed(),
        Type::U32 => any::<u32>().prop_map(Val::U32).boxed(),
        Type::U64 => prop_oneof![any::<u64>(), Just(u64::MAX)].prop_map(Val::U64).boxed(),
        Type::Float32 => {
            (f32::POSITIVE | f32::NEGATIVE | f32::NORMAL | f32::SUBNORMAL | f32::ZERO).prop_map(Val::Float32).boxed()
        }
        Type::Float64 => {
            (f64::POSITIVE | f64::NEGATIVE | f64::NORMAL | f64::SUBNORMAL | f64::ZERO).prop_map(Val::Float64).boxed()
        }
        Type::Char => any::<char>().prop_map(Val::Char).boxed(),
        Type::String => any::<String>().prop_map(Val::String).boxed(),
        Type::List(list) => prop::collection::vec(values(&list.ty()), 0..5).prop_map(Val::List).boxed(),
        Type::Tuple(tuple) => tuple.types().map(|ty| values(&ty)).collect::<Vec<_>>().prop_map(Val::Tuple).boxed(),
        Type::Record(record) => {
            let fields = record.fields().map(|field| (Just(field.name.to_owned()), values(&field.ty)));
            fields.collect::<Vec<_>>().prop_map(Val::Record).boxed()
        }
        // `some(none)` is null like `none`, the one value that the mapping cannot keep apart.
        Type::Option(option) => prop_oneof![Just(None), payload(Some(option.ty()))]
            .prop_map(|some| Val::Option(some.filter(|val| !matches!(**val, Val::Option(None)))))
            .boxed(),
        Type::Enum(cases) => select(names(&mut cases.names())).prop_map(Val::Enum).boxed(),
        Type::Flags(flags) => subsequence(names(&mut flags.names()), 0..=3).prop_map(Val::Flags).boxed(),
        Type::Variant(variant) => {
            Union::new(variant.cases().map(|case| (Just(case.name.to_owned()), payload(case.ty))))
                .prop_map(|(tag, carried)| Val::Variant(tag, carried))
                .boxed()
        }
        Type::Result(result) => prop_oneof![payload(result.ok()).prop_map(Ok), payload(result.err()).prop_map(Err)]
            .prop_map(Val::Result)
            .boxed(),
        other => panic!("no values of {other:?}"),
    }
}

fn typed_values() -> impl Strategy<Value = (Type, Val)> {
    shapes().prop_map(|shape| to_wasmtime_type(&shape)).prop_flat_map(|ty| (Just(ty.clone()), values(&ty)))
}

fn fits(ty: &Type, direction: Direction, json: &Value) -> bool {
    jsonschema::draft202012::is_valid(&Schemas { direction, docs: &WitDocs::default() }.of(ty), json)
}

/// Replaces the `nth` part of `json`, counted depth first, with `other`.
fn replace_part(json: &mut Value, nth: &mut usize, other: &Value) {
    if *nth == 0 {
        *json = other.clone();
        return;
    }
    let parts: Vec<&mut Value> = match json {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        // Once a part has been replaced, the count wraps around and never reaches 0 again.
        *nth = nth.wrapping_sub(1);
        replace_part(part, nth, other);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn a_value_fits_both_schemas_and_comes_back_from_json_text_unchanged((ty, val) in typed_values()) {
        let json: Value = serde_json::from_str(&to_json::value(&ty, val.clone()).unwrap().to_string()).unwrap();
        prop_assert!(fits(&ty, Direction::Out, &json) && fits(&ty, Direction::In, &json), "{json}");
        prop_assert_eq!(Reader::new().value(&ty, &json).unwrap(), val);
    }

    #[test]
    fn json_that_fits_the_schema_is_read_or_refused_for_what_a_schema_cannot_say(
        (ty, val) in typed_values(),
        (other_ty, other) in typed_values(),
        mut nth in 0..4usize,
    ) {
        let mut json = to_json::value(&ty, val).unwrap();
        replace_part(&mut json, &mut nth, &to_json::value(&other_ty, other).unwrap());
        match Reader::new().value(&ty, &json) {
            Ok(read) => prop_assert!(fits(&ty, Direction::Out, &to_json::value(&ty, read).unwrap())),
            Err(mismatch) if fits(&ty, Direction::In, &json) => {
                prop_assert!(["base64", "range of"].iter().any(|text| mismatch.expected.contains(text)), "{mismatch:?}");
            }
            Err(mismatch) => prop_assert!(mismatch.expected.starts_with("expected ")),
        }
    }
}
