//! What `plugin add` is pointed at: a file, a URL or a registry.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::path::{self, Path};

use toolcrib_registry::{Artifact, Meter, Reference, Url, Web};
use toolcrib_sandbox::Binary;

use crate::config::ConfigError;

/// Where a component is to be had.
pub enum Source<'a> {
    File(&'a Path),
    Url(Url),
    Oci(Reference),
}

impl<'a> Source<'a> {
    pub fn read(text: &'a str) -> Result<Self, ConfigError> {
        Ok(match text.split_once("://") {
            Some(("oci", _)) => Self::Oci(text.parse().map_err(ConfigError::new)?),
            Some(("file", path)) => Self::File(path.as_ref()),
            Some(_) => Self::Url(text.parse().map_err(|why| ConfigError::new(format!("this is not a URL: {why}")))?),
            None => Self::File(text.as_ref()),
        })
    }

    /// Never anything that the other side says.
    pub fn name(&self) -> String {
        self.file_name().trim_end_matches(".wasm").into()
    }

    fn file_name(&self) -> &str {
        match self {
            Self::File(file) => file.file_name().and_then(OsStr::to_str).unwrap_or_default(),
            Self::Url(url) => url.path().rsplit('/').next().unwrap_or_default(),
            Self::Oci(reference) => reference.name(),
        }
    }

    pub async fn fetch(&self, web: &Web, meter: Meter<'_>) -> toolcrib_core::Result<Artifact> {
        let component = match self {
            Self::Oci(reference) => return web.pull(reference, meter).await,
            Self::Url(url) => web.download(url.as_str(), meter).await?,
            Self::File(file) => Binary::File(file.into()).bytes()?,
        };
        Ok(Artifact { component, policy: None })
    }
}

/// Of a URL, only the host and the file's name. Its password, folders and query may be secrets.
impl Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => path::absolute(file).unwrap_or(file.into()).display().fmt(f),
            Self::Oci(reference) => reference.fmt(f),
            Self::Url(url) => {
                let folders = if url.path().matches('/').count() > 1 { "/…" } else { "" };
                write!(f, "{}{folders}/{}", url.origin().ascii_serialization(), self.file_name())
            }
        }
    }
}
