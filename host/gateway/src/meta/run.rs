//! `run_tool`.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JsonObject, Outcome, Output, RawFailure, Reply, Result, SourceFilter,
    SourceId, ToolError,
};

use super::input::{self, given};
use super::{Failure, MetaTool, millis_since, to_object};
use crate::Gateway;
use crate::expression::Expression;

pub(super) struct RunTool;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RunToolInput {
    /// `namespace:name`.
    pub tool_id: String,
    /// The tool's arguments.
    #[serde(default)]
    #[schemars(skip_serializing_if = "JsonObject::is_empty")]
    pub args: JsonObject,
    /// A CEL expression over `result` whose value is returned instead, to keep a large result
    /// small: `result.items.map(i, i.name)`.
    pub select: Option<String>,
    /// Send partial output as progress notifications.
    pub stream: Option<bool>,
    /// Also return the tool's definition.
    pub include_tool: Option<bool>,
    /// Also return which backend ran it.
    pub include_backend: Option<bool>,
    /// Also return the raw MCP result.
    pub include_mcp_result: Option<bool>,
    /// Picks the backend, if several offer the tool.
    #[schemars(with = "Option<BackendRef>")]
    pub backend_override: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackendRef {
    pub kind: BackendKind,
    /// With kind mcp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// With kind provider: the plugin's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunToolOutput {
    /// The tool's result: any JSON value.
    pub structured: Value,
    /// What it said beside that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Why `select` was not applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_result: Option<JsonObject>,
    pub duration_ms: u64,
    #[serde(skip)]
    attachments: Vec<Value>,
}

impl MetaTool for RunTool {
    const NAME: &str = "run_tool";
    const TITLE: &str = "Run a tool";
    const READ_ONLY: bool = false;
    const ADVICE: Option<&str> = Some(
        "Call it with run_tool, giving tool_id and args. Use select to take only what you need from a large result. \
         An error's message says how to correct the call, and retryable says whether repeating it can help.",
    );

    type Input = RunToolInput;
    type Output = RunToolOutput;

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Runs a tool from the catalogue. Its result is in `structured`.".into()
    }

    // The arguments and the result may be large, so they are moved past serde, which would copy them.
    fn read(mut fields: JsonObject) -> Result<RunToolInput> {
        let args = input::tool_args(fields.swap_remove("args"))?;
        Ok(RunToolInput { args, ..input::read(fields)? })
    }

    fn reply(mut output: RunToolOutput) -> Reply {
        let structured = output.structured.take();
        let mut reply = Reply::from(to_object(&output));
        reply.structured["structured"] = structured;
        reply.attachments = output.attachments;
        reply
    }

    async fn run(gateway: &Gateway, input: RunToolInput, context: &CallContext) -> Result<RunToolOutput, Failure> {
        let started = Instant::now();
        let select = given(&input.select).map(|source| Expression::parse_over(source, &["result"])).transpose();
        let select =
            select.map_err(|why| input::invalid(format!("`select` is not valid CEL, so nothing ran: {why}")))?;
        let mut call = Call::new(input.tool_id, input.args);
        call.source = input.backend_override.map(source_filter).transpose()?.unwrap_or_default();

        let outcome = match input.stream {
            Some(true) if context.is_observed() => gateway.runner.run(call, &context.clone().streaming()).await,
            Some(true) => {
                let message = "streaming needs a progressToken in the request's _meta; send one, or leave out `stream`";
                return Err(ToolError::new(ErrorCode::StreamNotSupported, message).into());
            }
            _ => gateway.runner.run(call, context).await,
        };
        let wants_raw = input.include_mcp_result == Some(true);
        let Outcome { output, tool, source, .. } = outcome.map_err(|error| failure(error, wants_raw))?;

        let mcp_result = wants_raw.then(|| output.clone().into_mcp());
        let attachments = output.attachments().cloned().collect();
        let text = output.text();
        let (structured, note) = match select {
            Some(select) => match select.evaluate_aside(&[("result", &output.structured)]).await {
                Ok(selected) => (selected, None),
                Err(why) => (output.structured, Some(format!("`select` failed, so this is the whole result: {why}"))),
            },
            None => (output.structured, None),
        };
        Ok(RunToolOutput {
            structured,
            text,
            note,
            tool: (input.include_tool == Some(true)).then(|| tool.definition()),
            backend: (input.include_backend == Some(true)).then(|| BackendRef::of(&source)),
            mcp_result,
            duration_ms: millis_since(started),
            attachments,
        })
    }
}

/// A tool that reports an error may send more than words, such as a screenshot.
fn failure(mut error: ToolError, wants_raw: bool) -> Failure {
    let Some(RawFailure::Result(raw)) = error.raw_failure.take().map(|original| *original) else { return error.into() };
    let mut reply = Reply::from(error);
    reply.attachments = Output::attachments_of(&raw).cloned().collect();
    reply.structured.extend(wants_raw.then(|| ("mcpResult".into(), raw.into())));
    Failure::Partial(reply.into())
}

impl BackendRef {
    pub(super) fn of(source: &SourceId) -> Self {
        let name_if = |kind| (source.kind == kind).then(|| source.name.to_string());
        Self { kind: source.kind, server_name: name_if(BackendKind::Mcp), provider_id: name_if(BackendKind::Provider) }
    }
}

fn source_filter(wanted: Value) -> Result<SourceFilter> {
    let invalid = |why: &dyn std::fmt::Display| {
        ToolError::new(ErrorCode::BackendOverrideInvalid, format!("backend_override is not valid: {why}"))
    };
    if wanted.as_object().is_some_and(|fields| fields.values().all(Value::is_null)) {
        return Ok(SourceFilter::default());
    }
    let wanted = BackendRef::deserialize(wanted).map_err(|why| invalid(&why))?;
    let name = match (wanted.kind, given(&wanted.server_name), given(&wanted.provider_id)) {
        (BackendKind::Mcp, name, None) | (BackendKind::Provider, None, name) | (_, name @ None, None) => name,
        _ => return Err(invalid(&"serverName goes with kind `mcp`, and providerId with kind `provider`")),
    };
    Ok(SourceFilter::new(Some(wanted.kind), name))
}
