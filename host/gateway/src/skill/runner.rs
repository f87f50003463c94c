//! Planning and running a skill.

use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::text::clip_id;
use toolcrib_core::{
    Boundary, CallContext, ErrorCode, JsonObject, Namespace, NestedTexts, Pattern, PlannedStep, Progress, Question,
    Result, SkillReport, Skills, StepReport, Tool, ToolError, ToolId,
};

use super::{Body, Declared, Skill, SkillLimits};
use crate::catalog::OpenSource;
use crate::confirm::Subject;
use crate::{Gateway, meta, step, toolset};

/// All that a run of a skill gave.
pub(crate) struct SkillRun {
    pub report: SkillReport,
    /// The images and other blocks of a declared skill's steps.
    pub attachments: Vec<Value>,
    /// What the tools that a component called said beside their data.
    pub text: Option<String>,
}

/// A skill's `guards.allow_ids`.
struct Allowed(Vec<Pattern>);

impl Boundary for Allowed {
    fn allows(&self, id: &ToolId, _: &Tool) -> bool {
        toolset::is_allowed(&self.0, id)
    }

    fn reaches(&self, _: &Namespace) -> bool {
        self.0.is_empty()
    }
}

impl Gateway {
    pub(crate) async fn plan_skill(
        &self,
        skill: &Skill,
        input: JsonObject,
        context: &CallContext,
    ) -> Result<Vec<PlannedStep>> {
        let (limits, input) = (self.policy.load().skill_limits, Value::Object(input));
        let context = self.admit(skill, &input, limits, context).await?.with_timeout(limits.timeout);
        let mut steps = skill.info.steps.clone();
        match &skill.body {
            Body::Instructions(_) => {}
            Body::Code(source) => {
                let context = self.enter(source, context).await?;
                steps = context.bound(code(source)?.plan(skill.name(), &fields(input), &context)).await?;
            }
            // What needs only the input is known now.
            Body::Steps(declared) => {
                for (index, (planned, step)) in steps.iter_mut().zip(&declared.steps).enumerate() {
                    for (name, expression) in step.bind.iter().filter(|(_, it)| !it.mentions("steps")) {
                        let value = step::bound(name, expression, &[("input", &input)]).await;
                        planned.inputs.insert(name.clone(), value.map_err(|error| step::refused_at(index, error))?);
                        planned.bind.shift_remove(name);
                    }
                }
            }
        }
        Ok(steps)
    }

    pub(crate) async fn run_skill(
        &self,
        skill: &Skill,
        input: JsonObject,
        limits: SkillLimits,
        context: &CallContext,
    ) -> Result<SkillRun> {
        let input = Value::Object(input);
        let mut attachments = Vec::new();
        let mut text = None;
        let context = self.admit(skill, &input, limits, context).await?;
        let context = context.with_budget(limits.max_tool_calls).with_timeout(limits.timeout);
        let mut report = match &skill.body {
            Body::Steps(declared) => self.run_steps(skill, declared, &input, &mut attachments, &context).await,
            Body::Code(source) => {
                let (report, nested_texts) = self.run_code(skill, source, input, &context).await?;
                text = nested_texts;
                report
            }
            Body::Instructions(_) => {
                let message = format!(
                    "`{}` is instructions to follow, and has nothing to run; describe_skill gives them",
                    skill.id()
                );
                return Err(meta::invalid(message));
            }
        };
        // The skill's own limits are its own errors, whichever step met them.
        if let Some(mut error) = context.overdraft().or_else(|| report.error.as_ref().and(context.timeout_error())) {
            error.step_index = report.error.and_then(|own| own.step_index);
            report.error = Some(error);
        }
        Ok(SkillRun { report, attachments, text })
    }

