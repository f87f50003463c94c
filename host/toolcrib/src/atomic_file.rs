//! Writing a file that others may be reading.

use std::path::Path;
use std::{fs, io};

/// Replaces `file` in one step, so that no reader sees half of it. Creates its folder if that is missing.
pub fn write_atomically(file: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    toolcrib_sandbox::replace_file(file, bytes)
}
