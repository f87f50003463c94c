//! Wires the crates together from a config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{BackendKind, CancellationToken, Index, IndexUpdate, Query, ToolId, async_trait};
use toolcrib_gateway::{Gateway, GatewayOptions};
use toolcrib_index::Bm25;
use toolcrib_sandbox::Thrift;

use crate::config::{ClientFile, Config, ConfigError, ConfigPath};
use crate::facilities::Facilities;
use crate::home::Home;
use crate::plugins::{Guard, Plan, Plugins, Rule};
use crate::scripts::Scripts;
use crate::sources::Warnings;
use crate::upstreams::{Roster, Upstreams};
use crate::{skills, subprocess};

/// Where the config and the plugins are, by the environment and the flags.
#[derive(Debug, Clone)]
pub struct Setup {
    pub home: Home,
    /// In place of the home's config file, which unlike this one may be missing.
    pub config_file: Option<PathBuf>,
    /// Before those of the config.
    pub plugin_folders: Vec<PathBuf>,
    /// MCP clients' own files, whose servers come after those of the config.
    pub client_files: Vec<PathBuf>,
}

impl Setup {
    pub fn config_file(&self) -> &PathBuf {
        self.config_file.as_ref().unwrap_or(&self.home.config)
    }

    /// Where a plugin is installed: the first folder that a flag names, or else the home's.
    pub fn plugin_folder(&self) -> &Path {
        self.plugin_folders.first().unwrap_or(&self.home.plugins)
    }

    /// The files that say what a tool's ID stands for.
    fn realm(&self) -> String {
        let files = [self.config_file()].into_iter().chain(&self.client_files);
        let real = |file: &PathBuf| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
        files.map(|file| real(file).unwrap_or(file.clone()).display().to_string()).collect::<Vec<_>>().join(", ")
    }

    /// Reads the config file and the clients' files.
    pub fn read_config(&self) -> Result<Config, ConfigError> {
        let mut config = self.read_config_file()?;
        config.client_files = self.client_files.iter().map(|file| ClientFile::read(file)).collect::<Result<_, _>>()?;
        Ok(config)
    }

    fn read_config_file(&self) -> Result<Config, ConfigError> {
        match &self.config_file {
            None if !self.home.config.exists() && !self.home.config.is_symlink() => Ok(Config::default()),
            _ => Config::read(self.config_file()),
        }
    }

    pub fn plan(&self, config: &Config) -> (Plan, Roster) {
        let configured = config.plugin_dirs.iter().map(|ConfigPath(folder)| folder);
        let folders: Vec<_> =
            self.plugin_folders.iter().chain(configured).chain([&self.home.plugins]).cloned().collect();
        let mut roster = Roster::new(config, self.config_file());
        let guard = self.guard(config, &roster);
        let mut plan = Plan::new(config, self.config_file(), &folders, &self.home.state, guard, &mut roster);
        plan.inputs
            .extend([self.config_file()].into_iter().chain(&self.client_files).chain(&roster.secret_files).cloned());
        (plan, roster)
    }

    fn guard(&self, config: &Config, roster: &Roster) -> Guard {
        let mut guard = Guard::default();
        // The home's own config is read at the next start that names no other.
        for file in [self.config_file(), &self.home.config] {
            guard.protect("a config file", file, Rule::NotHeld);
        }
        self.client_files.iter().for_each(|file| guard.protect("a file of servers", file, Rule::NotHeld));
        roster.secret_files.iter().for_each(|file| guard.protect("a file that the config reads", file, Rule::NotHeld));
        roster.programs().for_each(|file| guard.protect("an upstream's program", file, Rule::NotWritten));
        let tls = config.http(self.config_file()).ok().and_then(|http| http.tls);
        tls.iter().for_each(|tls| guard.protect("the server's TLS key", &tls.key, Rule::NotHeld));
        guard.protect("the compile cache", &self.home.cache, Rule::NoOverlap);
        guard.protect("the state folder", &self.home.state, Rule::NoOverlap);
        guard.protect("the environment and memory of processes", Path::new("/proc"), Rule::NoOverlap);
        config.skill_dirs.iter().for_each(|it| guard.protect("a folder of skills", &it.0, Rule::NotWritten));
        config.network.ca_file.iter().for_each(|it| guard.protect("the trusted certificates", &it.0, Rule::NotWritten));
        std::env::current_exe().iter().for_each(|program| guard.protect("this program", program, Rule::NotWritten));
        guard
    }
}

