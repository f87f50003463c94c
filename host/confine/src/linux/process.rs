//! A sandboxed process, while one of its threads waits for the supervisor.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use rustix::fs::Mode;
use rustix::io::Errno;

use super::system::{Listener, SystemCall, exchange_lock_limit, read_memory};

/// The most bytes in a path, with its final NUL.
const PATH_MAX: usize = 4096;
/// A path is read in pieces of this size. It divides the size of a page, so that no piece reaches into unmapped memory.
const PIECE_BYTES: usize = 256;
/// The limit on file locks that marks a process with a Landlock sandbox of its own. Linux no longer enforces that limit,
/// but a process's descendants inherit it, and none can raise it.
const OWN_SANDBOX_MARK: u64 = 0;
/// How many ancestors of a process are looked at.
const MAX_GENERATIONS: usize = 256;

pub struct Process<'a> {
    listener: &'a Listener,
    pub call: SystemCall,
}

impl<'a> Process<'a> {
    pub fn new(listener: &'a Listener, call: SystemCall) -> Self {
        Self { listener, call }
    }

    /// The call's argument at `index`, which is an `int` in C.
    pub fn int_argument(&self, index: usize) -> i32 {
        self.call.args[index] as i32
    }

    /// Fills `buffer` from the memory that the argument at `index` points to.
    pub fn read_argument(&self, index: usize, buffer: &mut [u8]) -> io::Result<()> {
        read_memory(self.call.thread, self.call.args[index], buffer)
    }

    /// The C string that the argument at `index` points to.
    pub fn path_argument(&self, index: usize) -> io::Result<PathBuf> {
        let mut bytes = Vec::new();
        while bytes.len() < PATH_MAX {
            let address = self.call.args[index].wrapping_add(bytes.len() as u64);
            let mut buffer = [0; PIECE_BYTES];
            let piece = &mut buffer[address as usize % PIECE_BYTES..];
            read_memory(self.call.thread, address, piece)?;
            match piece.iter().position(|&byte| byte == 0) {
                Some(end) => {
                    bytes.extend_from_slice(&piece[..end]);
                    return Ok(OsString::from_vec(bytes).into());
                }
                None => bytes.extend_from_slice(piece),
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// The path of `name` in the process's folder of `/proc`.
    pub fn proc_path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.call.thread).into()
    }

    /// Fails if the thread has gone, since what was read under its ID may then have been another's.
    pub fn check_still_waiting(&self) -> io::Result<()> {
        if self.listener.is_waiting(&self.call) { Ok(()) } else { Err(Errno::SRCH.into()) }
    }

    pub fn umask(&self) -> io::Result<Mode> {
        let umask = status_field(self.call.thread, "Umask:").ok_or(Errno::SRCH)?;
        Ok(Mode::from_raw_mode(u32::from_str_radix(&umask, 8).map_err(io::Error::other)?))
    }

    /// Notes that the process is about to put itself in a Landlock sandbox of its own.
    pub fn mark_as_having_own_sandbox(&self) -> io::Result<()> {
        exchange_lock_limit(self.call.thread, Some(OWN_SANDBOX_MARK))?;
        Ok(())
    }

    /// Whether the process has restricted itself further, with Landlock or `chroot`. The supervisor does not know what such
    /// a process may reach, so it must not open files for it.
    pub fn has_own_sandbox(&self) -> io::Result<bool> {
        if exchange_lock_limit(self.call.thread, None)? == OWN_SANDBOX_MARK {
            return Ok(true);
        }
        let its_root = fs::metadata(self.proc_path("root"))?;
        let our_root = fs::metadata("/")?;
        Ok((its_root.dev(), its_root.ino()) != (our_root.dev(), our_root.ino()))
    }
}

/// Whether the process or thread `id` is in the sandbox. The keeper adopts orphans, so all those descend from it.
pub fn is_in_sandbox(id: i32) -> bool {
    let keeper = std::process::id() as i32;
    let mut current = id;
    for _ in 0..MAX_GENERATIONS {
        let Some(parent) = status_field(current, "PPid:").and_then(|parent| parent.parse().ok()) else {
            return false;
        };
        if parent == keeper {
            return true;
        }
        current = parent;
    }
    false
}

fn status_field(id: i32, name: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim().into())
}
