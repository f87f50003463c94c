//! `plugin test`, which checks a component's tools and runs their examples.

use std::collections::HashSet;
use std::path::{self, Path};

use serde_json::{Value, json};
use toolcrib_core::text::clip;
use toolcrib_core::{Backend, CancellationToken, Example, Tool, schema};
use toolcrib_sandbox::{Binary, Outline};

use super::component::list_roles;
use crate::cli::arguments::OutputFormat;
use crate::cli::checks::{self, Check};
use crate::cli::failure::{Failure, Result};
use crate::cli::local_gateway::{LocalGateway, with_gateway_for_config};
use crate::cli::progress::while_compiling;
use crate::config::{ComponentRef, Config, PluginSettings};
use crate::home::Home;
use crate::setup::Setup;
use crate::sharing::check_plugin_name;

/// The longest name that MCP allows a tool.
const MAX_TOOL_NAME_LENGTH: usize = 128;
/// How much of a result a failed example shows.
const MAX_SHOWN_RESULT: usize = 500;

pub fn run(setup: Setup, file: &Path, settings_file: Option<&Path>, format: OutputFormat) -> Result {
    // The test has a home of its own, so that its examples reach neither the operator's tools nor any plugin's storage.
    // Only the compile cache is shared.
    let scratch = tempfile::tempdir()?;
    let home = Home { cache: setup.home.cache, ..Home::at(scratch.path()) };

    let file = path::absolute(file)?;
    Binary::File(file.clone()).bytes().map_err(Failure::without_code)?;
    let mut settings = match settings_file {
        Some(settings_file) => PluginSettings::read(&path::absolute(settings_file).unwrap_or(settings_file.into()))?,
        None => PluginSettings::default(),
    };
    settings.component = Some(ComponentRef::Path(file.to_string_lossy().into()));
    settings.namespace = None;

    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let name = if check_plugin_name(&stem).is_ok() { &*stem } else { "plugin" };
    let mut config = Config::default();
    config.plugins.insert(name.into(), settings);
    with_gateway_for_config(Setup::new(home), config, async |gateway| {
        checks::report(&check_plugin(gateway, name).await?, format)
    })
}

async fn check_plugin(gateway: &LocalGateway, name: &str) -> Result<Vec<Check>> {
    let installed = &gateway.host.plugins.installed()[name];
    let Some(plugin) = &installed.plugin else {
        return Err(Failure::Failed(match &installed.planned.fault {
            Some(fault) => fault.error().to_string(),
            None => "it is disabled".into(),
        }));
    };
    let never_cancelled = CancellationToken::new();
    let tools = while_compiling(name, plugin.list_tools(&never_cancelled)).await.map_err(Failure::without_code)?;
    let outline = plugin.outline().unwrap_or_default();

    let mut results = vec![Check::ok(name, format!("loads as {}; tools: {}", list_roles(&outline), tools.len()))];
    for warning in &outline.warnings {
        if outline.left_out.contains(warning) {
            results.push(Check::failed(name, warning));
        } else {
            results.push(Check::warning(name, warning));
        }
    }
    if let Err(error) = plugin.health(&never_cancelled).await {
        results.push(Check::warning(name, format!("its health check fails: {error}")));
    }
    let mut seen_names = HashSet::new();
    for tool in &tools {
        results.extend(check_definition(tool));
        if !seen_names.insert(tool.name()) {
            results.push(Check::failed(tool.name(), "another tool has this name"));
        }
        for (index, example) in tool.docs().examples.iter().enumerate() {
            let expected = declared_result(&outline, tool, index);
            results.push(check_example(gateway, name, tool, example, expected).await?);
        }
    }
    Ok(results)
}

/// Returns a check for each thing that is wrong with the tool's definition.
fn check_definition(tool: &Tool) -> Vec<Check> {
    let name = tool.name();
    let definition = Value::Object(tool.definition());
    let mut problems = Vec::new();
    if !is_valid_tool_name(name) {
        problems.push(Check::failed(name, "MCP takes only up to 128 letters, digits, `_`, `-` and `.` in a name"));
    }
    if tool.description().trim().is_empty() {
        problems.push(Check::failed(name, "it has no description, so no search will find it"));
    }
    if definition["inputSchema"]["type"] != "object" {
        problems.push(Check::failed(name, "its inputSchema is not of the type `object`"));
    }
    if tool.docs().examples.is_empty() {
        problems.push(Check::warning(name, "it has no example, so it was not run"));
    }
    for key in ["inputSchema", "outputSchema"] {
        if let Some(tool_schema) = definition.get(key)
            && let Err(error) = schema::compile(tool_schema)
        {
            let detail = format!("its {key} is not valid at `{}`: {error}", error.instance_path());
            problems.push(Check::failed(name, detail));
        }
    }
    let undescribed = undescribed_arguments(&definition["inputSchema"]);
    if !undescribed.is_empty() {
        problems.push(Check::warning(name, format!("these arguments have no description: {}", undescribed.join(", "))));
    }
    problems
}

fn is_valid_tool_name(name: &str) -> bool {
    name.len() <= MAX_TOOL_NAME_LENGTH && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn undescribed_arguments(input_schema: &Value) -> Vec<&str> {
    let Some(properties) = input_schema["properties"].as_object() else { return Vec::new() };
    let mut names = Vec::new();
    for (name, property) in properties {
        if property["description"].as_str().is_none_or(str::is_empty) {
            names.push(name.as_str());
        }
    }
    names
}

/// Runs one example, and compares its result with the `expected` one if there is one.
async fn check_example(
    gateway: &LocalGateway,
    namespace: &str,
    tool: &Tool,
    example: &Example,
    expected: Option<&Value>,
) -> Result<Check> {
    let name = tool.name();
    let title = if example.title.is_empty() { &example.id } else { &example.title };
    let reply =
        gateway.call("run_tool", json!({"tool_id": format!("{namespace}:{name}"), "args": example.args})).await?;
    if let Some(error) = &reply.error {
        return Ok(Check::failed(name, format!("the example `{title}` failed with {}: {error}", error.code)));
    }
    let Some(expected) = expected else {
        return Ok(Check::ok(name, format!("the example `{title}` ran")));
    };
    let actual = reply.structured.get("structured").unwrap_or(&Value::Null);
    if !is_same_json(expected, actual) {
        let detail = format!("the example `{title}` gave {}, and declares {}", abridge(actual), abridge(expected));
        return Ok(Check::failed(name, detail));
    }
    Ok(Check::ok(name, format!("the example `{title}` gave its result")))
}

fn abridge(value: &Value) -> String {
    clip(&value.to_string(), MAX_SHOWN_RESULT).into_owned()
}

/// The result that the tool's example number `index` declares. Only a tool in the outline can have one, since only
/// those definitions are kept whole.
fn declared_result<'a>(outline: &'a Outline, tool: &Tool, index: usize) -> Option<&'a Value> {
    let definition = outline.tools.iter().find(|definition| definition["name"] == tool.name())?;
    definition["_meta"]["toolcrib/examples"][index].get("result")
}

/// Compares as JSON Schema does, where `1` and `1.0` are one number.
fn is_same_json(expected: &Value, actual: &Value) -> bool {
    schema::compile(&json!({"const": expected})).is_ok_and(|validator| validator.is_valid(actual))
}
