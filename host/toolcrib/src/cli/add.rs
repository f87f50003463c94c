//! `plugin add`. Nothing is written until the component has loaded and the operator has answered.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use toolcrib_core::{Digest, ToolError};
use toolcrib_registry::Artifact;
use toolcrib_sandbox::{Binary, Outline};

use super::arguments::Add;
use super::shell::while_compiling;
use super::stderr::Transfer;
use super::{Failure, Result, input, print};
use crate::config::{ConfigError, PluginSettings, read_text};
use crate::facilities::Facilities;
use crate::plugins::Plan;
use crate::setup::Setup;
use crate::sharing::{self, Installation, Lock, Request, Source};

pub async fn run(setup: &Setup, arguments: &Add) -> Result {
    let (source, config) = (Source::read(&arguments.source)?, setup.read_config()?);
    let name = arguments.name.clone().unwrap_or_else(|| source.name());
    sharing::check_name(&name).map_err(|why| ConfigError::new(why).hint("choose one with --name"))?;
    let unusable = |why: &dyn std::fmt::Display| Failure::Failed(format!("{source} was not added: {why}"));

    let (plan, _) = setup.plan(&config);
    let installation = Installation::new(setup.plugin_folder(), &name, setup.config_file());
    if let Some(file) = installation.obstacle() {
        return Err(ConfigError::new(format!("{} is in the way", file.display()))
            .hint("choose another name with --name")
            .into());
    }
    let policy = arguments.policy.as_deref().map(read_policy).transpose()?;

    let (web, bar) = (Facilities::new(&config, &setup.home)?.web(), Transfer::new());
    let artifact = source.fetch(&web, &|done, total| bar.show(done, total)).await.map_err(|why| unusable(&why))?;
    drop(bar);
    let digest = Digest::of(&artifact.component);
    if let Some(expected) = arguments.digest.as_ref().filter(|it| **it != digest) {
        return Err(unusable(&format!("its digest is {digest}, and not {expected}")));
    }
    let outline = outline_of(setup, &name, &artifact.component).await.map_err(|why| unusable(&why))?;
    let asked = requests(&outline, &artifact, policy, arguments.no_grants).map_err(|why| unusable(&why))?;

    let (is_upgrade, old) = (installation.component.exists(), Lock::of(&installation.component).ok().flatten());
    // A file of ours would hide those in other folders, and with them any limit or rule.
    let in_force = plan.plugins.get(&name).and_then(|it| it.settings_file.as_ref());
    let own_settings = in_force.filter(|file| **file != installation.settings || installation.has_own_settings());
    let version = outline.manifest.as_ref().map_or("", |it| &it.version);
    print::line(&format!("{} from {source}", format!("{name} {version}").trim_end()))?;
    print::line(&format!("digest: {digest}"))?;
    let before = if is_upgrade { old_outline(setup, &installation.component).await } else { Outline::default() };
    show_tools(&before, &outline, is_upgrade)?;
    show_access(old.as_ref().map_or(&[], |it| &it.asked), &asked, is_upgrade)?;

    let held = plan.plugins.get(&name).map(|it| it.settings.describe_grants()).filter(|it| !it.is_empty());
    held.iter().try_for_each(|held| print::line(&format!("is granted now: {held}")))?;
    let is_same = old.as_ref().is_some_and(|it| it.digest == digest && it.asked == asked);
    if (is_upgrade && !is_same || !is_upgrade && held.is_some())
        && !arguments.yes
        && !input::agrees("Put it in place?")?
    {
        return Err(Failure::Failed("nothing was changed".into()));
    }
    let granted = match own_settings {
        None => agree(&asked, &installation.granted(), &plan, arguments)?,
        Some(_) => Vec::new(),
    };
    let lock = Lock::new(source.to_string(), digest, asked, granted);
    installation.put(&artifact.component, &lock, own_settings.is_none()).map_err(|why| unusable(&why))?;
    let used = setup.plan(&config).0.plugins.remove(&name).map(|it| it.binary);
    if let Some(other) = used.filter(|it| *it != Binary::File(installation.component.clone())) {
        tracing::warn!("it is not used, since the settings of `{name}` lead to {other}");
    }
    conclude(&installation, &lock, own_settings.map(AsRef::as_ref))
}

async fn outline_of(setup: &Setup, name: &str, component: &[u8]) -> toolcrib_core::Result<Outline> {
    let scratch = crate::home::scratch_folder().map_err(ToolError::internal)?;
    let file = scratch.path().join(format!("{name}.wasm"));
    std::fs::write(&file, component).map_err(|cause| ToolError::failed(format!("{}: {cause}", file.display())))?;
    let binary = Binary::File(file);
    // First, since a sandbox makes its cache.
    let outline =
        async { binary.bytes().and_then(|_| crate::subprocess::sandbox(&setup.home, None))?.inspect(&binary).await };
    let outline = while_compiling(name, outline).await;
    outline
        .map(|it| Outline::clone(&it))
        .map_err(|why| ToolError::failed(why.message.replace(&binary.to_string(), "it")))
}

