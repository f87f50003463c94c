//! Planning and running a skill.

use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::text::clip_id;
use toolcrib_core::{
    Boundary, CallContext, ErrorCode, JsonObject, Namespace, NestedTexts, Pattern, PlannedStep, Progress, Question,
    Result, Runner, Skills, Stage, StepReport, Tool, ToolError, ToolId, Toolbox,
};

use super::definition::{DeclaredSteps, Skill, SkillKind, SkillLimits};
use crate::catalog::{AddedSource, Catalog};
use crate::condition::RuleInput;
use crate::confirm::{self, Decision};
use crate::policy::{self, LivePolicy};
use crate::{meta, step, toolset};

pub(crate) struct SkillRunner {
    catalog: Catalog,
    policy: LivePolicy,
    runner: Arc<dyn Runner>,
    /// What a component calls tools through.
    toolbox: Weak<dyn Toolbox>,
}

/// All that a run of a skill gave, however it ended.
#[derive(Default)]
pub(crate) struct SkillRun {
    pub results: Vec<StepReport>,
    /// Why it stopped short, if it did.
    pub error: Option<ToolError>,
    /// The images and other blocks of a declared skill's steps.
    pub attachments: Vec<Value>,
    /// What the tools that a component called said beside their data.
    pub text: Option<String>,
}

/// A skill's `guards.allow_ids`, as a limit on its scope.
struct AllowedIds(Vec<Pattern>);

impl Boundary for AllowedIds {
    fn allows(&self, id: &ToolId, _: &Tool) -> bool {
        toolset::is_allowed(&self.0, id)
    }

    fn reaches(&self, _: &Namespace) -> bool {
        self.0.is_empty()
    }
}

impl SkillRunner {
    pub fn new(catalog: Catalog, policy: LivePolicy, runner: Arc<dyn Runner>, toolbox: Weak<dyn Toolbox>) -> Self {
        Self { catalog, policy, runner, toolbox }
    }

    /// The calls that a run would make, as far as that can be known without making any.
    pub async fn plan(&self, skill: &Skill, input: JsonObject, context: &CallContext) -> Result<Vec<PlannedStep>> {
        let limits = self.policy.load().skill_limits;
        let input = Value::Object(input);
        let context = self.check_and_confine(skill, &input, limits, context).await?.with_timeout(limits.timeout);
        match &skill.kind {
            SkillKind::Instructions(_) => Ok(skill.info.steps.clone()),
            SkillKind::Declared(declared) => plan_steps(skill, declared, &input).await,
            SkillKind::Component(source) => {
                let context = self.load_component(source, context).await?;
                context.bound(component_skills(source)?.plan(skill.name(), &fields(input), &context)).await
            }
        }
    }

    pub async fn run(
        &self,
        skill: &Skill,
        input: JsonObject,
        limits: SkillLimits,
        context: &CallContext,
    ) -> Result<SkillRun> {
        let input = Value::Object(input);
        let context = self.check_and_confine(skill, &input, limits, context).await?;
        let context = context.with_budget(limits.max_tool_calls).with_timeout(limits.timeout);
        let mut run = match &skill.kind {
            SkillKind::Declared(declared) => self.run_steps(skill, declared, &input, &context).await,
            SkillKind::Component(source) => self.run_component(skill, source, input, &context).await?,
            SkillKind::Instructions(_) => {
                let id = skill.id();
                let message =
                    format!("`{id}` is instructions to follow, and has nothing to run; describe_skill gives them");
                return Err(meta::invalid(message));
            }
        };

        // Passing one of the skill's own limits is the skill's error, whichever step met it.
        let mut limit_error = context.overdraft();
        if limit_error.is_none() && run.error.is_some() {
            limit_error = context.timeout_error();
        }
        if let Some(mut error) = limit_error {
            error.step_index = run.error.and_then(|step_error| step_error.step_index);
            run.error = Some(error);
        }
        Ok(run)
    }

    /// Checks all that can be checked before anything runs, and gives the context that the skill keeps to.
    async fn check_and_confine(
        &self,
        skill: &Skill,
        input: &Value,
        limits: SkillLimits,
        context: &CallContext,
    ) -> Result<CallContext> {
        skill.check_input(input).map_err(|error| error.at_stage(Stage::ValidateInput))?;
        let mut confined = context.clone();
        if let Some(toolset) = skill.toolset() {
            self.policy.load().find_toolset(toolset, context)?;
            confined = policy::confine_to_toolset(confined, toolset, &self.policy);
        }
        let SkillKind::Declared(DeclaredSteps { steps, guards }) = &skill.kind else {
            check_step_count(skill.info.steps.len(), "steps", limits.max_steps)?;
            return Ok(confined);
        };

        let max_steps = if guards.max_steps == 0 { limits.max_steps } else { guards.max_steps.min(limits.max_steps) };
        check_step_count(steps.len(), "steps", max_steps)?;
        check_step_count(steps.len(), "tool_calls", limits.max_tool_calls)?;
        step::check_tools_exist(steps, &self.catalog, context).await?;

        let confined = confined.narrowed(AllowedIds(guards.allow_ids.clone()));
        let snapshot = self.catalog.snapshot();
        for (index, step) in steps.iter().enumerate() {
            if snapshot.routes(&step.tool_id, confined.scope()).next().is_none() {
                let tool_id = clip_id(&step.tool_id);
                let message = format!("`{tool_id}` is outside the skill's toolset or its `guards.allow_ids`");
                return Err(step::refused_at(index, ToolError::new(ErrorCode::PermissionDenied, message)));
            }
        }
        Ok(confined)
    }

