//! The small process between us and each child, which sees to it that nothing is left running.
//!
//! No code of ours runs after SIGKILL, but the system closes our end of the child's stdin. The keeper
//! holds the other end too, without reading it, and notices. It copies no data: the child has the
//! pipes themselves. On Linux it adopts orphans, so even a descendant that has left its session is found.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait};
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::time::timeout;

use super::program::{NOT_STARTED_STATUS, PROGRAM_VARIABLE, command_for, describe_start_failure};
use crate::client::endpoint::Program;

/// How long the child has after its stdin closes, and its descendants after SIGTERM.
const GRACE_PERIOD: Duration = Duration::from_millis(800);
/// How often SIGKILL is sent to processes that may still be forking.
const MAX_KILLS: usize = 20;
/// The wait after each SIGKILL.
const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// A shell reports a process that a signal has ended with this plus the signal's number.
const SIGNAL_STATUS_BASE: i32 = 128;
/// The keeper's exit status if the child's is not known.
const UNKNOWN_STATUS: u8 = 1;

/// Starts the child, perhaps in a sandbox. It is called before the keeper has a second thread.
pub type Spawn<'a> = &'a mut dyn FnMut(&mut Command) -> io::Result<Child>;

/// The whole of a keeper's work. It exits as its child did, with 128 added to a signal's number.
pub fn keep_child(spawn: Spawn<'_>) -> ExitCode {
    match keep_on_new_runtime(spawn) {
        Ok(status) => ExitCode::from(status),
        Err(cause) => {
            let _ = writeln!(io::stderr(), "{cause}");
            ExitCode::from(NOT_STARTED_STATUS)
        }
    }
}

fn keep_on_new_runtime(spawn: Spawn<'_>) -> io::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(keep(spawn));
    // The thread that watches stdin may never end, so it is not waited for.
    runtime.shutdown_background();
    status
}

/// Runs the program until it exits, stdin closes or SIGTERM comes, ends all that it started, and gives its status.
async fn keep(spawn: Spawn<'_>) -> io::Result<u8> {
    let program_json = std::env::var(PROGRAM_VARIABLE).map_err(io::Error::other)?;
    let program: Program = serde_json::from_str(&program_json)?;
    let sigchld = signal(SignalKind::child())?;
    let mut sigterm = signal(SignalKind::terminate())?;
    let child = start(&program, spawn)?;
    // The keeper lets go of its own stdout, or the gateway would not see the end of the child's output.
    if let Ok(null) = std::fs::File::create("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(null);
    }

    let mut tree = ProcessTree { child: Pid::from_child(&child), child_status: None, sigchld };
    let stdin_closed = tokio::task::spawn_blocking(block_until_stdin_closes);
    tokio::select! {
        () = tree.reap(Until::ChildHasGone) => {}
        _ = stdin_closed => {
            let _ = timeout(GRACE_PERIOD, tree.reap(Until::ChildHasGone)).await;
        }
        _ = sigterm.recv() => {}
    }
    tree.terminate().await;
    // Where orphans are not adopted, they cannot be waited for either.
    #[cfg(not(target_os = "linux"))]
    tree.signal_all(Signal::KILL);
    Ok(tree.child_status.unwrap_or(UNKNOWN_STATUS))
}

/// Starts `program` in a process group of its own. On Linux the keeper adopts its orphans, and it dies with the keeper.
fn start(program: &Program, spawn: Spawn<'_>) -> io::Result<Child> {
    let mut command = command_for(program);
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
    spawn(&mut command).map_err(|cause| io::Error::other(describe_start_failure(program, &cause)))
}

fn block_until_stdin_closes() {
    while poll(&mut [PollFd::new(&io::stdin(), PollFlags::HUP)], None) == Err(rustix::io::Errno::INTR) {}
}

/// The child and all its descendants.
struct ProcessTree {
    child: Pid,
    /// Set once the child has been reaped.
    child_status: Option<u8>,
    sigchld: unix::Signal,
}

#[derive(PartialEq)]
enum Until {
    ChildHasGone,
    AllHaveGone,
}

impl ProcessTree {
    async fn reap(&mut self, until: Until) {
        while until == Until::AllHaveGone || self.child_status.is_none() {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => self.child_status = shell_status(status),
                // An adopted orphan has exited.
                Ok(Some(_)) => {}
                Ok(None) => {
                    self.sigchld.recv().await;
                }
                // No process is left to wait for.
                Err(_) => return,
            }
        }
    }

    /// Sends SIGTERM, and then SIGKILL for as long as anything is left.
    async fn terminate(&mut self) {
        self.signal_all(Signal::TERM);
        if self.have_all_gone_within(GRACE_PERIOD).await {
            return;
        }
        for _ in 0..MAX_KILLS {
            self.signal_all(Signal::KILL);
            if self.have_all_gone_within(KILL_INTERVAL).await {
                return;
            }
        }
    }

    async fn have_all_gone_within(&mut self, limit: Duration) -> bool {
        timeout(limit, self.reap(Until::AllHaveGone)).await.is_ok()
    }

    fn signal_all(&self, signal: Signal) {
        let _ = kill_process_group(self.child, signal);
        #[cfg(target_os = "linux")]
        for pid in descendants() {
            let has_left_the_group = rustix::process::getpgid(Some(pid)) != Ok(self.child);
            if has_left_the_group {
                let _ = rustix::process::kill_process(pid, signal);
            }
        }
    }
}

/// How a process ended, as a shell would report it.
fn shell_status(status: WaitStatus) -> Option<u8> {
    if let Some(code) = status.exit_status() {
        return Some(code as u8);
    }
    let signal_number = status.terminating_signal()?;
    Some((SIGNAL_STATUS_BASE + signal_number) as u8)
}

#[cfg(target_os = "linux")]
struct Process {
    pid: Pid,
    parent: Pid,
}

/// All processes below the keeper, as `/proc` shows them.
#[cfg(target_os = "linux")]
fn descendants() -> Vec<Pid> {
    let Ok(entries) = std::fs::read_dir("/proc") else { return Vec::new() };
    let mut others: Vec<Process> = entries.flatten().filter_map(|entry| read_process(&entry)).collect();
    let mut found = vec![rustix::process::getpid()];
    let mut searched = 0;
    while let Some(&parent) = found.get(searched) {
        let children = others.extract_if(.., |process| process.parent == parent);
        found.extend(children.map(|process| process.pid));
        searched += 1;
    }
    // The first is the keeper itself.
    found.split_off(1)
}

/// Reads an entry of `/proc`, if it is a process.
#[cfg(target_os = "linux")]
fn read_process(entry: &std::fs::DirEntry) -> Option<Process> {
    let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
    let stat = std::fs::read(entry.path().join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the `)` may hold anything. After it come the state and the parent.
    let (_, after_name) = stat.rsplit_once(')')?;
    let parent = Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)?;
    Some(Process { pid, parent })
}
