//! The JSON Schema of a WIT type.

use serde_json::{Value, json};
use wasmtime::component::Type;

use super::docs::{WitDocs, text};

/// How deeply types may nest. Their schemas have to stay within what JSON parsers read.
const MAX_DEPTH: usize = 24;

/// Why `ty` has no JSON form, if it has none.
pub(super) fn obstacle(ty: &Type) -> Option<&'static str> {
    fn within(ty: &Type, depth: usize) -> Option<&'static str> {
        let Some(depth) = depth.checked_sub(1) else { return Some("its types nest too deeply") };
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
        parts.iter().find_map(|part| within(part, depth))
    }
    within(ty, MAX_DEPTH)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// What is accepted.
    In,
    /// What is given.
    Out,
}

pub(super) struct Schemas<'a> {
    pub direction: Direction,
    pub docs: &'a WitDocs,
}

impl Schemas<'_> {
    pub fn of(&self, ty: &Type) -> Value {
        let integer = |min: i64, max: u64| json!({"type": "integer", "minimum": min, "maximum": max});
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
            Type::List(list) => match (list.ty(), self.direction) {
                (Type::U8, Direction::Out) => json!({"type": "string", "contentEncoding": "base64"}),
                (Type::U8, Direction::In) => {
                    json!({"type": ["string", "array"], "contentEncoding": "base64", "items": self.of(&Type::U8)})
                }
                (item, _) => json!({"type": "array", "items": self.of(&item)}),
            },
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
            Type::Variant(variant) => {
                let cases = variant.cases().map(|case| {
                    let required: &[&str] =
                        if case.ty.as_ref().is_some_and(is_required) { &["tag", "val"] } else { &["tag"] };
                    let fields = json!({"tag": {"const": case.name}, "val": self.payload(case.ty)});
                    described(closed(fields, required), &docs["items"][case.name])
                });
                json!({"oneOf": cases.collect::<Vec<_>>()})
            }
            Type::Result(result) => {
                let side = |key: &str, ty| closed(json!({key: self.payload(ty)}), &[key]);
                json!({"oneOf": [side("ok", result.ok()), side("err", result.err())]})
            }
            // `obstacle` keeps the rest away.
            _ => json!(false),
        };
        described(schema, docs)
    }

    /// What a case or a function carries, which may be nothing.
    pub fn payload(&self, ty: Option<Type>) -> Value {
        ty.map_or_else(|| json!({"type": "null"}), |ty| self.of(&ty))
    }

    /// A record, or a function's parameters. `docs` has the fields' docs by name.
    pub fn object<'a>(&self, fields: impl Iterator<Item = (&'a str, Type)>, docs: &Value) -> Value {
        let fields: Vec<_> = fields.collect();
        let required: Vec<_> = fields.iter().filter(|(_, ty)| is_required(ty)).map(|(name, _)| *name).collect();
        closed(fields.iter().map(|(name, ty)| (*name, described(self.of(ty), &docs[name]))).collect(), &required)
    }
}

fn is_required(ty: &Type) -> bool {
    !matches!(ty, Type::Option(_))
}

fn closed(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn described(mut schema: Value, docs: &Value) -> Value {
    if let (Some(text), Some(schema)) = (text(docs), schema.as_object_mut()) {
        schema.insert("description".into(), text.into());
    }
    schema
}
