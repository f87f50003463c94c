//! `plugin remove`.

use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::config::{Config, ConfigError};
use crate::plugins::built_in;
use crate::setup::Setup;
use crate::sharing::{Installation, check_plugin_name};

pub fn run(setup: &Setup, name: &str) -> Result {
    check_plugin_name(name).map_err(ConfigError::new)?;
    let config = setup.read_config()?;
    let Some(installation) = find_installation(setup, &config, name) else {
        return Err(Failure::Failed(explain_not_found(setup, &config, name)));
    };
    let settings_backup = installation.remove()?;
    if config.plugins.contains_key(name) {
        tracing::warn!("{}", config_entry_hint(setup));
    }
    match settings_backup {
        Some(file) => print::line(&format!("removed `{name}`; its settings are kept in {}", file.display())),
        None => print::line(&format!("removed `{name}`")),
    }
}

/// The plugin's files in the first plugin folder that has any.
fn find_installation(setup: &Setup, config: &Config, name: &str) -> Option<Installation> {
    for folder in setup.all_plugin_folders(config) {
        let installation = Installation::new(&folder, name, setup.config_file());
        if installation.component.exists() || installation.settings.exists() {
            return Some(installation);
        }
    }
    None
}

fn explain_not_found(setup: &Setup, config: &Config, name: &str) -> String {
    if config.plugins.contains_key(name) {
        format!("`{name}` is in no plugin folder: {}", config_entry_hint(setup))
    } else if built_in::named(name).is_some() {
        format!("`{name}` is built in; set `plugins.{name}.disabled`")
    } else {
        format!("there is no plugin `{name}`; `toolcrib plugin list` has those that there are")
    }
}

fn config_entry_hint(setup: &Setup) -> String {
    format!("it has an entry under `plugins` in {}; take that out", setup.config_file().display())
}
