//! Where toolcrib keeps things.

use std::fmt::Display;
use std::io;
use std::path::{self, Path, PathBuf};

use etcetera::BaseStrategy;

use crate::config::ConfigError;

/// The Unix permissions of a folder that only its owner may use.
#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// The folders and files that toolcrib uses unless it is told otherwise. None has to exist.
#[derive(Debug, Clone)]
pub struct Home {
    pub config: PathBuf,
    pub plugins: PathBuf,
    pub cache: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// Returns a home with everything under `root`, which is absolute.
    pub fn at(root: &Path) -> Self {
        Self {
            config: root.join("config.yaml"),
            plugins: root.join("plugins"),
            cache: root.join("cache"),
            state: root.join("state"),
        }
    }

    /// Returns the home under `TOOLCRIB_HOME`, or else in the platform's usual folders.
    pub fn locate() -> Result<Self, ConfigError> {
        if let Some(root) = std::env::var_os("TOOLCRIB_HOME")
            && !root.is_empty()
        {
            let root = path::absolute(root).map_err(no_home_error)?;
            return Ok(Self::at(&root));
        }
        let platform = etcetera::choose_base_strategy().map_err(no_home_error)?;
        let state_dir = platform.state_dir().unwrap_or_else(|| platform.data_dir().join("state"));
        Ok(Self {
            cache: platform.cache_dir().join("toolcrib"),
            state: state_dir.join("toolcrib"),
            ..Self::at(&platform.config_dir().join("toolcrib"))
        })
    }
}

fn no_home_error(cause: impl Display) -> ConfigError {
    ConfigError::new(format!("toolcrib has no home: {cause}")).hint("set TOOLCRIB_HOME to a folder")
}

/// Creates `path` and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, OWNER_ONLY);
    builder.recursive(true).create(path)
}

/// Creates a temporary folder that no other user can read. Dropping the result removes the folder.
pub fn scratch_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY));
    builder.tempdir()
}
