//! The catalogue for tools that use other tools. It answers as the meta-tools do, whether or not
//! those are switched on for clients.

use serde_json::{Value, json};
use toolcrib_core::{Call, CallContext, JsonObject, Outcome, Reply, Result, Summary, ToolError, Toolbox, async_trait};

use super::chain::RunChain;
use super::describe::DescribeTool;
use super::input::MAX_LIMIT;
use super::parts::Parts;
use super::tool::{AnyMetaTool, to_object};

#[async_trait]
impl Toolbox for Parts {
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome> {
        let tool_id = call.tool_id.clone();
        let outcome = self.runner.run(call, context).await?;
        if let Some(nested_texts) = context.nested_texts()
            && let Some(text) = outcome.output.text()
        {
            nested_texts.add(&tool_id, &text);
        }
        note_attachments(&tool_id, outcome.output.attachments().count(), context);
        Ok(outcome)
    }

    async fn chain(&self, steps: Value, context: &CallContext) -> Result<JsonObject> {
        let input = JsonObject::from_iter([("steps".into(), steps)]);
        let Reply { mut structured, error, attachments, .. } =
            RunChain.call(self, input, context).await.map_err(ToolError::internal)?;
        note_attachments("a chain", attachments.len(), context);
        let Some(error) = error else {
            return Ok(structured);
        };
        // The caller gets either data or an error, so the results so far travel in the error's details.
        match structured.swap_remove("results") {
            Some(results) => {
                let step_index = error.step_index;
                Err(error.with_detail("step_index", step_index).with_detail("results", results))
            }
            None => Err(error),
        }
    }

    async fn search(&self, query: &str, limit: usize, context: &CallContext) -> Result<Vec<Summary>> {
        let snapshot = self.reader.listing(context).await;
        let found = self.reader.searcher.search(&snapshot, query, None, limit.clamp(1, MAX_LIMIT), context).await?;
        Ok(found.iter().map(|route| route.summary()).collect())
    }

    async fn namespaces(&self, context: &CallContext) -> Result<Vec<String>> {
        Ok(self.reader.listing(context).await.namespaces(context.scope()).iter().map(ToString::to_string).collect())
    }

    async fn describe(&self, tool_id: &str, context: &CallContext) -> Result<JsonObject> {
        let input = to_object(&json!({"tool_id": tool_id, "detail_level": "full"}));
        let reply = DescribeTool.call(self, input, context).await.map_err(ToolError::internal)?;
        match reply.error {
            Some(error) => Err(error),
            None => Ok(reply.structured),
        }
    }
}

/// Tells the caller that a nested call gave `count` images or other blocks, which its script or plugin does not get.
fn note_attachments(speaker: &str, count: usize, context: &CallContext) {
    if count > 0
        && let Some(nested_texts) = context.nested_texts()
    {
        nested_texts
            .add(speaker, &format!("[{count} image(s) or other block(s) left out; a call of its own gives them]"));
    }
}
