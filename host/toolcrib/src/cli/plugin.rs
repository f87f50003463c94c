//! `plugin list` and `plugin inspect`.

use std::path::Path;

use serde_json::{Value, json};
use toolcrib_gateway::{SourceState, SourceStatus};
use toolcrib_sandbox::Binary;

use super::arguments::Format;
use super::print::{self, text};
use super::shell::{Shell, while_compiling};
use super::{Failure, Result};
use crate::config::{ComponentRef, ConfigError};
use crate::host::Setup;
use crate::plugins::{self, Installed};

pub async fn list(shell: &Shell, format: &Format) -> Result {
    shell.load(|source| source.id == plugins::id(&source.id.name)).await;
    let sources = shell.catalog().sources();
    let entry =
        |(name, installed): (&String, _)| entry(name, installed, sources.iter().find(|it| it.id == plugins::id(name)));
    let entries: Vec<_> = shell.host.plugins.installed().iter().map(entry).collect();
    if format.json {
        return print::json(&json!({"plugins": entries}));
    }
    let rows = entries.iter().map(|it| {
        let detail = it.get("error").unwrap_or(&it["component"]);
        [text(&it["name"]), text(&it["version"]), text(&it["state"]), it["tools"].to_string(), text(detail)]
    });
    print::table(["PLUGIN", "VERSION", "STATE", "TOOLS", "COMPONENT"], rows)
}

fn entry(name: &str, Installed { planned, plugin }: &Installed, source: Option<&SourceStatus>) -> Value {
    let outline = plugin.as_ref().and_then(|plugin| plugin.outline());
    let (state, error) = match (source.map(|source| &source.state), &planned.fault) {
        _ if planned.settings.disabled => ("disabled", None),
        (Some(SourceState::Failed(reason)), _) => ("failed", Some(reason.to_string())),
        (_, Some(fault)) => ("failed", Some(fault.error().to_string())),
        _ if planned.is_engine() => ("on demand", None),
        _ => ("ready", None),
    };
    let mut entry = json!({
        "name": name,
        "namespace": planned.namespace,
        "version": outline.as_ref().and_then(|it| Some(&it.manifest.as_ref()?.version)),
        "component": planned.binary.to_string(),
        "roles": outline.as_ref().map_or(&[][..], |it| &it.roles),
        "grants": planned.settings.describe_grants(),
        "state": state,
        "tools": source.map_or(0, |source| source.tools),
    });
    if let Some(error) = error {
        entry["error"] = error.into();
    }
    entry
}

pub async fn inspect(setup: Setup, plugin: &str, format: &Format) -> Result {
    let binary = locate(&setup, plugin)?;
    let sandbox = crate::subprocess::sandbox(&setup.home)?;
    let outline =
        while_compiling(plugin, sandbox.inspect(&binary)).await.map_err(|why| Failure::Failed(why.message))?;
    if format.json {
        return print::json(&json!(outline));
    }

    let manifest = outline.manifest.clone().unwrap_or_default();
    let roles: Vec<_> = outline.roles.iter().map(ToString::to_string).collect();
    let requests: Vec<_> = manifest.requests.iter().map(|(kind, what)| format!("{kind}: {what}")).collect();
    let config_keys =
        manifest.config_schema.iter().filter_map(|it| it["properties"].as_object()).flat_map(|it| it.keys());
    let facts = [
        ("component", binary.to_string()),
        ("name", manifest.name),
        ("version", manifest.version),
        ("description", manifest.description),
        ("roles", roles.join(", ")),
        ("languages", outline.languages.join(", ")),
        ("config", config_keys.cloned().collect::<Vec<_>>().join(", ")),
        ("asks for", if requests.is_empty() { "nothing".into() } else { requests.join("; ") }),
    ];
    let warnings = outline.warnings.iter().map(|warning| ("warning", warning.clone()));
    for (label, fact) in facts.into_iter().chain(warnings).filter(|(_, fact)| !fact.is_empty()) {
        print::line(&format!("{:13}{fact}", format!("{label}:")))?;
    }
    if outline.tools.is_empty() {
        return Ok(());
    }
    print::line("")?;
    print::table(
        ["TOOL", "DESCRIPTION"],
        outline.fixed_tools().map(|tool| [tool.name().into(), tool.short_description()]),
    )
}

/// A file or a built-in, or else the component of an installed plugin.
fn locate(setup: &Setup, plugin: &str) -> Result<Binary> {
    if !plugin.contains([':', '/']) && !Path::new(plugin).is_file() {
        let installed = setup.plan(&setup.read_config()?).0.plugins.remove(plugin).map(|planned| planned.binary);
        if let Some(binary) = installed.or_else(|| plugins::built_in::named(plugin)) {
            return Ok(binary);
        }
    }
    let component: ComponentRef = plugin.parse().map_err(ConfigError::new)?;
    Ok(component.resolve(&std::env::current_dir()?)?)
}
