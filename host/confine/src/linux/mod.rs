//! Sandboxes on Linux. They use no namespaces, which many systems restrict, so they are the same for every user.
//!
//! Two things bind a server and all its descendants:
//!
//! - **Landlock** (`file_rules`) is the boundary for files, for signals, and for other processes' memory.
//! - **A seccomp filter** (`filter`) refuses some system calls, and passes others to the *supervisor*, a thread of the
//!   keeper. The calling thread waits until the supervisor has answered.
//!
//! The supervisor does what Landlock cannot express. It makes and connects a confined server's sockets (`sockets`), changes
//! its files' modes and times (`confined_files`), and gives a guarded server the files that have appeared since it started
//! (`guarded_files`). It also sees refusals, and so can report them.
//!
//! **Invariant:** a server can change the memory that a call points to after the supervisor has read it. So the supervisor
//! lets a call go on only if Landlock is enough to judge that call. Any other call it makes itself, on what it has read.

mod answer;
mod channel;
mod confined_files;
mod enforcer;
mod file_call;
mod file_rules;
mod filter;
mod guarded_files;
mod location;
mod process;
mod sockets;
mod spare_folders;
mod supervisor;
mod support;
mod system;

pub use self::channel::Sandbox;
pub use self::enforcer::Enforcer;
pub use self::support::check;
