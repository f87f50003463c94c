//! `plugin inspect`.

use std::path::Path;

use serde_json::json;
use toolcrib_sandbox::{Binary, Outline};

use super::component::list_roles;
use crate::cli::arguments::OutputFormat;
use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::cli::progress::while_compiling;
use crate::config::{ComponentRef, ConfigError};
use crate::home::scratch_folder;
use crate::plugins::built_in;
use crate::pulled::pull_if_missing;
use crate::services::SharedServices;
use crate::setup::Setup;
use crate::subprocess;

/// The width of the column of labels.
const LABEL_WIDTH: usize = 13;

pub async fn run(setup: &Setup, plugin: &str, format: OutputFormat) -> Result {
    // What is pulled only to be looked at is not kept.
    let is_in_registry = plugin.starts_with("oci://");
    let scratch = if is_in_registry { Some(scratch_folder()?) } else { None };
    let pull_folder = match &scratch {
        Some(scratch) => scratch.path(),
        None => setup.home.state.as_path(),
    };
    let binary = locate(setup, plugin, pull_folder).await?;
    let sandbox = subprocess::sandbox(&setup.home, None)?;
    let outline = while_compiling(plugin, sandbox.inspect(&binary)).await.map_err(Failure::without_code)?;
    if format.json {
        return print::json(&json!(outline));
    }
    let component = if is_in_registry { plugin.to_owned() } else { binary.to_string() };
    print_outline(&component, &outline)
}

/// Finds the component that `plugin` names: a file, a built-in, an installed plugin, or one in a registry.
async fn locate(setup: &Setup, plugin: &str, pull_folder: &Path) -> Result<Binary> {
    let is_bare_name = !plugin.contains([':', '/']) && !Path::new(plugin).is_file();
    if is_bare_name {
        let (mut plan, _) = setup.plan(&setup.read_config()?);
        if let Some(installed) = plan.plugins.remove(plugin) {
            return Ok(installed.binary);
        }
        if let Some(binary) = built_in::named(plugin) {
            return Ok(binary);
        }
    }
    let component: ComponentRef = plugin.parse().map_err(ConfigError::new)?;
    let binary = component.resolve(&std::env::current_dir()?, pull_folder)?;
    if let ComponentRef::Oci(reference) = component
        && let Binary::File(file) = &binary
    {
        let web = SharedServices::new(&setup.read_config()?, &setup.home)?.web();
        pull_if_missing(web, reference, file.clone()).await.map_err(Failure::without_code)?;
    }
    Ok(binary)
}

fn print_outline(component: &str, outline: &Outline) -> Result {
    let manifest = outline.manifest.clone().unwrap_or_default();
    let requests: Vec<_> = manifest.requests.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    let requests = if requests.is_empty() { "nothing".to_owned() } else { requests.join("; ") };
    let mut config_keys: Vec<&str> = Vec::new();
    if let Some(schema) = &manifest.config_schema
        && let Some(properties) = schema["properties"].as_object()
    {
        config_keys.extend(properties.keys().map(String::as_str));
    }

    print_field("component", component)?;
    print_field("name", &manifest.name)?;
    print_field("version", &manifest.version)?;
    print_field("description", &manifest.description)?;
    print_field("roles", &list_roles(outline))?;
    print_field("languages", &outline.languages.join(", "))?;
    print_field("config", &config_keys.join(", "))?;
    print_field("asks for", &requests)?;
    for warning in &outline.warnings {
        print_field("warning", warning)?;
    }
    if outline.tools.is_empty() {
        return Ok(());
    }
    print::line("")?;
    let rows = outline.fixed_tools().map(|tool| [tool.name().into(), tool.short_description()]);
    print::table(["TOOL", "DESCRIPTION"], rows)
}

/// Prints nothing if `value` is empty.
fn print_field(label: &str, value: &str) -> Result {
    if value.is_empty() {
        return Ok(());
    }
    let label = format!("{label}:");
    print::line(&format!("{label:LABEL_WIDTH$}{value}"))
}
