//! JSON as WIT values.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use toolcrib_core::{JsonObject, number};
use wasmtime::component::types::{Flags, ResultType, Variant};
use wasmtime::component::{Type, Val};

// The fuzz target `wit_mapping` includes this file, and sets a limit of its own under this name.
use super::MAX_ITEMS;

/// Where a value does not fit its type, and what would.
#[derive(Debug)]
pub(super) struct TypeMismatch {
    /// The JSON pointer of the value.
    pub path: String,
    pub expected: String,
}

impl TypeMismatch {
    fn new(expected: impl std::fmt::Display) -> Self {
        Self { path: String::new(), expected: format!("expected {expected}") }
    }

    /// Puts the field name or index `step` in front of the path.
    fn below(mut self, step: impl std::fmt::Display) -> Self {
        self.path = format!("/{step}{}", self.path);
        self
    }
}

type Result<T> = std::result::Result<T, TypeMismatch>;

/// Reads the arguments of one call, and counts their items against [`MAX_ITEMS`].
pub(super) struct Reader {
    items_left: usize,
}

impl Reader {
    pub fn new() -> Self {
        Self { items_left: MAX_ITEMS }
    }

    pub fn value(&mut self, ty: &Type, json: &Value) -> Result<Val> {
        Ok(match ty {
            Type::Bool => Val::Bool(json.as_bool().ok_or_else(|| TypeMismatch::new("true or false"))?),
            Type::S8 => Val::S8(read_integer(json)?),
            Type::S16 => Val::S16(read_integer(json)?),
            Type::S32 => Val::S32(read_integer(json)?),
            Type::S64 => Val::S64(read_integer(json)?),
            Type::U8 => Val::U8(read_integer(json)?),
            Type::U16 => Val::U16(read_integer(json)?),
            Type::U32 => Val::U32(read_integer(json)?),
            Type::U64 => Val::U64(read_integer(json)?),
            Type::Float32 => Val::Float32(read_f32(json)?),
            Type::Float64 => Val::Float64(read_f64(json)?),
            Type::Char => Val::Char(as_string(json)?.parse().map_err(|_| TypeMismatch::new("exactly one character"))?),
            Type::String => Val::String(as_string(json)?.into()),
            Type::List(list) if list.ty() == Type::U8 && json.is_string() => {
                let bytes = decode_base64(as_string(json)?)?;
                self.count_items(bytes.len())?;
                Val::List(bytes.into_iter().map(Val::U8).collect())
            }
            Type::List(list) => Val::List(self.items(std::iter::repeat(list.ty()), as_array(json)?)?),
            Type::Tuple(tuple) if as_array(json)?.len() == tuple.types().len() => {
                Val::Tuple(self.items(tuple.types(), as_array(json)?)?)
            }
            Type::Tuple(tuple) => return Err(TypeMismatch::new(format_args!("{} items", tuple.types().len()))),
            Type::Record(record) => {
                Val::Record(self.fields(record.fields().map(|field| (field.name, field.ty)), as_object(json)?)?)
            }
            Type::Option(_) if json.is_null() => Val::Option(None),
            Type::Option(option) => Val::Option(Some(Box::new(self.value(&option.ty(), json)?))),
            Type::Enum(cases) => Val::Enum(choose(cases.names(), json, |name| name)?.into()),
            Type::Flags(flags) => read_flags(flags, json)?,
            Type::Variant(variant) => self.variant(variant, json)?,
            Type::Result(result) => self.result(result, json)?,
            _ => return Err(TypeMismatch::new("a type that JSON can hold")),
        })
    }

    fn variant(&mut self, variant: &Variant, json: &Value) -> Result<Val> {
        let case = choose(variant.cases(), &json["tag"], |case| case.name).map_err(|error| error.below("tag"))?;
        let payload = self.payload(case.ty, &json["val"]).map_err(|error| error.below("val"))?;
        Ok(Val::Variant(case.name.into(), payload))
    }

    fn result(&mut self, result: &ResultType, json: &Value) -> Result<Val> {
        match (json.get("ok"), json.get("err")) {
            (Some(ok), None) => {
                let payload = self.payload(result.ok(), ok).map_err(|error| error.below("ok"))?;
                Ok(Val::Result(Ok(payload)))
            }
            (None, Some(err)) => {
                let payload = self.payload(result.err(), err).map_err(|error| error.below("err"))?;
                Ok(Val::Result(Err(payload)))
            }
            _ => Err(TypeMismatch::new("an object with either `ok` or `err`")),
        }
    }

