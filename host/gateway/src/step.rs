//! One step of a chain or a skill: a call whose arguments may come from what went before.

use serde_json::Value;
use toolcrib_core::text::{clip, clip_id};
use toolcrib_core::{Call, CallContext, ErrorCode, JsonObject, Outcome, Result, ToolError};

use crate::Gateway;
use crate::expression::Expression;

/// The most arguments that one step binds. Each may copy a whole result.
const MAX_BINDS: usize = 32;

pub(crate) fn check_binds(count: usize) -> Result<(), String> {
    (count <= MAX_BINDS).then_some(()).ok_or_else(|| format!("a step may bind at most {MAX_BINDS} arguments"))
}

pub(crate) struct Step {
    pub tool_id: String,
    /// Never evaluated, whatever their strings hold.
    pub args: JsonObject,
    /// Each takes the place of an argument of its name.
    pub bind: Vec<(String, Expression)>,
}

impl Step {
    /// The arguments, with `variables` in reach of the expressions.
    pub async fn arguments(&self, variables: &[(&'static str, &Value)]) -> Result<JsonObject> {
        let mut args = self.args.clone();
        for (name, expression) in &self.bind {
            args.insert(name.clone(), bound(name, expression, variables).await?);
        }
        Ok(args)
    }
}

/// The value of the argument `name`.
pub(crate) async fn bound(name: &str, expression: &Expression, variables: &[(&'static str, &Value)]) -> Result<Value> {
    expression.evaluate_aside(variables).await.map_err(|why| {
        let message = format!("`bind.{}` failed, so this step did not run: {why}", clip(name, 100));
        ToolError::new(ErrorCode::ValidationInput, message).during("bind")
    })
}

impl Gateway {
    /// Fails unless every step's tool is there, so that a slip in the last step costs none of the others.
    pub(crate) async fn check_steps<'a>(
        &self,
        tool_ids: impl Iterator<Item = &'a str> + Send,
        context: &CallContext,
    ) -> Result<()> {
        for (index, tool_id) in tool_ids.enumerate() {
            self.catalog.resolve(tool_id, &|_| true, context).await.map_err(|error| refused_at(index, error))?;
        }
        Ok(())
    }

    pub(crate) async fn run_step(
        &self,
        step: &Step,
        args: Result<JsonObject>,
        context: &CallContext,
    ) -> Result<Outcome> {
        self.runner.run(Call::new(&step.tool_id, args?), context).await
    }
}

/// For a fault that was found before any step ran.
pub(crate) fn refused_at(index: usize, mut error: ToolError) -> ToolError {
    (error.message, error.step_index) = (format!("nothing ran, because of step {index}: {error}"), Some(index));
    error
}

/// The error of the whole, once the step at `index` has failed with `cause`.
pub(crate) fn failed_at(index: usize, step: &Step, cause: &ToolError) -> ToolError {
    let message = format!("step {index} (`{}`) failed with {}: {cause}", clip_id(&step.tool_id), cause.code);
    let mut error = ToolError::new(ErrorCode::ChainStepFailed, message);
    (error.step_index, error.tool_id, error.backend_kind) = (Some(index), cause.tool_id.clone(), cause.backend_kind);
    // Trying again would repeat the steps before it.
    error.retryable = cause.retryable && index == 0;
    error
}
