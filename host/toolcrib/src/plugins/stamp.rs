//! Telling whether a file has changed, without reading it.

use std::path::Path;
use std::time::SystemTime;

use toolcrib_sandbox::Binary;

/// Differs when a file may have changed.
#[derive(Debug, Clone, PartialEq)]
pub struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// A copy can keep its size and modification time, but not these.
    #[cfg(unix)]
    inode_and_change_time: (u64, i64, i64),
}

impl Stamp {
    pub fn of_binary(binary: &Binary) -> Option<Self> {
        if let Binary::File(path) = binary { Self::of(path) } else { None }
    }

    pub fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = path.metadata().ok()?;
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode_and_change_time: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
