//! `NAME.lock`, beside a component that `plugin add` has put in place.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::Digest;

use super::Request;
use crate::config::{ConfigError, read_text};

const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    version: u64,
    /// Where it came from, with no query or password.
    pub source: String,
    /// Of the component.
    pub digest: Digest,
    /// What it asked for, and what of that was agreed to.
    pub asked: Vec<Request>,
    pub granted: Vec<Request>,
}

impl Lock {
    pub fn new(source: String, digest: Digest, asked: Vec<Request>, granted: Vec<Request>) -> Self {
        Self { version: VERSION, source, digest, asked, granted }
    }

    pub fn file_of(component: &Path) -> PathBuf {
        component.with_extension("lock")
    }

    pub fn of(component: &Path) -> Result<Option<Self>, ConfigError> {
        let file = Self::file_of(component);
        let unusable = |why: &dyn std::fmt::Display| {
            ConfigError::new(format!("{} cannot be used: {why}", file.display()))
                .hint("remove the plugin, and add it again")
        };
        let json: serde_json::Value = match read_text(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            text => serde_json::from_str(&text.map_err(|why| unusable(&why))?).map_err(|why| unusable(&why))?,
        };
        if json["version"].as_u64() > Some(VERSION) {
            return Err(unusable(&"it is from a newer toolcrib").hint("upgrade this one"));
        }
        serde_json::from_value(json).map(Some).map_err(|why| unusable(&why))
    }
}
