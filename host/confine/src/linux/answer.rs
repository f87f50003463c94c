//! The supervisor's answers to system calls.

use std::io;
use std::os::fd::OwnedFd;

/// An error here becomes the call's error.
pub type Outcome = io::Result<Answer>;

pub enum Answer {
    /// The kernel goes on with the call, and Landlock judges it.
    Proceed,
    /// The supervisor has made the call, which returns 0.
    Done,
    /// The call returns a file or a socket that the supervisor has opened.
    File { file: OwnedFd, close_on_exec: bool },
    /// Making the call may take long, so this runs on a thread of its own.
    Later(Box<dyn FnOnce() -> Outcome + Send>),
}
