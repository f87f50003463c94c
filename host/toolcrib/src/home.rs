//! Where toolcrib keeps things.

use std::path::{self, PathBuf};

use etcetera::BaseStrategy;

use crate::config::ConfigError;

/// The folders and files that toolcrib uses unless it is told otherwise. None has to exist.
#[derive(Debug, Clone)]
pub struct Home {
    pub config: PathBuf,
    pub plugins: PathBuf,
    pub cache: PathBuf,
}

impl Home {
    /// Everything under `TOOLCRIB_HOME`, or else in the platform's usual folders.
    pub fn locate() -> Result<Self, ConfigError> {
        let unknown = |cause: &dyn std::fmt::Display| {
            ConfigError::new(format!("toolcrib has no home: {cause}")).hint("set TOOLCRIB_HOME to a folder")
        };
        let (root, cache) = match std::env::var_os("TOOLCRIB_HOME").filter(|root| !root.is_empty()) {
            Some(root) => {
                let root = path::absolute(root).map_err(|cause| unknown(&cause))?;
                (root.clone(), root.join("cache"))
            }
            None => {
                let usual = etcetera::choose_base_strategy().map_err(|cause| unknown(&cause))?;
                (usual.config_dir().join("toolcrib"), usual.cache_dir().join("toolcrib"))
            }
        };
        Ok(Self { config: root.join("config.yaml"), plugins: root.join("plugins"), cache })
    }
}
