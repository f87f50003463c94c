//! What the sandbox asks of the operating system beyond the standard library. Each function does
//! less, or nothing, where the system cannot help.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::path::Path;

use parking_lot::Mutex;

/// Makes the current thread yield to the threads that answer clients.
pub(crate) fn lower_thread_priority() {
    // Elsewhere, niceness belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// While one of these lives, memory that is freed goes back to the system. Loading a component, or
/// indexing, takes large buffers on several threads, and glibc would otherwise keep them for good.
pub struct Thrift(());

static THRIFTS: Mutex<usize> = Mutex::new(0);

impl Thrift {
    /// It ends when the last one is dropped.
    pub fn begin() -> Self {
        let mut count = THRIFTS.lock();
        *count += 1;
        keep_free_memory(256 << 10);
        Self(())
    }
}

impl Drop for Thrift {
    fn drop(&mut self) {
        let mut count = THRIFTS.lock();
        *count -= 1;
        if *count == 0 {
            // As much as glibc would come to keep by itself, so that large calls reuse their buffers.
            keep_free_memory(32 << 20);
        }
    }
}

/// Hands back what is free now, and from now on keeps blocks of up to `bytes`.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
fn keep_free_memory(bytes: i32) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: these take the allocator's own locks, and touch only its settings and free memory.
    unsafe {
        libc::malloc_trim(0);
        libc::mallopt(libc::M_MMAP_THRESHOLD, bytes);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * bytes);
    }
}

/// Lifts the soft limit on open files, often 1,024, which a few busy guests would use up.
pub(crate) fn raise_file_limit() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.map_or(1 << 17, |maximum| maximum.min(1 << 17));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|current| current.max(wanted)), maximum });
    }
}

/// Hands `open` a path to the folder at `path`, provided that no link leads there. On Linux that
/// path cannot be made to lead elsewhere in between.
pub(crate) fn with_real_folder<T>(path: &Path, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
    let ensure =
        |real: std::path::PathBuf| if real == path { Ok(()) } else { Err(io::Error::other("it has become a link")) };
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;
        use std::os::unix::fs::OpenOptionsExt;
        let folder = std::fs::OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
        let pinned = std::path::PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        if let Ok(real) = pinned.read_link() {
            return ensure(real).map(|()| open(&pinned));
        }
    }
    ensure(path.canonicalize()?).map(|()| open(path))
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
