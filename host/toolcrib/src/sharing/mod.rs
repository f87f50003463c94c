//! Plugins that come from elsewhere: what they ask for, and how they are put in a plugin folder.

mod installation;
mod lock;
mod pulled;
mod request;
mod source;
mod wassette;

use std::io::{self, Write};
use std::path::Path;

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
    Ok(draft(file, bytes)?.persist(file).map(drop)?)
}

/// A hidden file beside `file`, ready to take its place. It is removed if it does not.
fn draft(file: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let (folder, mut builder) = (file.parent().unwrap_or(file), tempfile::Builder::new());
    std::fs::create_dir_all(folder)?;
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    let mut draft = builder.tempfile_in(folder)?;
    draft.write_all(bytes).and_then(|()| draft.as_file().sync_all()).map(|()| draft)
}
