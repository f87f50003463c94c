//! `run_chain`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, JsonObject, Outcome, Progress, Reply, Result, ToolError};

use super::input::{self, Arguments};
use super::run::BackendRef;
use super::{Failure, MetaTool, to_object};
use crate::Gateway;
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

    fn description(gateway: &Gateway, _: &CallContext) -> String {
        let most = gateway.limits.max_chain_steps;
        format!("Runs up to {most} tools in order, feeding results into later steps. It stops at the first failure.")
    }

    fn reply(output: RunChainOutput) -> Reply {
        let mut reply = Reply::from(to_object(&output));
        reply.attachments = output.attachments;
        reply
    }

    async fn run(gateway: &Gateway, input: RunChainInput, context: &CallContext) -> Result<RunChainOutput, Failure> {
        let steps = read_steps(input.steps, gateway.limits.max_chain_steps)?;
        gateway.check_steps(steps.iter().map(|(step, _)| step.tool_id.as_str()), context).await?;

        let own =
            (!context.has_budget()).then(|| context.clone().with_budget(steps.len() + gateway.limits.max_tool_calls));
        let context = own.as_ref().unwrap_or(context);
        let (mut output, mut values) = (RunChainOutput::default(), Value::Array(Vec::new()));
        for (index, (step, uses_previous)) in steps.iter().enumerate() {
            let previous = index.checked_sub(1).map(|last| &values[last]);
            let mut args = step.arguments(&[("previous", previous.unwrap_or_default()), ("steps", &values)]).await;
            if let (Ok(args), Some(previous), true) = (&mut args, previous, uses_previous) {
                args.insert("previous".into(), previous.clone());
            }
            let (done, total) = (index as f64, Some(steps.len() as f64));
            context.report(Progress::Advanced { done, total, message: Some(step.tool_id.clone()) }).await;

            let mut result = ChainResult { tool_id: step.tool_id.clone(), ..ChainResult::default() };
            let Outcome { output: own, tool, source, .. } = match gateway.run_step(step, args, context).await {
                Ok(outcome) => outcome,
                Err(cause) => {
                    let error = step::failed_at(index, step, &cause);
                    output.results.push(ChainResult { error: Some(to_object(&cause)), ..result });
                    return Err(Failure::partial::<Self>(output, error));
                }
            };
            output.attachments.extend(own.attachments().cloned());
            values.as_array_mut().into_iter().for_each(|values| values.push(own.structured.clone()));
            result.text = own.text();
            result.backend = (input.include_backends != Some(false)).then(|| BackendRef::of(&source));
            result.tool = (input.include_tools == Some(true)).then(|| tool.definition());
            output.results.push(ChainResult { structured: Some(own.structured), ..result });
        }
        Ok(RunChainOutput { last: Some(values[steps.len() - 1].take()), ..output })
    }
}

/// Each step, and whether it is given the result before it. There is at least one.
fn read_steps(steps: Vec<ChainStep>, most: usize) -> Result<Vec<(Step, bool)>> {
    if steps.is_empty() {
        return Err(input::invalid("`steps` is empty; give at least one"));
    }
    if steps.len() > most {
        let message = format!("a chain has at most {most} steps, and this has {}; split it", steps.len());
        return Err(ToolError::limit("steps", message).with_detail("max", most));
    }
    let read = |(index, ChainStep { tool_id, args, use_previous, bind })| {
        let parse = |(name, source): (String, String)| match Expression::parse_over(&source, &["previous", "steps"]) {
            Ok(expression) => Ok((name, expression)),
            Err(why) => Err(step::refused_at(
                index,
                input::invalid(format!("`bind.{}` is not valid CEL: {why}", clip(&name, 100))),
            )),
        };
        step::check_binds(bind.as_ref().map_or(0, BTreeMap::len))
            .map_err(|why| step::refused_at(index, input::invalid(why)))?;
        let bind = bind.into_iter().flatten().map(parse).collect::<Result<_>>()?;
        Ok((Step { tool_id, args: args.unwrap_or_default().0, bind }, use_previous == Some(true)))
    };
    steps.into_iter().enumerate().map(read).collect()
}
