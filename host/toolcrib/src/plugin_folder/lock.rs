//! `NAME.lock`, the record beside a component that `plugin add` has put in place.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::Digest;

use crate::config::{ConfigError, read_text};

/// The version of the file's format.
const VERSION: u64 = 1;

/// Where a component came from, and what the operator agreed to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    version: u64,
    /// Where the component came from, with no query or password.
    pub source: String,
    /// The digest of the component.
    pub digest: Digest,
    /// What the plugin asked for.
    pub asked: Vec<AccessRequest>,
    /// The part of `asked` that was agreed to.
    pub granted: Vec<AccessRequest>,
}

/// One thing that a plugin asks for: an entry of the list `key` under `allow`, or `storage`, or the limit `memory`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
// The message about a damaged lock file has this name.
#[serde(expecting = "struct Request")]
pub struct AccessRequest {
    pub key: String,
    pub value: Value,
}

impl AccessRequest {
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

impl Lock {
    pub fn new(source: String, digest: Digest, asked: Vec<AccessRequest>, granted: Vec<AccessRequest>) -> Self {
        Self { version: VERSION, source, digest, asked, granted }
    }

    /// The path of the lock file that belongs to `component`.
    pub fn path_for(component: &Path) -> PathBuf {
        component.with_extension("lock")
    }

    /// Reads the lock file of `component`, if there is one.
    pub fn read_for(component: &Path) -> Result<Option<Self>, ConfigError> {
        let file = Self::path_for(component);
        let text = match read_text(&file) {
            Ok(text) => text,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) => return Err(unusable(&file, cause)),
        };
        let json: Value = serde_json::from_str(&text).map_err(|cause| unusable(&file, cause))?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(unusable(&file, "it is from a newer toolcrib").hint("upgrade this one"));
        }
        let lock = serde_json::from_value(json).map_err(|cause| unusable(&file, cause))?;
        Ok(Some(lock))
    }
}

fn unusable(file: &Path, reason: impl Display) -> ConfigError {
    ConfigError::new(format!("{} cannot be used: {reason}", file.display())).hint("remove the plugin, and add it again")
}