    async fn run_steps(
        &self,
        skill: &Skill,
        declared: &DeclaredSteps,
        input: &Value,
        context: &CallContext,
    ) -> SkillRun {
        let mut run = SkillRun::default();
        // The result of each step so far, by the step's ID.
        let mut values = json!({});
        for (index, step) in declared.steps.iter().enumerate() {
            let id = &skill.info.steps[index].id;
            let args = step.arguments(&[("input", input), ("steps", &values)]).await;
            let total = Some(declared.steps.len() as f64);
            context.report(Progress::Advanced { done: index as f64, total, message: Some(id.clone()) }).await;

            let mut result = StepReport::default();
            result.step_id.clone_from(id);
            match step.run(args, &*self.runner, context).await {
                Ok(outcome) => {
                    run.attachments.extend(outcome.output.attachments().cloned());
                    values[id] = outcome.output.structured.clone();
                    result.text = outcome.output.text();
                    result.value = Some(outcome.output.structured);
                    run.results.push(result);
                }
                Err(cause) => {
                    result.error = Some(fields(json!(cause)));
                    run.results.push(result);
                    run.error = Some(step::failed_at(index, step, &cause));
                    break;
                }
            }
        }
        run
    }

    async fn run_component(
        &self,
        skill: &Skill,
        source: &AddedSource,
        input: Value,
        context: &CallContext,
    ) -> Result<SkillRun> {
        self.confirm_component(skill, source, &input, context).await?;
        let context = self.load_component(source, context.clone()).await?;
        let report = context.bound(component_skills(source)?.run(skill.name(), &fields(input), &context)).await?;
        let text = context.nested_texts().and_then(NestedTexts::joined);
        Ok(SkillRun { results: report.results, error: report.error, attachments: Vec::new(), text })
    }

    /// Has a person confirm the run, if a rule says so. A component's run does not go through the pipeline, which does
    /// this for tools.
    async fn confirm_component(
        &self,
        skill: &Skill,
        source: &AddedSource,
        input: &Value,
        context: &CallContext,
    ) -> Result<()> {
        let id = skill.id();
        let policy = self.policy.load_full();
        let call = RuleInput { id: &id, name: skill.name(), args: input, annotations: &json!({}) };
        // To the global rules, a component that can only call tools is no more than a script: they see each of its calls.
        let has_effects = component_skills(source)?.have_effects();
        let must_ask = confirm::source_rule_asks(&source.options, call).await
            || (has_effects && confirm::global_rules_ask(&policy.confirmation, call).await);
        if !must_ask {
            return Ok(());
        }
        let question = Question { tool_id: id, args: fields(input.clone()) };
        let Some(entry) = context.journal_entry() else {
            return Err(question.confirmation_required_error());
        };
        match confirm::confirm_call(question, entry, &policy.confirmation, context).await {
            Decision::Confirmed => Ok(()),
            Decision::NeedsConfirmation(error) | Decision::Aborted(error) => Err(error),
        }
    }

    /// Loads `source`, with the time limit paused, and gives the context that its code runs in.
    async fn load_component(&self, source: &AddedSource, context: CallContext) -> Result<CallContext> {
        let paused = context.pause();
        context.bound(source.backend.prepare(context.cancellation())).await?;
        drop(paused);
        let context = context.entering(source.id.clone(), self.toolbox.clone());
        match source.options.timeout {
            Some(timeout) => Ok(context.with_timeout(timeout)),
            None => Ok(context),
        }
    }
}

/// The steps, with those arguments computed that depend on the input alone.
async fn plan_steps(skill: &Skill, declared: &DeclaredSteps, input: &Value) -> Result<Vec<PlannedStep>> {
    let mut planned = skill.info.steps.clone();
    for (index, step) in declared.steps.iter().enumerate() {
        for (name, expression) in &step.bind {
            if expression.mentions("steps") {
                continue;
            }
            let value = step::evaluate_bind(name, expression, &[("input", input)]).await;
            planned[index].inputs.insert(name.clone(), value.map_err(|error| step::refused_at(index, error))?);
            planned[index].bind.shift_remove(name);
        }
    }
    Ok(planned)
}

fn component_skills(source: &AddedSource) -> Result<&dyn Skills> {
    source.backend.skills().ok_or_else(|| ToolError::internal("a skill of a source that has none"))
}

/// Fails if a skill of `count` steps is past the limit called `limit`, which is `max`.
fn check_step_count(count: usize, limit: &str, max: usize) -> Result<()> {
    if count > max {
        let message = format!("nothing ran: the skill has {count} steps, and `max_{limit}` is {max}");
        return Err(ToolError::limit(limit, message).with_detail("max", max));
    }
    Ok(())
}
