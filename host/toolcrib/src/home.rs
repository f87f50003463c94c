//! Where toolcrib keeps things.

use std::path::{self, Path, PathBuf};

use etcetera::BaseStrategy;

use crate::config::ConfigError;

/// The folders and files that toolcrib uses unless it is told otherwise. None has to exist.
#[derive(Debug, Clone)]
pub struct Home {
    pub config: PathBuf,
    pub plugins: PathBuf,
    pub cache: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// Everything under `root`, which is absolute.
    pub fn at(root: &Path) -> Self {
        let [config, plugins, cache, state] = ["config.yaml", "plugins", "cache", "state"].map(|name| root.join(name));
        Self { config, plugins, cache, state }
    }

    /// Everything under `TOOLCRIB_HOME`, or else in the platform's usual folders.
    pub fn locate() -> Result<Self, ConfigError> {
        let unknown = |cause: &dyn std::fmt::Display| {
            ConfigError::new(format!("toolcrib has no home: {cause}")).hint("set TOOLCRIB_HOME to a folder")
        };
        if let Some(root) = std::env::var_os("TOOLCRIB_HOME").filter(|root| !root.is_empty()) {
            return Ok(Self::at(&path::absolute(root).map_err(|cause| unknown(&cause))?));
        }
        let usual = etcetera::choose_base_strategy().map_err(|cause| unknown(&cause))?;
        let state = usual.state_dir().unwrap_or_else(|| usual.data_dir().join("state"));
        let [root, cache, state] = [usual.config_dir(), usual.cache_dir(), state].map(|folder| folder.join("toolcrib"));
        Ok(Self { cache, state, ..Self::at(&root) })
    }
}
/// Creates `path` and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A folder that no other user can read, and that goes when it is dropped.
pub fn scratch_folder() -> std::io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}
