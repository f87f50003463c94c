//! `upstream list`, which connects to each upstream and says how it is.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcrib_mcp::Client;

use super::lookup::find_entry;
use crate::cli::arguments::OutputFormat;
use crate::cli::failure::Result;
use crate::cli::local_gateway::LocalGateway;
use crate::cli::print::{self, items_of, string_of};
use crate::config::{ServerAllow, Target};
use crate::upstreams::{UpstreamEntry, Upstreams, describe_level, source_id};

/// How long a list of all upstreams waits for one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What came of trying to connect to an upstream. Each string says what went wrong.
enum Connection {
    Ready,
    Disabled,
    Misconfigured(String),
    Failed(String),
    TimedOut(String),
}

impl Connection {
    fn state(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Disabled => "disabled",
            Self::Misconfigured(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::TimedOut(_) => "silent",
        }
    }

    fn error(&self) -> Option<&str> {
        match self {
            Self::Ready | Self::Disabled => None,
            Self::Misconfigured(error) | Self::Failed(error) | Self::TimedOut(error) => Some(error),
        }
    }
}

/// Lists all upstreams, or `only` one. That one is waited for as long as it takes, and its stderr is shown.
pub async fn run(gateway: &LocalGateway, only: Option<&str>, format: OutputFormat) -> Result {
    let upstreams = &gateway.host.upstreams;
    let reports = match only {
        Some(name) => vec![report_on(gateway, name, find_entry(upstreams, name)?, Duration::MAX).await],
        None => {
            let entries = upstreams.entries.iter();
            join_all(entries.map(|(name, entry)| report_on(gateway, name, entry, CONNECT_TIMEOUT))).await
        }
    };
    if format.json {
        return print::json(&json!({"upstreams": reports}));
    }
    if reports.is_empty() {
        return print::line(
            "There are no upstreams. Add them under `mcpServers`, or name a client's file with --servers.",
        );
    }
    print::table(
        ["UPSTREAM", "STATE", "TRANSPORT", "REVISION", "TOOLS", "SANDBOX", "SERVER"],
        reports.iter().map(table_row),
    )?;
    for report in &reports {
        print_lines_under(report, "withheld")?;
        print_refusals(report)?;
        if only.is_some() {
            print_lines_under(report, "stderr")?;
        }
    }
    Ok(())
}

fn table_row(report: &Value) -> [String; 7] {
    let error_or_server = report.get("error").unwrap_or(&report["server"]);
    [
        string_of(&report["name"]),
        string_of(&report["state"]),
        string_of(&report["transport"]),
        string_of(&report["revision"]),
        report["tools"].to_string(),
        string_of(&report["sandbox"]),
        string_of(error_or_server),
    ]
}

fn print_lines_under(report: &Value, key: &str) -> Result {
    let name = string_of(&report["name"]);
    for line in items_of(&report[key]) {
        print::line(&format!("{name}: {}", string_of(line)))?;
    }
    Ok(())
}

fn print_refusals(report: &Value) -> Result {
    let name = string_of(&report["name"]);
    for refusal in items_of(&report["refused"]) {
        print::line(&format!(
            "{name}: was refused {}; {}",
            string_of(&refusal["what"]),
            string_of(&refusal["remedy"])
        ))?;
    }
    Ok(())
}

fn describe_refusals(upstreams: &Upstreams, name: &str, entry: &UpstreamEntry) -> Vec<Value> {
    let mut refusals = Vec::new();
    for refusal in upstreams.recent_refusals(name, entry) {
        let time = humantime::format_rfc3339_seconds(refusal.time).to_string();
        refusals.push(json!({"what": refusal.what, "remedy": refusal.remedy, "time": time}));
    }
    refusals
}

/// Connects to one upstream, and describes it as `--json` shows it.
async fn report_on(gateway: &LocalGateway, name: &str, entry: &UpstreamEntry, timeout: Duration) -> Value {
    let upstreams = &gateway.host.upstreams;
    let id = source_id(name);
    let client = upstreams.manager.get(name);
    let connection = connect(name, entry, client.as_ref(), timeout).await;
    let is_ready = matches!(connection, Connection::Ready);
    if is_ready {
        gateway.catalog().load(|source| source.id == id).await;
    }

    let mut status = client.as_ref().map(Client::status).unwrap_or_default();
    if is_ready
        && entry.settings.pin
        && let Some(client) = &client
    {
        match withheld_by_pins(upstreams, client).await {
            Ok(reasons) => status.withheld.extend(reasons),
            Err(error) => status.withheld.push(error.message),
        }
    }
    let (transport, target) = match entry.launch.as_ref().map(|launch| &launch.target) {
        Ok(Target::Program(program)) => (Some("stdio"), Some(program.command.clone())),
        Ok(Target::Remote(remote)) => (status.transport, Some(remote.origin())),
        Err(_) => (None, None),
    };
    let tool_count = gateway.catalog().sources().iter().find(|source| source.id == id).map_or(0, |source| source.tools);
    let mut report = json!({
        "name": name,
        "namespace": entry.namespace,
        "state": connection.state(),
        "transport": transport,
        "target": target,
        "revision": status.revision,
        "server": status.server,
        "tools": tool_count,
        "sandbox": entry.sandbox().map(describe_level),
        "grants": entry.settings.allow.as_ref().map(ServerAllow::describe).unwrap_or_default(),
        "refused": describe_refusals(upstreams, name, entry),
        "withheld": status.withheld,
        "stderr": status.stderr,
        "file": entry.file.to_string_lossy(),
    });
    if let Some(error) = connection.error() {
        report["error"] = error.into();
    }
    report
}

async fn connect(name: &str, entry: &UpstreamEntry, client: Option<&Client>, timeout: Duration) -> Connection {
    if entry.settings.disabled {
        return Connection::Disabled;
    }
    if let Err(error) = &entry.launch {
        return Connection::Misconfigured(error.to_string());
    }
    let outcome = match client {
        Some(client) => tokio::time::timeout(timeout, client.connect()).await.ok(),
        None => None,
    };
    match outcome {
        Some(Ok(())) => Connection::Ready,
        Some(Err(error)) => {
            // The row names the upstream already.
            let prefix = format!("{} ", source_id(name));
            Connection::Failed(error.message.strip_prefix(&prefix).unwrap_or(&error.message).into())
        }
        None => Connection::TimedOut(format!(
            "did not answer the handshake and list its tools within {timeout:?}; \
             `toolcrib upstream list {name}` waits longer"
        )),
    }
}

/// Why each tool that differs from its pin is not offered.
async fn withheld_by_pins(upstreams: &Upstreams, client: &Client) -> toolcrib_core::Result<Vec<String>> {
    let name = client.name();
    let tools = client.list_tools().await?;
    let differences = upstreams.pins(name).review(&tools).await?;
    let mut reasons = Vec::new();
    for difference in differences {
        if difference.kind != toolcrib_gateway::DifferenceKind::Gone {
            reasons.push(format!(
                "the {} tool `{}` is withheld until `toolcrib upstream trust {name}`",
                difference.kind, difference.name
            ));
        }
    }
    Ok(reasons)
}
