//! `describe_tool` and `list_tool_examples`.

use std::collections::VecDeque;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::{CallContext, Example, JsonObject, Result};

use super::input::Count;
use super::parts::Parts;
use super::tool::{Failure, MetaTool};
use crate::catalog::Route;
use crate::schema::resolve_local_ref;
use crate::signature;

const DEFAULT_EXAMPLES: usize = 5;
const MAX_EXAMPLES: usize = 100;
/// How many subschemas are looked at for the types of one argument.
const MAX_TYPE_STEPS: usize = 64;

pub(super) struct DescribeTool;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DescribeToolInput {
    /// `namespace:name`.
    pub tool_id: String,
    /// summary: one line. schema (default): also its arguments. full: also notes and examples.
    pub detail_level: Option<DetailLevel>,
    /// The most examples at level full; default 5.
    pub examples_max: Option<Count>,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DetailLevel {
    Summary,
    Schema,
    Full,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DescribeToolOutput {
    /// What the tool does, in one line.
    pub summary: String,
    /// The tool's MCP definition, whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_info: Option<SchemaInfo>,
    /// How execute_code calls it, in TypeScript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examples: Option<Vec<Example>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_refs: Option<Vec<String>>,
}

/// The input schema at a glance.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SchemaInfo {
    /// The arguments that must be given.
    pub required: Vec<String>,
    /// The value of each argument that has a default.
    pub defaults: JsonObject,
    /// For each argument, an array of the JSON types that it may have.
    pub types: JsonObject,
}

impl MetaTool for DescribeTool {
    const NAME: &str = "describe_tool";
    const TITLE: &str = "Describe a tool";
    const ADVICE: Option<&str> = Some("Before a tool's first use, read its arguments with describe_tool.");

    type Input = DescribeToolInput;
    type Output = DescribeToolOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Shows what a tool does, the arguments that it takes and what it returns.".into()
    }

    async fn run(
        parts: &Parts,
        input: DescribeToolInput,
        context: &CallContext,
    ) -> Result<DescribeToolOutput, Failure> {
        let route = find(parts, &input.tool_id, context).await?;
        let detail = input.detail_level.unwrap_or(DetailLevel::Schema);
        let mut description =
            DescribeToolOutput { summary: route.tool.short_description(), ..DescribeToolOutput::default() };
        if detail >= DetailLevel::Schema {
            let definition = route.tool.definition();
            description.schema_info = Some(definition.get("inputSchema").map(SchemaInfo::of).unwrap_or_default());
            description.signature = Some(signature::of(&route.id, &definition));
            description.tool = Some(definition);
        }
        if detail >= DetailLevel::Full {
            let docs = parts.docs.docs(&route.id, &route.tool, context.cancellation()).await?;
            description.notes = Some(docs.notes.unwrap_or_default());
            description.examples = Some(first_examples(docs.examples, input.examples_max));
            description.external_refs = Some(docs.external_refs);
        }
        Ok(description)
    }
}

impl SchemaInfo {
    fn of(root: &Value) -> Self {
        let schema = resolve_local_ref(root, root).unwrap_or(root);
        let mut info = Self { required: Vec::deserialize(&schema["required"]).unwrap_or_default(), ..Self::default() };
        let Some(properties) = schema["properties"].as_object() else {
            return info;
        };
        for (name, property) in properties {
            if let Some(default) = property.get("default") {
                info.defaults.insert(name.clone(), default.clone());
            }
            info.types.insert(name.clone(), json!(types(root, property)));
        }
        info
    }
}

/// The types that `schema` names, itself or through its alternatives and local references.
fn types<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from([schema]);
    for _ in 0..MAX_TYPE_STEPS {
        let Some(schema) = waiting.pop_front() else { break };
        let named = match &schema["type"] {
            Value::Array(several) => several.as_slice(),
            one => std::slice::from_ref(one),
        };
        for name in named.iter().filter_map(Value::as_str) {
            if !found.contains(&name) {
                found.push(name);
            }
        }
        waiting.extend(resolve_local_ref(root, schema));
        waiting.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|&key| schema[key].as_array()).flatten());
    }
    found
}

pub(super) struct ListToolExamples;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListToolExamplesInput {
    /// `namespace:name`.
    pub tool_id: String,
    /// The most examples; default 5.
    pub max: Option<Count>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListToolExamplesOutput {
    pub examples: Vec<Example>,
}

impl MetaTool for ListToolExamples {
    const NAME: &str = "list_tool_examples";
    const TITLE: &str = "List a tool's examples";

    type Input = ListToolExamplesInput;
    type Output = ListToolExamplesOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Shows example calls of a tool, with their arguments and what to expect.".into()
    }

    async fn run(
        parts: &Parts,
        input: ListToolExamplesInput,
        context: &CallContext,
    ) -> Result<ListToolExamplesOutput, Failure> {
        let route = find(parts, &input.tool_id, context).await?;
        let docs = parts.docs.docs(&route.id, &route.tool, context.cancellation()).await?;
        Ok(ListToolExamplesOutput { examples: first_examples(docs.examples, input.max) })
    }
}

async fn find(parts: &Parts, id: &str, context: &CallContext) -> Result<Arc<Route>> {
    let route = parts.reader.catalog.resolve(id, &|_| true, context).await?.swap_remove(0);
    if let Some(list) = route.source().backend.live_list() {
        list.revalidate();
    }
    Ok(route)
}

fn first_examples(mut examples: Vec<Example>, max: Option<Count>) -> Vec<Example> {
    examples.truncate(max.map_or(DEFAULT_EXAMPLES, |Count(max)| max.min(MAX_EXAMPLES)));
    examples
}
