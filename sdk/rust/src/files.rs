//! The folders that `allow.files` grants. Use them through [`std::fs`].

use std::path::PathBuf;

use crate::host;

/// A granted folder.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mount {
    /// Where the plugin sees it.
    pub path: PathBuf,
    /// Whether the plugin may change what is in it.
    pub is_writable: bool,
}

/// The granted folders, in the operator's order.
pub fn mounts() -> Vec<Mount> {
    host::mounts().into_iter().map(|(path, is_writable)| Mount { path: path.into(), is_writable }).collect()
}
