//! Reading a meta-tool's input, with patience for the slips that models make.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, JsonObject, Refusal, Result, ToolError};

use crate::page::Page;

const DEFAULT_LIMIT: usize = 20;
pub(super) const MAX_LIMIT: usize = 100;

/// How many items go on a page.
pub(super) fn page_size(limit: Option<Count>) -> usize {
    limit.map_or(DEFAULT_LIMIT, |Count(limit)| limit.clamp(1, MAX_LIMIT))
}

/// For a list that is meant to come whole. Only a very long one has pages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WholeListInput {
    #[schemars(skip)]
    pub limit: Option<Count>,
    pub cursor: Option<String>,
}

impl WholeListInput {
    const MAX: usize = 1000;

    pub(super) fn page(&self, listing: impl std::hash::Hash) -> Result<Page, Refusal> {
        Page::new(listing, at_most(self.limit, Self::MAX).max(1), given(&self.cursor))
    }
}

/// A request can lower a limit, and never raise it.
pub(super) fn at_most(asked: Option<Count>, limit: usize) -> usize {
    asked.map_or(limit, |Count(asked)| asked.min(limit))
}

/// The same for a time in milliseconds. Nothing can be done in none, so that asks for nothing.
pub(super) fn time_limit(asked: Option<Count>, limit: Duration) -> Duration {
    asked.filter(|it| it.0 > 0).map_or(limit, |Count(asked)| Duration::from_millis(asked as u64).min(limit))
}

/// A field that is `null` counts as absent.
pub(super) fn read<T: DeserializeOwned>(mut args: JsonObject) -> Result<T> {
    args.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(args)).map_err(|error| {
        let reason = error.inner().to_string();
        match error.path().iter().len() {
            0 => invalid(clip(&reason, 600)),
            _ => invalid(format!("`{}`: {}", clip(&error.path().to_string(), 100), clip(&reason, 600))),
        }
    })
}

/// Reads a tool's arguments: an object, or a string that holds one.
pub(crate) fn tool_args(args: Option<Value>) -> Result<JsonObject> {
    match args {
        None | Some(Value::Null) => Ok(JsonObject::new()),
        Some(Value::Object(args)) => Ok(args),
        Some(Value::String(text)) if text.trim().is_empty() => Ok(JsonObject::new()),
        Some(Value::String(text)) => serde_json::from_str(&text)
            .map_err(|error| invalid(format!("`args` must be an object, and this string does not hold one: {error}"))),
        Some(_) => Err(invalid("`args` must be an object that maps each argument's name to its value")),
    }
}

// `tool_args` as a field. A doc comment would become part of the schema.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Arguments(pub JsonObject);

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        tool_args(Some(Value::deserialize(deserializer)?)).map(Self).map_err(D::Error::custom)
    }
}

/// An empty string counts as absent too.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

pub(crate) fn invalid(message: impl AsRef<str>) -> ToolError {
    ToolError::new(ErrorCode::ValidationInput, message).during("validate_input")
}

/// How many of something. `5`, `5.0` and `"5"` are all five, and less than none is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = match Value::deserialize(deserializer)? {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        let whole = number.filter(|number: &f64| number.fract() == 0.0);
        whole.map(|number| Self(number as usize)).ok_or_else(|| D::Error::custom("expected an integer"))
    }
}

impl JsonSchema for Count {
    fn schema_name() -> Cow<'static, str> {
        "Count".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "integer"})
    }
}
