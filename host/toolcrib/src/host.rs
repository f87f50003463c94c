//! Wires the crates together from a config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_gateway::{Gateway, GatewayOptions};
use toolcrib_index::Bm25;

use crate::compiler;
use crate::config::{Config, ConfigError, ConfigPath};
use crate::home::Home;
use crate::plugins::{Facilities, Guard, Plan, Plugins, Rule};

/// Where the config and the plugins are, by the environment and the flags.
#[derive(Debug, Clone)]
pub struct Setup {
    pub home: Home,
    /// In place of the home's config file, which unlike this one may be missing.
    pub config_file: Option<PathBuf>,
    /// Before those of the config.
    pub plugin_folders: Vec<PathBuf>,
}

impl Setup {
    pub fn config_file(&self) -> &PathBuf {
        self.config_file.as_ref().unwrap_or(&self.home.config)
    }

    pub fn read_config(&self) -> Result<Config, ConfigError> {
        match &self.config_file {
            None if !self.home.config.exists() && !self.home.config.is_symlink() => Ok(Config::default()),
            _ => Config::read(self.config_file()),
        }
    }

    pub fn plan(&self, config: &Config) -> Plan {
        let configured = config.plugin_dirs.iter().map(|ConfigPath(folder)| folder);
        let folders = self.plugin_folders.iter().chain(configured).chain([&self.home.plugins]);
        let mut plan = Plan::new(config, self.config_file(), &folders.cloned().collect::<Vec<_>>(), self.guard(config));
        plan.inputs.insert(self.config_file().clone());
        plan.inputs.extend(config.secret_files.iter().cloned());
        plan
    }

    fn guard(&self, config: &Config) -> Guard {
        let mut guard = Guard::default();
        // The home's own config is read at the next start that names no other.
        for file in [self.config_file(), &self.home.config] {
            guard.protect("a config file", file, Rule::NotHeld);
        }
        config.secret_files.iter().for_each(|file| guard.protect("a file that the config reads", file, Rule::NotHeld));
        guard.protect("the compile cache", &self.home.cache, Rule::NoOverlap);
        guard.protect("the state folder", &self.home.state, Rule::NoOverlap);
        guard.protect("the environment and memory of processes", Path::new("/proc"), Rule::NoOverlap);
        config.network.ca_file.iter().for_each(|it| guard.protect("the trusted certificates", &it.0, Rule::NotWritten));
        std::env::current_exe().iter().for_each(|program| guard.protect("this program", program, Rule::NotWritten));
        guard
    }
}

/// A gateway, and the sources that the config puts in its catalogue. None of them has loaded yet.
pub struct Host {
    pub gateway: Arc<Gateway>,
    pub plugins: Plugins,
    setup: Setup,
    config: Config,
    /// Why the config file was last refused, so that this is said once.
    refusal: Option<ConfigError>,
}

impl Host {
    pub fn new(setup: Setup, config: Config, options: GatewayOptions) -> Result<Self, ConfigError> {
        let gateway = Gateway::new(options, Arc::new(Bm25::new(config.boosts())));
        let sandbox = compiler::sandbox(&setup.home).map_err(|cause| ConfigError::new(cause.message))?;
        let mut plugins = Plugins::new(sandbox, Facilities::new(&config, &setup.home)?, gateway.catalog().clone());
        plugins.apply(setup.plan(&config));
        Ok(Self { gateway, plugins, setup, config, refusal: None })
    }

    /// Follows the files as they are now, and gives the paths at which a change would matter.
    pub fn reload(&mut self) -> BTreeSet<PathBuf> {
        match self.setup.read_config() {
            Ok(config) => {
                if self.config.needs_restart_for(&config) {
                    tracing::warn!("the config has changed; all but its plugins will follow at the next start");
                }
                (self.config, self.refusal) = (config, None);
            }
            Err(error) if self.refusal.as_ref() == Some(&error) => {}
            Err(error) => tracing::warn!("the last good config stays in force: {}", self.refusal.insert(error)),
        }
        let mut plan = self.setup.plan(&self.config);
        let inputs = std::mem::take(&mut plan.inputs);
        self.plugins.apply(plan);
        self.gateway.catalog().start(|_| true);
        inputs
    }
}
