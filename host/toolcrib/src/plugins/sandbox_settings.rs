//! Turns a planned plugin into the settings and the grants that the sandbox is handed.

use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_egress::Gate;
use toolcrib_sandbox::{Binary, Limits, Settings};

use super::built_in;
use super::planned::PlannedPlugin;
use crate::config::variable;
use crate::pulled;
use crate::services::SharedServices;

pub(super) fn sandbox_settings(planned: &PlannedPlugin, services: &SharedServices) -> Settings {
    let mut settings = planned.settings.for_sandbox(default_limits(planned));
    settings.pinned.clone_from(&planned.pinned);
    if let Some(reference) = planned.settings.reference()
        && let Binary::File(file) = &planned.binary
    {
        let web = services.web();
        let reference = reference.clone();
        let file = file.clone();
        settings.supply =
            Some(Arc::new(move || Box::pin(pulled::pull_if_missing(web.clone(), reference.clone(), file.clone()))));
    }

    let allow = &planned.settings.allow;
    let grants = &mut settings.grants;
    grants.files = planned.files.folders().to_vec();
    grants.listing_input = planned.files.spec_file().map(PathBuf::from);
    grants.env = granted_variables(planned);
    grants.tools = allow.tools.clone().unwrap_or_default();
    if allow.storage {
        grants.storage = Some(services.values.clone());
    }
    let origins = allow.origins();
    if !origins.is_empty() {
        grants.http = Some(Arc::new(Gate::new(services.network.clone(), origins, planned.settings.credentials())));
    }
    settings
}

/// Returns the limits that apply where the plugin's settings name none.
fn default_limits(planned: &PlannedPlugin) -> Limits {
    let mut limits = Limits::default();
    let may_write = planned.files.folders().iter().any(|folder| folder.write);
    // Agents send several edits of one file at once, and mean them in that order.
    if may_write && built_in::is_named(&planned.binary, "files") {
        limits.concurrency = 1;
    }
    limits
}

/// Returns the names and values of the granted variables that are set. `builtin:time` also gets the host's time zone.
fn granted_variables(planned: &PlannedPlugin) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for name in &planned.settings.allow.env {
        if let Some(value) = variable(name.as_str()) {
            variables.push((name.as_str().to_owned(), value));
        }
    }
    if built_in::is_named(&planned.binary, "time")
        && let Some(zone) = variable("TZ").or_else(|| iana_time_zone::get_timezone().ok())
    {
        variables.push(("TZ".into(), zone));
    }
    variables
}
