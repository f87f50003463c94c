//! `doctor`. It tries each thing for real, except that it starts no upstream and pulls no image.

use std::fs;
use std::path::Path;

use serde_json::json;
use toolcrib_core::{BackendKind, Observer};
use toolcrib_gateway::SourceState;
use toolcrib_telemetry::{Audit, AuditTarget};

use super::Result;
use super::arguments::Format;
use super::shell::Shell;
use super::verdict::{self, Check, Status, check};
use crate::config::Placement;
use crate::plugins::built_in;

pub async fn run(shell: &Shell, format: &Format) -> Result {
    let (setup, file) = (&shell.host.setup, shell.host.setup.config_file());
    let verdict = if file.exists() { "is valid" } else { "does not exist, so the defaults apply" };
    let mut checks = vec![
        check("config", Status::Ok, format!("{} {verdict}", file.display())),
        folder("cache", &setup.home.cache, "a new plugin will compile at every start"),
        folder("state", &setup.home.state, "storage, sign-ins and approvals will not work"),
    ];
    checks.extend(store(shell).await);
    if let Some(AuditTarget::File(log)) = shell.host.config.audit_target(file)? {
        checks.push(audit(&log));
    }
    checks.extend(sources(shell).await);
    checks.extend(
        crate::skills::policy(&shell.host.config)?
            .1
            .warnings
            .into_iter()
            .map(|it| check("skills", Status::Warning, it)),
    );
    checks.push(confirmation(shell));
    checks.extend(engines(shell).await?);
    checks.extend(docker(shell).await);
    checks.extend(shell.host.scripts.warning().map(|warning| check("profile", Status::Warning, warning)));
    verdict::report(&checks, format)
}

fn folder(name: &str, path: &Path, consequence: &str) -> Check {
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    let probe = nearest.join(format!(".toolcrib-doctor-{}", std::process::id()));
    match fs::write(&probe, "x").and_then(|()| fs::remove_file(&probe)) {
        Ok(()) => check(name, Status::Ok, format!("{} can be written", path.display())),
        Err(cause) => {
            let fix = "make room or change its permissions, or set TOOLCRIB_HOME";
            check(
                name,
                Status::Failed,
                format!("{} cannot be written ({cause}), so {consequence}; {fix}", path.display()),
            )
        }
    }
}

/// It has something to say of `state.db` only if that is there and cannot be used.
async fn store(shell: &Shell) -> Option<Check> {
    match shell.host.facilities.approvals.has_any().await {
        Ok(_) => shell.host.config.state_url().map(|_| check("store", Status::Ok, "Valkey answers")),
        Err(error) => Some(check("store", Status::Failed, error)),
    }
}

fn audit(log: &Path) -> Check {
    match Audit::new(AuditTarget::File(log.into()), false).check() {
        Ok(()) => check("audit", Status::Ok, format!("{} can be written", log.display())),
        Err(_) => {
            let fix = "make its folder, or change its permissions";
            check("audit", Status::Failed, format!("{} cannot be written, so no tool will run; {fix}", log.display()))
        }
    }
}

async fn sources(shell: &Shell) -> Vec<Check> {
    shell.load(|source| source.id.kind != BackendKind::Mcp).await;
    let (sources, mut checks) = (shell.catalog().sources(), Vec::new());
    for source in sources.iter().filter(|source| source.id.kind == BackendKind::Provider) {
        checks.push(match &source.state {
            SourceState::Failed(why) => check(source.id.to_string(), Status::Failed, why),
            _ => check(source.id.to_string(), Status::Ok, format!("tools: {}", source.tools)),
        });
    }
    let (plan, roster) = shell.host.setup.plan(&shell.host.config);
    for (name, plugin) in plan.plugins.iter().filter(|(_, it)| it.namespace.is_none() && !it.settings.disabled) {
        checks.extend(plugin.fault.iter().map(|it| check(format!("plugin `{name}`"), Status::Failed, it.error())));
    }
    for (name, entry) in roster.upstreams.iter().filter(|(_, entry)| !entry.settings.disabled) {
        let name = format!("upstream `{name}`");
        checks.push(match entry.launch.as_ref().map(|launch| launch.missing_program()) {
            Err(fault) => check(name, Status::Failed, fault),
            Ok(Some(program)) => {
                check(name, Status::Failed, format!("there is no program {program}; install it, or give its path"))
            }
            Ok(None) => check(name, Status::Ok, "is set up; `toolcrib upstream list` connects to it"),
        });
    }
    checks
}

fn confirmation(shell: &Shell) -> Check {
    let caveat = "it cannot bind an agent or upstream that has a shell or free file access as this user, who can approve \
                  anything; run toolcrib as a user of its own";
    match shell.host.gateway.has_rules() {
        true => check("confirmation", Status::Warning, format!("there are rules; {caveat}")),
        false => check("confirmation", Status::Ok, format!("there are no rules; with some, {caveat}")),
    }
}

/// Runs a script in each of our own languages that does not depend on Docker. That compiles the engines too.
async fn engines(shell: &Shell) -> Result<Vec<Check>> {
    let scripts = &shell.host.scripts;
    if scripts.settings.placement == Placement::Docker {
        return Ok(Vec::new());
    }
    let in_plugins: Vec<_> = shell.host.plugins.executors().iter().flat_map(|it| it.languages()).collect();
    let mut checks = Vec::new();
    for name in ["javascript", "typescript", "python"] {
        if !scripts.is_unconfined() && in_plugins.iter().all(|it| it.as_str() != name) {
            let why = match built_in::named("quickjs") {
                Some(_) => "its engine is switched off under `plugins`",
                None => "this toolcrib was built without its engines; build it with the default features",
            };
            checks.push(check(name, Status::Warning, why));
            continue;
        }
        let reply = shell.call("execute_code", json!({"language": name, "code": "6 * 7"})).await?;
        checks.push(match (reply.error, reply.structured.get("value")) {
            (None, Some(value)) if value == 42 => check(name, Status::Ok, "runs"),
            (None, _) => check(name, Status::Warning, "runs, and does not make 42 of `6 * 7`"),
            (Some(error), _) => check(name, Status::Failed, error),
        });
    }
    Ok(checks)
}

async fn docker(shell: &Shell) -> Option<Check> {
    let scripts = &shell.host.scripts;
    let is_needed = match scripts.settings.placement {
        Placement::Auto if !scripts.is_unconfined() => false,
        Placement::Docker => true,
        _ => return None,
    };
    Some(match scripts.docker.diagnose().await {
        Err(error) if is_needed => check("docker", Status::Failed, error),
        Err(error) => check("docker", Status::Warning, format!("only shells and added languages need it: {error}")),
        Ok(engine) if !engine.unenforced.is_empty() => {
            let detail =
                format!("the engine cannot limit {}; turn on those cgroup controllers", engine.unenforced.join(", "));
            check("docker", Status::Warning, detail)
        }
        Ok(engine) if engine.missing_images.is_empty() => {
            check("docker", Status::Ok, format!("engine {}", engine.version))
        }
        Ok(engine) => {
            let images = engine.missing_images.join(", ");
            check("docker", Status::Ok, format!("engine {}; pulled at their first use: {images}", engine.version))
        }
    })
}
