//! Which files a server is made from.

use std::path::{Path, PathBuf};

use toolcrib_confine::Protection;
use toolcrib_core::Secret;
use toolcrib_telemetry::AuditTarget;

use crate::config::{ClientFile, Config, ConfigError, ConfigPath};
use crate::home::Home;
use crate::plugins::Plan;
use crate::protected::{Guard, Rule};
use crate::upstreams::UpstreamPlan;

/// Where the config and the plugins are, by the environment and the flags.
#[derive(Debug, Clone)]
pub struct Setup {
    pub home: Home,
    /// A config file that has to exist. Without one the home's is used, which may be missing.
    pub config_file: Option<PathBuf>,
    /// YAML that is read in place of the config file's text.
    pub config_text: Option<Secret>,
    /// Plugin folders that come before those of the config.
    pub plugin_folders: Vec<PathBuf>,
    /// MCP clients' own files, whose servers come after those of the config.
    pub client_files: Vec<PathBuf>,
    /// The TLS key in use, which a flag may have named or switched on.
    pub tls_key: Option<PathBuf>,
}

impl Setup {
    pub fn new(home: Home) -> Self {
        Self {
            home,
            config_file: None,
            config_text: None,
            plugin_folders: Vec::new(),
            client_files: Vec::new(),
            tls_key: None,
        }
    }

    pub fn config_file(&self) -> &PathBuf {
        self.config_file.as_ref().unwrap_or(&self.home.config)
    }

    /// Once the home has a config file, makes it an error for that file to be missing, so that deleting it does not
    /// take its rules away.
    pub fn require_config_file_if_present(&mut self) {
        if self.config_file.is_none() && self.home.config.exists() {
            self.config_file = Some(self.home.config.clone());
        }
    }

    /// Where a plugin is installed: the first folder that a flag names, or else the home's.
    pub fn install_folder(&self) -> &Path {
        self.plugin_folders.first().unwrap_or(&self.home.plugins)
    }

    /// Every plugin folder, in the order of precedence.
    pub fn all_plugin_folders(&self, config: &Config) -> Vec<PathBuf> {
        let mut folders = self.plugin_folders.clone();
        folders.extend(config.plugin_dirs.iter().map(|ConfigPath(folder)| folder.clone()));
        folders.push(self.home.plugins.clone());
        folders
    }

    /// Names the files that say what a tool's ID stands for. An approval holds only in the realm where it was asked.
    pub fn realm(&self) -> String {
        let mut names = Vec::new();
        for file in [self.config_file()].into_iter().chain(&self.client_files) {
            let resolved = with_canonical_folder(file).unwrap_or_else(|| file.clone());
            names.push(resolved.display().to_string());
        }
        names.join(", ")
    }

    /// Reads the config file and the clients' files.
    pub fn read_config(&self) -> Result<Config, ConfigError> {
        let mut config = self.read_config_file()?;
        config.client_files = self.client_files.iter().map(|file| ClientFile::read(file)).collect::<Result<_, _>>()?;
        Ok(config)
    }

    /// Reads the config file alone.
    pub fn read_config_file(&self) -> Result<Config, ConfigError> {
        if let Some(text) = &self.config_text {
            return Config::parse(text.expose(), self.config_file());
        }
        // A link that leads nowhere is an error, and does not stand for the defaults.
        if self.config_file.is_none() && !self.home.config.exists() && !self.home.config.is_symlink() {
            return Ok(Config::default());
        }
        Config::read(self.config_file())
    }

    /// Works out which plugins and which upstreams there should be. Nothing is loaded or started.
    pub fn plan(&self, config: &Config) -> (Plan, UpstreamPlan) {
        let folders = self.all_plugin_folders(config);
        let mut upstream_plan = UpstreamPlan::new(config, self.config_file());
        let guard = self.protected_paths(config, &upstream_plan);
        let mut plan = Plan::new(config, self.config_file(), &folders, &self.home.state, guard, &mut upstream_plan);
        plan.inputs.insert(self.config_file().clone());
        plan.inputs.extend(self.client_files.iter().cloned());
        plan.inputs.extend(upstream_plan.secret_files.iter().cloned());
        (plan, upstream_plan)
    }

    /// The files and folders that a grant must not expose, and that servers are kept from.
    fn protected_paths(&self, config: &Config, upstream_plan: &UpstreamPlan) -> Guard {
        let mut guard = Guard::default();
        // The home's config is read at the next start that names no other.
        for file in [self.config_file(), &self.home.config] {
            guard.protect_with("a config file", file, Rule::NotHeld, Some(Protection::HiddenWithCopies));
        }
        for file in &self.client_files {
            // Such a file is often in a project. If it were hidden, git would see it as changed.
            guard.protect_with("a file of servers", file, Rule::NotHeld, Some(Protection::ReadOnly));
        }
        for file in &upstream_plan.secret_files {
            guard.protect("a file that the config reads", file, Rule::NotHeld);
        }
        for program in upstream_plan.absolute_programs() {
            guard.protect_with("an upstream's program", program, Rule::NotWritten, None);
        }
        if let Ok(http) = config.http(self.config_file())
            && let Some(tls) = &http.tls
        {
            guard.protect("the server's TLS key", &tls.key, Rule::NotHeld);
        }
        if let Some(key) = &self.tls_key {
            guard.protect("the server's TLS key", key, Rule::NotHeld);
        }
        if let Ok(Some(AuditTarget::File(file))) = config.audit_target(self.config_file()) {
            guard.protect("the audit log", &file, Rule::NotHeld);
        }
        guard.protect("the compile cache", &self.home.cache, Rule::NoOverlap);
        guard.protect("the state folder", &self.home.state, Rule::NoOverlap);
        guard.protect_with("the environment and memory of processes", Path::new("/proc"), Rule::NoOverlap, None);
        for ConfigPath(folder) in &config.skill_dirs {
            guard.protect_with("a folder of skills", folder, Rule::NotWritten, None);
        }
        if let Some(ConfigPath(file)) = &config.network.ca_file {
            guard.protect("the trusted certificates", file, Rule::NotWritten);
        }
        if let Ok(program) = std::env::current_exe() {
            guard.protect("this program", &program, Rule::NotWritten);
        }
        guard
    }
}

/// `file`, with the links in the path of its folder resolved. The file itself need not exist.
fn with_canonical_folder(file: &Path) -> Option<PathBuf> {
    let folder = file.parent()?.canonicalize().ok()?;
    Some(folder.join(file.file_name()?))
}
