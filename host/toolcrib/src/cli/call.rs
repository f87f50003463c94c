//! `call`.

use serde_json::json;

use super::arguments::Call;
use super::input::Given;
use super::shell::Shell;
use super::{Result, print};

pub async fn run(shell: &Shell, Call { id, args, select, json }: &Call) -> Result {
    let args = Given::read(args)?;
    shell.load_for(id).await;
    let types =
        async { Ok(shell.ask("describe_tool", json!({"tool_id": id}), *json).await?["schemaInfo"]["types"].take()) };
    let args = args.typed(types).await?;

    let result = shell.ask("run_tool", json!({"tool_id": id, "args": args, "select": select}), *json).await?;
    result["note"].as_str().inspect(|note| tracing::warn!("{note}"));
    if *json {
        return print::json(&result);
    }
    // Stdout has only the data, so that it can be piped.
    eprint!("{}", print::lines(&print::text(&result["text"])));
    print::json(&result["structured"])
}
