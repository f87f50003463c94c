//! `list_skills`, `describe_skill`, `plan_skill` and `run_skill`.

use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, JsonObject, PlannedStep, Reply, Result, SkillInfo, SkillReport, StepReport};

use super::input::{Arguments, Count, WholeListInput, at_most, given, invalid, time_limit};
use super::{Failure, MetaTool, millis_since, to_object};
use crate::{Flaw, Gateway, Skill, SkillLimits, SkillSpec};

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
    fn of(skill: &Skill, length: usize) -> Self {
        let (description, toolset_id) =
            (clip(&skill.info.description, length).into(), skill.toolset().map(|it| format!("toolset:{it}")));
        Self { id: skill.id(), name: skill.name().into(), description, kind: skill.kind().into(), toolset_id }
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

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Lists the skills: workflows to run, and instructions to follow.".into()
    }

    async fn run(gateway: &Gateway, input: WholeListInput, context: &CallContext) -> Result<ListSkillsOutput, Failure> {
        let all = gateway.skills(context).await;
        let page = input.page((Self::NAME, all.iter().map(|skill| skill.name()).collect::<Vec<_>>()))?;
        let (skills, next_cursor) = page.cut(&all, |it| SkillSummary {
            heading: SkillHeading::of(it, MAX_LISTED),
            step_count: it.info.steps.len(),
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

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Gives a skill's steps, input schema and instructions.".into()
    }

    async fn run(
        gateway: &Gateway,
        input: DescribeSkillInput,
        context: &CallContext,
    ) -> Result<DescribeSkillOutput, Failure> {
        let skill = gateway.find_skill(&input.skill_id, context).await?;
        let SkillInfo { steps, input_schema, instructions, .. } = skill.info.clone();
        let resources = Some(skill.resources().map(|(uri, _)| uri).collect::<Vec<_>>()).filter(|it| !it.is_empty());
        let (heading, instructions) =
            (SkillHeading::of(&skill, usize::MAX), Some(instructions).filter(|it| !it.is_empty()));
        Ok(DescribeSkillOutput { skill: SkillDetails { heading, steps, input_schema, instructions, resources } })
    }
}

/// The skill that a request names, or brings with it.
async fn choose(
    gateway: &Gateway,
    id: &Option<String>,
    inline: Option<SkillSpec>,
    context: &CallContext,
) -> Result<Arc<Skill>> {
    match (given(id), inline) {
        (Some(id), None) => gateway.find_skill(id, context).await,
        (None, Some(spec)) => Skill::declared(spec.named_if_not("inline"))
            .map(Arc::new)
            .map_err(|Flaw { path, message }| invalid(format!("`skill.{path}`: {message}"))),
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

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Shows the calls that run_skill would make. It runs no tool.".into()
    }

    async fn run(gateway: &Gateway, input: PlanSkillInput, context: &CallContext) -> Result<PlanSkillOutput, Failure> {
        let skill = choose(gateway, &input.skill_id, input.skill, context).await?;
        let steps = gateway.plan_skill(&skill, input.input.unwrap_or_default().0, context).await?;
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

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Runs a skill on `input`. It stops at the first failure. Limits can only be lowered.".into()
    }

    fn reply(output: RunSkillOutput) -> Reply {
        let mut reply = Reply::from(to_object(&output));
        reply.attachments = output.attachments;
        reply
    }

    async fn run(gateway: &Gateway, input: RunSkillInput, context: &CallContext) -> Result<RunSkillOutput, Failure> {
        let (started, usual) = (Instant::now(), gateway.policy.load().skill_limits);
        let limits = SkillLimits {
            max_steps: at_most(input.max_steps.filter(|it| it.0 > 0), usual.max_steps),
            max_tool_calls: at_most(input.max_tool_calls.filter(|it| it.0 > 0), usual.max_tool_calls),
            timeout: time_limit(input.timeout_ms, usual.timeout),
        };
        let skill = choose(gateway, &input.skill_id, input.skill, context).await?;
        let run = gateway.run_skill(&skill, input.input.unwrap_or_default().0, limits, context).await?;
        let SkillReport { results, error } = run.report;
        let output = RunSkillOutput {
            results,
            text: run.text,
            duration_ms: millis_since(started),
            attachments: run.attachments,
        };
        match error {
            Some(error) => Err(Failure::partial::<Self>(output, error)),
            None => Ok(output),
        }
    }
}
