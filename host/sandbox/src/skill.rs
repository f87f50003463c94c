//! A plugin in the skill role.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcrib_core::json::{fields, text};
use toolcrib_core::text::clip;
use toolcrib_core::{
    CallContext, ErrorCode, JsonObject, PlannedStep, Result, SkillInfo, SkillReport, Skills, StepReport, ToolError,
    async_trait,
};

use crate::bindings::{MAX_CODE_CHARS, types};
use crate::capability;
use crate::guest::CallKind;
use crate::instance::InstanceSpec;
use crate::plugin::Plugin;
use crate::settings::PluginSpec;

/// The most characters of a step's ID that an error shows.
const MAX_STEP_ID_CHARS: usize = 128;

#[async_trait]
impl Skills for Plugin {
    fn skills(&self) -> Vec<SkillInfo> {
        self.loaded_skills()
    }

    fn have_effects(&self) -> bool {
        capability::have_effects(&self.spec().settings.grants)
    }

    async fn plan(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<Vec<PlannedStep>> {
        // A plan must have no effects, so it keeps only the grant that lets it look tools up.
        let planner = self.spec().with_only_tools(&self.spec().settings.grants.tools);
        let mut plan = self.call_skill(CallKind::Plan, &planner, name, input, context).await?;
        take_list(&mut plan, "steps")
    }

    async fn run(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<SkillReport> {
        let mut report = self.call_skill(CallKind::Workflow, self.spec(), name, input, context).await?;
        let results: Vec<StepReport> = take_list(&mut report, "results")?;
        let error = match report.swap_remove("error") {
            None | Some(Value::Null) => None,
            Some(error) => Some(to_tool_error(&fields(error), &results)),
        };
        Ok(SkillReport { error, results })
    }
}

impl Plugin {
    /// Plans or runs the skill `name` in a fresh instance, which has the settings of `plugin`.
    async fn call_skill(
        &self,
        kind: CallKind,
        plugin: &Arc<PluginSpec>,
        name: &str,
        input: &JsonObject,
        context: &CallContext,
    ) -> Result<JsonObject> {
        let spec = InstanceSpec::new(&self.load_code().await?, plugin, context);
        let name = name.to_owned();
        let input = serde_json::to_string(input).map_err(ToolError::internal)?;
        self.run_fresh(spec, move |instance| instance.call_skill(kind, name, input)).await
    }
}

/// Takes the list under `key` out of what a skill returned. An absent list is empty.
fn take_list<T: DeserializeOwned>(returned: &mut JsonObject, key: &str) -> Result<Vec<T>> {
    let Some(list) = returned.swap_remove(key) else { return Ok(Vec::new()) };
    serde_json::from_value(list)
        .map_err(|cause| ToolError::failed(format!("the skill's `{key}` cannot be read: {cause}")))
}

/// The caller's form of the `error` that a skill ended with. If that is the error of its last step, the skill fails as
/// a chain does.
fn to_tool_error(error: &JsonObject, results: &[StepReport]) -> ToolError {
    let code = text(error, "code");
    let message = text(error, "message");
    if let Some(last_step) = results.last()
        && last_step.error.as_ref() == Some(error)
    {
        let index = results.len() - 1;
        let step_id = clip(&last_step.step_id, MAX_STEP_ID_CHARS);
        let code = clip(code, MAX_CODE_CHARS);
        let message = format!("step {index} (`{step_id}`) failed with {code}: {message}");
        let mut step_error = ToolError::new(ErrorCode::ChainStepFailed, message);
        step_error.step_index = Some(index);
        return step_error;
    }
    let details = error.get("details").map(Value::to_string);
    types::Error { code: code.into(), message: message.into(), details }.into()
}
