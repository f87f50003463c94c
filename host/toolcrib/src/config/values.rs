//! Values that have a spelling of their own: durations, sizes, rules and paths.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use toolcrib_gateway::Condition;

const MIN_TIME_LIMIT: Duration = Duration::from_millis(1);
const MAX_TIME_LIMIT: Duration = Duration::from_hours(365 * 24);

/// Reads `T` through its [`FromStr`]. The error is raised while the reader still knows the value's position.
pub(super) fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(reader: D) -> Result<T, D::Error> {
    reader.deserialize_str(FromStrVisitor(PhantomData))
}

struct FromStrVisitor<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for FromStrVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Implements `Deserialize` for types through their [`FromStr`], and gives them the schema of a string.
macro_rules! deserialize_from_str {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                $crate::config::values::from_text(reader)
            }
        }

        toolcrib_core::schema_of_text!($name);
    )*};
}
pub(super) use deserialize_from_str;

deserialize_from_str!(TimeLimit, DurationOrZero, Size, ConfirmationRule);

/// A duration from a millisecond to a year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeLimit(pub Duration);

impl FromStr for TimeLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The text is put in lower case because to humantime, `5M` is five months.
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if (MIN_TIME_LIMIT..=MAX_TIME_LIMIT).contains(&duration) => Ok(Self(duration)),
            _ => Err("expected a duration with its unit, from 1ms to a year: `500ms`, `30s`, `5m`, `1h30m`"),
        }
    }
}

/// A [`TimeLimit`], or zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DurationOrZero(pub Duration);

impl FromStr for DurationOrZero {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if humantime::parse_duration(text.trim()).is_ok_and(|duration| duration.is_zero()) {
            return Ok(Self(Duration::ZERO));
        }
        let TimeLimit(duration) = TimeLimit::from_str(text)?;
        Ok(Self(duration))
    }
}

impl DurationOrZero {
    /// Returns the duration of a setting where zero means never.
    pub fn unless_zero(self) -> Option<Duration> {
        let Self(duration) = self;
        if duration.is_zero() { None } else { Some(duration) }
    }
}

/// A number of bytes above zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(ByteSize(bytes)) = text.trim().parse()
            && let Ok(bytes) = usize::try_from(bytes)
            && bytes > 0
        {
            return Ok(Self(bytes));
        }
        Err("expected a size above zero: `64KiB`, `16MiB`, `16 MB`")
    }
}

/// A CEL expression that says when a person has to confirm a call. Empty text is no rule.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ConfirmationRule {
    pub condition: Option<Condition>,
}

impl FromStr for ConfirmationRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self { condition: None });
        }
        Ok(Self { condition: Some(text.parse()?) })
    }
}

/// An absolute path. The reader knows this type by its name, and resolves what was written.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ConfigPath(pub PathBuf);
