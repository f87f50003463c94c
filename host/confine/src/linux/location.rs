//! Finding out where a path of a sandboxed process leads.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, fstat, open, openat, openat2, readlinkat, statat,
};
use rustix::io::Errno;

use super::process::Process;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A path as a process has passed it to a system call.
pub struct PathArgument {
    /// The descriptor of the folder at which a relative path starts, or `AT_FDCWD`.
    pub start: i32,
    pub path: PathBuf,
    /// Whether the call follows a link in the last part of the path.
    pub follows_link: bool,
}

/// An entry of a folder, which need not exist. The folder is held open, so that a process cannot lead the supervisor
/// elsewhere by changing a link after the path has been checked.
pub struct Location {
    pub folder: OwnedFd,
    /// The entry's name, or `.` for the folder itself.
    pub name: OsString,
    /// The entry's absolute path, with no link before its last part.
    pub path: PathBuf,
    /// Whether the process's path ends in a slash, and so can only name a folder.
    pub names_folder: bool,
}

impl Location {
    pub fn find(process: &Process<'_>, argument: &PathArgument) -> io::Result<Self> {
        let mut start = None;
        if argument.path.is_relative() {
            start = Some(open_start(process, argument.start)?);
        }
        let mut path = argument.path.clone();
        for _ in 0..MAX_LINKS {
            let path_for_us = replace_proc_self(process, path);
            let (folder_path, name) = split_last_part(&path_for_us);
            let start_folder = start.as_ref().map_or(CWD, AsFd::as_fd);
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let folder = openat2(start_folder, folder_path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?;

            if argument.follows_link
                && let Ok(target) = readlinkat(&folder, name, Vec::new())
            {
                path = OsString::from_vec(target.into_bytes()).into();
                // In /proc, this is how a link describes a file that no longer has a path.
                if path.as_os_str().as_bytes().ends_with(b" (deleted)") {
                    return Err(Errno::NOENT.into());
                }
                start = Some(folder);
                continue;
            }
            let mut path = fs::read_link(path_of_descriptor(folder.as_fd()))?;
            if name != "." {
                path.push(name);
            }
            let names_folder = argument.path.as_os_str().as_bytes().ends_with(b"/");
            return Ok(Self { folder, name: name.into(), path, names_folder });
        }
        Err(Errno::LOOP.into())
    }

    /// Fails unless `path` really names the folder that is held. A process could make the two differ, with a folder that
    /// has been removed or that is on a detached mount. Call this before acting on a decision about `path`.
    pub fn verify(&self) -> io::Result<()> {
        let folder_path = if self.name == "." { &self.path } else { self.path.parent().ok_or(Errno::ACCESS)? };
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let by_path = fstat(openat2(CWD, folder_path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)?;
        let held = fstat(&self.folder)?;
        if (by_path.st_dev, by_path.st_ino) != (held.st_dev, held.st_ino) {
            return Err(Errno::ACCESS.into());
        }
        Ok(())
    }

    /// The type of the entry, if it exists.
    pub fn file_type(&self) -> Option<FileType> {
        let status = statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(FileType::from_raw_mode(status.st_mode))
    }

    /// Opens the entry itself, and never what a link in its place leads to.
    pub fn open(&self, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        Ok(openat(&self.folder, &self.name, flags | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC, mode)?)
    }
}

/// The path by which this process reaches the very file that `descriptor` holds.
pub fn path_of_descriptor(descriptor: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

fn open_start(process: &Process<'_>, descriptor: i32) -> io::Result<OwnedFd> {
    let name = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
    Ok(open(process.proc_path(&name), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}

/// To the supervisor, `/proc/self` would be the keeper.
fn replace_proc_self(process: &Process<'_>, path: PathBuf) -> PathBuf {
    for (prefix, replacement) in
        [("/proc/self", ""), ("/proc/thread-self", ""), ("/proc/mounts", "mounts"), ("/dev/fd", "fd")]
    {
        if let Ok(rest) = path.strip_prefix(prefix) {
            return process.proc_path(replacement).components().chain(rest.components()).collect();
        }
    }
    path
}

/// Splits `path` into a folder and the name of an entry in it. `Path::parent` would drop a final `.`, which matters here.
fn split_last_part(path: &Path) -> (&Path, &OsStr) {
    let mut bytes = path.as_os_str().as_bytes();
    while let Some(without_slash) = bytes.strip_suffix(b"/") {
        bytes = without_slash;
    }
    let (folder, name) = match bytes.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => bytes.split_at(slash + 1),
        None => (b".".as_slice(), bytes),
    };
    if matches!(name, b"" | b"." | b"..") {
        return (path, OsStr::new("."));
    }
    (Path::new(OsStr::from_bytes(folder)), OsStr::from_bytes(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_name_never_leads_out_of_its_folder(path in "[a./]{1,10}") {
            let (folder, name) = split_last_part(Path::new(&path));
            prop_assert!(name != ".." && !name.is_empty() && !name.as_bytes().contains(&b'/'));
            let without_dots = |path: &Path| Path::new("x").join(path).components().collect::<PathBuf>();
            prop_assert_eq!(without_dots(&folder.join(name)), without_dots(Path::new(&path)));
        }
    }
}
