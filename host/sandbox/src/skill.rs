//! A plugin in the skill role.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcrib_core::json::{fields, text};
use toolcrib_core::text::{clip, is_terminal_control};
use toolcrib_core::{
    CallContext, ErrorCode, JsonObject, PlannedStep, Result, SkillInfo, SkillReport, Skills, StepReport, ToolError,
    async_trait,
};

use crate::bindings::types;
use crate::capability::{Profile, Purpose};
use crate::instance::Recipe;
use crate::limits::parse_json;
use crate::plugin::Plugin;

/// The most skills that one plugin may have.
const MAX_SKILLS: usize = 1000;

/// Reads what the export `describe` gave. A skill that cannot be read is left out, with a warning.
pub(crate) fn read_all(plugin: &str, described: &[String]) -> Vec<SkillInfo> {
    let read = |text: &String| {
        let skill: SkillInfo = parse_json(text).map_err(|why| why.message)?.map_err(|why| why.to_string())?;
        let is_fit = (1..=128).contains(&skill.name.trim().len())
            && !skill.name.contains(|c| is_terminal_control(c) || c == '/');
        is_fit.then_some(skill).ok_or("its `name` is not 1 to 128 bytes of text with no `/`".to_owned())
    };
    let warn = |why: String| tracing::warn!("plugin `{plugin}`: one of its skills is left out: {why}");
    if described.len() > MAX_SKILLS {
        tracing::warn!("plugin `{plugin}` has over {MAX_SKILLS} skills, and the rest are left out");
    }
    described.iter().take(MAX_SKILLS).filter_map(|text| read(text).map_err(warn).ok()).collect()
}

impl Plugin {
    async fn perform(
        &self,
        purpose: Purpose,
        profile: &Arc<Profile>,
        name: &str,
        input: &JsonObject,
        context: &CallContext,
    ) -> Result<JsonObject> {
        let recipe = Recipe::new(&self.load_code().await?, profile, context);
        let (name, input) = (name.to_owned(), serde_json::to_string(input).map_err(ToolError::internal)?);
        self.run_fresh(recipe, move |instance| instance.perform(purpose, name, input)).await
    }
}

#[async_trait]
impl Skills for Plugin {
    fn skills(&self) -> Vec<SkillInfo> {
        self.loaded_skills()
    }

    fn have_effects(&self) -> bool {
        let grants = &self.profile().settings.grants;
        grants.http.is_some() || grants.storage.is_some() || !grants.files.is_empty()
    }

    async fn plan(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<Vec<PlannedStep>> {
        let profile = self.profile().with_only(&self.profile().settings.grants.tools);
        take(&mut self.perform(Purpose::Plan, &profile, name, input, context).await?, "steps")
    }

    async fn run(&self, name: &str, input: &JsonObject, context: &CallContext) -> Result<SkillReport> {
        let mut ending = self.perform(Purpose::Workflow, self.profile(), name, input, context).await?;
        let results: Vec<StepReport> = take(&mut ending, "results")?;
        let error = ending.swap_remove("error").filter(|error| !error.is_null());
        Ok(SkillReport { error: error.map(|error| failure(&fields(error), &results)), results })
    }
}

fn take<T: DeserializeOwned>(ending: &mut JsonObject, key: &str) -> Result<Vec<T>> {
    let list = ending.swap_remove(key).unwrap_or(Value::Array(Vec::new()));
    serde_json::from_value(list).map_err(|why| ToolError::failed(format!("the skill's `{key}` cannot be read: {why}")))
}

/// A skill that stops at a step that has failed fails as any other does.
fn failure(error: &JsonObject, results: &[StepReport]) -> ToolError {
    let (code, message) = (text(error, "code"), text(error, "message"));
    let Some(last) = results.last().filter(|last| last.error.as_ref() == Some(error)) else {
        let details = error.get("details").map(Value::to_string);
        return types::Error { code: code.into(), message: message.into(), details }.into();
    };
    let (index, id, code) = (results.len() - 1, clip(&last.step_id, 128), clip(code, 64));
    let mut error =
        ToolError::new(ErrorCode::ChainStepFailed, format!("step {index} (`{id}`) failed with {code}: {message}"));
    error.step_index = Some(index);
    error
}
