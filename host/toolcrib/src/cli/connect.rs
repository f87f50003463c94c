//! `connect`.

use serde_json::{Value, json};

use super::arguments::Connect;
use super::{Result, print};
use crate::config::{ConfigError, variable};
use crate::setup::Setup;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ClientApp {
    #[value(alias = "claude")]
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

impl ClientApp {
    fn file(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config)",
            Self::ClaudeCode => ".mcp.json in the project, or to ~/.claude.json for all projects",
            Self::Cursor => ".cursor/mcp.json in the project, or to ~/.cursor/mcp.json for all projects",
            Self::Vscode => ".vscode/mcp.json in the project",
            Self::Codex => "~/.codex/config.toml",
            Self::Gemini => ".gemini/settings.json in the project, or to ~/.gemini/settings.json for all projects",
        }
    }
}

/// Only the entry goes to stdout. Nothing is written to the client's file.
pub fn run(setup: &Setup, Connect { client, url }: &Connect) -> Result {
    let mut entry = match (url, client) {
        (None, _) => started(setup)?,
        (Some(_), ClientApp::ClaudeDesktop) => {
            let error = ConfigError::new("Claude Desktop's file has only servers that it starts itself");
            return Err(error.hint("leave out --url, or add the URL under Settings, Connectors").into());
        }
        (Some(url), ClientApp::Gemini) => json!({"httpUrl": url}),
        (Some(url), _) => json!({"url": url}),
    };
    if let (ClientApp::ClaudeCode | ClientApp::Vscode, Some(fields)) = (client, entry.as_object_mut()) {
        fields.shift_insert(0, "type".into(), if url.is_some() { "http" } else { "stdio" }.into());
    }
    tracing::info!(target: "address", "add this to {}", client.file());
    match client {
        ClientApp::Codex => {
            print::line("[mcp_servers.toolcrib]")?;
            entry
                .as_object()
                .into_iter()
                .flatten()
                .try_for_each(|(key, value)| print::line(&format!("{key} = {}", toml(value))))
        }
        ClientApp::Vscode => print::json(&json!({"servers": {"toolcrib": entry}})),
        _ => print::json(&json!({"mcpServers": {"toolcrib": entry}})),
    }
}

/// With whole paths, since a client has a `PATH` and a working directory of its own.
fn started(setup: &Setup) -> Result<Value> {
    let mut args = vec!["serve".into()];
    for (flag, paths) in [
        ("--config", setup.config_file.as_slice()),
        ("--plugins", &setup.plugin_folders),
        ("--servers", &setup.client_files),
    ] {
        args.extend(paths.iter().flat_map(|path| [flag.into(), path.to_string_lossy()]));
    }
    let mut entry = json!({"command": std::env::current_exe()?.to_string_lossy(), "args": args});
    if let Some(home) = variable("TOOLCRIB_HOME").filter(|home| !home.is_empty()) {
        entry["env"] = json!({"TOOLCRIB_HOME": std::path::absolute(home)?.to_string_lossy()});
    }
    Ok(entry)
}

/// JSON's strings are TOML's too.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            format!("{{ {} }}", fields.iter().map(|(key, it)| format!("{key} = {it}")).collect::<Vec<_>>().join(", "))
        }
        text => text.to_string(),
    }
}
