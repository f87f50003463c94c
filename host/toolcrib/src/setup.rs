//! Which files a server is made from.

use std::path::{Path, PathBuf};

use toolcrib_core::Secret;
use toolcrib_telemetry::AuditTarget;

use crate::config::{ClientFile, Config, ConfigError, ConfigPath};
use crate::home::Home;
use crate::plugins::{Guard, Plan, Rule};
use crate::upstreams::Roster;

/// Where the config and the plugins are, by the environment and the flags.
#[derive(Debug, Clone)]
pub struct Setup {
    pub home: Home,
    /// In place of the home's config file, which unlike this one may be missing.
    pub config_file: Option<PathBuf>,
    /// In place of what is in the config file.
    pub config_text: Option<Secret>,
    /// Before those of the config.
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

    /// Once there is a config file, its going is a fault, and does not take its rules away.
    pub fn hold_to_config_file(&mut self) {
        if self.home.config.exists() {
            self.config_file.get_or_insert_with(|| self.home.config.clone());
        }
    }

    /// Where a plugin is installed: the first folder that a flag names, or else the home's.
    pub fn plugin_folder(&self) -> &Path {
        self.plugin_folders.first().unwrap_or(&self.home.plugins)
    }

    /// The files that say what a tool's ID stands for.
    pub fn realm(&self) -> String {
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

    pub fn read_config_file(&self) -> Result<Config, ConfigError> {
        if let Some(text) = &self.config_text {
            return Config::parse(text.expose(), self.config_file());
        }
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
        let configured = config.http(self.config_file()).ok().and_then(|http| Some(http.tls?.key));
        configured
            .iter()
            .chain(&self.tls_key)
            .for_each(|key| guard.protect("the server's TLS key", key, Rule::NotHeld));
        if let Ok(Some(AuditTarget::File(file))) = config.audit_target(self.config_file()) {
            guard.protect("the audit log", &file, Rule::NotHeld);
        }
        guard.protect("the compile cache", &self.home.cache, Rule::NoOverlap);
        guard.protect("the state folder", &self.home.state, Rule::NoOverlap);
        guard.protect("the environment and memory of processes", Path::new("/proc"), Rule::NoOverlap);
        config.skill_dirs.iter().for_each(|it| guard.protect("a folder of skills", &it.0, Rule::NotWritten));
        config.network.ca_file.iter().for_each(|it| guard.protect("the trusted certificates", &it.0, Rule::NotWritten));
        std::env::current_exe().iter().for_each(|program| guard.protect("this program", program, Rule::NotWritten));
        guard
    }
}
