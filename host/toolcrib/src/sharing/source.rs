//! What `plugin add` is pointed at: a file, a URL or a registry.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::path::{self, Path};

use toolcrib_registry::{Artifact, Meter, Reference, Url, Web};
use toolcrib_sandbox::Binary;

use crate::config::ConfigError;

/// Where a component is to be had.
pub enum ComponentSource<'a> {
    File(&'a Path),
    Url(Url),
    Oci(Reference),
}

impl<'a> ComponentSource<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ConfigError> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::File(Path::new(text)));
        };
        match scheme {
            "oci" => text.parse().map(Self::Oci).map_err(ConfigError::new),
            "file" => Ok(Self::File(Path::new(rest))),
            _ => text.parse().map(Self::Url).map_err(|cause| ConfigError::new(format!("this is not a URL: {cause}"))),
        }
    }

    /// The plugin's name, unless a flag gives another. It comes from what the operator typed, and never from
    /// anything that the other side says.
    pub fn default_name(&self) -> String {
        self.file_name().trim_end_matches(".wasm").into()
    }

    fn file_name(&self) -> &str {
        match self {
            Self::File(file) => file.file_name().and_then(OsStr::to_str).unwrap_or_default(),
            Self::Url(url) => url.path().rsplit('/').next().unwrap_or_default(),
            Self::Oci(reference) => reference.name(),
        }
    }

    /// Gets the component. Only one from a registry can come with a policy.
    pub async fn fetch(&self, web: &Web, show_progress: Meter<'_>) -> toolcrib_core::Result<Artifact> {
        let component = match self {
            Self::Oci(reference) => return web.pull(reference, show_progress).await,
            Self::Url(url) => web.download(url.as_str(), show_progress).await?,
            Self::File(file) => Binary::File(file.into()).bytes()?,
        };
        Ok(Artifact { component, policy: None })
    }
}

/// A URL is shown with only its origin and its file's name. Its password, folders and query may be secrets.
impl Display for ComponentSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => path::absolute(file).unwrap_or(file.into()).display().fmt(f),
            Self::Oci(reference) => reference.fmt(f),
            Self::Url(url) => {
                let has_folders = url.path().matches('/').count() > 1;
                let folders = if has_folders { "/…" } else { "" };
                write!(f, "{}{folders}/{}", url.origin().ascii_serialization(), self.file_name())
            }
        }
    }
}
