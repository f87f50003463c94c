//! The JSON Schema of a WIT type.

use serde_json::{Value, json};
use wasmtime::component::Type;
use wasmtime::component::types::Variant;

use super::docs::{WitDocs, doc_text};

/// How deeply types may nest. Their schemas have to stay within what JSON parsers read.
const MAX_DEPTH: usize = 24;

/// Why `ty` has no JSON form, if it has none.
pub(super) fn unsupported_reason(ty: &Type) -> Option<&'static str> {
    unsupported_reason_at(ty, 0)
}

/// Why `ty`, which lies within `depth` other types, has no JSON form, if it has none.
fn unsupported_reason_at(ty: &Type, depth: usize) -> Option<&'static str> {
    if depth >= MAX_DEPTH {
        return Some("its types nest too deeply");
    }
    let parts: Vec<_> = match ty {
        Type::Own(_) | Type::Borrow(_) => return Some("it uses a resource, which JSON cannot hold"),
        Type::Stream(_) | Type::Future(_) => return Some("it uses a stream or a future, which JSON cannot hold"),
        Type::ErrorContext | Type::Map(_) | Type::FixedLengthList(_) => {
            return Some("it uses a type that has no JSON form");
        }
        Type::List(list) => vec![list.ty()],
        Type::Option(option) => vec![option.ty()],
        Type::Record(record) => record.fields().map(|field| field.ty).collect(),
        Type::Tuple(tuple) => tuple.types().collect(),
        Type::Variant(variant) => variant.cases().filter_map(|case| case.ty).collect(),
        Type::Result(result) => result.ok().into_iter().chain(result.err()).collect(),
        _ => Vec::new(),
    };
    parts.iter().find_map(|part| unsupported_reason_at(part, depth + 1))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// The schema says what is accepted as a function's arguments.
    In,
    /// The schema says what is given as a function's result.
    Out,
}

/// Makes schemas for one direction, with descriptions from `docs`.
pub(super) struct Schemas<'a> {
    pub direction: Direction,
    pub docs: &'a WitDocs,
}

impl Schemas<'_> {
    pub fn of(&self, ty: &Type) -> Value {
        let docs = self.docs.of_type(ty);
        let schema = match ty {
            Type::Bool => json!({"type": "boolean"}),
            Type::S8 => integer(i8::MIN.into(), i8::MAX as u64),
            Type::S16 => integer(i16::MIN.into(), i16::MAX as u64),
            Type::S32 => integer(i32::MIN.into(), i32::MAX as u64),
            Type::S64 => integer(i64::MIN, i64::MAX as u64),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::U64 => integer(0, u64::MAX),
            Type::Float32 | Type::Float64 => json!({"type": "number"}),
            Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Type::String => json!({"type": "string"}),
            Type::List(list) => self.list(&list.ty()),
            Type::Tuple(tuple) => {
                let items: Vec<_> = tuple.types().map(|item| self.of(&item)).collect();
                json!({"type": "array", "prefixItems": items, "minItems": items.len(), "maxItems": items.len()})
            }
            Type::Record(record) => self.object(record.fields().map(|field| (field.name, field.ty)), &docs["items"]),
            Type::Option(option) => json!({"anyOf": [self.of(&option.ty()), {"type": "null"}]}),
            Type::Enum(cases) => json!({"type": "string", "enum": cases.names().collect::<Vec<_>>()}),
            Type::Flags(flags) => {
                json!({"type": "array", "items": {"type": "string", "enum": flags.names().collect::<Vec<_>>()}})
            }
            Type::Variant(variant) => self.variant(variant, &docs["items"]),
            Type::Result(result) => {
                let side = |key: &str, ty| closed_object(json!({key: self.payload(ty)}), &[key]);
                json!({"oneOf": [side("ok", result.ok()), side("err", result.err())]})
            }
            // A function with any other type never becomes a tool, because of `unsupported_reason`.
            _ => json!(false),
        };
        with_description(schema, docs)
    }

    /// The schema of a list. Bytes are given as base64, and accepted as that or as an array.
    fn list(&self, item: &Type) -> Value {
        if !matches!(item, Type::U8) {
            return json!({"type": "array", "items": self.of(item)});
        }
        match self.direction {
            Direction::In => json!({"type": ["string", "array"], "contentEncoding": "base64", "items": self.of(item)}),
            Direction::Out => json!({"type": "string", "contentEncoding": "base64"}),
        }
    }

    /// The schema of a variant. `docs` has the cases' docs by name.
    fn variant(&self, variant: &Variant, docs: &Value) -> Value {
        let mut cases = Vec::new();
        for case in variant.cases() {
            let needs_val = case.ty.as_ref().is_some_and(is_required);
            let required: &[&str] = if needs_val { &["tag", "val"] } else { &["tag"] };
            let properties = json!({"tag": {"const": case.name}, "val": self.payload(case.ty)});
            cases.push(with_description(closed_object(properties, required), &docs[case.name]));
        }
        json!({"oneOf": cases})
    }

    /// The schema of what a case or a function carries, which may be nothing.
    pub fn payload(&self, ty: Option<Type>) -> Value {
        match ty {
            Some(ty) => self.of(&ty),
            None => json!({"type": "null"}),
        }
    }

    /// The schema of a record, or of a function's parameters. `docs` has the fields' docs by name.
    pub fn object<'a>(&self, fields: impl Iterator<Item = (&'a str, Type)>, docs: &Value) -> Value {
        let fields: Vec<_> = fields.collect();
        let required: Vec<_> = fields.iter().filter(|(_, ty)| is_required(ty)).map(|(name, _)| *name).collect();
        let properties = fields.iter().map(|(name, ty)| (*name, with_description(self.of(ty), &docs[name]))).collect();
        closed_object(properties, &required)
    }
}

fn integer(min: i64, max: u64) -> Value {
    json!({"type": "integer", "minimum": min, "maximum": max})
}

fn is_required(ty: &Type) -> bool {
    !matches!(ty, Type::Option(_))
}

/// The schema of an object that has no properties but these.
fn closed_object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn with_description(mut schema: Value, docs: &Value) -> Value {
    if let Some(text) = doc_text(docs)
        && let Some(schema) = schema.as_object_mut()
    {
        schema.insert("description".into(), text.into());
    }
    schema
}
