//! `doctor`. It tries each thing for real, except that it starts no upstream and pulls no image.

use std::path::Path;
use std::{fs, io};

use serde_json::json;
use toolcrib_confine::Level;
use toolcrib_core::{BackendKind, Observer};
use toolcrib_gateway::SourceState;
use toolcrib_telemetry::{Audit, AuditTarget};

use super::arguments::OutputFormat;
use super::checks::{self, Check};
use super::failure::Result;
use super::local_gateway::LocalGateway;
use crate::config::ScriptBackend;
use crate::host::Host;
use crate::plugins::built_in;
use crate::scripts::Scripts;
use crate::skills;
use crate::upstreams::{UpstreamEntry, check_support, describe_level};

pub async fn run(gateway: &LocalGateway, format: OutputFormat) -> Result {
    let host = &gateway.host;
    let config_file = host.setup.config_file();
    let mut results = vec![
        check_config(config_file),
        check_folder("cache", &host.setup.home.cache, "a new plugin will compile at every start"),
        check_folder("state", &host.setup.home.state, "storage, sign-ins and approvals will not work"),
    ];
    results.extend(check_store(host).await);
    if let Some(AuditTarget::File(file)) = host.config.audit_target(config_file)? {
        results.push(check_audit_log(&file));
    }
    results.extend(check_sources(gateway).await);
    let (_, skill_folders) = skills::policy(&host.config)?;
    for warning in skill_folders.warnings {
        results.push(Check::warning("skills", warning));
    }
    results.push(check_confirmation(host));
    results.extend(check_engines(gateway).await?);
    results.extend(check_docker(&host.scripts).await);
    if let Some(warning) = host.scripts.dev_profile_warning() {
        results.push(Check::warning("profile", warning));
    }
    checks::report(&results, format)
}

/// A config that is not valid has stopped the command before it gets here.
fn check_config(file: &Path) -> Check {
    let summary = if file.exists() { "is valid" } else { "does not exist, so the defaults apply" };
    Check::ok("config", format!("{} {summary}", file.display()))
}

fn check_folder(name: &str, folder: &Path, consequence: &str) -> Check {
    match try_writing_in(folder) {
        Ok(()) => Check::ok(name, format!("{} can be written", folder.display())),
        Err(cause) => {
            let fix = "make room or change its permissions, or set TOOLCRIB_HOME";
            Check::failed(name, format!("{} cannot be written ({cause}), so {consequence}; {fix}", folder.display()))
        }
    }
}

/// Writes and removes a file in `folder`, or in the nearest folder above it that exists.
fn try_writing_in(folder: &Path) -> io::Result<()> {
    let nearest = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    let probe = nearest.join(format!(".toolcrib-doctor-{}", std::process::id()));
    fs::write(&probe, "x")?;
    fs::remove_file(&probe)
}

/// Valkey always gets a line. `state.db` gets one only if it is there and cannot be used.
async fn check_store(host: &Host) -> Option<Check> {
    match host.services.approvals.has_open().await {
        Err(error) => Some(Check::failed("store", error)),
        Ok(_) if host.config.state_url().is_some() => Some(Check::ok("store", "Valkey answers")),
        Ok(_) => None,
    }
}

fn check_audit_log(file: &Path) -> Check {
    let includes_args = false;
    match Audit::new(AuditTarget::File(file.into()), includes_args).check() {
        Ok(()) => Check::ok("audit", format!("{} can be written", file.display())),
        Err(_) => {
            let fix = "make its folder, or change its permissions";
            Check::failed("audit", format!("{} cannot be written, so no tool will run; {fix}", file.display()))
        }
    }
}

async fn check_sources(gateway: &LocalGateway) -> Vec<Check> {
    gateway.load_all_but_upstreams().await;
    let mut results = Vec::new();
    for source in gateway.catalog().sources() {
        if source.id.kind != BackendKind::Provider {
            continue;
        }
        let name = source.id.to_string();
        results.push(match &source.state {
            SourceState::Failed(reason) => Check::failed(&name, reason),
            _ => Check::ok(&name, format!("tools: {}", source.tools)),
        });
    }

    let (plan, upstream_plan) = gateway.host.setup.plan(&gateway.host.config);
    for (name, plugin) in &plan.plugins {
        // A plugin with no namespace is not in the catalogue, so its error has not been reported yet.
        if plugin.namespace.is_none()
            && !plugin.settings.disabled
            && let Some(fault) = &plugin.fault
        {
            results.push(Check::failed(&format!("plugin `{name}`"), fault.error()));
        }
    }
    for (name, entry) in &upstream_plan.upstreams {
        if !entry.settings.disabled {
            results.push(check_upstream(name, entry));
        }
    }
    results
}

