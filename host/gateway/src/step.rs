//! One step of a chain or a skill: a call whose arguments may come from what went before.

use serde_json::Value;
use toolcrib_core::text::{clip, clip_id};
use toolcrib_core::{Call, CallContext, ErrorCode, JsonObject, Outcome, Result, Runner, ToolError};

use crate::catalog::Catalog;
use crate::expression::Expression;

/// The most arguments that one step binds. Each may copy a whole result.
const MAX_BINDS: usize = 32;

pub(crate) fn check_binds(count: usize) -> Result<(), String> {
    if count > MAX_BINDS {
        return Err(format!("a step may bind at most {MAX_BINDS} arguments"));
    }
    Ok(())
}

pub(crate) struct Step {
    pub tool_id: String,
    /// The fixed arguments. They are never evaluated, whatever their strings hold.
    pub args: JsonObject,
    /// The computed arguments, by name. Each replaces a fixed argument of that name.
    pub bind: Vec<(String, Expression)>,
}

impl Step {
    /// The arguments, with `variables` in reach of the expressions.
    pub async fn arguments(&self, variables: &[(&'static str, &Value)]) -> Result<JsonObject> {
        let mut args = self.args.clone();
        for (name, expression) in &self.bind {
            args.insert(name.clone(), evaluate_bind(name, expression, variables).await?);
        }
        Ok(args)
    }

    /// Calls the step's tool with `args`, unless computing those has failed.
    pub async fn run(&self, args: Result<JsonObject>, runner: &dyn Runner, context: &CallContext) -> Result<Outcome> {
        runner.run(Call::new(&self.tool_id, args?), context).await
    }
}

/// The value of the computed argument `name`.
pub(crate) async fn evaluate_bind(
    name: &str,
    expression: &Expression,
    variables: &[(&'static str, &Value)],
) -> Result<Value> {
    expression.evaluate_without_blocking(variables).await.map_err(|reason| {
        let message = format!("`bind.{}` failed, so this step did not run: {reason}", clip(name, 100));
        ToolError::new(ErrorCode::ValidationInput, message).during("bind")
    })
}

/// Fails unless the caller has every step's tool, so that a slip in the last step costs none of the others.
pub(crate) async fn check_tools_exist(steps: &[Step], catalog: &Catalog, context: &CallContext) -> Result<()> {
    for (index, step) in steps.iter().enumerate() {
        catalog.resolve(&step.tool_id, &|_| true, context).await.map_err(|error| refused_at(index, error))?;
    }
    Ok(())
}

/// The error of the whole chain or skill, for a fault in the step at `index` that was found before any step ran.
pub(crate) fn refused_at(index: usize, mut error: ToolError) -> ToolError {
    error.message = format!("nothing ran, because of step {index}: {error}");
    error.step_index = Some(index);
    error
}

/// The error of the whole chain or skill, once the step at `index` has failed with `cause`.
pub(crate) fn failed_at(index: usize, step: &Step, cause: &ToolError) -> ToolError {
    let message = format!("step {index} (`{}`) failed with {}: {cause}", clip_id(&step.tool_id), cause.code);
    let mut error = ToolError::new(ErrorCode::ChainStepFailed, message);
    error.step_index = Some(index);
    error.tool_id = cause.tool_id.clone();
    error.backend_kind = cause.backend_kind;
    // Trying again would repeat the steps before it.
    error.retryable = cause.retryable && index == 0;
    error
}