    /// Checks all that can be checked before anything runs, and gives the context that the skill keeps to.
    async fn admit(
        &self,
        skill: &Skill,
        input: &Value,
        limits: SkillLimits,
        context: &CallContext,
    ) -> Result<CallContext> {
        skill.check_input(input).map_err(|error| error.during("validate_input"))?;
        let mut narrowed = context.clone();
        if let Some(name) = skill.toolset() {
            self.policy.load().find_toolset(name, context)?;
            narrowed = self.within(name, narrowed);
        }
        let Body::Steps(Declared { steps, guards }) = &skill.body else {
            return check_count("steps", skill.info.steps.len(), limits.max_steps).map(|()| narrowed);
        };
        let max_steps = Some(guards.max_steps).filter(|&own| own > 0).unwrap_or(usize::MAX).min(limits.max_steps);
        check_count("steps", steps.len(), max_steps)?;
        check_count("tool_calls", steps.len(), limits.max_tool_calls)?;
        self.check_steps(steps.iter().map(|step| step.tool_id.as_str()), context).await?;

        let (narrowed, snapshot) = (narrowed.narrowed(Allowed(guards.allow_ids.clone())), self.catalog.snapshot());
        if let Some(index) =
            steps.iter().position(|step| snapshot.routes(&step.tool_id, narrowed.scope()).next().is_none())
        {
            let message = format!(
                "`{}` is outside the skill's toolset or its `guards.allow_ids`",
                clip_id(&steps[index].tool_id)
            );
            return Err(step::refused_at(index, ToolError::new(ErrorCode::PermissionDenied, message)));
        }
        Ok(narrowed)
    }

    async fn run_steps(
        &self,
        skill: &Skill,
        Declared { steps, .. }: &Declared,
        input: &Value,
        attachments: &mut Vec<Value>,
        context: &CallContext,
    ) -> SkillReport {
        let (mut results, mut values) = (Vec::new(), json!({}));
        for (index, (step, PlannedStep { id, .. })) in steps.iter().zip(&skill.info.steps).enumerate() {
            let args = step.arguments(&[("input", input), ("steps", &values)]).await;
            let (done, total) = (index as f64, Some(steps.len() as f64));
            context.report(Progress::Advanced { done, total, message: Some(id.clone()) }).await;

            let mut result = StepReport::default();
            result.step_id.clone_from(id);
            match self.run_step(step, args, context).await {
                Ok(outcome) => {
                    attachments.extend(outcome.output.attachments().cloned());
                    values[id] = outcome.output.structured.clone();
                    result.text = outcome.output.text();
                    result.value = Some(outcome.output.structured);
                    results.push(result);
                }
                Err(cause) => {
                    result.error = Some(fields(json!(cause)));
                    results.push(result);
                    return SkillReport { results, error: Some(step::failed_at(index, step, &cause)) };
                }
            }
        }
        SkillReport { results, error: None }
    }

    /// Beside the report, gives what the tools that the skill called said beside their data.
    async fn run_code(
        &self,
        skill: &Skill,
        source: &OpenSource,
        input: Value,
        context: &CallContext,
    ) -> Result<(SkillReport, Option<String>)> {
        let (id, policy) = (skill.id(), self.policy.load_full());
        let subject = Subject { id: &id, name: skill.name(), args: &input, route: None };
        // To the rule for all sources, one that can only call tools is no more than a script.
        if source.options.asks_about(subject).await
            || code(source)?.have_effects() && policy.confirmation.asks_about(subject).await
        {
            let question = Question { tool_id: id, args: fields(input.clone()) };
            policy.confirmation.obtain(question, context).await?;
        }
        let context = self.enter(source, context.clone()).await?;
        let report = context.bound(code(source)?.run(skill.name(), &fields(input), &context)).await?;
        Ok((report, context.nested_texts().and_then(NestedTexts::joined)))
    }

    /// Gets `source` ready, off the clock, and gives the context that its code runs in.
    async fn enter(&self, source: &OpenSource, context: CallContext) -> Result<CallContext> {
        let pause = context.pause();
        context.bound(source.backend.prepare(context.cancellation())).await?;
        drop(pause);
        let context = context.entering(source.id.clone(), self.toolbox.clone());
        Ok(source.options.timeout.into_iter().fold(context, CallContext::with_timeout))
    }
}

fn code(source: &OpenSource) -> Result<&dyn Skills> {
    source.backend.skills().ok_or_else(|| ToolError::internal("a skill of a source that has none"))
}

fn check_count(limit: &str, count: usize, most: usize) -> Result<()> {
    let message = format!("nothing ran: the skill has {count} steps, and `max_{limit}` is {most}");
    if count <= most { Ok(()) } else { Err(ToolError::limit(limit, message).with_detail("max", most)) }
}
