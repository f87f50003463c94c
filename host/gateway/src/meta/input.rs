//! Reading a meta-tool's input, with patience for the slips that models make.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, JsonObject, Refusal, Result, Stage, ToolError};

use crate::page::Page;

/// The name of the meta-tool that calls one tool.
pub(crate) const RUN_TOOL: &str = "run_tool";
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
        Page::new(listing, at_most(self.limit, Self::MAX).max(1), non_blank(&self.cursor))
    }
}

/// A request can lower a limit, and never raise it.
pub(super) fn at_most(asked: Option<Count>, limit: usize) -> usize {
    asked.map_or(limit, |Count(asked)| asked.min(limit))
}

/// The lower of `limit` and what the request has asked for. Asking for 0 counts as not asking.
pub(super) fn at_most_unless_zero(asked: Option<Count>, limit: usize) -> usize {
    match asked {
        None | Some(Count(0)) => limit,
        Some(Count(asked)) => asked.min(limit),
    }
}

/// The lower of `limit` and the milliseconds that the request has asked for. Asking for 0 counts as not asking.
pub(super) fn time_limit(asked_ms: Option<Count>, limit: Duration) -> Duration {
    match asked_ms {
        None | Some(Count(0)) => limit,
        Some(Count(asked_ms)) => Duration::from_millis(asked_ms as u64).min(limit),
    }
}

/// Reads a meta-tool's input. A field that is `null` counts as absent.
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

/// The text of an optional field. Models send an empty string for a field that they mean to leave out.
pub(super) fn non_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

pub(crate) fn invalid(message: impl AsRef<str>) -> ToolError {
    ToolError::new(ErrorCode::ValidationInput, message).at_stage(Stage::ValidateInput)
}

/// How many of something. `5`, `5.0` and `"5"` are all five, and less than none is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number: Option<f64> = match Value::deserialize(deserializer)? {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        match number {
            Some(number) if number.fract() == 0.0 => Ok(Self(number as usize)),
            _ => Err(D::Error::custom("expected an integer")),
        }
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
