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

/// Reads `T` from text. Its error is raised while the reader still knows the value's place.
pub(super) fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(reader: D) -> Result<T, D::Error> {
    struct Text<T>(PhantomData<T>);

    impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("text")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
    reader.deserialize_str(Text(PhantomData))
}

/// Lets types be read through their [`FromStr`].
macro_rules! spelled_as_text {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                $crate::config::values::from_text(reader)
            }
        }

        toolcrib_core::schema_of_text!($name);
    )*};
}
pub(super) use spelled_as_text;

spelled_as_text!(TimeLimit, Span, Size, Rule);

/// From a millisecond to a year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeLimit(pub Duration);

impl FromStr for TimeLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let possible = Duration::from_millis(1)..=Duration::from_secs(365 * 24 * 3600);
        // To humantime, `5M` is five months.
        let duration = humantime::parse_duration(&text.trim().to_lowercase()).ok().filter(|it| possible.contains(it));
        duration.map(Self).ok_or("expected a duration with its unit, from 1ms to a year: `500ms`, `30s`, `5m`, `1h30m`")
    }
}

/// A duration that may be none at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_zero = humantime::parse_duration(text.trim()).is_ok_and(|it| it.is_zero());
        if is_zero { Ok(Self(Duration::ZERO)) } else { text.parse().map(|TimeLimit(limit)| Self(limit)) }
    }
}

impl Span {
    /// For a setting where zero means never.
    pub fn unless_zero(self) -> Option<Duration> {
        Some(self.0).filter(|it| !it.is_zero())
    }
}

/// A number of bytes, more than none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.trim().parse().ok().and_then(|ByteSize(bytes)| usize::try_from(bytes).ok());
        bytes.filter(|&bytes| bytes > 0).map(Self).ok_or("expected a size above zero: `64KiB`, `16MiB`, `16 MB`")
    }
}

/// When a person is asked, in CEL. Empty text is no rule.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rule(pub Option<Condition>);

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Some(text).filter(|text| !text.trim().is_empty()).map(str::parse).transpose().map(Self)
    }
}

/// An absolute path. The reader knows this type by its name, and resolves what was written.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ConfigPath(pub PathBuf);
