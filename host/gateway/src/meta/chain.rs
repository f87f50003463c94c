//! `run_chain`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, JsonObject, Progress, Reply, Result, ToolError};

use super::input::{self, Arguments};
use super::parts::Parts;
use super::run::BackendRef;
use super::tool::{Failure, MetaTool, to_object};
use crate::expression::Expression;
use crate::step::{self, Step};

pub(super) struct RunChain;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RunChainInput {
    pub steps: Vec<ChainStep>,
    /// Default true.
    pub include_backends: Option<bool>,
    /// Also return each tool's definition.
    pub include_tools: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ChainStep {
    pub tool_id: String,
    /// Passed as they are.
    pub args: Option<Arguments>,
    /// Add the last result as the argument `previous`.
    pub use_previous: Option<bool>,
    /// Arguments from CEL over `previous` and `steps[i]`: {"text": "previous.title"}.
    pub bind: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunChainOutput {
    pub results: Vec<ChainResult>,
    /// The last step's result.
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    pub last: Option<Value>,
    #[serde(skip)]
    attachments: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChainResult {
    pub tool_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<JsonObject>,
}

impl MetaTool for RunChain {
    const NAME: &str = "run_chain";
    const TITLE: &str = "Run tools in a row";
    const READ_ONLY: bool = false;

    type Input = RunChainInput;
    type Output = RunChainOutput;

    fn description(parts: &Parts, _: &CallContext) -> String {
        let max_steps = parts.limits.max_chain_steps;
        format!(
            "Runs up to {max_steps} tools in order, feeding results into later steps. It stops at the first failure."
        )
    }

    fn reply(output: RunChainOutput) -> Reply {
        let mut reply = Reply::from(to_object(&output));
        reply.attachments = output.attachments;
        reply
    }

    async fn run(parts: &Parts, mut input: RunChainInput, context: &CallContext) -> Result<RunChainOutput, Failure> {
        let steps = parse_steps(&mut input.steps, parts.limits.max_chain_steps)?;
        step::check_tools_exist(&steps, &parts.reader.catalog, context).await?;

        // A chain within a script or a plugin shares that one's budget of calls.
        let mut context = context.clone();
        if !context.has_budget() {
            context = context.with_budget(steps.len() + parts.limits.max_tool_calls);
        }
        let mut output = RunChainOutput::default();
        // The result of each step so far, as an array.
        let mut values = Value::Array(Vec::new());
        for (index, step) in steps.iter().enumerate() {
            let previous = if index == 0 { &Value::Null } else { &values[index - 1] };
            let mut args = step.arguments(&[("previous", previous), ("steps", &values)]).await;
            if index > 0
                && input.steps[index].use_previous == Some(true)
                && let Ok(args) = &mut args
            {
                args.insert("previous".into(), previous.clone());
            }
            let total = Some(steps.len() as f64);
            context.report(Progress::Advanced { done: index as f64, total, message: Some(step.tool_id.clone()) }).await;

            let mut result = ChainResult { tool_id: step.tool_id.clone(), ..ChainResult::default() };
            let outcome = match step.run(args, &*parts.runner, &context).await {
                Ok(outcome) => outcome,
                Err(cause) => {
                    result.error = Some(to_object(&cause));
                    output.results.push(result);
                    return Err(Failure::partial::<Self>(output, step::failed_at(index, step, &cause)));
                }
            };
            output.attachments.extend(outcome.output.attachments().cloned());
            if let Value::Array(values) = &mut values {
                values.push(outcome.output.structured.clone());
            }
            if input.include_backends != Some(false) {
                result.backend = Some(BackendRef::of(&outcome.source));
            }
            if input.include_tools == Some(true) {
                result.tool = Some(outcome.tool.definition());
            }
            result.text = outcome.output.text();
            result.structured = Some(outcome.output.structured);
            output.results.push(result);
        }
        output.last = Some(values[steps.len() - 1].take());
        Ok(output)
    }
}

/// Checks the steps, of which there has to be at least one, and parses their expressions. Their `args` are moved out.
fn parse_steps(given: &mut [ChainStep], max_steps: usize) -> Result<Vec<Step>> {
    if given.is_empty() {
        return Err(input::invalid("`steps` is empty; give at least one"));
    }
    if given.len() > max_steps {
        let message = format!("a chain has at most {max_steps} steps, and this has {}; split it", given.len());
        return Err(ToolError::limit("steps", message).with_detail("max", max_steps));
    }
    let mut steps = Vec::new();
    for (index, step) in given.iter_mut().enumerate() {
        steps.push(parse_step(step).map_err(|reason| step::refused_at(index, input::invalid(reason)))?);
    }
    Ok(steps)
}

fn parse_step(given: &mut ChainStep) -> Result<Step, String> {
    let sources = given.bind.take().unwrap_or_default();
    step::check_binds(sources.len())?;
    let mut bind = Vec::new();
    for (name, source) in sources {
        match Expression::parse_with_variables(&source, &["previous", "steps"]) {
            Ok(expression) => bind.push((name, expression)),
            Err(reason) => return Err(format!("`bind.{}` is not valid CEL: {reason}", clip(&name, 100))),
        }
    }
    let Arguments(args) = given.args.take().unwrap_or_default();
    Ok(Step { tool_id: given.tool_id.clone(), args, bind })
}
