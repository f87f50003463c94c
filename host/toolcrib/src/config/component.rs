//! A plugin's `component`: where its WebAssembly component comes from.

use std::path::Path;
use std::str::FromStr;

use toolcrib_registry::Reference;
use toolcrib_sandbox::Binary;

use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::deserialize_from_str;
use crate::plugins::built_in;
use crate::pulled::pulled_file;

/// `builtin:NAME`, `oci://…`, or a path.
#[derive(Debug, Clone, PartialEq)]
pub enum ComponentRef {
    BuiltIn(Binary),
    Oci(Reference),
    Path(String),
}

deserialize_from_str!(ComponentRef);

impl FromStr for ComponentRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("builtin:") {
            let Some(binary) = built_in::named(name.trim()) else {
                let error = ConfigError::new("there is no such built-in plugin").suggest(name, &built_in::names());
                return Err(error.to_string());
            };
            return Ok(Self::BuiltIn(binary));
        }
        if text.starts_with("oci://") {
            return Ok(Self::Oci(text.parse()?));
        }
        if text.contains("://") {
            return Err("expected `builtin:NAME`, `oci://…` or a path; `toolcrib plugin add` takes a URL".into());
        }
        Ok(Self::Path(text.into()))
    }
}

impl ComponentRef {
    /// Returns where the component's bytes are. A relative path starts at `folder`, and a component that is pulled from
    /// a registry is kept under `state`.
    pub fn resolve(&self, folder: &Path, state: &Path) -> Result<Binary, ConfigError> {
        match self {
            Self::BuiltIn(binary) => Ok(binary.clone()),
            Self::Oci(reference) => Ok(Binary::File(pulled_file(reference, state))),
            Self::Path(text) => resolve_path(text, folder).map(Binary::File),
        }
    }
}
