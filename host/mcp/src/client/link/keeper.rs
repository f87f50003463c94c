//! The small process between us and each child, which sees to it that nothing is left running.
//!
//! No code of ours runs after SIGKILL, but the system closes our end of the child's stdin. The keeper
//! holds the other end too, without reading it, and notices. It copies no data: the child has the
//! pipes themselves. On Linux it adopts orphans, so even a descendant that has left its session is found.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::time::timeout;

use super::child::{NOT_STARTED, ORDER};
use crate::client::Program;

/// How long the child has after its stdin closes, and its descendants after SIGTERM.
const GRACE: Duration = Duration::from_millis(800);
/// How often, and how long apart, SIGKILL is sent to what may still be forking.
const KILLS: (usize, Duration) = (20, Duration::from_millis(20));

/// The whole of a keeper's work. It exits as its child did, with 128 added to a signal's number.
pub fn keep_child() -> ExitCode {
    let kept = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        let kept = runtime.block_on(keep());
        runtime.shutdown_background();
        kept
    });
    ExitCode::from(kept.unwrap_or_else(|why| {
        let _ = writeln!(io::stderr(), "{why}");
        NOT_STARTED
    }))
}

async fn keep() -> io::Result<u8> {
    let program: Program = serde_json::from_str(&std::env::var(ORDER).map_err(io::Error::other)?)?;
    let (exits, mut terminate) = (signal(SignalKind::child())?, signal(SignalKind::terminate())?);
    let mut command = program.to_command();
    command.process_group(0);
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        #[expect(unsafe_code)]
        // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?))
        };
    }
    let child = command.spawn().map_err(|cause| io::Error::other(program.explain(&cause)))?;
    // Or the server would not see the end of the child's output.
    let _ = std::fs::File::create("/dev/null").map(rustix::stdio::dup2_stdout);

    let mut family = Family { child: Pid::from_child(&child), status: None, exits };
    let hung_up = tokio::task::spawn_blocking(|| {
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::HUP)], None) == Err(rustix::io::Errno::INTR) {}
    });
    tokio::select! {
        () = family.reap(Until::ChildHasGone) => {}
        _ = hung_up => drop(timeout(GRACE, family.reap(Until::ChildHasGone)).await),
        _ = terminate.recv() => {}
    }
    for (signal, wait) in [(Signal::TERM, GRACE)].into_iter().chain([(Signal::KILL, KILLS.1); KILLS.0]) {
        family.signal(signal);
        if timeout(wait, family.reap(Until::AllHaveGone)).await.is_ok() {
            break;
        }
    }
    // Where orphans are not adopted, they cannot be waited for either.
    #[cfg(not(target_os = "linux"))]
    family.signal(Signal::KILL);
    Ok(family.status.unwrap_or(1))
}

struct Family {
    child: Pid,
    status: Option<u8>,
    exits: unix::Signal,
}

#[derive(PartialEq)]
enum Until {
    ChildHasGone,
    AllHaveGone,
}

impl Family {
    async fn reap(&mut self, until: Until) {
        while until == Until::AllHaveGone || self.status.is_none() {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => {
                    self.status =
                        status.exit_status().or(status.terminating_signal().map(|it| 128 + it)).map(|it| it as u8);
                }
                Ok(Some(_)) => {}
                Ok(None) => drop(self.exits.recv().await),
                Err(_) => return,
            }
        }
    }

    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.child, signal);
        #[cfg(target_os = "linux")]
        for pid in descendants().into_iter().filter(|&pid| rustix::process::getpgid(Some(pid)) != Ok(self.child)) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }
}

#[cfg(target_os = "linux")]
fn descendants() -> Vec<Pid> {
    let with_parent = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // The name before the `)` may hold anything. After it come the state and the parent.
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, Pid::from_raw(parent)?))
    };
    let mut others: Vec<_> =
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let (mut found, mut searched) = (vec![rustix::process::getpid()], 0);
    while let Some(&parent) = found.get(searched) {
        found.extend(others.extract_if(.., |process| process.1 == parent).map(|(pid, _)| pid));
        searched += 1;
    }
    found.split_off(1)
}
