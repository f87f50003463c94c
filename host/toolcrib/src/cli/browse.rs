//! `tools`, `search` and `describe`.

use serde_json::{Value, json};

use super::Result;
use super::arguments::{Describe, Format, Search};
use super::print::{self, text};
use super::shell::Shell;

pub async fn tools(shell: &Shell, format: &Format) -> Result {
    shell.load_all().await;
    print_tools(&json!({"tools": shell.list("list_tools", "tools", format.json).await?}), format)
}

pub async fn search(shell: &Shell, Search { query, limit, namespace, format }: &Search) -> Result {
    shell.load_all().await;
    let input = json!({"query": query.join(" "), "limit": limit, "namespace": namespace});
    print_tools(&shell.ask("search_tools", input, format.json).await?, format)
}

fn print_tools(result: &Value, format: &Format) -> Result {
    match &result["tools"] {
        _ if format.json => print::json(result),
        tools if items(tools).next().is_none() => print::line("No tool matches."),
        tools => print::table(
            ["TOOL", "DESCRIPTION"],
            items(tools).map(|it| [text(&it["id"]), text(&it["shortDescription"])]),
        ),
    }
}

pub async fn describe(shell: &Shell, Describe { id, format }: &Describe) -> Result {
    shell.load_for(id).await;
    let described = shell.ask("describe_tool", json!({"tool_id": id, "detail_level": "full"}), format.json).await?;
    if format.json {
        return print::json(&described);
    }

    let (tool, info) = (&described["tool"], &described["schemaInfo"]);
    print::paragraph(id)?;
    print::paragraph(&text(&tool["description"]))?;
    print::paragraph(&text(&described["notes"]))?;
    let arguments = info["types"].as_object().into_iter().flatten().map(|(name, types)| {
        let schema = &tool["inputSchema"]["properties"][name];
        let choices = items(schema.get("enum").unwrap_or(types))
            .map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
        let default = match info["defaults"].get(name) {
            _ if items(&info["required"]).any(|required| required == name) => "required".into(),
            Some(default) => default.to_string(),
            None => String::new(),
        };
        [name.clone(), choices.collect::<Vec<_>>().join("|"), default, text(&schema["description"])]
    });
    match arguments.collect::<Vec<_>>() {
        none if none.is_empty() => print::line("It takes no named arguments.")?,
        arguments => print::table(["ARGUMENT", "TYPE", "DEFAULT", "DESCRIPTION"], arguments)?,
    }
    print::line("")?;
    print::line(&text(&described["signature"]))?;
    for example in items(&described["examples"]) {
        print::line("")?;
        print::line(&format!("Example: {}", text(&example["title"])))?;
        print::line(&format!("  args:   {}", example["args"]))?;
        if example["resultHint"] != "" {
            print::line(&format!("  result: {}", text(&example["resultHint"])))?;
        }
    }
    Ok(())
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
