//! Toolsets, skills and confirmation.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_gateway::{Answerer, Flaw, Mention, Policy, Skill};

use super::Config;
use super::error::ConfigError;
use super::values::{Rule, TimeLimit};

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
    when: Rule,
    by: Option<Answerer>,
    expires: Option<TimeLimit>,
}

impl Config {
    /// Left out, it depends on whether callers sign in.
    pub fn answerer(&self) -> Option<Answerer> {
        self.confirmation.by
    }

    /// All of the policy but the skills that are folders.
    pub fn policy(&self) -> Result<Policy, ConfigError> {
        let (mut policy, mut names) = (Policy::default(), HashSet::new());
        for (index, toolset) in self.toolsets.iter().enumerate() {
            let place = |flaw| placed("toolsets", index, flaw);
            toolset.check().map_err(place)?;
            names.insert(toolset.name.clone()).then_some(()).ok_or_else(|| place(repeated(&toolset.name)))?;
        }
        policy.toolsets.clone_from(&self.toolsets);

        names.clear();
        for (index, spec) in self.skills.iter().enumerate() {
            let place = |flaw| placed("skills", index, flaw);
            let skill = Skill::declared(spec.clone()).map_err(place)?;
            names.insert(skill.name().into()).then_some(()).ok_or_else(|| place(repeated(skill.name())))?;
            if let Some(name) = skill.toolset() {
                check_toolset(&policy, name).map_err(|error| error.under(format!("skills[{index}].toolset_id")))?;
            }
            policy.skills.push(Arc::new(skill));
        }

        let (SkillDefaults { max_steps, max_tool_calls, timeout }, limits) =
            (&self.skill_defaults, &mut policy.skill_limits);
        limits.max_steps = max_steps.map_or(limits.max_steps, NonZeroUsize::get);
        limits.max_tool_calls = max_tool_calls.map_or(limits.max_tool_calls, NonZeroUsize::get);
        limits.timeout = timeout.map_or(limits.timeout, |TimeLimit(limit)| limit);

        let (ConfirmationSettings { when: Rule(when), expires, .. }, own) =
            (&self.confirmation, &mut policy.confirmation);
        own.when.extend(when.clone());
        own.expires = expires.map_or(own.expires, |TimeLimit(limit)| limit);
        policy.other_mentions = self.mentions();
        Ok(policy)
    }

    /// The tools that are named by settings other than toolsets and confirmation.
    fn mentions(&self) -> Vec<Mention> {
        let direct = self.expose.direct.iter().map(|id| Mention::of_id("`expose.direct` has", id));
        let cached = self.cache.tools.iter().map(|id| Mention::of_id("`cache.tools` has", id));
        let limited = self.rate_limit.per_tool.keys().map(|id| Mention::of_id("`rate_limit.per_tool` has", id));
        direct.chain(cached).chain(limited).collect()
    }
}

/// Fails unless there is a toolset with that name or ID.
pub fn check_toolset(policy: &Policy, name: &str) -> Result<(), ConfigError> {
    let error = ConfigError::new(format!("there is no toolset `{name}`"));
    match policy.toolsets.iter().map(|toolset| toolset.name.as_str()).collect::<Vec<_>>() {
        _ if policy.toolset(name).is_some() => Ok(()),
        none if none.is_empty() => Err(error.hint("add it under `toolsets`")),
        known => Err(error.suggest(name, &known)),
    }
}

fn repeated(name: &str) -> Flaw {
    Flaw::new("name", format!("the name `{name}` is repeated; give each its own"))
}

fn placed(list: &str, index: usize, Flaw { path, message, .. }: Flaw) -> ConfigError {
    ConfigError::new(message).under(format!("{list}[{index}].{path}"))
}
