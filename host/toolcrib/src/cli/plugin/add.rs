//! `plugin add`. Nothing is written until the component has loaded and the operator has answered.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::text::terminal_safe;
use toolcrib_core::{Digest, ToolError};
use toolcrib_sandbox::{Binary, Outline};

use super::changes::{print_request_changes, print_role_and_tool_changes};
use super::component::{read_outline, read_policy};
use crate::cli::arguments::AddArgs;
use crate::cli::failure::{Failure, Result};
use crate::cli::progress::{TransferBar, while_compiling};
use crate::cli::{input, print};
use crate::config::{Config, ConfigError, PluginSettings};
use crate::home::scratch_folder;
use crate::plugin_folder::{AccessRequest, Lock};
use crate::plugins::Plan;
use crate::services::SharedServices;
use crate::setup::Setup;
use crate::sharing::{ComponentSource, Installation, SettingsOwner, check_plugin_name, requests};

/// A component that has been fetched and has loaded, and is not installed yet.
struct Candidate {
    component: Vec<u8>,
    digest: Digest,
    outline: Arc<Outline>,
    asked: Vec<AccessRequest>,
}

pub async fn run(setup: &Setup, args: &AddArgs) -> Result {
    let source = ComponentSource::parse(&args.source)?;
    let config = setup.read_config()?;
    let name = args.name.clone().unwrap_or_else(|| source.default_name());
    check_plugin_name(&name).map_err(|reason| ConfigError::new(reason).hint("choose one with --name"))?;

    let (plan, _) = setup.plan(&config);
    let installation = Installation::new(setup.install_folder(), &name, setup.config_file());
    if let Some(file) = installation.unrelated_lock_file() {
        let error = ConfigError::new(format!("{} is in the way", file.display()));
        return Err(error.hint("choose another name with --name").into());
    }
    let candidate = fetch_candidate(setup, &config, &source, &name, args).await?;
    let operator_settings = find_operator_settings(&plan, &name, &installation);

    print_heading(&name, &source, &candidate)?;
    let needs_confirmation = review(setup, &plan, &name, &installation, &candidate).await?;
    if needs_confirmation && !args.yes && !input::confirm("Put it in place?")? {
        return Err(Failure::Failed("nothing was changed".into()));
    }
    let settings_owner = if operator_settings.is_some() { SettingsOwner::Operator } else { SettingsOwner::Toolcrib };
    let granted = match settings_owner {
        SettingsOwner::Toolcrib => choose_grants(&candidate.asked, &installation.granted(), &plan, args)?,
        SettingsOwner::Operator => Vec::new(),
    };

    let lock = Lock::new(source.to_string(), candidate.digest, candidate.asked, granted);
    installation.install(&candidate.component, &lock, settings_owner).map_err(|cause| not_added(&source, cause))?;
    warn_if_unused(setup, &config, &name, &installation);
    print_summary(&installation, &lock, operator_settings)
}

fn not_added(source: &ComponentSource<'_>, reason: impl Display) -> Failure {
    Failure::Failed(format!("{source} was not added: {reason}"))
}

async fn fetch_candidate(
    setup: &Setup,
    config: &Config,
    source: &ComponentSource<'_>,
    name: &str,
    args: &AddArgs,
) -> Result<Candidate> {
    let policy_from_flag = read_policy(args.policy.as_deref())?;
    let web = SharedServices::new(config, &setup.home)?.web();
    let bar = TransferBar::new();
    let fetched = source.fetch(&web, &|done, total| bar.show(done, total)).await;
    drop(bar);
    let artifact = fetched.map_err(|error| not_added(source, error))?;

    let digest = Digest::of(&artifact.component);
    if let Some(expected) = &args.digest
        && *expected != digest
    {
        return Err(not_added(source, format!("its digest is {digest}, and not {expected}")));
    }
    let outline = outline_of_bytes(setup, name, &artifact.component).await.map_err(|error| not_added(source, error))?;
    let bundled_policy = artifact.policy.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let policy = policy_from_flag.or(bundled_policy);
    let asked = read_requests(&outline, policy.as_deref(), args).map_err(|error| not_added(source, error))?;
    Ok(Candidate { component: artifact.component, digest, outline, asked })
}

/// Loads `component` from a temporary file.
async fn outline_of_bytes(setup: &Setup, name: &str, component: &[u8]) -> toolcrib_core::Result<Arc<Outline>> {
    let scratch = scratch_folder().map_err(ToolError::internal)?;
    let file = scratch.path().join(format!("{name}.wasm"));
    fs::write(&file, component).map_err(|cause| ToolError::failed(format!("{}: {cause}", file.display())))?;
    let binary = Binary::File(file);
    let load = async {
        // The file is checked before there is a sandbox, since making one creates its cache.
        binary.bytes()?;
        read_outline(&setup.home, &binary).await
    };
    let outline = while_compiling(name, load).await;
    // The temporary file's path would mean nothing to the operator.
    outline.map_err(|error| ToolError::failed(error.message.replace(&binary.to_string(), "it")))
}

