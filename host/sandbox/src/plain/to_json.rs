//! WIT values as JSON.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Number, Value, json};
use toolcrib_core::{Result, ToolError};
use wasmtime::component::{Type, Val};

/// The type is needed because an empty `list<u8>` looks like any other empty list.
pub(super) fn value(ty: &Type, val: Val) -> Result<Value> {
    Ok(match (val, ty) {
        (Val::Bool(it), _) => it.into(),
        (Val::S8(it), _) => it.into(),
        (Val::S16(it), _) => it.into(),
        (Val::S32(it), _) => it.into(),
        (Val::S64(it), _) => it.into(),
        (Val::U8(it), _) => it.into(),
        (Val::U16(it), _) => it.into(),
        (Val::U32(it), _) => it.into(),
        (Val::U64(it), _) => it.into(),
        // Through its shortest decimal form, or 0.1 would become 0.10000000149011612.
        (Val::Float32(it), _) => float(it.to_string().parse().unwrap_or(f64::NAN))?,
        (Val::Float64(it), _) => float(it)?,
        (Val::Char(it), _) => it.to_string().into(),
        (Val::String(it) | Val::Enum(it), _) => it.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) => match list.ty() {
            Type::U8 => {
                let bytes =
                    items.into_iter().filter_map(|item| if let Val::U8(byte) = item { Some(byte) } else { None });
                BASE64_STANDARD.encode(bytes.collect::<Vec<_>>()).into()
            }
            ty => items.into_iter().map(|item| value(&ty, item)).collect::<Result<_>>()?,
        },
        (Val::Tuple(items), Type::Tuple(tuple)) => {
            tuple.types().zip(items).map(|(ty, it)| value(&ty, it)).collect::<Result<_>>()?
        }
        (Val::Record(fields), Type::Record(record)) => {
            let fields = record.fields().zip(fields).map(|(field, (name, it))| Ok((name, value(&field.ty, it)?)));
            fields.collect::<Result<_>>()?
        }
        (Val::Option(some), Type::Option(option)) => payload(Some(option.ty()), some)?,
        (Val::Variant(tag, None), _) => json!({"tag": tag}),
        (Val::Variant(tag, carried), Type::Variant(variant)) => {
            let carried = payload(variant.cases().find(|case| case.name == tag).and_then(|case| case.ty), carried)?;
            Value::from_iter([("tag", tag.into()), ("val", carried)])
        }
        (Val::Result(Ok(ok)), Type::Result(result)) => Value::from_iter([("ok", payload(result.ok(), ok)?)]),
        (Val::Result(Err(err)), Type::Result(result)) => Value::from_iter([("err", payload(result.err(), err)?)]),
        _ => return Err(ToolError::internal("a value that is not of its type")),
    })
}

/// What a case or a function carries; null if that is nothing.
pub(super) fn payload(ty: Option<Type>, val: Option<Box<Val>>) -> Result<Value> {
    ty.zip(val).map_or(Ok(Value::Null), |(ty, val)| value(&ty, *val))
}

fn float(number: f64) -> Result<Value> {
    let unfit = || ToolError::failed(format!("the function returned {number}, which JSON cannot hold"));
    Number::from_f64(number).map(Value::Number).ok_or_else(unfit)
}

/// The bytes that `json` takes as text.
pub(super) fn size(json: &Value) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, json).map_or(usize::MAX, |()| counter.0)
}
