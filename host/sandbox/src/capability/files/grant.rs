//! One folder that is granted.

use std::path::PathBuf;

/// A folder, and all that is below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FolderGrant {
    /// Where the folder is, with no link in the path. If one turns up there later, calls fail.
    pub path: PathBuf,
    /// Where the plugin sees the folder.
    pub mount: String,
    /// Whether the plugin may change what is in the folder.
    pub write: bool,
}