async fn old_outline(setup: &Setup, file: &Path) -> Outline {
    let outline = async { crate::subprocess::sandbox(&setup.home, None)?.inspect(&Binary::File(file.into())).await };
    while_compiling("the old version", outline).await.map(|it| Outline::clone(&it)).unwrap_or_default()
}

pub fn read_policy(file: &Path) -> std::result::Result<String, ConfigError> {
    read_text(file).map_err(|why| ConfigError::new(format!("the policy {} cannot be read: {why}", file.display())))
}

fn requests(
    outline: &Outline,
    artifact: &Artifact,
    policy: Option<String>,
    no_grants: bool,
) -> std::result::Result<Vec<Request>, ConfigError> {
    let policy = policy.or_else(|| artifact.policy.as_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
    let here =
        std::env::current_dir().map_err(|why| ConfigError::new(format!("there is no working directory: {why}")))?;
    let manifest = outline.manifest.clone().unwrap_or_default();
    match Request::all(&manifest.requests, policy.as_deref(), &here) {
        Err(why) if no_grants => {
            tracing::warn!("{why}");
            Ok(Vec::new())
        }
        asked => {
            asked.map_err(|why| ConfigError::new(why.to_string()).hint("with --no-grants it is added with no access"))
        }
    }
}

fn show_tools(before: &Outline, after: &Outline, is_upgrade: bool) -> Result {
    let by_name = |outline: &Outline| -> BTreeMap<String, Value> {
        outline.tools.iter().map(|it| (print::text(&it["name"]), it.clone())).collect()
    };
    let roles = |outline: &Outline| outline.roles.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let (old, new) = (by_name(before), by_name(after));
    let was = (is_upgrade && before.roles != after.roles).then(|| format!(" (it was {})", roles(before)));
    print::line(&format!("roles: {}{}", roles(after), was.unwrap_or_default()))?;
    print::line(if is_upgrade && old == new { "tools: no change" } else { "tools:" })?;
    old.keys().filter(|name| !new.contains_key(*name)).try_for_each(|name| print::line(&format!("  - {name}")))?;
    new.iter().try_for_each(|(name, tool)| {
        let Some(old) = old.get(name) else { return print::line(&format!("  + {name}")) };
        let keys = [tool, old].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let changed: std::collections::BTreeSet<_> =
            keys.filter(|key| tool[key] != old[key]).map(String::as_str).collect();
        if changed.is_empty() {
            Ok(())
        } else {
            print::line(&format!("  ~ {name}: {}", Vec::from_iter(changed).join(", ")))
        }
    })
}

fn show_access(before: &[Request], after: &[Request], is_upgrade: bool) -> Result {
    print::line(if after.is_empty() { "asks for: nothing" } else { "asks for:" })?;
    let gone = before.iter().filter(|it| is_upgrade && !after.contains(it)).map(|it| ('-', it));
    let now = after.iter().map(|it| (if is_upgrade && before.contains(it) { ' ' } else { '+' }, it));
    gone.chain(now).try_for_each(|(sign, it)| print::line(&format!("  {sign} {}", it.describe()?)))
}

/// Those of `asked` that the operator agrees to, or had agreed to.
fn agree(asked: &[Request], before: &[Request], plan: &Plan, Add { yes, no_grants, .. }: &Add) -> Result<Vec<Request>> {
    let mut granted = Vec::new();
    for request in asked {
        let question = format!("Grant {}?", toolcrib_core::text::terminal_safe(&request.describe()?));
        if before.contains(request) || !no_grants && (*yes || input::agrees(&question)?) {
            granted.push(request.clone());
        }
    }
    let settings = PluginSettings::parse(&Request::settings(&granted))?;
    plan.admit(&settings).map_err(|why| Failure::Failed(format!("nothing was changed: {why}")))?;
    Ok(granted)
}

fn conclude(installation: &Installation, Lock { asked, granted, .. }: &Lock, own_settings: Option<&Path>) -> Result {
    print::line(&format!("added {}", installation.component.display()))?;
    match own_settings {
        Some(file) if !asked.is_empty() => {
            print::line(&format!(
                "its settings in {} are left as they are. All that it asks for would be:",
                file.display()
            ))?;
            Request::settings(asked).lines().try_for_each(print::line)
        }
        None if !granted.is_empty() => {
            print::line(&format!("{} grants {} of {}", installation.settings.display(), granted.len(), asked.len()))
        }
        _ => Ok(()),
    }
}
