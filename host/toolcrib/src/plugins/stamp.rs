//! Tells whether a file has changed, without reading it.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use toolcrib_sandbox::Binary;

/// A file's metadata. Two stamps of one path differ when the file may have changed between them.
#[derive(Debug, Clone, PartialEq)]
pub struct FileStamp {
    len: u64,
    modified: Option<SystemTime>,
    /// A copy can keep a file's size and modification time, but not its inode and change time.
    #[cfg(unix)]
    inode: u64,
    #[cfg(unix)]
    change_time_seconds: i64,
    #[cfg(unix)]
    change_time_nanoseconds: i64,
}

impl FileStamp {
    /// Returns the stamp of a component's file. A built-in component has none.
    pub fn of_binary(binary: &Binary) -> Option<Self> {
        match binary {
            Binary::File(path) => Self::of(path),
            _ => None,
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: metadata.ino(),
            #[cfg(unix)]
            change_time_seconds: metadata.ctime(),
            #[cfg(unix)]
            change_time_nanoseconds: metadata.ctime_nsec(),
        })
    }
}
