//! A server that is a child process.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};
use toolcrib_core::text::clip;

use super::pipe::{self, Pipe};
use crate::client::fault::Fault;
use crate::client::inbox::Inbox;
use crate::client::{ClientOptions, Keeper, Program};
use crate::wire::{Line, Lines};

/// The variable through which a keeper learns what to start. Arguments would show in `ps` twice.
pub(super) const ORDER: &str = "TOOLCRIB_KEEP";
/// How a keeper says that the program could not be started.
pub(super) const NOT_STARTED: u8 = 127;
/// How many lines of stderr are kept, how many of them go into an error, and how much of one is read.
const TAIL_LINES: usize = 20;
const QUOTED_LINES: usize = 5;
const MAX_LINE: usize = 8 << 10;
/// How long to wait for the rest of a child's last words, once it has ended in one way or another.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// How long a child has to exit once its stdin has closed. A keeper needs two seconds at most.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

/// How often a child that is starting is looked at.
const READ_POLL: Duration = Duration::from_millis(100);

/// The last lines of a child's stderr.
#[derive(Clone, Default)]
pub(in crate::client) struct Tail(Arc<Mutex<VecDeque<String>>>);

impl Tail {
    pub fn lines(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }

    pub fn appended_to(&self, reason: String) -> String {
        let lines = self.lines();
        let last: Vec<_> =
            lines[lines.len().saturating_sub(QUOTED_LINES)..].iter().map(|line| clip(line, 300)).collect();
        if last.is_empty() { reason } else { format!("{reason}. Its stderr ends: {}", last.join(" | ")) }
    }

    async fn collect(self, stderr: ChildStderr, options: Arc<ClientOptions>) {
        let mut lines = Lines::new(stderr, MAX_LINE);
        while let Some(line) = lines.next().await {
            // The cut of a longer one could fall within a secret, and leave the rest of it unrecognised.
            let line = if let Line::Whole(line) = line {
                options.quote(&String::from_utf8_lossy(&line))
            } else {
                "[a very long line]".into()
            };
            tracing::info!("{options}: {line}");
            let mut tail = self.0.lock();
            if tail.len() == TAIL_LINES {
                tail.pop_front();
            }
            tail.push_back(line);
        }
    }
}

impl Program {
    pub(super) fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command);
        command.args(&self.args).env_clear().envs(&self.inherited).envs(&self.env);
        self.cwd.iter().for_each(|folder| _ = command.current_dir(folder));
        command
    }

    pub(super) fn explain(&self, cause: &io::Error) -> String {
        match (cause.kind(), &self.cwd) {
            (_, Some(folder)) if !folder.is_dir() => format!("its `cwd` {} is not a folder", folder.display()),
            (io::ErrorKind::NotFound, _) => {
                format!("the program `{}` was not found; install it, or give its whole path as `command`", self.command)
            }
            _ => format!("`{}`: {cause}", self.command),
        }
    }
}

pub(super) fn start(program: &Program, keeper: Option<Keeper>, inbox: &Arc<Inbox>, tail: &Tail) -> Result<Pipe, Fault> {
    let keeper = keeper.filter(|_| cfg!(unix));
    let spawn = || {
        let mut command = keeper.map_or_else(|| Ok(program.to_command()), |keeper| keeper())?;
        if keeper.is_some() {
            command.env_clear().env(ORDER, serde_json::to_string(program)?);
        }
        // A signal to our own group must leave it time to tidy up.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command).kill_on_drop(keeper.is_none()).spawn()?;
        let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        Ok((child, streams.ok_or(io::ErrorKind::BrokenPipe)?))
    };
    let unstarted =
        |cause| Fault::Unsent(format!("cannot be started: {}", inbox.options.quote(&program.explain(&cause))));
    let (child, ((stdin, stdout), stderr)) = spawn().map_err(unstarted)?;

    tail.0.lock().clear();
    let first_read = first_read(&stdin);
    let pipe = Pipe::new("stdio", stdin, inbox);
    let is_reading = pipe.is_reading.clone().drop_guard();
    tokio::spawn(inbox.closed.clone().run_until_cancelled_owned(first_read).map(|_| drop(is_reading)));
    let ended = pipe.ended.clone().drop_guard();
    tokio::spawn(attend(child, stdout, stderr, inbox.clone(), tail.clone()).map(|()| drop(ended)));
    Ok(pipe)
}

/// Ends once nothing waits in the pipe. Where the system cannot say, that is at once.
fn first_read(stdin: &ChildStdin) -> impl Future<Output = ()> + use<> {
    #[cfg(unix)]
    let pipe = std::os::fd::AsFd::as_fd(stdin).try_clone_to_owned().ok();
    async move {
        sleep(READ_POLL).await;
        #[cfg(unix)]
        while pipe.as_ref().is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|waiting| waiting > 0)) {
            sleep(READ_POLL).await;
        }
    }
}

async fn attend(mut child: Child, stdout: ChildStdout, stderr: ChildStderr, inbox: Arc<Inbox>, tail: Tail) {
    #[cfg(unix)]
    let group = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
    let mut collecting = tokio::spawn(tail.clone().collect(stderr, inbox.options.clone()));
    let mut reading = pin!(pipe::read(stdout, &inbox).fuse());
    let until_it_ends = async {
        let status = tokio::select! {
            () = &mut reading => timeout(LAST_WORDS, child.wait()).await.ok(),
            status = child.wait() => timeout(LAST_WORDS, &mut reading).map(|_| Some(status)).await,
        };
        let _ = timeout(LAST_WORDS, &mut collecting).await;
        let status = status.and_then(Result::ok);
        // Callers are told why it ended, and its stderr may be about any of them.
        if inbox.sharing.may_cross_callers() {
            tracing::warn!("{} {}", inbox.options, ending(status, &tail));
            inbox.fail(format!("{}; the server's log has the end of its stderr", ending(status, &Tail::default())));
        } else {
            inbox.fail(ending(status, &tail));
        }
    };
    inbox.closed.run_until_cancelled(until_it_ends).await;

    // Its stdin has closed by now, which asks it to exit and tells its keeper to insist.
    let _ = timeout(EXIT_LIMIT, child.wait()).await;
    #[cfg(unix)]
    group.inspect(|&group| _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL));
    let _ = child.kill().await;
    collecting.abort();
}

fn ending(status: Option<ExitStatus>, tail: &Tail) -> String {
    match (status.map(|status| (status.code(), status)), tail.lines().as_slice()) {
        (Some((Some(code), _)), [why]) if code == i32::from(NOT_STARTED) => format!("cannot be started: {why}"),
        (Some((Some(code), _)), _) => tail.appended_to(format!("exited with status {code}")),
        (Some((None, status)), _) => tail.appended_to(format!("ended by {status}")),
        (None, _) => tail.appended_to("closed its stdout".into()),
    }
}
