//! Lines for the operator's log. What a plugin prints goes there too.

use std::fmt::Display;

use crate::host::{self, Level};

/// Detail for the plugin's author. Hidden by default.
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &message.to_string());
}

/// Something that the operator may like to know.
pub fn info(message: impl Display) {
    host::log(Level::Info, &message.to_string());
}

/// Something went wrong, and the call goes on.
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &message.to_string());
}

/// Something went wrong, and the call cannot go on.
pub fn error(message: impl Display) {
    host::log(Level::Error, &message.to_string());
}
