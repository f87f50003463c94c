//! What an embedder says about a server's files, and what can be wrong with them.

use std::path::{self, Path, PathBuf};
use std::{fmt, io};

use toolcrib_core::Secret;

use crate::config::ConfigError;
use crate::home::Home;
use crate::setup::Setup;

/// Where a [`Server`](crate::Server) finds its settings, its plugins and its state. Nothing is read until it is built.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config(pub(crate) Setup);

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}

impl Config {
    /// What the `toolcrib` program would use: `TOOLCRIB_HOME`, or else the platform's usual folders.
    pub fn of_user() -> Result<Self, Error> {
        Ok(Self(Setup::new(Home::locate()?)))
    }

    /// `config.yaml`, `plugins/`, `cache/` and `state/` in `folder`. None of them has to exist.
    pub fn in_home(folder: impl AsRef<Path>) -> Self {
        Self(Setup::new(Home::at(&absolute(folder))))
    }

    /// Reads the settings from `file`, and follows its changes.
    pub fn file(self, file: impl AsRef<Path>) -> Self {
        Self(Setup { config_file: Some(absolute(file)), config_text: None, ..self.0 })
    }

    /// Takes the settings from `yaml`, as if that were in the config file. JSON is YAML too.
    pub fn yaml(self, yaml: impl Into<String>) -> Self {
        Self(Setup { config_text: Some(Secret::new(yaml)), ..self.0 })
    }

    /// Adds a plugin folder.
    pub fn plugins(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.plugin_folders.push(absolute(folder));
        self
    }

    /// Adds the servers in an MCP client's own file.
    pub fn servers(mut self, file: impl AsRef<Path>) -> Self {
        self.0.client_files.push(absolute(file));
        self
    }
}

/// Why a server cannot be made. It names the cause, the place and the fix, and repeats no value.
#[derive(Debug)]
pub struct Error(pub(crate) ConfigError);

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self(ConfigError::new(error.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
