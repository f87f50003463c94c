//! `skill list`, `describe`, `plan` and `run`.

use serde_json::{Value, json};
use toolcrib_core::JsonObject;

use super::arguments::{OutputFormat, SkillArgs, SkillCommand};
use super::failure::{Result, fail_on};
use super::local_gateway::LocalGateway;
use super::print::{self, string_of};
use super::tool_arguments::{ToolArguments, convert_pairs};

pub async fn run(gateway: &LocalGateway, command: &SkillCommand) -> Result {
    gateway.load_all_but_upstreams().await;
    match command {
        SkillCommand::List(format) => list(gateway, *format).await,
        SkillCommand::Describe { id } => print::json(&describe(gateway, id, OutputFormat { json: false }).await?),
        SkillCommand::Plan(args) => plan_or_run(gateway, "plan_skill", args).await,
        SkillCommand::Run(args) => plan_or_run(gateway, "run_skill", args).await,
    }
}

async fn list(gateway: &LocalGateway, format: OutputFormat) -> Result {
    for (name, source) in gateway.host.gateway.hidden_skills() {
        tracing::warn!("the skill `{name}` of {source} is not used, since another has its name");
    }
    let skills = gateway.list_all_pages("list_skills", "skills", format).await?;
    if format.json {
        return print::json(&json!({"skills": skills}));
    }
    let rows = skills
        .iter()
        .map(|skill| [string_of(&skill["id"]), string_of(&skill["kind"]), string_of(&skill["description"])]);
    print::table(["SKILL", "KIND", "DESCRIPTION"], rows)
}

async fn describe(gateway: &LocalGateway, id: &str, error_format: OutputFormat) -> Result<Value> {
    let mut described = gateway.call_or_fail("describe_skill", json!({"skill_id": id}), error_format).await?;
    Ok(described["skill"].take())
}

/// Calls `meta_tool` and prints its results. After a failure, prints the results so far.
async fn plan_or_run(gateway: &LocalGateway, meta_tool: &str, args: &SkillArgs) -> Result {
    let input = match ToolArguments::parse(&args.input)? {
        ToolArguments::Json(object) => object,
        ToolArguments::Pairs(pairs) => {
            let skill = describe(gateway, &args.id, OutputFormat { json: args.json }).await?;
            convert_pairs(&pairs, &property_types(&skill["input_schema"]))?
        }
    };
    let reply = gateway.call(meta_tool, json!({"skill_id": args.id, "input": input})).await?;
    let error = reply.error.clone();
    if args.json {
        print::json(&Value::Object(reply.into_json()))?;
    } else if !reply.structured.is_empty() {
        print::json(&Value::Object(reply.structured))?;
    }
    fail_on(error)
}

/// An object with the `type` of each of the schema's properties.
fn property_types(schema: &Value) -> Value {
    let mut types = JsonObject::new();
    if let Some(properties) = schema["properties"].as_object() {
        for (name, property) in properties {
            types.insert(name.clone(), property["type"].clone());
        }
    }
    Value::Object(types)
}
