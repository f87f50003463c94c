//! `connect`, which prints the entry that adds toolcrib to an MCP client. Nothing is written to the client's file.

use std::path::{self, PathBuf};

use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::json::fields;

use super::arguments::{ClientApp, ConnectArgs};
use super::failure::Result;
use super::print;
use crate::config::{ConfigError, variable};
use crate::setup::Setup;

/// Only the entry goes to stdout.
pub fn run(setup: &Setup, args: &ConnectArgs) -> Result {
    let client = args.client;
    let mut entry = match &args.url {
        Some(url) => http_entry(client, url)?,
        None => stdio_entry(setup)?,
    };
    if matches!(client, ClientApp::ClaudeCode | ClientApp::Vscode) {
        let transport = if args.url.is_some() { "http" } else { "stdio" };
        entry.shift_insert(0, "type".into(), transport.into());
    }
    tracing::info!(target: "address", "add this to {}", config_location(client));
    match client {
        ClientApp::Codex => print_as_toml(&entry),
        ClientApp::Vscode => print::json(&json!({"servers": {"toolcrib": entry}})),
        _ => print::json(&json!({"mcpServers": {"toolcrib": entry}})),
    }
}

fn config_location(client: ClientApp) -> &'static str {
    match client {
        ClientApp::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config)",
        ClientApp::ClaudeCode => ".mcp.json in the project, or to ~/.claude.json for all projects",
        ClientApp::Cursor => ".cursor/mcp.json in the project, or to ~/.cursor/mcp.json for all projects",
        ClientApp::Vscode => ".vscode/mcp.json in the project",
        ClientApp::Codex => "~/.codex/config.toml",
        ClientApp::Gemini => ".gemini/settings.json in the project, or to ~/.gemini/settings.json for all projects",
    }
}

/// The entry for a toolcrib that is listening at `url`.
fn http_entry(client: ClientApp, url: &str) -> Result<JsonObject> {
    match client {
        ClientApp::ClaudeDesktop => {
            let error = ConfigError::new("Claude Desktop's file has only servers that it starts itself");
            Err(error.hint("leave out --url, or add the URL under Settings, Connectors").into())
        }
        ClientApp::Gemini => Ok(fields(json!({"httpUrl": url}))),
        _ => Ok(fields(json!({"url": url}))),
    }
}

/// The entry for a toolcrib that the client starts. Its paths are absolute, since a client has a `PATH` and a working
/// directory of its own.
fn stdio_entry(setup: &Setup) -> Result<JsonObject> {
    let mut args = vec!["serve".to_owned()];
    push_flag_for_each(&mut args, "--config", setup.config_file.as_slice());
    push_flag_for_each(&mut args, "--plugins", &setup.plugin_folders);
    push_flag_for_each(&mut args, "--servers", &setup.client_files);
    let program = std::env::current_exe()?;
    let mut entry = json!({"command": program.to_string_lossy(), "args": args});
    if let Some(home) = variable("TOOLCRIB_HOME").filter(|home| !home.is_empty()) {
        entry["env"] = json!({"TOOLCRIB_HOME": path::absolute(home)?.to_string_lossy()});
    }
    Ok(fields(entry))
}

fn push_flag_for_each(args: &mut Vec<String>, flag: &str, paths: &[PathBuf]) {
    for path in paths {
        args.push(flag.into());
        args.push(path.to_string_lossy().into());
    }
}

fn print_as_toml(entry: &JsonObject) -> Result {
    print::line("[mcp_servers.toolcrib]")?;
    for (key, value) in entry {
        print::line(&format!("{key} = {}", to_toml(value)))?;
    }
    Ok(())
}

fn to_toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(to_toml).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(object) => {
            let pairs: Vec<_> = object.iter().map(|(key, value)| format!("{key} = {value}")).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        // JSON's strings are TOML's too.
        string => string.to_string(),
    }
}
