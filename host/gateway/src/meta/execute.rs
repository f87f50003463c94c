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
use super::{Failure, MetaTool, millis_since, to_object};
use crate::Gateway;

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

    fn description(gateway: &Gateway, _: &CallContext) -> String {
        format!(
            "Runs a script that calls tools, and returns only what you keep. Languages: {}.\n\
             tools.call(id, args) gives a tool's result, or throws an error with code and message. There are also \
             tools.search(query, limit), namespaces(), describe(id), examples(id) and chain(steps). In JavaScript, \
             await them; Promise.all runs calls at once. In a shell: tools call ID JSON.\n\
             `value` is __out if set, else what you return, or the last expression. Printing goes to `stdout`. \
             There are no files, network or packages, and nothing lasts between runs. Limits: {:?}, {} calls.",
            gateway.executors.names(),
            gateway.limits.timeout,
            gateway.limits.max_tool_calls,
        )
    }

    // The value may be large, so it is moved past serde, which would copy it.
    fn reply(mut output: ExecuteCodeOutput) -> Reply {
        let value = output.value.as_mut().map(Value::take);
        let mut reply = Reply::from(to_object(&output));
        value.into_iter().for_each(|value| reply.structured["value"] = value);
        reply
    }

    async fn run(
        gateway: &Gateway,
        input: ExecuteCodeInput,
        context: &CallContext,
    ) -> Result<ExecuteCodeOutput, Failure> {
        let (started, limits) = (Instant::now(), gateway.limits);
        if input.code.len() > MAX_CODE {
            let message = format!("a script has at most {MAX_CODE} bytes; have it get its data from tools");
            return Err(ToolError::limit("code", message).into());
        }
        let script = Script::new(Language::new(&input.language), unfenced(input.code), limits.max_output);
        let executor = gateway.executors.find(&script.language)?;
        let run = Arc::new(ScriptRun::default());
        if let Some(rate_limit) = &gateway.rate_limit {
            rate_limit.count_script(&run, context).await?;
        }
        context.wait_for_client().await;
        let context =
            (context.clone().entering(SourceId::new(BackendKind::Local, Self::NAME), gateway.toolbox.clone()))
                .with_script(run)
                .with_budget(at_most(input.max_tool_calls, limits.max_tool_calls))
                .with_timeout(time_limit(input.timeout_ms, limits.timeout));

        let ending = executor.execute(&script, &context).await;
        let [stdout, stderr] = [Channel::Stdout, Channel::Stderr].map(|channel| script.transcript.text(channel));
        let duration_ms = millis_since(started);
        let text = context.nested_texts().and_then(NestedTexts::joined);
        match context.overdraft().map_or(ending, Err) {
            Ok(value) => Ok(ExecuteCodeOutput { value: Some(value), text, stdout, stderr, duration_ms }),
            Err(error) => {
                let output =
                    ExecuteCodeOutput { value: None, text, stdout: ends(stdout), stderr: ends(stderr), duration_ms };
                Err(Failure::partial::<Self>(output, error))
            }
        }
    }
}

/// `code` without a byte order mark or a Markdown fence around it. Every line keeps its number.
fn unfenced(code: String) -> String {
    let code = code.strip_prefix('\u{feff}').map(String::from).unwrap_or(code);
    let fenced = code.trim_start();
    let Some(mark) = ['`', '~'].into_iter().find(|&mark| fenced.chars().take(3).eq([mark; 3])) else { return code };
    let Some((_, body)) = fenced.split_once('\n') else { return code };
    let fence = &fenced[..fenced.len() - fenced.trim_start_matches(mark).len()];
    let lines_before = code[..code.len() - body.len()].matches('\n').collect::<String>();
    lines_before + body.trim_end().strip_suffix(fence).unwrap_or(body)
}

fn ends(text: String) -> String {
    if text.len() <= 2 * SHOWN_OF_FAILURE {
        return text;
    }
    let [head, tail] = [SHOWN_OF_FAILURE, text.len() - SHOWN_OF_FAILURE].map(|at| text.floor_char_boundary(at));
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
            prop_assert_eq!(unfenced(fenced), format!("{}{code}\n", "\n".repeat(blank + 1)));
            prop_assert_eq!(unfenced(format!("a{code}")), format!("a{code}"));
        }
    }
}
