//! What the sandbox asks of the operating system beyond the standard library. Each function does
//! less, or nothing, where the system cannot help.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use parking_lot::Mutex;

/// Makes the current thread yield to the threads that answer clients.
pub(crate) fn lower_thread_priority() {
    // Elsewhere, niceness belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// While one of these lives, memory that is freed goes back to the system. Loading a component, or
/// indexing, takes large buffers on several threads, and glibc would otherwise keep them for good.
pub struct TrimOnDrop(());

static LIVE_GUARDS: Mutex<usize> = Mutex::new(0);

/// The largest free block that the allocator keeps while a [`TrimOnDrop`] lives.
const KEPT_WHILE_TRIMMING: i32 = 256 << 10;
/// The largest free block that the allocator keeps otherwise. It is as much as glibc would come to keep by itself, so
/// that large calls reuse their buffers.
const KEPT_NORMALLY: i32 = 32 << 20;

impl TrimOnDrop {
    /// Starts to hand freed memory back, until the last of these guards is dropped.
    pub fn begin() -> Self {
        let mut count = LIVE_GUARDS.lock();
        *count += 1;
        keep_free_memory(KEPT_WHILE_TRIMMING);
        Self(())
    }
}

impl Drop for TrimOnDrop {
    fn drop(&mut self) {
        let mut count = LIVE_GUARDS.lock();
        *count -= 1;
        if *count == 0 {
            keep_free_memory(KEPT_NORMALLY);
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

/// Hands back the heap that is free now.
pub(crate) fn release_free_heap() {
    drop(TrimOnDrop::begin());
}

/// Hands back the whole pages of `memory`, which holds only zeros.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn release_zeroed_pages(memory: &mut [u8]) {
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    // SAFETY: the range is borrowed exclusively, and the pages of a private mapping read as zeros again afterwards.
    let _ = unsafe { rustix::mm::madvise(memory.as_mut_ptr().cast(), memory.len(), rustix::mm::Advice::LinuxDontNeed) };
}

/// The bytes of memory that the machine has, or that this process's control group may use if that is less.
pub(crate) fn usable_memory() -> Option<usize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let machine = usize::try_from(system.total_memory()).ok().filter(|&bytes| bytes > 0);
    [machine, control_group_limit()].into_iter().flatten().min()
}

/// The lowest limit of this process's control group and of those above it, in either version of Linux's interface.
fn control_group_limit() -> Option<usize> {
    let mut limits = Vec::new();
    for line in std::fs::read_to_string("/proc/self/cgroup").ok()?.lines() {
        let [_id, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        match controllers {
            // Version 2 has one hierarchy, which names no controller.
            "" => limits.extend(read_group_limits("/sys/fs/cgroup", group, "memory.max")),
            "memory" => limits.extend(read_group_limits("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => {}
        }
    }
    limits.into_iter().min()
}

/// The number in `file` of `group` and of each group above it, as far as they have one.
fn read_group_limits(root: &str, group: &str, file: &str) -> Vec<usize> {
    let mut limits = Vec::new();
    for group in Path::new(group.trim_start_matches('/')).ancestors() {
        let text = std::fs::read_to_string(Path::new(root).join(group).join(file)).unwrap_or_default();
        if let Ok(limit) = text.trim().parse() {
            limits.push(limit);
        }
    }
    limits
}

/// From now on, this process cannot allocate more than `bytes`.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn limit_own_memory(bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Data);
        let lowered = current.unwrap_or(u64::MAX).min(bytes as u64);
        let _ = setrlimit(Resource::Data, Rlimit { current: Some(lowered), maximum });
    }
}

/// Tells whether two names lead to one file or folder. Only Unix has these numbers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    pub fn of(_metadata: &Metadata) -> Self {
        Self { device: 0, inode: 0 }
    }
}

/// What differs once a file has been written to or replaced.
#[derive(PartialEq)]
pub(crate) struct FileVersion {
    id: FileId,
    size: u64,
    modified: Option<SystemTime>,
}

impl FileVersion {
    pub fn of(metadata: &Metadata) -> Self {
        Self { id: FileId::of(metadata), size: metadata.len(), modified: metadata.modified().ok() }
    }
}

/// Whether the file has hard links.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn has_other_names(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::nlink(metadata) > 1;
    #[cfg(not(unix))]
    false
}

/// Lets only this user read and write `file`.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn make_private(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(())
}

/// Lifts the soft limit on open files, often 1,024, which a few busy guests would use up.
pub(crate) fn raise_file_limit() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        const WANTED_OPEN_FILES: u64 = 1 << 17;

        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|current| current.max(wanted)), maximum });
    }
}

/// Hands `open` a path to the folder at `path`, provided that no link leads there. On Linux that
/// path cannot be made to lead elsewhere in between.
pub(crate) fn with_real_folder<T>(path: &Path, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;
        use std::os::unix::fs::OpenOptionsExt;
        let folder = std::fs::OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
        let pinned = std::path::PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        if let Ok(real) = pinned.read_link() {
            check_is_real_path(path, &real)?;
            return Ok(open(&pinned));
        }
    }
    check_is_real_path(path, &path.canonicalize()?)?;
    Ok(open(path))
}

/// Fails unless `path` is the same as `real`, which is where it leads once links are resolved.
fn check_is_real_path(path: &Path, real: &Path) -> io::Result<()> {
    if path != real {
        return Err(io::Error::other("it has become a link"));
    }
    Ok(())
}

/// Creates `path` for this user alone, and fails if it is there but others can write to it.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    if !is_private(&path.metadata()?) {
        return Err(io::Error::other("other users can write to it; make it yours, with mode 700"));
    }
    Ok(())
}

/// Whether a file or folder belongs to this user or to root, and nobody else can write to it.
#[cfg(unix)]
pub(crate) fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    const ROOT: u32 = 0;
    const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;

    let has_trusted_owner = metadata.uid() == rustix::process::geteuid().as_raw() || metadata.uid() == ROOT;
    has_trusted_owner && metadata.mode() & WRITABLE_BY_GROUP_OR_OTHERS == 0
}

#[cfg(not(unix))]
pub(crate) fn is_private(_: &Metadata) -> bool {
    true
}
