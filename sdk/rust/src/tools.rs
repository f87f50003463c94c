//! The other tools in the catalogue: those that `allow.tools` names and that the plugin's own
//! caller may use.

use serde::Serialize;
use serde_json::Value;

use crate::{Result, host};

/// Calls a tool, and gives its structured result.
pub fn call(tool_id: &str, args: impl Serialize) -> Result<Value> {
    parse(host::call_tool(tool_id, &serde_json::to_string(&args)?))
}

/// Makes all the calls at the same time, and gives their outcomes in the order of the calls.
pub fn call_all<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<Result<Value>> {
    let calls = calls.into_iter().map(|(tool_id, args)| (tool_id, args.to_string()));
    host::call_tools(calls).into_iter().map(parse).collect()
}

/// The best matches for `query`, each `{id, name, namespace, shortDescription, tags}`.
pub fn search(query: &str, limit: u32) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&host::search_tools(query, limit)?)?)
}

/// All that is known of a tool. Its MCP definition is under `tool`.
pub fn describe(tool_id: &str) -> Result<Value> {
    parse(host::describe_tool(tool_id))
}

/// The namespaces that have tools, sorted.
pub fn namespaces() -> Result<Vec<String>> {
    host::namespaces()
}

fn parse(json: Result<String>) -> Result<Value> {
    Ok(serde_json::from_str(&json?)?)
}
