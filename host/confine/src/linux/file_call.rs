//! Decoding the system calls that are about files.

use std::io;
use std::path::PathBuf;

use libc::{AT_FDCWD, c_long};
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::location::PathArgument;
use super::process::Process;

/// The `libc` crate lacks this number on some architectures, though it is the same on all.
const SYS_FCHMODAT2: c_long = 452;

/// The calls that Landlock judges.
pub const PATH_CALLS: &[c_long] = &[
    libc::SYS_execve,
    libc::SYS_linkat,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_symlinkat,
    libc::SYS_truncate,
    libc::SYS_unlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
];

/// The calls that change a file's mode, owner or times. Landlock does not judge these.
pub const ATTRIBUTE_CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

/// What a call does, and to which file.
pub struct FileCall {
    pub operation: Operation,
    /// The file that the call is about. For a rename or a link, this is the new name.
    pub target: PathArgument,
    /// The file that is renamed, or gets a further name.
    pub source: Option<PathArgument>,
}

pub enum Operation {
    Open {
        flags: OFlags,
        mode: Mode,
    },
    Execute,
    MakeFolder(Mode),
    /// Making a named pipe or an empty file. The number holds its type and its mode.
    MakeNode(u32),
    MakeSymlink {
        text: PathBuf,
    },
    Link,
    Rename(RenameFlags),
    Remove(AtFlags),
    Truncate {
        length: u64,
    },
    Change(Attribute),
}

pub enum Attribute {
    Mode(Mode),
    /// An ID of -1 leaves the user or the group as it is.
    Owner {
        user: u32,
        group: u32,
    },
    Times(Timestamps),
}

impl Operation {
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Open { flags, .. } => {
                !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC)
            }
            Self::Execute => true,
            _ => false,
        }
    }

    /// Whether the call only gets a handle on a path, which gives no access to the file.
    pub fn opens_path_only(&self) -> bool {
        matches!(self, Self::Open { flags, .. } if flags.contains(OFlags::PATH))
    }

    /// Whether the call can succeed if its target is missing.
    pub fn may_create(&self) -> bool {
        match self {
            Self::Open { flags, .. } => flags.contains(OFlags::CREATE),
            Self::MakeFolder(_) | Self::MakeNode(_) | Self::MakeSymlink { .. } | Self::Link | Self::Rename(_) => true,
            Self::Execute | Self::Remove(_) | Self::Truncate { .. } | Self::Change(_) => false,
        }
    }

    /// Whether the call fails, whatever the sandbox allows, if its target exists.
    pub fn needs_free_name(&self) -> bool {
        matches!(self, Self::MakeFolder(_) | Self::MakeNode(_) | Self::MakeSymlink { .. } | Self::Link)
    }
}

impl FileCall {
    /// Reads the call that `process` is making. The arguments' positions are those in each call's manual page.
    pub fn decode(process: &Process<'_>) -> io::Result<Self> {
        let args = Arguments { process };
        let int = |index| process.int_argument(index);
        let call = match process.call.number {
            libc::SYS_openat => open(args.entry_at(0)?, int(2), args.mode(3)),
            libc::SYS_openat2 => open(args.entry_at(0)?, args.flags_in_struct(2)?, Mode::empty()),
            libc::SYS_execve => on(args.file(0)?, Operation::Execute),
            libc::SYS_mkdirat => on(args.entry_at(0)?, Operation::MakeFolder(args.mode(2))),
            libc::SYS_mknodat => on(args.entry_at(0)?, Operation::MakeNode(int(2) as u32)),
            libc::SYS_symlinkat => on(args.entry_at(1)?, Operation::MakeSymlink { text: process.path_argument(0)? }),
            libc::SYS_linkat => {
                let source = PathArgument { follows_link: int(4) & libc::AT_SYMLINK_FOLLOW != 0, ..args.entry_at(0)? };
                between(source, args.entry_at(2)?, Operation::Link)
            }
            libc::SYS_renameat => between(args.entry_at(0)?, args.entry_at(2)?, rename(0)),
            libc::SYS_renameat2 => between(args.entry_at(0)?, args.entry_at(2)?, rename(int(4))),
            libc::SYS_unlinkat => on(args.entry_at(0)?, Operation::Remove(AtFlags::from_bits_retain(int(2) as u32))),
            libc::SYS_truncate => on(args.file(0)?, Operation::Truncate { length: process.call.args[1] }),

            libc::SYS_fchmod => on(open_file(int(0)), args.new_mode(1)),
            libc::SYS_fchmodat => on(args.file_at(0, 0)?, args.new_mode(2)),
            SYS_FCHMODAT2 => on(args.file_at(0, int(3))?, args.new_mode(2)),
            libc::SYS_fchown => on(open_file(int(0)), args.new_owner(1)),
            libc::SYS_fchownat => on(args.file_at(0, int(4))?, args.new_owner(2)),
            libc::SYS_utimensat if process.call.args[1] == 0 => on(open_file(int(0)), args.new_times(2)?),
            libc::SYS_utimensat => on(args.file_at(0, int(3))?, args.new_times(2)?),
            _ => return Self::decode_old_call(&args),
        };
        Ok(call)
    }