fn check_upstream(name: &str, entry: &UpstreamEntry) -> Check {
    let name = format!("upstream `{name}`");
    let launch = match &entry.launch {
        Ok(launch) => launch,
        Err(error) => return Check::failed(&name, error),
    };
    if let Some(program) = launch.missing_program() {
        return Check::failed(&name, format!("there is no program {program}; install it, or give its path"));
    }
    let Some(sandbox) = &launch.sandbox else {
        return Check::ok(&name, "is set up; `toolcrib upstream list` connects to it");
    };
    let Some(level) = sandbox.level() else {
        return Check::warning(&name, "has `sandbox: off`, so it can read toolcrib's config and secrets");
    };
    match (check_support(level), level) {
        (Ok(()), _) => Check::ok(
            &name,
            format!("is set up, and {}; `toolcrib upstream list` connects to it", describe_level(sandbox)),
        ),
        (Err(reason), Level::Guarded) => {
            Check::warning(&name, format!("cannot be guarded, so it can read toolcrib's config and secrets: {reason}"))
        }
        (Err(reason), Level::Confined) => {
            Check::failed(&name, format!("cannot be confined, so it does not start: {reason}"))
        }
    }
}

fn check_confirmation(host: &Host) -> Check {
    let caveat = "it cannot bind an agent or an unconfined upstream that has a shell or free file access as this user; \
                  run toolcrib as a user of its own";
    if host.gateway.has_rules() {
        Check::warning("confirmation", format!("there are rules; {caveat}"))
    } else {
        Check::ok("confirmation", format!("there are no rules; with some, {caveat}"))
    }
}

/// Runs a script in each of our own languages that does not depend on Docker. That compiles the engines too.
async fn check_engines(gateway: &LocalGateway) -> Result<Vec<Check>> {
    let scripts = &gateway.host.scripts;
    if scripts.settings.placement == ScriptBackend::Docker {
        return Ok(Vec::new());
    }
    let plugin_languages: Vec<_> =
        gateway.host.plugins.executors().iter().flat_map(|executor| executor.languages()).collect();
    let mut results = Vec::new();
    for language in ["javascript", "typescript", "python"] {
        let has_engine = plugin_languages.iter().any(|offered| offered.as_str() == language);
        if has_engine || scripts.is_unsandboxed() {
            results.push(check_script_runs(gateway, language).await?);
        } else {
            results.push(Check::warning(language, explain_missing_engine()));
        }
    }
    Ok(results)
}

fn explain_missing_engine() -> &'static str {
    match built_in::named("quickjs") {
        Some(_) => "its engine is switched off under `plugins`",
        None => "this toolcrib was built without its engines; build it with the default features",
    }
}

async fn check_script_runs(gateway: &LocalGateway, language: &str) -> Result<Check> {
    let reply = gateway.call("execute_code", json!({"language": language, "code": "6 * 7"})).await?;
    if let Some(error) = reply.error {
        return Ok(Check::failed(language, error));
    }
    if reply.structured.get("value").is_some_and(|value| value == 42) {
        Ok(Check::ok(language, "runs"))
    } else {
        Ok(Check::warning(language, "runs, and does not make 42 of `6 * 7`"))
    }
}

/// Docker gets no line if no script would ever run in it.
async fn check_docker(scripts: &Scripts) -> Option<Check> {
    let placement = &scripts.settings.placement;
    if *placement == ScriptBackend::Wasm || scripts.is_unsandboxed() {
        return None;
    }
    let engine = match scripts.docker.diagnose().await {
        Ok(engine) => engine,
        Err(error) if *placement == ScriptBackend::Docker => return Some(Check::failed("docker", error)),
        Err(error) => {
            return Some(Check::warning("docker", format!("only shells and added languages need it: {error}")));
        }
    };
    if !engine.unenforced.is_empty() {
        let limits = engine.unenforced.join(", ");
        let detail = format!("the engine cannot limit {limits}; turn on those cgroup controllers");
        return Some(Check::warning("docker", detail));
    }
    let mut detail = format!("engine {}", engine.version);
    if !engine.missing_images.is_empty() {
        detail += &format!("; pulled at their first use: {}", engine.missing_images.join(", "));
    }
    Some(Check::ok("docker", detail))
}
