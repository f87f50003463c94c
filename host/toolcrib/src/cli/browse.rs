//! `tools`, `search` and `describe`.

use serde_json::{Value, json};

use super::arguments::{DescribeArgs, OutputFormat, SearchArgs};
use super::failure::Result;
use super::local_gateway::LocalGateway;
use super::print::{self, items_of, string_of};

pub async fn tools(gateway: &LocalGateway, format: OutputFormat) -> Result {
    gateway.load_all().await;
    let tools = gateway.list_all_pages("list_tools", "tools", format).await?;
    print_tools(&json!({"tools": tools}), format)
}

pub async fn search(gateway: &LocalGateway, args: &SearchArgs) -> Result {
    gateway.load_all().await;
    let input = json!({"query": args.query.join(" "), "limit": args.limit, "namespace": args.namespace});
    let result = gateway.call_or_fail("search_tools", input, args.format).await?;
    print_tools(&result, args.format)
}

fn print_tools(result: &Value, format: OutputFormat) -> Result {
    if format.json {
        return print::json(result);
    }
    let tools = items_of(&result["tools"]);
    if tools.is_empty() {
        return print::line("No tool matches.");
    }
    let rows = tools.iter().map(|tool| [string_of(&tool["id"]), string_of(&tool["shortDescription"])]);
    print::table(["TOOL", "DESCRIPTION"], rows)
}

pub async fn describe(gateway: &LocalGateway, args: &DescribeArgs) -> Result {
    gateway.load_for_tool(&args.id).await;
    let input = json!({"tool_id": args.id, "detail_level": "full"});
    let described = gateway.call_or_fail("describe_tool", input, args.format).await?;
    if args.format.json {
        return print::json(&described);
    }

    print::paragraph(&args.id)?;
    print::paragraph(&string_of(&described["tool"]["description"]))?;
    print::paragraph(&string_of(&described["notes"]))?;
    let rows = argument_rows(&described["tool"]["inputSchema"], &described["schemaInfo"]);
    if rows.is_empty() {
        print::line("It takes no named arguments.")?;
    } else {
        print::table(["ARGUMENT", "TYPE", "DEFAULT", "DESCRIPTION"], rows)?;
    }
    print::line("")?;
    print::line(&string_of(&described["signature"]))?;
    for example in items_of(&described["examples"]) {
        print_example(example)?;
    }
    Ok(())
}

/// Each argument's name, type, default and description.
fn argument_rows(input_schema: &Value, schema_info: &Value) -> Vec<[String; 4]> {
    let Some(types_by_name) = schema_info["types"].as_object() else { return Vec::new() };
    let mut rows = Vec::new();
    for (name, types) in types_by_name {
        let schema = &input_schema["properties"][name];
        // The values of an enum say more than its type does.
        let choices = items_of(schema.get("enum").unwrap_or(types));
        let choices: Vec<_> = choices.iter().map(without_quotes).collect();
        let is_required = items_of(&schema_info["required"]).iter().any(|required| required == name);
        let default = if is_required {
            "required".into()
        } else {
            schema_info["defaults"].get(name).map(Value::to_string).unwrap_or_default()
        };
        rows.push([name.clone(), choices.join("|"), default, string_of(&schema["description"])]);
    }
    rows
}

fn without_quotes(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn print_example(example: &Value) -> Result {
    print::line("")?;
    print::line(&format!("Example: {}", string_of(&example["title"])))?;
    print::line(&format!("  args:   {}", example["args"]))?;
    if example["resultHint"] != "" {
        print::line(&format!("  result: {}", string_of(&example["resultHint"])))?;
    }
    Ok(())
}
