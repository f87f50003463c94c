//! A serializer that writes nothing, and fails at a float that JSON has no number for.

use serde::ser::{self, Error as _, Serialize};
use serde_json::{Error, Result};

pub(super) struct FiniteFloatCheck;

/// Defines methods that have nothing to check.
macro_rules! accept_scalars {
    ($($method:ident($($parameter:ty),*);)*) => {
        $(fn $method(self, $(_: $parameter),*) -> Result<()> {
            Ok(())
        })*
    };
}

/// Defines methods that begin a value with parts.
macro_rules! begin_compounds {
    ($($method:ident($($parameter:ty),*);)*) => {
        $(fn $method(self, $(_: $parameter),*) -> Result<Self> {
            Ok(self)
        })*
    };
}

/// Implements the traits by which serde hands over the parts of a sequence, a tuple or a struct.
macro_rules! check_parts {
    ($($compound:ident::$method:ident($($name:ty)?);)*) => {
        $(impl ser::$compound for FiniteFloatCheck {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Result<()> {
                part.serialize(Self)
            }

            fn end(self) -> Result<()> {
                Ok(())
            }
        })*
    };
}

impl ser::Serializer for FiniteFloatCheck {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f64(self, float: f64) -> Result<()> {
        if float.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format!("{float} is not a number that JSON can carry")))
    }

    fn serialize_f32(self, float: f32) -> Result<()> {
        self.serialize_f64(float.into())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<()> {
        inner.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, inner: &T) -> Result<()> {
        inner.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, inner: &T) -> Result<()> {
        inner.serialize(self)
    }

    accept_scalars! {
        serialize_bool(bool);
        serialize_i8(i8);
        serialize_i16(i16);
        serialize_i32(i32);
        serialize_i64(i64);
        serialize_i128(i128);
        serialize_u8(u8);
        serialize_u16(u16);
        serialize_u32(u32);
        serialize_u64(u64);
        serialize_u128(u128);
        serialize_char(char);
        serialize_str(&str);
        serialize_bytes(&[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(&str);
        serialize_unit_variant(&str, u32, &str);
    }

    begin_compounds! {
        serialize_seq(Option<usize>);
        serialize_tuple(usize);
        serialize_tuple_struct(&str, usize);
        serialize_tuple_variant(&str, u32, &str, usize);
        serialize_map(Option<usize>);
        serialize_struct(&str, usize);
        serialize_struct_variant(&str, u32, &str, usize);
    }
}

check_parts! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(&str);
    SerializeStructVariant::serialize_field(&str);
}

impl ser::SerializeMap for FiniteFloatCheck {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        key.serialize(Self)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Self)
    }

    fn end(self) -> Result<()> {
        Ok(())
    }
}