    /// Decodes the calls from before the `…at` family, which newer architectures do not have.
    #[cfg(target_arch = "x86_64")]
    fn decode_old_call(args: &Arguments<'_>) -> io::Result<Self> {
        let process = args.process;
        let call = match process.call.number {
            libc::SYS_open => open(args.entry(0)?, process.int_argument(1), args.mode(2)),
            libc::SYS_creat => open(args.entry(0)?, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, args.mode(1)),
            libc::SYS_mkdir => on(args.entry(0)?, Operation::MakeFolder(args.mode(1))),
            libc::SYS_mknod => on(args.entry(0)?, Operation::MakeNode(process.int_argument(1) as u32)),
            libc::SYS_symlink => on(args.entry(1)?, Operation::MakeSymlink { text: process.path_argument(0)? }),
            libc::SYS_link => between(args.entry(0)?, args.entry(1)?, Operation::Link),
            libc::SYS_rename => between(args.entry(0)?, args.entry(1)?, rename(0)),
            libc::SYS_unlink => on(args.entry(0)?, Operation::Remove(AtFlags::empty())),
            libc::SYS_rmdir => on(args.entry(0)?, Operation::Remove(AtFlags::REMOVEDIR)),
            libc::SYS_chmod => on(args.file(0)?, args.new_mode(1)),
            libc::SYS_chown => on(args.file(0)?, args.new_owner(1)),
            libc::SYS_lchown => on(args.entry(0)?, args.new_owner(1)),
            _ => return Err(Errno::NOSYS.into()),
        };
        Ok(call)
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn decode_old_call(_args: &Arguments<'_>) -> io::Result<Self> {
        Err(Errno::NOSYS.into())
    }
}

fn on(target: PathArgument, operation: Operation) -> FileCall {
    FileCall { operation, target, source: None }
}

fn between(source: PathArgument, target: PathArgument, operation: Operation) -> FileCall {
    FileCall { operation, target, source: Some(source) }
}

fn rename(flags: i32) -> Operation {
    Operation::Rename(RenameFlags::from_bits_retain(flags as u32))
}

fn open(mut target: PathArgument, flags: i32, mode: Mode) -> FileCall {
    let flags = OFlags::from_bits_retain(flags as u32);
    target.follows_link = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
    on(target, Operation::Open { flags, mode })
}

/// The file that the process has open as `descriptor`.
fn open_file(descriptor: i32) -> PathArgument {
    PathArgument { start: AT_FDCWD, path: format!("/proc/self/fd/{descriptor}").into(), follows_link: true }
}

/// Reads a call's arguments by their index. A *file* is what a path leads to, and an *entry* may be a link itself.
struct Arguments<'a> {
    process: &'a Process<'a>,
}

impl Arguments<'_> {
    fn entry(&self, index: usize) -> io::Result<PathArgument> {
        Ok(PathArgument { start: AT_FDCWD, path: self.process.path_argument(index)?, follows_link: false })
    }

    fn file(&self, index: usize) -> io::Result<PathArgument> {
        Ok(PathArgument { follows_link: true, ..self.entry(index)? })
    }

    /// Reads a folder's descriptor at `index`, and the path that follows it.
    fn entry_at(&self, index: usize) -> io::Result<PathArgument> {
        Ok(PathArgument { start: self.process.int_argument(index), ..self.entry(index + 1)? })
    }

    /// Reads a folder's descriptor at `index` and the path that follows it, for a call that has the `AT_…` `flags`.
    fn file_at(&self, index: usize, flags: i32) -> io::Result<PathArgument> {
        let entry = self.entry_at(index)?;
        if flags & libc::AT_EMPTY_PATH != 0 && entry.path.as_os_str().is_empty() {
            return Ok(open_file(entry.start));
        }
        Ok(PathArgument { follows_link: flags & libc::AT_SYMLINK_NOFOLLOW == 0, ..entry })
    }

    fn mode(&self, index: usize) -> Mode {
        Mode::from_bits_truncate(self.process.int_argument(index) as u32 & 0o7777)
    }

    /// Reads the first field of `struct open_how`.
    fn flags_in_struct(&self, index: usize) -> io::Result<i32> {
        let mut flags = [0; 8];
        self.process.read_argument(index, &mut flags)?;
        Ok(u64::from_ne_bytes(flags) as i32)
    }

    fn new_mode(&self, index: usize) -> Operation {
        Operation::Change(Attribute::Mode(self.mode(index)))
    }

    fn new_owner(&self, index: usize) -> Operation {
        let user = self.process.int_argument(index) as u32;
        let group = self.process.int_argument(index + 1) as u32;
        Operation::Change(Attribute::Owner { user, group })
    }

    /// Reads a pointer to two `struct timespec`s. A null pointer means the present time.
    fn new_times(&self, index: usize) -> io::Result<Operation> {
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        let mut times = Timestamps { last_access: now, last_modification: now };
        if self.process.call.args[index] != 0 {
            let mut fields = [[0; 8]; 4];
            self.process.read_argument(index, fields.as_flattened_mut())?;
            let fields = fields.map(i64::from_ne_bytes);
            times.last_access = Timespec { tv_sec: fields[0], tv_nsec: fields[1] };
            times.last_modification = Timespec { tv_sec: fields[2], tv_nsec: fields[3] };
        }
        Ok(Operation::Change(Attribute::Times(times)))
    }
}
