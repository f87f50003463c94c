//! `upstream list`, `login`, `logout` and `trust`.

use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcrib_core::Result as Outcome;
use toolcrib_mcp::Client;

use super::arguments::{Format, UpstreamCommand};
use super::print::{self, text};
use super::shell::Shell;
use super::{Failure, Result, input};
use crate::config::{ConfigError, Target, variable};
use crate::upstreams::{self, Entry};

/// How long a list of all upstreams waits for one.
const LIST_WAIT: Duration = Duration::from_secs(10);

pub async fn run(shell: &Shell, command: &UpstreamCommand) -> Result {
    let failed = |error: toolcrib_core::ToolError| Failure::Failed(error.message);
    match command {
        UpstreamCommand::List { name, format } => list(shell, name.as_deref(), format).await,
        UpstreamCommand::Login { name, no_browser } => {
            let client = client(shell, name)?;
            let login = client.login().await.map_err(failed)?;
            tracing::info!(target: "address", "to sign in to `{name}`, visit {}", login.url());
            if !no_browser {
                open_browser(login.url());
            }
            login.finish().await.map_err(failed)?;
            print::line(&format!("Signed in to {name}."))
        }
        UpstreamCommand::Trust { name, yes } => trust(shell, name, *yes).await,
        UpstreamCommand::Logout { name } => {
            let had_tokens = client(shell, name)?.logout().await.map_err(failed)?;
            print::line(&if had_tokens {
                format!("Signed out of {name}.")
            } else {
                format!("There was no sign-in to {name}.")
            })
        }
    }
}

fn entry<'a>(shell: &'a Shell, name: &str) -> Result<&'a Entry> {
    let entries = &shell.host.upstreams.entries;
    let unknown = || match (ConfigError::new(format!("there is no upstream `{name}`")), entries.is_empty()) {
        (error, true) => error.hint("add it under `mcpServers`, or name a client's file with --servers"),
        (error, false) => error.suggest(name, &entries.keys().map(String::as_str).collect::<Vec<_>>()),
    };
    Ok(entries.get(name).ok_or_else(unknown)?)
}

/// Even of an entry that is disabled, whose tokens one may still want to erase.
fn client(shell: &Shell, name: &str) -> Result<Client> {
    let entry = entry(shell, name)?;
    Ok(shell.host.upstreams.client(name, entry.launch.as_ref().map_err(Clone::clone)?, entry))
}

/// It accepts exactly what it has shown, whatever the server says meanwhile.
async fn trust(shell: &Shell, name: &str, yes: bool) -> Result {
    if !entry(shell, name)?.settings.pin {
        let error = ConfigError::new(format!("upstream `{name}` is not pinned, so all its tools are offered"));
        return Err(error.hint("set `pin: true` in its entry").into());
    }
    let client = shell.host.upstreams.manager.get(name).map_or_else(|| client(shell, name), Ok)?;
    client.connect().await?;
    let (tools, pins) = (client.list_tools().await?, shell.host.upstreams.pins(name));
    let differences = pins.review(&tools).await?;
    if differences.is_empty() {
        return print::line(&format!(
            "The {} tools of {name} are pinned as they are, and none is withheld.",
            tools.len()
        ));
    }
    for difference in &differences {
        print::line(&format!("{}: {}", difference.kind, difference.name))?;
        difference.lines.iter().try_for_each(|line| print::line(&format!("  {line}")))?;
    }
    if !yes && !input::agrees("Accept these definitions?")? {
        return Err(Failure::Failed("they were not accepted, and stay withheld".into()));
    }
    pins.trust(&tools).await?;
    print::line(&format!("The {} tools of {name} are accepted.", tools.len()))
}

/// Why each tool that differs from its pin is not offered.
async fn unpinned(shell: &Shell, client: &Client) -> Outcome<Vec<String>> {
    let (name, tools) = (client.name(), client.list_tools().await?);
    let differences = shell.host.upstreams.pins(name).review(&tools).await?.into_iter().filter(|it| it.kind != "gone");
    Ok(differences
        .map(|it| format!("the {} tool `{}` is withheld until `toolcrib upstream trust {name}`", it.kind, it.name))
        .collect())
}

