//! JSON as WIT values.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use toolcrib_core::{JsonObject, number};
use wasmtime::component::{Type, Val};

use super::MAX_ITEMS;

/// Where a value does not fit its type, and what would.
#[derive(Debug)]
pub(super) struct Misfit {
    /// A JSON pointer.
    pub path: String,
    pub expected: String,
}

impl Misfit {
    fn new(expected: impl std::fmt::Display) -> Self {
        Self { path: String::new(), expected: format!("expected {expected}") }
    }

    fn below(mut self, step: impl std::fmt::Display) -> Self {
        self.path = format!("/{step}{}", self.path);
        self
    }
}

type Result<T> = std::result::Result<T, Misfit>;

pub(super) struct Reader {
    items_left: usize,
}

impl Reader {
    pub fn new() -> Self {
        Self { items_left: MAX_ITEMS }
    }

    pub fn value(&mut self, ty: &Type, json: &Value) -> Result<Val> {
        let text = || json.as_str().ok_or_else(|| Misfit::new("a string"));
        let array = || json.as_array().ok_or_else(|| Misfit::new("an array"));
        let object = || json.as_object().ok_or_else(|| Misfit::new("an object"));

        Ok(match ty {
            Type::Bool => Val::Bool(json.as_bool().ok_or_else(|| Misfit::new("true or false"))?),
            Type::S8 => Val::S8(integer(json)?),
            Type::S16 => Val::S16(integer(json)?),
            Type::S32 => Val::S32(integer(json)?),
            Type::S64 => Val::S64(integer(json)?),
            Type::U8 => Val::U8(integer(json)?),
            Type::U16 => Val::U16(integer(json)?),
            Type::U32 => Val::U32(integer(json)?),
            Type::U64 => Val::U64(integer(json)?),
            Type::Float32 => Val::Float32(single(json)?),
            Type::Float64 => Val::Float64(double(json)?),
            Type::Char => Val::Char(text()?.parse().map_err(|_| Misfit::new("exactly one character"))?),
            Type::String => Val::String(text()?.into()),
            Type::List(list) if list.ty() == Type::U8 && json.is_string() => {
                let bytes = base64(text()?)?;
                self.spend(bytes.len())?;
                Val::List(bytes.into_iter().map(Val::U8).collect())
            }
            Type::List(list) => Val::List(self.items(std::iter::repeat(list.ty()), array()?)?),
            Type::Tuple(tuple) if array()?.len() == tuple.types().len() => {
                Val::Tuple(self.items(tuple.types(), array()?)?)
            }
            Type::Tuple(tuple) => return Err(Misfit::new(format_args!("{} items", tuple.types().len()))),
            Type::Record(record) => Val::Record(self.fields(record.fields().map(|it| (it.name, it.ty)), object()?)?),
            Type::Option(option) => Val::Option(self.payload((!json.is_null()).then(|| option.ty()), json)?),
            Type::Enum(cases) => Val::Enum(choose(cases.names(), json, |name| name)?.into()),
            Type::Flags(flags) => {
                let set =
                    array()?.iter().map(|flag| choose(flags.names(), flag, |name| name)).collect::<Result<Vec<_>>>()?;
                Val::Flags(flags.names().filter(|name| set.contains(name)).map(String::from).collect())
            }
            Type::Variant(variant) => {
                let case = choose(variant.cases(), &json["tag"], |case| case.name).map_err(|it| it.below("tag"))?;
                Val::Variant(case.name.into(), self.payload(case.ty, &json["val"]).map_err(|it| it.below("val"))?)
            }
            Type::Result(result) => Val::Result(match (json.get("ok"), json.get("err")) {
                (Some(ok), None) => Ok(self.payload(result.ok(), ok).map_err(|it| it.below("ok"))?),
                (None, Some(err)) => Err(self.payload(result.err(), err).map_err(|it| it.below("err"))?),
                _ => return Err(Misfit::new("an object with either `ok` or `err`")),
            }),
            _ => return Err(Misfit::new("a type that JSON can hold")),
        })
    }

    /// A record, or a function's parameters. An absent field is null.
    pub fn fields<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
        json: &JsonObject,
    ) -> Result<Vec<(String, Val)>> {
        let field = |(name, ty): (&str, Type)| {
            self.spend(1)?;
            Ok((name.into(), self.value(&ty, json.get(name).unwrap_or(&Value::Null)).map_err(|it| it.below(name))?))
        };
        fields.map(field).collect()
    }

    fn items(&mut self, types: impl Iterator<Item = Type>, json: &[Value]) -> Result<Vec<Val>> {
        self.spend(json.len())?;
        types.zip(json).enumerate().map(|(at, (ty, item))| self.value(&ty, item).map_err(|it| it.below(at))).collect()
    }

    fn payload(&mut self, ty: Option<Type>, json: &Value) -> Result<Option<Box<Val>>> {
        ty.map(|ty| self.value(&ty, json).map(Box::new)).transpose()
    }

    fn spend(&mut self, items: usize) -> Result<()> {
        let too_many = || Misfit::new(format_args!("at most {MAX_ITEMS} items or bytes in one call"));
        self.items_left = self.items_left.checked_sub(items).ok_or_else(too_many)?;
        Ok(())
    }
}

fn double(json: &Value) -> Result<f64> {
    let written = json.as_number().ok_or_else(|| Misfit::new("a number"))?;
    number::as_double(written).ok_or_else(|| Misfit::new("a number within the range of f64, with at most 15 digits"))
}

/// `0.1` counts as an `f32`, as it does as an `f64`: it comes back with the same digits.
fn single(json: &Value) -> Result<f32> {
    let wide = double(json)?;
    let narrow = wide as f32;
    if f64::from(narrow) == wide || narrow.to_string().parse() == Ok(wide) {
        return Ok(narrow);
    }
    Err(Misfit::new("a number within the range of f32, with at most 6 digits"))
}

/// JSON Schema counts `5.0` as an integer.
fn integer<T: TryFrom<i128>>(json: &Value) -> Result<T> {
    let whole = json.as_number().and_then(number::as_integer);
    let expected = || Misfit::new(format_args!("an integer within the range of {}", std::any::type_name::<T>()));
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(expected)
}

fn choose<T>(options: impl Iterator<Item = T>, json: &Value, name: impl Fn(&T) -> &str) -> Result<T> {
    let mut options: Vec<_> = options.collect();
    match options.iter().position(|option| json == name(option)) {
        Some(at) => Ok(options.swap_remove(at)),
        None => Err(Misfit::new(format_args!("one of {:?}", options.iter().map(name).collect::<Vec<_>>()))),
    }
}

fn base64(text: &str) -> Result<Vec<u8>> {
    let unpadded = text.trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(unpadded).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(unpadded));
    bytes.map_err(|_| Misfit::new("bytes, as base64 or as an array of numbers"))
}
