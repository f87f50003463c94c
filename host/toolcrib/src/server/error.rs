//! The error that an embedder gets when a server cannot be made.

use std::{fmt, io};

use crate::config::ConfigError;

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
        let Self(error) = self;
        error.fmt(f)
    }
}

impl std::error::Error for Error {}
