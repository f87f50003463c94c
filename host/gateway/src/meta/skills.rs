//! `list_skills`, `describe_skill`, `plan_skill` and `run_skill`.

use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, JsonObject, PlannedStep, Reply, Result, SkillInfo, StepReport};

use super::input::{Arguments, Count, WholeListInput, at_most_unless_zero, invalid, non_blank, time_limit};
use super::parts::Parts;
use super::tool::{Failure, MetaTool, millis_since, to_object};
use crate::skill::{Skill, SkillLimits, SkillSpec};

/// The most characters of a description in a list.
const MAX_LISTED: usize = 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SkillHeading {
    pub id: String,
    pub name: String,
    pub description: String,
    /// steps, component or instructions.
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolset_id: Option<String>,
}

impl SkillHeading {
    /// The heading of `skill`, with at most `max_description` characters of its description.
    fn of(skill: &Skill, max_description: usize) -> Self {
        Self {
            id: skill.id(),
            name: skill.name().into(),
            description: clip(&skill.info.description, max_description).into(),
            kind: skill.kind_name().into(),
            toolset_id: skill.toolset().map(|name| format!("toolset:{name}")),
        }
    }
}

pub(super) struct ListSkills;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListSkillsOutput {
    pub skills: Vec<SkillSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillSummary {
    #[serde(flatten)]
    pub heading: SkillHeading,
    pub step_count: usize,
}

impl MetaTool for ListSkills {
    const NAME: &str = "list_skills";
    const TITLE: &str = "List skills";

    type Input = WholeListInput;
    type Output = ListSkillsOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Lists the skills: workflows to run, and instructions to follow.".into()
    }

    async fn run(parts: &Parts, input: WholeListInput, context: &CallContext) -> Result<ListSkillsOutput, Failure> {
        let all = parts.skill_finder.all(context).await;
        let page = input.page((Self::NAME, all.iter().map(|skill| skill.name()).collect::<Vec<_>>()))?;
        let (skills, next_cursor) = page.cut(&all, |skill| SkillSummary {
            heading: SkillHeading::of(skill, MAX_LISTED),
            step_count: skill.info.steps.len(),
        });
        Ok(ListSkillsOutput { skills, next_cursor })
    }
}

pub(super) struct DescribeSkill;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DescribeSkillInput {
    pub skill_id: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DescribeSkillOutput {
    pub skill: SkillDetails,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SkillDetails {
    #[serde(flatten)]
    pub heading: SkillHeading,
    pub steps: Vec<PlannedStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The URIs of its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<String>>,
}

impl MetaTool for DescribeSkill {
    const NAME: &str = "describe_skill";
    const TITLE: &str = "Describe a skill";

    type Input = DescribeSkillInput;
    type Output = DescribeSkillOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Gives a skill's steps, input schema and instructions.".into()
    }

    async fn run(
        parts: &Parts,
        input: DescribeSkillInput,
        context: &CallContext,
    ) -> Result<DescribeSkillOutput, Failure> {
        let skill = parts.skill_finder.find(&input.skill_id, context).await?;
        let SkillInfo { steps, input_schema, instructions, .. } = skill.info.clone();
        let uris: Vec<_> = skill.files().into_iter().map(|file| file.uri).collect();
        let resources = if uris.is_empty() { None } else { Some(uris) };
        let instructions = if instructions.is_empty() { None } else { Some(instructions) };
        let heading = SkillHeading::of(&skill, usize::MAX);
        Ok(DescribeSkillOutput { skill: SkillDetails { heading, steps, input_schema, instructions, resources } })
    }
}

/// The skill that a request names, or brings with it.
async fn choose(
    parts: &Parts,
    id: &Option<String>,
    inline: Option<SkillSpec>,
    context: &CallContext,
) -> Result<Arc<Skill>> {
    match (non_blank(id), inline) {
        (Some(id), None) => parts.skill_finder.find(id, context).await,
        (None, Some(spec)) => match Skill::declared(spec.with_default_name("inline")) {
            Ok(skill) => Ok(Arc::new(skill)),
            Err(flaw) => Err(invalid(format!("`skill.{}`: {}", flaw.path, flaw.message))),
        },
        _ => Err(invalid("give either `skill_id` or an inline `skill`")),
    }
}

pub(super) struct PlanSkill;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PlanSkillInput {
    pub skill_id: Option<String>,
    /// In place of skill_id, as for run_skill.
    #[schemars(with = "Option<JsonObject>")]
    pub skill: Option<SkillSpec>,
    pub input: Option<Arguments>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanSkillOutput {
    pub plan: Plan,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Plan {
    pub name: String,
    pub steps: Vec<PlannedStep>,
}

impl MetaTool for PlanSkill {
    const NAME: &str = "plan_skill";
    const TITLE: &str = "Plan a skill";

    type Input = PlanSkillInput;
    type Output = PlanSkillOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Shows the calls that run_skill would make. It runs no tool.".into()
    }

    async fn run(parts: &Parts, input: PlanSkillInput, context: &CallContext) -> Result<PlanSkillOutput, Failure> {
        let skill = choose(parts, &input.skill_id, input.skill, context).await?;
        let steps = parts.skill_runner.plan(&skill, input.input.unwrap_or_default().0, context).await?;
        Ok(PlanSkillOutput { plan: Plan { name: skill.name().into(), steps } })
    }
}

pub(super) struct RunSkill;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RunSkillInput {
    pub skill_id: Option<String>,
    /// In place of skill_id.
    pub skill: Option<SkillSpec>,
    pub input: Option<Arguments>,
    pub max_steps: Option<Count>,
    pub max_tool_calls: Option<Count>,
    pub timeout_ms: Option<Count>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunSkillOutput {
    pub results: Vec<StepReport>,
    /// What tools said beside their data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub duration_ms: u64,
    #[serde(skip)]
    attachments: Vec<Value>,
}

impl MetaTool for RunSkill {
    const NAME: &str = "run_skill";
    const TITLE: &str = "Run a skill";
    const READ_ONLY: bool = false;

    type Input = RunSkillInput;
    type Output = RunSkillOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Runs a skill on `input`. It stops at the first failure. Limits can only be lowered.".into()
    }

    fn reply(output: RunSkillOutput) -> Reply {
        let mut reply = Reply::from(to_object(&output));
        reply.attachments = output.attachments;
        reply
    }

    async fn run(parts: &Parts, input: RunSkillInput, context: &CallContext) -> Result<RunSkillOutput, Failure> {
        let started = Instant::now();
        let configured = parts.policy.load().skill_limits;
        let limits = SkillLimits {
            max_steps: at_most_unless_zero(input.max_steps, configured.max_steps),
            max_tool_calls: at_most_unless_zero(input.max_tool_calls, configured.max_tool_calls),
            timeout: time_limit(input.timeout_ms, configured.timeout),
        };
        let skill = choose(parts, &input.skill_id, input.skill, context).await?;
        let run = parts.skill_runner.run(&skill, input.input.unwrap_or_default().0, limits, context).await?;
        let duration_ms = millis_since(started);
        let output = RunSkillOutput { results: run.results, text: run.text, duration_ms, attachments: run.attachments };
        match run.error {
            Some(error) => Err(Failure::partial::<Self>(output, error)),
            None => Ok(output),
        }
    }
}
