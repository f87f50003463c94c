//! `plugin list`.

use serde_json::{Value, json};
use toolcrib_gateway::{SourceState, SourceStatus};

use crate::cli::arguments::OutputFormat;
use crate::cli::failure::Result;
use crate::cli::local_gateway::LocalGateway;
use crate::cli::print::{self, string_of};
use crate::plugins::{self, Installed};

enum PluginState {
    Ready,
    /// The plugin is an engine, which is not loaded before a script needs it.
    OnDemand,
    Disabled,
    Failed(String),
}

impl PluginState {
    /// `source` is the plugin's entry in the catalogue, if it has one.
    fn of(installed: &Installed, source: Option<&SourceStatus>) -> Self {
        let planned = &installed.planned;
        if planned.settings.disabled {
            return Self::Disabled;
        }
        if let Some(source) = source
            && let SourceState::Failed(reason) = &source.state
        {
            return Self::Failed(reason.to_string());
        }
        if let Some(fault) = &planned.fault {
            return Self::Failed(fault.error().to_string());
        }
        if planned.is_engine() { Self::OnDemand } else { Self::Ready }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::OnDemand => "on demand",
            Self::Disabled => "disabled",
            Self::Failed(_) => "failed",
        }
    }
}

pub async fn run(gateway: &LocalGateway, format: OutputFormat) -> Result {
    gateway.load(is_plugin).await;
    let sources = gateway.catalog().sources();
    let mut reports = Vec::new();
    for (name, installed) in gateway.host.plugins.installed() {
        let source = sources.iter().find(|source| source.id == plugins::id(name));
        reports.push(report_on(name, installed, source));
    }
    if format.json {
        return print::json(&json!({"plugins": reports}));
    }
    print::table(["PLUGIN", "VERSION", "STATE", "TOOLS", "COMPONENT"], reports.iter().map(table_row))
}

fn is_plugin(source: &SourceStatus) -> bool {
    source.id == plugins::id(&source.id.name)
}

/// Describes one plugin as `--json` shows it.
fn report_on(name: &str, installed: &Installed, source: Option<&SourceStatus>) -> Value {
    let planned = &installed.planned;
    let outline = installed.plugin.as_ref().and_then(|plugin| plugin.outline()).unwrap_or_default();
    let version = outline.manifest.as_ref().map(|manifest| &manifest.version);
    let state = PluginState::of(installed, source);
    let mut report = json!({
        "name": name,
        "namespace": planned.namespace,
        "version": version,
        "component": planned.binary.to_string(),
        "roles": outline.roles,
        "grants": planned.settings.describe_grants(),
        "state": state.name(),
        "tools": source.map_or(0, |source| source.tools),
    });
    if let PluginState::Failed(error) = state {
        report["error"] = error.into();
    }
    report
}

fn table_row(report: &Value) -> [String; 5] {
    let error_or_component = report.get("error").unwrap_or(&report["component"]);
    [
        string_of(&report["name"]),
        string_of(&report["version"]),
        string_of(&report["state"]),
        report["tools"].to_string(),
        string_of(error_or_component),
    ]
}