    /// Reads a record, or a function's parameters. An absent field is null.
    pub fn fields<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
        json: &JsonObject,
    ) -> Result<Vec<(String, Val)>> {
        let mut values = Vec::with_capacity(fields.size_hint().0);
        for (name, ty) in fields {
            self.count_items(1)?;
            let field = json.get(name).unwrap_or(&Value::Null);
            let value = self.value(&ty, field).map_err(|error| error.below(name))?;
            values.push((name.into(), value));
        }
        Ok(values)
    }

    fn items(&mut self, types: impl Iterator<Item = Type>, json: &[Value]) -> Result<Vec<Val>> {
        self.count_items(json.len())?;
        let mut values = Vec::with_capacity(json.len());
        for (index, (ty, item)) in types.zip(json).enumerate() {
            values.push(self.value(&ty, item).map_err(|error| error.below(index))?);
        }
        Ok(values)
    }

    /// Reads what a case carries, if it has a type.
    fn payload(&mut self, ty: Option<Type>, json: &Value) -> Result<Option<Box<Val>>> {
        let Some(ty) = ty else { return Ok(None) };
        Ok(Some(Box::new(self.value(&ty, json)?)))
    }

    fn count_items(&mut self, items: usize) -> Result<()> {
        if items > self.items_left {
            return Err(TypeMismatch::new(format_args!("at most {MAX_ITEMS} items or bytes in one call")));
        }
        self.items_left -= items;
        Ok(())
    }
}

fn as_string(json: &Value) -> Result<&str> {
    json.as_str().ok_or_else(|| TypeMismatch::new("a string"))
}

fn as_array(json: &Value) -> Result<&Vec<Value>> {
    json.as_array().ok_or_else(|| TypeMismatch::new("an array"))
}

fn as_object(json: &Value) -> Result<&JsonObject> {
    json.as_object().ok_or_else(|| TypeMismatch::new("an object"))
}

/// Reads an array of names, and gives each once, in the order of the type.
fn read_flags(flags: &Flags, json: &Value) -> Result<Val> {
    let mut chosen = Vec::new();
    for flag in as_array(json)? {
        chosen.push(choose(flags.names(), flag, |name| name)?);
    }
    Ok(Val::Flags(flags.names().filter(|name| chosen.contains(name)).map(String::from).collect()))
}

fn read_f64(json: &Value) -> Result<f64> {
    let written = json.as_number().ok_or_else(|| TypeMismatch::new("a number"))?;
    number::as_double(written)
        .ok_or_else(|| TypeMismatch::new("a number within the range of f64, with at most 15 digits"))
}

/// `0.1` counts as an `f32`, as it does as an `f64`: it comes back with the same digits.
fn read_f32(json: &Value) -> Result<f32> {
    let wide = read_f64(json)?;
    let narrow = wide as f32;
    if f64::from(narrow) == wide || narrow.to_string().parse() == Ok(wide) {
        return Ok(narrow);
    }
    Err(TypeMismatch::new("a number within the range of f32, with at most 6 digits"))
}

/// JSON Schema counts `5.0` as an integer.
fn read_integer<T: TryFrom<i128>>(json: &Value) -> Result<T> {
    let whole = json.as_number().and_then(number::as_integer);
    let expected = || TypeMismatch::new(format_args!("an integer within the range of {}", std::any::type_name::<T>()));
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(expected)
}

/// The one of `options` whose `name` is the string `json`.
fn choose<T>(options: impl Iterator<Item = T>, json: &Value, name: impl Fn(&T) -> &str) -> Result<T> {
    let mut options: Vec<_> = options.collect();
    match options.iter().position(|option| json == name(option)) {
        Some(index) => Ok(options.swap_remove(index)),
        None => Err(TypeMismatch::new(format_args!("one of {:?}", options.iter().map(name).collect::<Vec<_>>()))),
    }
}

fn decode_base64(text: &str) -> Result<Vec<u8>> {
    let unpadded = text.trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(unpadded).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(unpadded));
    bytes.map_err(|_| TypeMismatch::new("bytes, as base64 or as an array of numbers"))
}
