//! `run_tool`.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::{
    BackendKind, Call, CallContext, ErrorCode, JsonObject, Output, RawFailure, Reply, Result, SourceFilter, SourceId,
    ToolError,
};

use super::input::{self, non_blank};
use super::parts::Parts;
use super::tool::{Failure, MetaTool, millis_since, to_object};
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
    const NAME: &str = input::RUN_TOOL;
    const TITLE: &str = "Run a tool";
    const READ_ONLY: bool = false;
    const ADVICE: Option<&str> = Some(
        "Call it with run_tool, giving tool_id and args. Use select to take only what you need from a large result. \
         An error's message says how to correct the call, and retryable says whether repeating it can help.",
    );

    type Input = RunToolInput;
    type Output = RunToolOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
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

    async fn run(parts: &Parts, input: RunToolInput, context: &CallContext) -> Result<RunToolOutput, Failure> {
        let started = Instant::now();
        let select = non_blank(&input.select).map(parse_select).transpose()?;
        let mut call = Call::new(input.tool_id, input.args);
        if let Some(backend) = input.backend_override {
            call.source = source_filter(backend)?;
        }
        let result = if input.stream == Some(true) {
            if !context.is_observed() {
                let message = "streaming needs a progressToken in the request's _meta; send one, or leave out `stream`";
                return Err(ToolError::new(ErrorCode::StreamNotSupported, message).into());
            }
            parts.runner.run(call, &context.clone().streaming()).await
        } else {
            parts.runner.run(call, context).await
        };
        let wants_mcp_result = input.include_mcp_result == Some(true);
        let outcome = result.map_err(|error| failure(error, wants_mcp_result))?;

        let mut output = RunToolOutput::default();
        if wants_mcp_result {
            output.mcp_result = Some(outcome.output.clone().into_mcp());
        }
        if input.include_tool == Some(true) {
            output.tool = Some(outcome.tool.definition());
        }
        if input.include_backend == Some(true) {
            output.backend = Some(BackendRef::of(&outcome.source));
        }
        output.attachments = outcome.output.attachments().cloned().collect();
        output.text = outcome.output.text();
        output.structured = outcome.output.structured;
        if let Some(select) = select {
            match select.evaluate_without_blocking(&[("result", &output.structured)]).await {
                Ok(selected) => output.structured = selected,
                Err(reason) => output.note = Some(format!("`select` failed, so this is the whole result: {reason}")),
            }
        }
        output.duration_ms = millis_since(started);
        Ok(output)
    }
}

fn parse_select(source: &str) -> Result<Expression> {
    Expression::parse_with_variables(source, &["result"])
        .map_err(|reason| input::invalid(format!("`select` is not valid CEL, so nothing ran: {reason}")))
}

/// A tool that reports an error may send more than words, such as a screenshot. That is passed on beside the error.
fn failure(mut error: ToolError, wants_mcp_result: bool) -> Failure {
    let Some(RawFailure::Result(mcp_result)) = error.raw_failure.take().map(|boxed| *boxed) else {
        return Failure::Tool(error);
    };
    let mut reply = Reply::from(error);
    reply.attachments = Output::attachments_of(&mcp_result).cloned().collect();
    if wants_mcp_result {
        reply.structured.insert("mcpResult".into(), mcp_result.into());
    }
    Failure::Partial(reply.into())
}

impl BackendRef {
    pub(super) fn of(source: &SourceId) -> Self {
        let mut backend = Self { kind: source.kind, server_name: None, provider_id: None };
        match source.kind {
            BackendKind::Mcp => backend.server_name = Some(source.name.to_string()),
            BackendKind::Provider => backend.provider_id = Some(source.name.to_string()),
            _ => {}
        }
        backend
    }
}

/// Reads `backend_override`. One whose fields are all `null` picks nothing.
fn source_filter(wanted: Value) -> Result<SourceFilter> {
    let invalid = |reason: &dyn std::fmt::Display| {
        ToolError::new(ErrorCode::BackendOverrideInvalid, format!("backend_override is not valid: {reason}"))
    };
    if wanted.as_object().is_some_and(|fields| fields.values().all(Value::is_null)) {
        return Ok(SourceFilter::default());
    }
    let wanted = BackendRef::deserialize(wanted).map_err(|reason| invalid(&reason))?;
    let name = match (wanted.kind, non_blank(&wanted.server_name), non_blank(&wanted.provider_id)) {
        (_, None, None) => None,
        (BackendKind::Mcp, server_name, None) => server_name,
        (BackendKind::Provider, None, provider_id) => provider_id,
        _ => return Err(invalid(&"serverName goes with kind `mcp`, and providerId with kind `provider`")),
    };
    Ok(SourceFilter::new(Some(wanted.kind), name))
}
