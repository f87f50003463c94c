//! Why a command did not succeed.

use std::io;

use toolcrib_core::ToolError;

use crate::config::ConfigError;

/// The ways in which a command fails, each with its own exit status.
pub enum Failure {
    /// The usage or the config is wrong: status 2.
    Usage(Vec<ConfigError>),
    /// The call or check failed: status 1.
    Failed(String),
    /// Whoever read the output has seen enough: status 0.
    OutputClosed,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    /// A failure that shows only the message of `error`. Converting with `?` shows its code too.
    pub fn without_code(error: ToolError) -> Self {
        Self::Failed(error.message)
    }
}

/// Fails with the error of a meta-tool's reply, if it has one.
pub fn fail_on(error: Option<ToolError>) -> Result {
    match error {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(vec![error])
    }
}

impl From<crate::Error> for Failure {
    fn from(crate::Error(error): crate::Error) -> Self {
        error.into()
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self::Failed(format!("{}: {error}", error.code))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::OutputClosed } else { Self::Failed(error.to_string()) }
    }
}
