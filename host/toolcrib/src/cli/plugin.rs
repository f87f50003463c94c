//! `plugin`, and those of its commands that are short: `list`, `inspect`, `remove` and `push`.

use std::path::{self, Path};
use std::time::SystemTime;

use serde_json::{Value, json};
use tokio::runtime::Builder;
use toolcrib_gateway::{SourceState, SourceStatus};
use toolcrib_registry::{Artifact, Reference};
use toolcrib_sandbox::Binary;

use super::arguments::{Format, PluginCommand, Sources};
use super::print::{self, text};
use super::shell::{Shell, while_compiling};
use super::stderr::Transfer;
use super::{Failure, Result, add, author, block_on, examine};
use crate::config::{ComponentRef, ConfigError};
use crate::facilities::Facilities;
use crate::plugins::{self, Installed};
use crate::setup::Setup;
use crate::sharing::{self, Installation, Request};

pub fn run(sources: &Sources, command: &PluginCommand) -> Result {
    let runtime = Builder::new_current_thread();
    match command {
        PluginCommand::New { name, lang } => author::new(name, *lang),
        PluginCommand::Build(arguments) => author::build(sources, arguments),
        PluginCommand::Test { file, settings, format } => {
            examine::run(sources.setup()?, file, settings.as_deref(), format)
        }
        PluginCommand::Add(arguments) => block_on(runtime, add::run(&sources.setup()?, arguments)),
        PluginCommand::Remove { name, .. } => remove(&sources.setup()?, name),
        PluginCommand::Push { file, reference, policy } => {
            block_on(runtime, push(&sources.setup()?, file, reference, policy.as_deref()))
        }
        PluginCommand::List(format) => Shell::run(sources.setup()?, async |shell| list(shell, format).await),
        PluginCommand::Inspect { plugin, format } => block_on(runtime, inspect(sources.setup()?, plugin, format)),
    }
}

async fn list(shell: &Shell, format: &Format) -> Result {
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

async fn inspect(setup: Setup, plugin: &str, format: &Format) -> Result {
    // What is pulled only to be looked at is not kept.
    let scratch = plugin.starts_with("oci://").then(crate::home::scratch_folder).transpose()?;
    let binary = locate(&setup, plugin, scratch.as_ref().map_or(&setup.home.state, |it| it.path())).await?;
    let sandbox = crate::subprocess::sandbox(&setup.home, None)?;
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
        ("component", if scratch.is_some() { plugin.into() } else { binary.to_string() }),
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
async fn locate(setup: &Setup, plugin: &str, pulled: &Path) -> Result<Binary> {
    if !plugin.contains([':', '/']) && !Path::new(plugin).is_file() {
        let installed = setup.plan(&setup.read_config()?).0.plugins.remove(plugin).map(|planned| planned.binary);
        if let Some(binary) = installed.or_else(|| plugins::built_in::named(plugin)) {
            return Ok(binary);
        }
    }
    let component: ComponentRef = plugin.parse().map_err(ConfigError::new)?;
    let binary = component.resolve(&std::env::current_dir()?, pulled)?;
    if let (ComponentRef::Oci(reference), Binary::File(file)) = (component, &binary) {
        sharing::supply(Facilities::new(&setup.read_config()?, &setup.home)?.web(), reference, file.clone())
            .await
            .map_err(|why| Failure::Failed(why.message))?;
    }
    Ok(binary)
}

fn remove(setup: &Setup, name: &str) -> Result {
    sharing::check_name(name).map_err(ConfigError::new)?;
    let config = setup.read_config()?;
    let folders =
        setup.plugin_folders.iter().chain(config.plugin_dirs.iter().map(|it| &it.0)).chain([&setup.home.plugins]);
    let found = folders
        .map(|folder| Installation::new(folder, name, setup.config_file()))
        .find(|it| it.component.exists() || it.settings.exists());
    let elsewhere = format!("it has an entry under `plugins` in {}; take that out", setup.config_file().display());
    let Some(installation) = found else {
        return Err(Failure::Failed(match config.plugins.contains_key(name) {
            true => format!("`{name}` is in no plugin folder: {elsewhere}"),
            false if plugins::built_in::named(name).is_some() => {
                format!("`{name}` is built in; set `plugins.{name}.disabled`")
            }
            false => format!("there is no plugin `{name}`; `toolcrib plugin list` has those that there are"),
        }));
    };
    let kept = installation.remove()?;
    config.plugins.get(name).inspect(|_| tracing::warn!("{elsewhere}"));
    print::line(&format!(
        "removed `{name}`{}",
        kept.map(|it| format!("; its settings are kept in {}", it.display())).unwrap_or_default()
    ))
}

/// What would not load, or could not be added, is not published.
async fn push(setup: &Setup, file: &Path, reference: &Reference, policy: Option<&Path>) -> Result {
    let (binary, failed) =
        (Binary::File(path::absolute(file)?), |why: toolcrib_core::ToolError| Failure::Failed(why.message));
    let (component, policy) = (binary.bytes().map_err(failed)?, policy.map(add::read_policy).transpose()?);
    let outline = while_compiling(&binary.to_string(), crate::subprocess::sandbox(&setup.home, None)?.inspect(&binary))
        .await
        .map_err(failed)?;
    let manifest = outline.manifest.clone().unwrap_or_default();
    Request::all(&manifest.requests, policy.as_deref(), &std::env::current_dir()?)?;

    let created = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let facts = [("created", created), ("version", manifest.version), ("description", manifest.description)];
    let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
    let annotations = facts.map(|(key, fact)| (format!("org.opencontainers.image.{key}"), fact)).collect();
    let (web, bar) = (Facilities::new(&setup.read_config()?, &setup.home)?.web(), Transfer::new());
    let artifact = Artifact { component, policy: policy.map(String::into_bytes) };
    let pushed = web.push(reference, artifact, annotations, &|done, total| bar.show(done, total)).await;
    drop(bar);
    print::line(&pushed.map_err(|why| Failure::Failed(format!("{reference} was not pushed: {why}")))?.to_string())
}
