//! Finding out whether this system can make a sandbox.

use std::{fs, io, thread};

use super::system::{Listener, read_memory};
use super::{file_rules, filter};
use crate::policy::{Level, Unsupported};

/// From this setting of the Yama security module on, a process may not read the memory of its own children.
const YAMA_FORBIDS_PARENTS: u32 = 2;

/// Fails if this system cannot make a sandbox of that level.
pub fn check(level: Level) -> Result<(), Unsupported> {
    if file_rules::empty_ruleset(level).is_err() {
        let version = match level {
            Level::Guarded => "6.2",
            Level::Confined => "6.12",
        };
        return Err(Unsupported(format!(
            "this kernel's Landlock is missing, switched off or too old; use Linux {version} or later, with `landlock` \
             in its `lsm=` list"
        )));
    }
    check_supervising()?;
    check_reading_memory()
}

fn check_supervising() -> Result<(), Unsupported> {
    // A filter cannot be removed, but it binds only the thread that installs it.
    let trial = thread::Builder::new().spawn(|| {
        rustix::thread::set_no_new_privs(true)?;
        Listener::install(&filter::passing_on(&[])?)
    });
    let outcome = match trial {
        Ok(trial) => trial.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())),
        Err(cause) => Err(cause),
    };
    match outcome {
        Ok(_) => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::ResourceBusy => Err(Unsupported(
            "another sandbox already supervises toolcrib's system calls; start toolcrib outside that sandbox".into(),
        )),
        Err(cause) => Err(Unsupported(format!(
            "seccomp cannot pass system calls to a supervisor ({cause}); use a kernel with CONFIG_SECCOMP_FILTER, and \
             in a container, a profile that allows the `seccomp` call"
        ))),
    }
}

fn check_reading_memory() -> Result<(), Unsupported> {
    let yama_setting = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if yama_setting.trim().parse().is_ok_and(|setting: u32| setting >= YAMA_FORBIDS_PARENTS) {
        return Err(Unsupported(
            "toolcrib may not read its own children's system calls; set kernel.yama.ptrace_scope to 1".into(),
        ));
    }
    if fs::read_link("/proc/self").is_err() {
        return Err(Unsupported("there is no /proc; mount it".into()));
    }
    let byte = [0_u8];
    read_memory(std::process::id() as i32, byte.as_ptr() as u64, &mut [0]).map_err(|cause| {
        Unsupported(format!(
            "toolcrib cannot read its own children's system calls ({cause}); in a container, use a profile that allows \
             `process_vm_readv`"
        ))
    })
}
