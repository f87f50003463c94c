//! `plugin test`.

use std::collections::HashSet;
use std::path::{self, Path};

use serde_json::{Value, json};
use toolcrib_core::text::clip;
use toolcrib_core::{Backend, CancellationToken, Tool};
use toolcrib_sandbox::{Binary, Outline};

use super::arguments::Format;
use super::shell::{Shell, while_compiling};
use super::verdict::{self, Check, Status, check};
use super::{Failure, Result};
use crate::config::{ComponentRef, Config, PluginSettings};
use crate::home::Home;
use crate::setup::Setup;

/// It has a home of its own, so that its examples reach neither the operator's tools nor any plugin's storage.
pub fn run(setup: Setup, file: &Path, settings: Option<&Path>, format: &Format) -> Result {
    let (scratch, file) = (tempfile::tempdir()?, path::absolute(file)?);
    Binary::File(file.clone()).bytes().map_err(|why| Failure::Failed(why.message))?;
    let [config, plugins, state] = ["config.yaml", "plugins", "state"].map(|name| scratch.path().join(name));
    let home = Home { config, plugins, state, ..setup.home };
    let mut settings = settings
        .map(|it| PluginSettings::read(&path::absolute(it).unwrap_or(it.into())))
        .transpose()?
        .unwrap_or_default();
    (settings.component, settings.namespace) = (Some(ComponentRef::Path(file.to_string_lossy().into())), None);
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let name = Some(&*stem).filter(|it| crate::sharing::check_name(it).is_ok()).unwrap_or("plugin");
    let mut config = Config::default();
    config.plugins.insert(name.into(), settings);

    let setup = Setup::new(home);
    Shell::with_config(setup, config, async |shell| verdict::report(&examine(shell, name).await?, format))
}

async fn examine(shell: &Shell, name: &str) -> Result<Vec<Check>> {
    let installed = &shell.host.plugins.installed()[name];
    let fault = || {
        Failure::Failed(installed.planned.fault.as_ref().map_or("it is disabled".into(), |it| it.error().to_string()))
    };
    let plugin = installed.plugin.as_ref().ok_or_else(fault)?;
    let tools = while_compiling(name, plugin.list_tools(&CancellationToken::new()))
        .await
        .map_err(|why| Failure::Failed(why.message))?;
    let outline = plugin.outline().unwrap_or_default();

    let roles: Vec<_> = outline.roles.iter().map(ToString::to_string).collect();
    let mut checks = vec![check(name, Status::Ok, format!("loads as {}; tools: {}", roles.join(", "), tools.len()))];
    let status = |warning: &str| if warning.contains("left out") { Status::Failed } else { Status::Warning };
    checks.extend(outline.warnings.iter().map(|warning| check(name, status(warning), warning)));
    let ailment = plugin.health(&CancellationToken::new()).await.err();
    checks.extend(ailment.map(|why| check(name, Status::Warning, format!("its health check fails: {why}"))));
    let mut names = HashSet::new();
    for tool in &tools {
        let mut flaws = flaws(tool);
        flaws.extend((!names.insert(tool.name())).then(|| (Status::Failed, "another tool has this name".into())));
        checks.extend(flaws.into_iter().map(|(status, what)| check(tool.name(), status, what)));
        for (index, example) in tool.docs().examples.iter().enumerate() {
            let reply = shell
                .call("run_tool", json!({"tool_id": format!("{name}:{}", tool.name()), "args": example.args}))
                .await?;
            let (actual, title) =
                (reply.structured.get("structured").unwrap_or_default(), [&example.title, &example.id]);
            let (status, outcome) = match (reply.error, declared_result(&outline, tool, index)) {
                (Some(error), _) => (Status::Failed, format!("failed with {}: {error}", error.code)),
                (None, Some(declared)) if !is_same(declared, actual) => (
                    Status::Failed,
                    format!(
                        "gave {}, and declares {}",
                        clip(&actual.to_string(), 500),
                        clip(&declared.to_string(), 500)
                    ),
                ),
                (None, Some(_)) => (Status::Ok, "gave its result".into()),
                (None, None) => (Status::Ok, "ran".into()),
            };
            checks.push(check(
                tool.name(),
                status,
                format!("the example `{}` {outcome}", title[usize::from(title[0].is_empty())]),
            ));
        }
    }
    Ok(checks)
}

fn flaws(tool: &Tool) -> Vec<(Status, String)> {
    let definition = Value::Object(tool.definition());
    let is_portable =
        tool.name().len() <= 128 && tool.name().chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let usual = [
        (!is_portable, Status::Failed, "MCP takes only up to 128 letters, digits, `_`, `-` and `.` in a name"),
        (tool.description().trim().is_empty(), Status::Failed, "it has no description, so no search will find it"),
        (definition["inputSchema"]["type"] != "object", Status::Failed, "its inputSchema is not of the type `object`"),
        (tool.docs().examples.is_empty(), Status::Warning, "it has no example, so it was not run"),
    ];
    let mut flaws: Vec<_> =
        usual.into_iter().filter(|it| it.0).map(|(_, status, what)| (status, what.into())).collect();
    for key in ["inputSchema", "outputSchema"] {
        if let Some(Err(why)) = definition.get(key).map(toolcrib_core::schema::compile) {
            flaws.push((Status::Failed, format!("its {key} is not valid at `{}`: {why}", why.instance_path())));
        }
    }
    let arguments = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    let bare: Vec<_> = arguments
        .filter(|(_, schema)| schema["description"].as_str().is_none_or(str::is_empty))
        .map(|it| it.0.as_str())
        .collect();
    flaws.extend(
        (!bare.is_empty())
            .then(|| (Status::Warning, format!("these arguments have no description: {}", bare.join(", ")))),
    );
    flaws
}

/// Only a fixed tool's definition is kept whole.
fn declared_result<'a>(outline: &'a Outline, tool: &Tool, index: usize) -> Option<&'a Value> {
    outline.tools.iter().find(|it| it["name"] == tool.name())?["_meta"]["toolcrib/examples"][index].get("result")
}

/// As JSON has it, where `1` and `1.0` are one number.
fn is_same(a: &Value, b: &Value) -> bool {
    toolcrib_core::schema::compile(&json!({"const": a})).is_ok_and(|schema| schema.is_valid(b))
}
