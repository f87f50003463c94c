//! The errors of making and building a plugin.

use std::io;
use std::path::Path;

/// An error is a message for the author, which says what to do.
pub type Result<T = ()> = std::result::Result<T, String>;

/// For `map_err`: makes a message of an I/O error about `path`.
pub fn io_error_at(path: &Path) -> impl Fn(io::Error) -> String {
    move |cause| format!("{}: {cause}", path.display())
}
