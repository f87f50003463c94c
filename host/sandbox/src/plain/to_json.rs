//! WIT values as JSON.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Number, Value, json};
use toolcrib_core::{Result, ToolError};
use wasmtime::component::{Type, Val};

/// Gives `val` as JSON. Its type is needed because an empty `list<u8>` looks like any other empty list.
pub(super) fn value(ty: &Type, val: Val) -> Result<Value> {
    Ok(match (val, ty) {
        (Val::Bool(boolean), _) => boolean.into(),
        (Val::S8(number), _) => number.into(),
        (Val::S16(number), _) => number.into(),
        (Val::S32(number), _) => number.into(),
        (Val::S64(number), _) => number.into(),
        (Val::U8(number), _) => number.into(),
        (Val::U16(number), _) => number.into(),
        (Val::U32(number), _) => number.into(),
        (Val::U64(number), _) => number.into(),
        // An `f32` goes through its shortest decimal form, or 0.1 would become 0.10000000149011612.
        (Val::Float32(number), _) => float(number.to_string().parse().unwrap_or(f64::NAN))?,
        (Val::Float64(number), _) => float(number)?,
        (Val::Char(character), _) => character.to_string().into(),
        (Val::String(text) | Val::Enum(text), _) => text.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) => match list.ty() {
            Type::U8 => encode_base64(items).into(),
            ty => items.into_iter().map(|item| value(&ty, item)).collect::<Result<_>>()?,
        },
        (Val::Tuple(items), Type::Tuple(tuple)) => {
            tuple.types().zip(items).map(|(ty, item)| value(&ty, item)).collect::<Result<_>>()?
        }
        (Val::Record(fields), Type::Record(record)) => {
            let fields = record.fields().zip(fields).map(|(field, (name, val))| Ok((name, value(&field.ty, val)?)));
            fields.collect::<Result<_>>()?
        }
        (Val::Option(some), Type::Option(option)) => payload(Some(option.ty()), some)?,
        (Val::Variant(tag, None), _) => json!({"tag": tag}),
        (Val::Variant(tag, carried), Type::Variant(variant)) => {
            let case = variant.cases().find(|case| case.name == tag);
            let carried = payload(case.and_then(|case| case.ty), carried)?;
            Value::from_iter([("tag", tag.into()), ("val", carried)])
        }
        (Val::Result(Ok(ok)), Type::Result(result)) => Value::from_iter([("ok", payload(result.ok(), ok)?)]),
        (Val::Result(Err(err)), Type::Result(result)) => Value::from_iter([("err", payload(result.err(), err)?)]),
        _ => return Err(ToolError::internal("a value that is not of its type")),
    })
}

/// What a case or a function carries, as JSON. That is null if it carries nothing.
pub(super) fn payload(ty: Option<Type>, val: Option<Box<Val>>) -> Result<Value> {
    match (ty, val) {
        (Some(ty), Some(val)) => value(&ty, *val),
        _ => Ok(Value::Null),
    }
}

fn encode_base64(items: Vec<Val>) -> String {
    let mut bytes = Vec::with_capacity(items.len());
    for item in items {
        if let Val::U8(byte) = item {
            bytes.push(byte);
        }
    }
    BASE64_STANDARD.encode(bytes)
}

fn float(number: f64) -> Result<Value> {
    match Number::from_f64(number) {
        Some(finite) => Ok(Value::Number(finite)),
        None => Err(ToolError::failed(format!("the function returned {number}, which JSON cannot hold"))),
    }
}

/// The bytes that `json` takes as text.
pub(super) fn size(json: &Value) -> usize {
    let mut counter = ByteCounter { bytes: 0 };
    match serde_json::to_writer(&mut counter, json) {
        Ok(()) => counter.bytes,
        Err(_) => usize::MAX,
    }
}

/// A writer that keeps nothing but the count of what it is given.
struct ByteCounter {
    bytes: usize,
}

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
