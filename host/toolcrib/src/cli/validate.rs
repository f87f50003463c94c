//! `config validate`. It reads the config and every file that the config names, and compiles, starts and contacts
//! nothing.

use super::failure::{Failure, Result};
use super::print;
use crate::config::ConfigError;
use crate::plugins::Plan;
use crate::services::SharedServices;
use crate::setup::Setup;
use crate::skills;
use crate::upstreams::{UnusableUpstream, UpstreamPlan};

pub fn run(setup: &Setup) -> Result {
    let config = setup.read_config()?;
    let file = setup.config_file();
    // These are built only to see whether they can be.
    SharedServices::new(&config, &setup.home)?;
    config.scripting().map_err(|error| error.in_file(file))?;
    config.http(file)?.check().map_err(|reason| ConfigError::new(reason.to_string()).in_file(file))?;

    let (plan, upstream_plan) = setup.plan(&config);
    let (_, skill_folders) = skills::policy(&config)?;
    for warning in plan.warnings.iter().chain(&upstream_plan.warnings).chain(&skill_folders.warnings) {
        tracing::warn!("{warning}");
    }
    check_sources(&plan, &upstream_plan)?;

    let plugins = plan.plugins.values().filter(|plugin| !plugin.settings.disabled && !plugin.is_engine()).count();
    let upstreams =
        upstream_plan.upstreams.values().filter(|entry| entry.namespace.is_some() && entry.launch.is_ok()).count();
    let summary = if file.exists() { "is valid" } else { "does not exist, so the defaults are valid and apply" };
    print::line(&format!("{} {summary}; plugins: {plugins}; upstreams: {upstreams}", file.display()))
}

/// Fails with the error of every plugin and upstream that is switched on and cannot be used.
fn check_sources(plan: &Plan, upstream_plan: &UpstreamPlan) -> Result {
    let mut errors = Vec::new();
    for plugin in plan.plugins.values() {
        if let Some(fault) = &plugin.fault
            && !plugin.settings.disabled
        {
            errors.push(fault.error().clone());
        }
    }
    for UnusableUpstream { name, error, is_from_client_file } in upstream_plan.unusable() {
        if is_from_client_file {
            tracing::warn!("upstream `{name}` is skipped: {error}");
        } else {
            errors.push(error.clone().about(&format!("upstream `{name}`")));
        }
    }
    if !errors.is_empty() {
        return Err(Failure::Usage(errors));
    }
    Ok(())
}