async fn list(shell: &Shell, only: Option<&str>, format: &Format) -> Result {
    only.map(|name| entry(shell, name)).transpose()?;
    let wanted = shell.host.upstreams.entries.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
    let wait = if only.is_some() { Duration::MAX } else { LIST_WAIT };
    let rows = join_all(wanted.map(|(name, entry)| examine(shell, name, entry, wait))).await;
    if format.json {
        return print::json(&json!({"upstreams": rows}));
    }
    if rows.is_empty() {
        return print::line(
            "There are no upstreams. Add them under `mcpServers`, or name a client's file with --servers.",
        );
    }
    let cells = rows.iter().map(|it| {
        let detail = it.get("error").unwrap_or(&it["server"]);
        [
            text(&it["name"]),
            text(&it["state"]),
            text(&it["transport"]),
            text(&it["revision"]),
            it["tools"].to_string(),
            text(detail),
        ]
    });
    print::table(["UPSTREAM", "STATE", "TRANSPORT", "REVISION", "TOOLS", "SERVER"], cells)?;
    for (row, key) in rows.iter().flat_map(|row| [Some((row, "withheld")), only.map(|_| (row, "stderr"))]).flatten() {
        row[key]
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|line| print::line(&format!("{}: {}", text(&row["name"]), text(line))))?;
    }
    Ok(())
}

async fn examine(shell: &Shell, name: &str, entry: &Entry, wait: Duration) -> Value {
    let (client, id) = (shell.host.upstreams.manager.get(name), upstreams::id(name));
    let connected: Option<Outcome<()>> = match &client {
        Some(client) => tokio::time::timeout(wait, client.connect()).await.ok(),
        None => None,
    };
    let (state, error) = match (&entry.launch, connected) {
        _ if entry.settings.disabled => ("disabled", None),
        (Err(fault), _) => ("skipped", Some(fault.to_string())),
        (_, Some(Ok(()))) => ("ready", None),
        (_, Some(Err(error))) => {
            ("failed", Some(error.message.strip_prefix(&format!("{id} ")).unwrap_or(&error.message).into()))
        }
        (_, None) => (
            "silent",
            Some(format!(
                "did not answer the handshake and list its tools within {wait:?}; `toolcrib upstream list {name}` waits longer"
            )),
        ),
    };
    if state == "ready" {
        shell.catalog().load(|source| source.id == id).await;
    }

    let mut status = client.as_ref().map(Client::status).unwrap_or_default();
    if let Some(client) = client.filter(|_| state == "ready" && entry.settings.pin) {
        status.withheld.extend(unpinned(shell, &client).await.unwrap_or_else(|error| vec![error.message]));
    }
    let (transport, target) = match entry.launch.as_ref().map(|launch| &launch.target) {
        Ok(Target::Program(program)) => (Some("stdio"), Some(program.command.clone())),
        Ok(Target::Remote(remote)) => (status.transport, Some(remote.origin())),
        Err(_) => (None, None),
    };
    let mut row = json!({
        "name": name,
        "namespace": entry.namespace,
        "state": state,
        "transport": transport,
        "target": target,
        "revision": status.revision,
        "server": status.server,
        "tools": shell.catalog().sources().iter().find(|source| source.id == id).map_or(0, |source| source.tools),
        "withheld": status.withheld,
        "stderr": status.stderr,
        "file": entry.file.to_string_lossy(),
    });
    error.into_iter().for_each(|error| row["error"] = error.into());
    row
}

/// The URL is one argument, and no shell sees it. If nothing opens, it has been printed.
fn open_browser(url: &str) {
    let usual: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    let chosen = variable("BROWSER")
        .and_then(|line| if std::path::Path::new(&line).is_file() { Some(vec![line]) } else { shlex::split(&line) });
    let mut words =
        chosen.filter(|words| !words.is_empty()).unwrap_or_else(|| usual.iter().map(ToString::to_string).collect());
    words.retain(|word| word != "%s");
    let Some((program, arguments)) = words.split_first() else { return };
    let _ = Command::new(program)
        .args(arguments)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