fn read_requests(
    outline: &Outline,
    policy: Option<&str>,
    args: &AddArgs,
) -> std::result::Result<Vec<AccessRequest>, ConfigError> {
    let working_directory =
        std::env::current_dir().map_err(|cause| ConfigError::new(format!("there is no working directory: {cause}")))?;
    let manifest = outline.manifest.clone().unwrap_or_default();
    match requests::read(&manifest.requests, policy, &working_directory) {
        Ok(asked) => Ok(asked),
        Err(error) if args.no_grants => {
            tracing::warn!("{error}");
            Ok(Vec::new())
        }
        Err(error) => Err(ConfigError::new(error.to_string()).hint("with --no-grants it is added with no access")),
    }
}

/// The file with the plugin's settings, if the operator wrote it. Such a file is left alone, even in another folder:
/// a file of ours would hide it, and with it any limit or rule.
fn find_operator_settings<'a>(plan: &'a Plan, name: &str, installation: &Installation) -> Option<&'a Path> {
    let file = plan.plugins.get(name)?.settings_file.as_deref()?;
    let is_generated = file == installation.settings && !installation.has_operator_settings();
    if is_generated { None } else { Some(file) }
}

fn print_heading(name: &str, source: &ComponentSource<'_>, candidate: &Candidate) -> Result {
    let version = candidate.outline.manifest.as_ref().map_or("", |manifest| &manifest.version);
    let name_and_version = format!("{name} {version}");
    print::line(&format!("{} from {source}", name_and_version.trim_end()))?;
    print::line(&format!("digest: {}", candidate.digest))
}

/// Prints how the candidate differs from what is installed. Returns whether the operator has to confirm it: it replaces
/// another version, or it is new and would inherit grants that are there already.
async fn review(
    setup: &Setup,
    plan: &Plan,
    name: &str,
    installation: &Installation,
    candidate: &Candidate,
) -> Result<bool> {
    let is_upgrade = installation.component.exists();
    let old_lock = if is_upgrade { installation.lock() } else { None };
    let old_outline = if is_upgrade { Some(outline_of_installed(setup, installation).await) } else { None };
    print_role_and_tool_changes(old_outline.as_deref(), &candidate.outline)?;
    let old_requests: &[AccessRequest] = match &old_lock {
        Some(lock) => &lock.asked,
        None => &[],
    };
    print_request_changes(old_requests, &candidate.asked)?;

    let current_grants = plan.plugins.get(name).map(|plugin| plugin.settings.describe_grants()).unwrap_or_default();
    if !current_grants.is_empty() {
        print::line(&format!("is granted now: {current_grants}"))?;
    }
    if is_upgrade {
        let is_unchanged = old_lock.is_some_and(|old| old.digest == candidate.digest && old.asked == candidate.asked);
        Ok(!is_unchanged)
    } else {
        Ok(!current_grants.is_empty())
    }
}

/// An installed version that does not load has an empty outline.
async fn outline_of_installed(setup: &Setup, installation: &Installation) -> Arc<Outline> {
    let binary = Binary::File(installation.component.clone());
    while_compiling("the old version", read_outline(&setup.home, &binary)).await.unwrap_or_default()
}

/// Those of `asked` that the operator agrees to now, or had agreed to before.
fn choose_grants(
    asked: &[AccessRequest],
    granted_before: &[AccessRequest],
    plan: &Plan,
    args: &AddArgs,
) -> Result<Vec<AccessRequest>> {
    let mut granted = Vec::new();
    for request in asked {
        if granted_before.contains(request) || agrees_to_new_grant(request, args)? {
            granted.push(request.clone());
        }
    }
    let settings = PluginSettings::parse(&requests::to_settings_yaml(&granted))?;
    plan.admit(&settings).map_err(|reason| Failure::Failed(format!("nothing was changed: {reason}")))?;
    Ok(granted)
}

fn agrees_to_new_grant(request: &AccessRequest, args: &AddArgs) -> Result<bool> {
    if args.no_grants {
        return Ok(false);
    }
    if args.yes {
        return Ok(true);
    }
    input::confirm(&format!("Grant {}?", terminal_safe(&requests::describe(request)?)))
}

/// Warns if the name leads to another component than the one that has just been installed.
fn warn_if_unused(setup: &Setup, config: &Config, name: &str, installation: &Installation) {
    let (plan, _) = setup.plan(config);
    if let Some(plugin) = plan.plugins.get(name)
        && plugin.binary != Binary::File(installation.component.clone())
    {
        tracing::warn!("it is not used, since the settings of `{name}` lead to {}", plugin.binary);
    }
}

fn print_summary(installation: &Installation, lock: &Lock, operator_settings: Option<&Path>) -> Result {
    print::line(&format!("added {}", installation.component.display()))?;
    match operator_settings {
        Some(file) if !lock.asked.is_empty() => {
            let file = file.display();
            print::line(&format!("its settings in {file} are left as they are. All that it asks for would be:"))?;
            print::lines(&requests::to_settings_yaml(&lock.asked))
        }
        None if !lock.granted.is_empty() => {
            let file = installation.settings.display();
            print::line(&format!("{file} grants {} of {}", lock.granted.len(), lock.asked.len()))
        }
        _ => Ok(()),
    }
}
