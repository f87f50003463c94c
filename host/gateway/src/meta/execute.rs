//! `execute_code`.

use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::{
    BackendKind, CallContext, Channel, Language, NestedTexts, Reply, Result, Script, ScriptRun, SourceId, ToolError,
};

use super::input::{Count, at_most, time_limit};
use super::parts::Parts;
use super::tool::{Failure, MetaTool, millis_since, to_object};

/// The most bytes in a script.
const MAX_CODE: usize = 1 << 20;
/// How much of each end of its output a script that failed shows. A flood would only crowd out the error.
const SHOWN_OF_FAILURE: usize = 32 << 10;

pub(super) struct ExecuteCode;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExecuteCodeInput {
    pub language: String,
    pub code: String,
    /// Lowers the time limit.
    pub timeout_ms: Option<Count>,
    /// Lowers the limit on tool calls.
    pub max_tool_calls: Option<Count>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExecuteCodeOutput {
    /// Any JSON value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// What tools said beside their data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub duration_ms: u64,
}

impl MetaTool for ExecuteCode {
    const NAME: &str = "execute_code";
    const TITLE: &str = "Run code that calls tools";
    const READ_ONLY: bool = false;
    const ADVICE: Option<&str> = Some("To make several calls and keep only a little of them, use execute_code.");

    type Input = ExecuteCodeInput;
    type Output = ExecuteCodeOutput;

    fn description(parts: &Parts, _: &CallContext) -> String {
        format!(
            "Runs a script that calls tools, and returns only what you keep. Languages: {}.\n\
             tools.call(id, args) gives a tool's result, or throws an error with code and message. There are also \
             tools.search(query, limit), namespaces(), describe(id), examples(id) and chain(steps). In JavaScript, \
             await them; Promise.all runs calls at once. In a shell: tools call ID JSON.\n\
             `value` is __out if set, else what you return, or the last expression. Printing goes to `stdout`. \
             There are no files, network or packages, and nothing lasts between runs. Limits: {:?}, {} calls.",
            parts.executors.names(),
            parts.limits.timeout,
            parts.limits.max_tool_calls,
        )
    }

    // The value may be large, so it is moved past serde, which would copy it.
    fn reply(mut output: ExecuteCodeOutput) -> Reply {
        let value = output.value.as_mut().map(Value::take);
        let mut reply = Reply::from(to_object(&output));
        if let Some(value) = value {
            reply.structured["value"] = value;
        }
        reply
    }

    async fn run(parts: &Parts, input: ExecuteCodeInput, context: &CallContext) -> Result<ExecuteCodeOutput, Failure> {
        let started = Instant::now();
        let limits = parts.limits;
        if input.code.len() > MAX_CODE {
            let message = format!("a script has at most {MAX_CODE} bytes; have it get its data from tools");
            return Err(ToolError::limit("code", message).into());
        }
        let script = Script::new(Language::new(&input.language), without_fence(input.code), limits.max_output);
        let executor = parts.executors.find(&script.language)?;
        let run = Arc::new(ScriptRun::default());
        if let Some(rate_limit) = &parts.rate_limit {
            rate_limit.count_script(&run, context).await?;
        }
        context.wait_for_client().await;
        let context = context
            .clone()
            .entering(SourceId::new(BackendKind::Local, Self::NAME), parts.toolbox.clone())
            .with_script(run)
            .with_budget(at_most(input.max_tool_calls, limits.max_tool_calls))
            .with_timeout(time_limit(input.timeout_ms, limits.timeout));

        let mut result = executor.execute(&script, &context).await;
        // A script that has made too many calls fails, even if it has caught that error.
        if let Some(error) = context.overdraft() {
            result = Err(error);
        }
        let mut output = ExecuteCodeOutput {
            value: None,
            text: context.nested_texts().and_then(NestedTexts::joined),
            stdout: script.transcript.text(Channel::Stdout),
            stderr: script.transcript.text(Channel::Stderr),
            duration_ms: millis_since(started),
        };
        match result {
            Ok(value) => {
                output.value = Some(value);
                Ok(output)
            }
            Err(error) => {
                output.stdout = without_middle(output.stdout);
                output.stderr = without_middle(output.stderr);
                Err(Failure::partial::<Self>(output, error))
            }
        }
    }
}

/// `code` without a byte order mark or a Markdown fence around it. Every line keeps its number.
fn without_fence(mut code: String) -> String {
    if code.starts_with('\u{feff}') {
        code.remove(0);
    }
    let fenced = code.trim_start();
    let fence_character = if fenced.starts_with("```") {
        '`'
    } else if fenced.starts_with("~~~") {
        '~'
    } else {
        return code;
    };
    let Some((opening_line, body)) = fenced.split_once('\n') else {
        return code;
    };
    let language = opening_line.trim_start_matches(fence_character);
    let fence = &opening_line[..opening_line.len() - language.len()];
    let lines_before_body = code[..code.len() - body.len()].matches('\n').count();
    "\n".repeat(lines_before_body) + body.trim_end().strip_suffix(fence).unwrap_or(body)
}

/// The start and the end of `text`, if it is long.
fn without_middle(text: String) -> String {
    if text.len() <= 2 * SHOWN_OF_FAILURE {
        return text;
    }
    let head = text.floor_char_boundary(SHOWN_OF_FAILURE);
    let tail = text.floor_char_boundary(text.len() - SHOWN_OF_FAILURE);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_fence_goes_and_its_code_stays_on_its_lines(
            blank in 0..3usize, fence in "```|````|~~~", info in "[a-z]{0,6}\r?", code in "[a-zé`\n ]{0,30}x",
        ) {
            let fenced = format!("{}{fence}{info}\n{code}\n{fence}\n", "\n".repeat(blank));
            prop_assert_eq!(without_fence(fenced), format!("{}{code}\n", "\n".repeat(blank + 1)));
            prop_assert_eq!(without_fence(format!("a{code}")), format!("a{code}"));
        }
    }
}
