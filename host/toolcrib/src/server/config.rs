//! What an embedder says about a server's files.

use std::path::{self, Path, PathBuf};

use toolcrib_core::Secret;

use super::error::Error;
use crate::home::Home;
use crate::setup::Setup;

/// Where a [`Server`](crate::Server) finds its settings, its plugins and its state. Nothing is read until it is built.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(super) setup: Setup,
}

impl Config {
    /// What the `toolcrib` program would use: `TOOLCRIB_HOME`, or else the platform's usual folders.
    pub fn of_user() -> Result<Self, Error> {
        Ok(Self { setup: Setup::new(Home::locate()?) })
    }

    /// `config.yaml`, `plugins/`, `cache/` and `state/` in `folder`. None of them has to exist.
    pub fn in_home(folder: impl AsRef<Path>) -> Self {
        Self { setup: Setup::new(Home::at(&absolute(folder))) }
    }

    /// Reads the settings from `file`, and follows its changes.
    pub fn file(mut self, file: impl AsRef<Path>) -> Self {
        self.setup.config_file = Some(absolute(file));
        self.setup.config_text = None;
        self
    }

    /// Takes the settings from `yaml`, as if that were in the config file. JSON is YAML too.
    pub fn yaml(mut self, yaml: impl Into<String>) -> Self {
        self.setup.config_text = Some(Secret::new(yaml));
        self
    }

    /// Adds a plugin folder.
    pub fn plugins(mut self, folder: impl AsRef<Path>) -> Self {
        self.setup.plugin_folders.push(absolute(folder));
        self
    }

    /// Adds the servers in an MCP client's own file.
    pub fn servers(mut self, file: impl AsRef<Path>) -> Self {
        self.setup.client_files.push(absolute(file));
        self
    }
}

/// A path that cannot be made absolute stays as it is.
fn absolute(path: impl AsRef<Path>) -> PathBuf {
    path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}
