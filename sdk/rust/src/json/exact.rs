//! A deserializer that refuses to round.
//!
//! Whether a long number is rounded depends on the type that reads it: a `u128` holds what an `f64` does not, and a field
//! that the type lacks is never read. So this follows the type down to each long number, and looks at how the type asks
//! for it. serde_json does all the parsing.

use std::cell::Cell;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Error;
use serde_json::value::RawValue;

use super::number::{fits_64_bit_integer, fits_double, may_have_long_number, value_keeps_every_digit};

/// The deepest nesting that serde_json reads.
const MAX_DEPTH: usize = 128;

/// Deserializes one JSON value of a document.
pub(super) struct ExactDeserializer<'de, 'a> {
    json: &'de str,
    depth: usize,
    /// Where the text of a refused number is left, since a serde error cannot carry it.
    refused: &'a Cell<Option<&'de str>>,
}

impl<'de, 'a> ExactDeserializer<'de, 'a> {
    /// A number that is refused is left in `refused`, as the part of `json` that it is.
    pub fn new(json: &'de str, refused: &'a Cell<Option<&'de str>>) -> Self {
        Self { json: json.trim(), depth: 0, refused }
    }

    fn is_number(&self) -> bool {
        self.json.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    fn refuse<T>(&self) -> Result<T> {
        self.refused.set(Some(self.json));
        Err(de::Error::custom("a number would be rounded"))
    }

    /// Has serde_json read the value by `read`, with no check.
    fn parse_unchecked<T>(&self, read: impl FnOnce(&mut Parser<'de>) -> Result<T>) -> Result<T> {
        let mut parser = serde_json::Deserializer::from_str(self.json);
        let value = read(&mut parser)?;
        parser.end()?;
        Ok(value)
    }

    /// Has `seed` read `part`, which is an item or a field of this value.
    fn read_part<S: DeserializeSeed<'de>, E: de::Error>(&self, seed: S, part: &'de RawValue) -> Result<S::Value, E> {
        if self.depth >= MAX_DEPTH {
            return Err(E::custom("recursion limit exceeded"));
        }
        let part = ExactDeserializer { json: part.get(), depth: self.depth + 1, refused: self.refused };
        if may_have_long_number(part.json) {
            seed.deserialize(part).map_err(E::custom)
        } else {
            part.parse_unchecked(|parser| seed.deserialize(parser)).map_err(E::custom)
        }
    }
}

type Parser<'de> = serde_json::Deserializer<serde_json::de::StrRead<'de>>;
type Result<T, E = Error> = std::result::Result<T, E>;

/// Defines the methods whose types serde_json reads exactly, or refuses by itself.
macro_rules! leave_to_serde_json {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.parse_unchecked(|parser| parser.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for ExactDeserializer<'de, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if value_keeps_every_digit() {
            return self.parse_unchecked(|parser| parser.deserialize_any(visitor));
        }
        match self.json.as_bytes().first() {
            Some(b'{') => self.deserialize_map(visitor),
            Some(b'[') => self.deserialize_seq(visitor),
            _ if self.is_number() && !fits_64_bit_integer(self.json) && !fits_double(self.json) => self.refuse(),
            _ => self.parse_unchecked(|parser| parser.deserialize_any(visitor)),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_number() && !fits_double(self.json) {
            return self.refuse();
        }
        self.parse_unchecked(|parser| parser.deserialize_f64(visitor))
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.json == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        // A `RawValue` asks for its text under a name of this kind.
        if name.starts_with("$serde_json") {
            return self.parse_unchecked(|parser| parser.deserialize_newtype_struct(name, visitor));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.parse_unchecked(|parser| parser.deserialize_seq(ExactAdapter { inner: visitor, parent: &self }))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.parse_unchecked(|parser| parser.deserialize_map(ExactAdapter { inner: visitor, parent: &self }))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if self.json.starts_with('[') { self.deserialize_seq(visitor) } else { self.deserialize_map(visitor) }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.json.starts_with('{') {
            return self.deserialize_map(EnumVisitor { inner: visitor });
        }
        self.parse_unchecked(|parser| parser.deserialize_enum(name, variants, visitor))
    }

    leave_to_serde_json! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_unit deserialize_identifier deserialize_ignored_any
    }
}

/// Wraps a visitor, and then the array or object that it is handed, so that each part is read through
/// [`ExactDeserializer`].
struct ExactAdapter<'de, 'a, T> {
    inner: T,
    parent: &'a ExactDeserializer<'de, 'a>,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for ExactAdapter<'de, '_, V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(formatter)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(ExactAdapter { inner: items, parent: self.parent })
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(ExactAdapter { inner: fields, parent: self.parent })
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for ExactAdapter<'de, '_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        match self.inner.next_element()? {
            Some(item) => self.parent.read_part(seed, item).map(Some),
            None => Ok(None),
        }
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for ExactAdapter<'de, '_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.parent.read_part(seed, self.inner.next_value()?)
    }
}

/// Hands an enum's visitor the object `{"Variant": contents}`.
struct EnumVisitor<V> {
    inner: V,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for EnumVisitor<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(formatter)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(MapAccessDeserializer::new(fields))
    }
}
