//! What the sandbox asks of the operating system beyond the standard library. Each function does
//! less, or nothing, where the system cannot help.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::path::Path;

/// Makes the current thread yield to the threads that answer clients.
pub(crate) fn lower_thread_priority() {
    // Elsewhere, niceness belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// Hands back the memory that compiling used, which glibc would keep for good.
pub(crate) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: `malloc_trim` takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Creates `path` for this user alone, and fails if it is there but others can write to it.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    if !is_private(&path.metadata()?) {
        return Err(io::Error::other("other users can write to it; make it yours, with mode 700"));
    }
    Ok(())
}

#[cfg(unix)]
pub(crate) fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    [rustix::process::geteuid().as_raw(), 0].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
pub(crate) fn is_private(_: &Metadata) -> bool {
    true
}
