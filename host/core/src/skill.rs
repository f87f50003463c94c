//! Skills that are code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallContext, JsonObject, Result, ToolError, async_trait};

/// What is known of a skill without running it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillInfo {
    /// What follows `skill:` in its ID.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Guidance for a model.
    pub instructions: String,
    /// The JSON Schema of its input.
    pub input_schema: Option<JsonObject>,
    /// Its usual course.
    pub steps: Vec<PlannedStep>,
}

// Doc comments here would become part of the meta-tools' schemas.
#[expect(missing_docs)]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlannedStep {
    pub id: String,
    pub tool_id: String,
    #[serde(default)]
    pub inputs: JsonObject,
    #[serde(default, skip_serializing_if = "JsonObject::is_empty")]
    pub bind: JsonObject,
}

#[expect(missing_docs)]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct StepReport {
    pub step_id: String,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<JsonObject>,
}

/// `null` is a value too.
fn present<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(reader).map(Some)
}

/// What a run of a skill has to show, however it ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SkillReport {
    /// Its steps so far.
    pub results: Vec<StepReport>,
    /// Why it stopped short, if it did.
    pub error: Option<ToolError>,
}

/// The skills of a [`Backend`](crate::Backend).
#[async_trait]
pub trait Skills: Send + Sync {
    /// Those that it had when its tools were last listed.
    fn skills(&self) -> Vec<SkillInfo>;

    /// Whether they can do anything but call tools.
    fn have_effects(&self) -> bool;

    /// What [`Skills::run`] would do, as far as that can be known. It has no effects, and calls no tool.
    async fn plan(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<Vec<PlannedStep>>;

    /// Carries a skill out, through [`CallContext::toolbox`]. `input` has passed its schema.
    async fn run(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<SkillReport>;
}
