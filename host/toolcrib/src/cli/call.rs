//! `call`, which runs one tool.

use serde_json::json;

use super::arguments::{CallArgs, OutputFormat};
use super::failure::Result;
use super::local_gateway::LocalGateway;
use super::print::{self, string_of, without_control_characters};
use super::tool_arguments::{ToolArguments, convert_pairs};

pub async fn run(gateway: &LocalGateway, args: &CallArgs) -> Result {
    let format = OutputFormat { json: args.json };
    let given = ToolArguments::parse(&args.args)?;
    gateway.load_for_tool(&args.id).await;
    let tool_arguments = match given {
        ToolArguments::Json(object) => object,
        ToolArguments::Pairs(pairs) => {
            let described = gateway.call_or_fail("describe_tool", json!({"tool_id": args.id}), format).await?;
            convert_pairs(&pairs, &described["schemaInfo"]["types"])?
        }
    };

    let input = json!({"tool_id": args.id, "args": tool_arguments, "select": args.select});
    let result = gateway.call_or_fail("run_tool", input, format).await?;
    if let Some(note) = result["note"].as_str() {
        tracing::warn!("{note}");
    }
    if format.json {
        return print::json(&result);
    }
    // Stdout has only the data, so that it can be piped.
    eprint!("{}", without_control_characters(&string_of(&result["text"])));
    print::json(&result["structured"])
}
