//! Replacing a file in one step, so that whatever cuts a change short leaves the old file or the new.
//!
//! The new contents are written to a draft in the same folder, which is then renamed. On Linux a draft has no name
//! while it is written, so even a process that is killed leaves nothing behind. Every toolcrib locks a folder before it
//! changes a file there, and removes any named draft that it finds.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cap_primitives::fs as within;

/// How many drafts one lock may have at once. Each has a fixed name, so that leftovers are found without a listing.
const MAX_DRAFTS: usize = 4;
/// How long [`LockedFolder::open`] waits for another process.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// How often anyone who waits for a folder's lock tries again.
pub(crate) const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// The mode of a file that only its owner can open, and the mode that any new file has before the umask.
const OWNER_ONLY_MODE: u32 = 0o600;
const DEFAULT_MODE: u32 = 0o666;

/// A folder in which no other toolcrib changes a file, until the last clone of this is dropped.
#[derive(Clone)]
pub struct LockedFolder {
    folder: Arc<File>,
    /// How many drafts have been made under this lock, which decides the name of the next.
    drafts: Arc<AtomicUsize>,
}

impl LockedFolder {
    /// Locks the folder at `path`, and blocks for a while if another process has it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let began = Instant::now();
        loop {
            if let Some(locked) = Self::try_lock(File::open(path)?)? {
                return Ok(locked);
            }
            if began.elapsed() > LOCK_TIMEOUT {
                return Err(io::Error::other(format!("another program keeps {} locked", path.display())));
            }
            std::thread::sleep(LOCK_POLL_INTERVAL);
        }
    }

    /// Locks `folder`, unless someone else has it.
    pub(crate) fn try_lock(folder: File) -> io::Result<Option<Self>> {
        match folder.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
        for number in 0..MAX_DRAFTS {
            let _ = within::remove_file(&folder, &draft_name(number));
        }
        Ok(Some(Self { folder: Arc::new(folder), drafts: Arc::default() }))
    }

    pub(crate) fn handle(&self) -> &File {
        &self.folder
    }

    /// An empty draft, with the mode, owner and attributes of the file `like`, or else those of any new file.
    pub fn draft(&self, like: Option<&File>) -> io::Result<Draft> {
        let name = draft_name(self.drafts.fetch_add(1, Ordering::Relaxed) % MAX_DRAFTS);
        // Nobody else may open the draft before it has the old file's mode, which may be stricter than a new one's.
        let mode = if like.is_some() { OWNER_ONLY_MODE } else { DEFAULT_MODE };
        let draft = match platform::create_unnamed(&self.folder, mode) {
            Some(file) => Draft { folder: self.clone(), file, name, is_named: false },
            None => {
                let file = platform::create_named(&self.folder, &name, mode)?;
                Draft { folder: self.clone(), file, name, is_named: true }
            }
        };
        if let Some(old) = like {
            platform::copy_access(old, &draft.file)?;
        }
        Ok(draft)
    }

    /// Makes the changes to the folder's names outlast a loss of power, where the file system can.
    pub fn sync(&self) {
        let _ = self.folder.sync_all();
    }
}

fn draft_name(number: usize) -> PathBuf {
    format!(".toolcrib-draft-{number}").into()
}

/// The new contents of a file. Unless it is [put](Draft::put) in place, it goes when it is dropped.
pub struct Draft {
    folder: LockedFolder,
    file: File,
    /// The hidden name that the draft has, or gets for a moment on its way into place.
    name: PathBuf,
    is_named: bool,
}

impl Draft {
    /// The file to which the new contents are written.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Gives the draft the name `name` in its folder, in place of whatever has that name.
    pub fn put(mut self, name: &OsStr) -> io::Result<()> {
        let folder = self.folder.handle();
        if !self.is_named {
            // A link cannot replace a file, so if the name is taken, the draft gets its hidden name and is renamed.
            match platform::link(&self.file, folder, name.as_ref()) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                linked => return linked,
            }
            platform::link(&self.file, folder, &self.name)?;
            self.is_named = true;
        }
        within::rename(folder, &self.name, folder, name.as_ref())?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = within::remove_file(self.folder.handle(), &self.name);
        }
    }
}

/// Creates or replaces the file at `path`, durably and in one step. A link stays, and the file behind it is replaced.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(ErrorKind::IsADirectory.into());
    };
    let folder = LockedFolder::open(parent)?;
    let mut draft = folder.draft(File::open(&path).ok().as_ref())?;
    draft.file().write_all(bytes)?;
    draft.file().sync_all()?;
    draft.put(name)?;
    folder.sync();
    Ok(())
}

/// The parts that differ between operating systems.
mod platform {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use cap_primitives::fs as within;

    /// A file in `folder` that has no name yet, if its file system has such files.
    #[cfg(target_os = "linux")]
    pub fn create_unnamed(folder: &File, mode: u32) -> Option<File> {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(folder, ".", flags, Mode::from_raw_mode(mode)).ok()?);
        // Without `/proc` the file could never be given a name.
        if path_in_proc(&file).exists() { Some(file) } else { None }
    }

    #[cfg(target_os = "linux")]
    pub fn link(file: &File, folder: &File, name: &Path) -> io::Result<()> {
        use rustix::fs::{AtFlags, CWD};
        Ok(rustix::fs::linkat(CWD, path_in_proc(file), folder, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    #[cfg(target_os = "linux")]
    fn path_in_proc(file: &File) -> std::path::PathBuf {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create_unnamed(_folder: &File, _mode: u32) -> Option<File> {
        None
    }

    #[cfg(not(target_os = "linux"))]
    pub fn link(_file: &File, _folder: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn create_named(folder: &File, name: &Path, mode: u32) -> io::Result<File> {
        let mut options = within::OpenOptions::new();
        #[cfg(unix)]
        within::OpenOptionsExt::mode(&mut options, mode);
        within::open(folder, name, options.write(true).create_new(true))
    }

    /// Gives `new` the mode of `old` and, as far as this user may, its owner, its group and its access list.
    pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
        let metadata = old.metadata()?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            if fchown(new, Some(metadata.uid()), Some(metadata.gid())).is_err() {
                let _ = fchown(new, None, Some(metadata.gid()));
            }
        }
        #[cfg(target_os = "linux")]
        copy_extended_attributes(old, new);
        if new.metadata()?.permissions() == metadata.permissions() {
            return Ok(());
        }
        new.set_permissions(metadata.permissions())
    }

    #[cfg(target_os = "linux")]
    fn copy_extended_attributes(old: &File, new: &File) {
        use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
        /// The most bytes that Linux allows in one value, or in all the names together.
        const MAX_BYTES: usize = 64 << 10;

        // The folder may have given the draft an access list that the old file did not have.
        let _ = fremovexattr(new, "system.posix_acl_access");
        let mut names = vec![0_u8; MAX_BYTES];
        let length = flistxattr(old, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0) {
            // Writing to a program takes its capabilities away, and so does replacing it.
            if name.is_empty() || name == b"security.capability" {
                continue;
            }
            let mut value = vec![0_u8; MAX_BYTES];
            if let Ok(length) = fgetxattr(old, name, &mut value[..]) {
                let _ = fsetxattr(new, name, &value[..length], XattrFlags::empty());
            }
        }
    }
}