/// A gateway, and the sources that the config puts in its catalogue. None of them has loaded yet.
pub struct Host {
    pub gateway: Arc<Gateway>,
    pub plugins: Plugins,
    pub upstreams: Upstreams,
    pub scripts: Scripts,
    pub setup: Setup,
    pub config: Config,
    /// Why files were last refused.
    refusals: Warnings,
    skill_warnings: Warnings,
}

impl Host {
    pub fn new(setup: Setup, config: Config, mut options: GatewayOptions) -> Result<Self, ConfigError> {
        let (facilities, (policy, survey)) = (Facilities::new(&config, &setup.home)?, skills::policy(&config)?);
        (options.policy, options.approvals) = (policy, Some(facilities.store.clone() as _));
        options.realm = setup.realm();
        let mut skill_warnings = Warnings::default();
        skill_warnings.replace(survey.warnings);
        let gateway = Gateway::new(options, Arc::new(Thrifty(Bm25::new(config.boosts()))));
        let sandbox = subprocess::sandbox(&setup.home).map_err(|cause| ConfigError::new(cause.message))?;
        let catalog = gateway.catalog();
        let mut plugins = Plugins::new(sandbox, facilities.clone(), catalog.clone());
        let mut upstreams = Upstreams::new(facilities, catalog.clone());
        let (plan, roster) = setup.plan(&config);
        plugins.apply(plan);
        upstreams.apply(roster);
        let scripts = Scripts::new(config.scripting()?, &setup.home, gateway.executors().clone());
        scripts.apply(plugins.executors());
        Ok(Self { gateway, plugins, upstreams, scripts, setup, config, refusals: Warnings::default(), skill_warnings })
    }

    /// Starts loading the plugins. An upstream waits until something needs it.
    pub fn start(&self) {
        self.gateway.catalog().start(|source| source.id.kind != BackendKind::Mcp);
    }

    /// Follows the files as they are now, and gives the paths at which a change would matter.
    pub fn reload(&mut self) -> BTreeSet<PathBuf> {
        self.reread();
        let (mut plan, roster) = self.setup.plan(&self.config);
        let mut inputs = std::mem::take(&mut plan.inputs);
        // A config is checked as it is read, so it has one.
        if let Ok((policy, survey)) = skills::policy(&self.config) {
            self.gateway.apply(policy);
            self.skill_warnings.replace(survey.warnings);
            inputs.extend(survey.inputs);
        }
        self.plugins.apply(plan);
        self.scripts.apply(self.plugins.executors());
        let edited = self.upstreams.apply(roster);
        // Whoever has just edited an entry wants to know whether it works.
        self.gateway.catalog().start(|source| source.id.kind != BackendKind::Mcp || edited.contains(&source.id));
        inputs
    }

    /// Each file that no longer parses stays as it was, whatever the others do.
    fn reread(&mut self) {
        let mut refusals = Vec::new();
        let mut refuse = |error| refusals.push(format!("the last good config stays in force: {error}"));
        match self.setup.read_config_file() {
            Ok(mut config) => {
                if self.config.needs_restart_for(&config) {
                    tracing::warn!(
                        "the config has changed; all but its sources, toolsets, skills and confirmation will follow at the next start"
                    );
                }
                config.client_files = std::mem::take(&mut self.config.client_files);
                self.config = config;
            }
            Err(error) => refuse(error),
        }
        for file in &mut self.config.client_files {
            ClientFile::read(&file.path).map_or_else(&mut refuse, |newer| *file = newer);
        }
        self.refusals.replace(refusals);
    }
}

/// An index that gives back the memory that building it took.
struct Thrifty<I>(I);

#[async_trait]
impl<I: Index> Index for Thrifty<I> {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> toolcrib_core::Result<()> {
        let _thrift = Thrift::begin();
        self.0.update(updates, cancel).await
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> toolcrib_core::Result<Vec<ToolId>> {
        self.0.search(query, cancel).await
    }
}
