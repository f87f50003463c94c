//! Skills that a backend implements in code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallContext, JsonObject, Result, ToolError, async_trait};

/// What is known of a skill without running it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillInfo {
    /// The skill's name, which follows `skill:` in its ID.
    pub name: String,
    /// What the skill is for.
    pub description: String,
    /// Guidance for a model on how to use the skill.
    pub instructions: String,
    /// The JSON Schema of the skill's input.
    pub input_schema: Option<JsonObject>,
    /// The steps that the skill usually takes.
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
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "deserialize_present")]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<JsonObject>,
}

/// Deserializes a field that is present as `Some`, even if it is `null`, which serde would otherwise read as `None`.
fn deserialize_present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// The report of one run of a skill, whether the run succeeded or failed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SkillReport {
    /// The reports of the steps that have run.
    pub results: Vec<StepReport>,
    /// The error that stopped the run early, if there was one.
    pub error: Option<ToolError>,
}

/// The skills of a [`Backend`](crate::Backend).
#[async_trait]
pub trait Skills: Send + Sync {
    /// The skills that the backend had when its tools were last listed.
    fn skills(&self) -> Vec<SkillInfo>;

    /// Whether the skills can have any effect other than by calling tools.
    fn have_effects(&self) -> bool;

    /// The steps that [`Skills::run`] would take, as far as they can be known. Planning has no effects, and calls no
    /// tool.
    async fn plan(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<Vec<PlannedStep>>;

    /// Runs the skill `name`, which calls tools through [`CallContext::toolbox`]. `input` has already passed the
    /// skill's input schema.
    async fn run(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<SkillReport>;
}
