//! `toolsets`, `skills`, `skill_defaults` and `confirmation`, which make up the gateway's policy.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::json;
use toolcrib_gateway::{Answerer, Flaw, Policy, Skill, SkillSpec, Toolset};

use super::error::ConfigError;
use super::values::{ConfirmationRule, TimeLimit};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct SkillDefaults {
    max_steps: Option<NonZeroUsize>,
    max_tool_calls: Option<NonZeroUsize>,
    timeout: Option<TimeLimit>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ConfirmationSettings {
    when: ConfirmationRule,
    pub by: Option<Answerer>,
    expires: Option<TimeLimit>,
}

impl SkillDefaults {
    pub fn apply_to(&self, policy: &mut Policy) {
        let limits = &mut policy.skill_limits;
        if let Some(max_steps) = self.max_steps {
            limits.max_steps = max_steps.get();
        }
        if let Some(max_tool_calls) = self.max_tool_calls {
            limits.max_tool_calls = max_tool_calls.get();
        }
        if let Some(TimeLimit(timeout)) = self.timeout {
            limits.timeout = timeout;
        }
    }
}

impl ConfirmationSettings {
    /// Applies all but `by`, whose default depends on whether callers sign in.
    pub fn apply_to(&self, policy: &mut Policy) {
        policy.confirmation.when.extend(self.when.condition.clone());
        if let Some(TimeLimit(expires)) = self.expires {
            policy.confirmation.expires = expires;
        }
    }
}

/// Checks `toolsets` and adds them to `policy`.
pub(super) fn add_toolsets(policy: &mut Policy, toolsets: &[Toolset]) -> Result<(), ConfigError> {
    let mut names = HashSet::new();
    for (index, toolset) in toolsets.iter().enumerate() {
        toolset.check().map_err(|flaw| item_error("toolsets", index, flaw))?;
        if !names.insert(toolset.name.as_str()) {
            return Err(item_error("toolsets", index, repeated_name(&toolset.name)));
        }
        policy.toolsets.push(toolset.clone());
    }
    Ok(())
}

/// Checks the skills that the config declares and adds them to `policy`, which has to have its toolsets already.
pub(super) fn add_skills(policy: &mut Policy, specs: &[SkillSpec]) -> Result<(), ConfigError> {
    let mut names = HashSet::new();
    for (index, spec) in specs.iter().enumerate() {
        let skill = Skill::declared(spec.clone()).map_err(|flaw| item_error("skills", index, flaw))?;
        if !names.insert(skill.name().to_owned()) {
            return Err(item_error("skills", index, repeated_name(skill.name())));
        }
        if let Some(toolset) = skill.toolset() {
            check_toolset(policy, toolset).map_err(|error| error.at_key(&format!("skills[{index}].toolset_id")))?;
        }
        policy.skills.push(Arc::new(skill));
    }
    Ok(())
}

/// Fails unless there is a toolset with that name or ID.
pub fn check_toolset(policy: &Policy, name: &str) -> Result<(), ConfigError> {
    if policy.toolset(name).is_some() {
        return Ok(());
    }
    let error = ConfigError::new(format!("there is no toolset `{name}`"));
    if policy.toolsets.is_empty() {
        return Err(error.hint("add it under `toolsets`"));
    }
    let known: Vec<&str> = policy.toolsets.iter().map(|toolset| toolset.name.as_str()).collect();
    Err(error.suggest(name, &known))
}

fn repeated_name(name: &str) -> Flaw {
    Flaw::new("name", format!("the name `{name}` is repeated; give each its own"))
}

/// Returns the error for a flaw in the item at `index` of the config's list `list`.
fn item_error(list: &str, index: usize, flaw: Flaw) -> ConfigError {
    let key = format!("{list}[{index}].{}", flaw.path);
    ConfigError::new(flaw.message).at_key(&key)
}

/// Returns the schema of `skills`. A skill's own schema is for models, and leaves out what only an operator needs.
pub(super) fn skills_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut skill = <SkillSpec as JsonSchema>::json_schema(generator).to_value();
    let guards = json!({"max_steps": {"type": "integer"}, "allow_ids": {"type": "array", "items": {"type": "string"}}});
    skill["properties"]["description"] = json!({"type": "string"});
    skill["properties"]["input_schema"] = json!({"type": "object"});
    skill["properties"]["guards"] = json!({"type": "object", "properties": guards});
    json_schema!({"type": "array", "items": skill})
}
