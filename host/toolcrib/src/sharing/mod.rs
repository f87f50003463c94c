//! Plugins that come from elsewhere: what they ask for, and how they are put in a plugin folder.

mod change;
mod installation;
mod lock;
mod pulled;
mod request;
mod source;
mod wassette;

use std::io;
use std::path::Path;

pub use self::change::settle;
pub use self::installation::Installation;
pub use self::lock::Lock;
pub use self::pulled::{pulled_file, supply};
pub use self::request::Request;
pub use self::source::Source;

/// It has to be a file's name on every system, and a namespace.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_fit = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && name != "local";
    let rule = "it has up to 64 letters, digits, `-`, `_` and `.`, starts with a letter or digit, and is not `local`";
    is_fit
        .then_some(())
        .ok_or_else(|| format!("`{}` cannot be a plugin's name: {rule}", toolcrib_core::text::clip(name, 100)))
}

/// Replaces `file` in one step, so that no reader sees half of it.
pub fn write_whole(file: &Path, bytes: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(file.parent().unwrap_or(file))?;
    toolcrib_sandbox::replace_file(file, bytes)
}
