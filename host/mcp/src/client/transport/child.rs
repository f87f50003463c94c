//! A server that is a child process.

use std::io;
use std::pin::{Pin, pin};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};

use super::pipe::{Pipe, read_messages};
use super::program::{NOT_STARTED_STATUS, command_for, describe_start_failure};
use super::stderr::StderrTail;
use crate::client::endpoint::{Keeper, Program};
use crate::client::inbox::Inbox;
use crate::client::request_error::RequestError;

/// Once a child has exited or closed its stdout, how long to wait for the other of the two, and then for its stderr.
const WIND_DOWN_WAIT: Duration = Duration::from_millis(500);
/// How long a child has to exit once its stdin has closed. A keeper needs two seconds at most.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
/// How often the stdin of a child that is starting is looked at.
const STDIN_POLL: Duration = Duration::from_millis(100);

struct SpawnedChild {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
}

/// Starts `program`, and the tasks that take its stdout to `inbox` and its stderr to `tail`. The child is ended when
/// the inbox closes.
pub(in crate::client) async fn start_child(
    program: &Program,
    keeper: &Arc<dyn Keeper>,
    inbox: &Arc<Inbox>,
    tail: &StderrTail,
) -> Result<Pipe, RequestError> {
    let not_started =
        |reason: String| RequestError::NotSent(format!("cannot be started: {}", inbox.options.quote(&reason)));
    let keeper_command = keeper.command(program).await.map_err(|cause| not_started(cause.to_string()))?;
    let SpawnedChild { child, stdin, stdout, stderr } =
        spawn(program, keeper_command).map_err(|cause| not_started(describe_start_failure(program, &cause)))?;
    tail.clear();
    let stdin_drained = wait_until_drained(&stdin);
    let pipe = Pipe::new("stdio", stdin, inbox);

    let server_reads = pipe.server_reads.clone().drop_guard();
    let closed = inbox.closed.clone();
    tokio::spawn(async move {
        closed.run_until_cancelled(stdin_drained).await;
        drop(server_reads);
    });

    let server_gone = pipe.server_gone.clone().drop_guard();
    let inbox = inbox.clone();
    let tail = tail.clone();
    let keeper = keeper.clone();
    tokio::spawn(async move {
        watch_child(child, stdout, stderr, inbox, tail, keeper).await;
        drop(server_gone);
    });
    Ok(pipe)
}

fn spawn(program: &Program, keeper_command: Option<Command>) -> io::Result<SpawnedChild> {
    let has_keeper = keeper_command.is_some();
    let mut command = keeper_command.unwrap_or_else(|| command_for(program));
    // The child gets a process group of its own, since a signal to ours must leave it time to tidy up.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut child = tokio::process::Command::from(command).kill_on_drop(!has_keeper).spawn()?;
    let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(SpawnedChild { child, stdin, stdout, stderr })
}

/// Ends once nothing waits in the pipe to the child. Where the system cannot say, that is at the first look.
fn wait_until_drained(stdin: &ChildStdin) -> impl Future<Output = ()> + use<> {
    #[cfg(unix)]
    let pipe = std::os::fd::AsFd::as_fd(stdin).try_clone_to_owned().ok();
    async move {
        sleep(STDIN_POLL).await;
        #[cfg(unix)]
        if let Some(pipe) = pipe {
            while rustix::io::ioctl_fionread(&pipe).is_ok_and(|unread_bytes| unread_bytes > 0) {
                sleep(STDIN_POLL).await;
            }
        }
    }
}

/// Reads the child's output until the child ends or the inbox closes, and then sees to it that the child has gone.
async fn watch_child(
    mut child: Child,
    stdout: ChildStdout,
    stderr: ChildStderr,
    inbox: Arc<Inbox>,
    tail: StderrTail,
    keeper: Arc<dyn Keeper>,
) {
    #[cfg(unix)]
    let process_group = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
    let mut reading_stderr = tokio::spawn(tail.clone().read_from(stderr, inbox.options.clone()));
    let mut reading_stdout = pin!(read_messages(stdout, &inbox));
    let reporting_end = async {
        let status = wait_for_end(&mut child, reading_stdout.as_mut()).await;
        let _ = timeout(WIND_DOWN_WAIT, &mut reading_stderr).await;
        fail_connection(&inbox, status, &tail, keeper.advice(&tail.lines()));
    };
    inbox.closed.run_until_cancelled(reporting_end).await;

    // The child's stdin has closed by now, which asks it to exit and tells its keeper to insist.
    let _ = timeout(EXIT_TIMEOUT, child.wait()).await;
    #[cfg(unix)]
    if let Some(process_group) = process_group {
        let _ = rustix::process::kill_process_group(process_group, rustix::process::Signal::KILL);
    }
    let _ = child.kill().await;
    reading_stderr.abort();
}

/// Waits until the child exits or closes its stdout, and gives its status if it has exited.
async fn wait_for_end(child: &mut Child, mut reading_stdout: Pin<&mut impl Future<Output = ()>>) -> Option<ExitStatus> {
    tokio::select! {
        () = &mut reading_stdout => match timeout(WIND_DOWN_WAIT, child.wait()).await {
            Ok(Ok(status)) => Some(status),
            _ => None,
        },
        status = child.wait() => {
            let _ = timeout(WIND_DOWN_WAIT, &mut reading_stdout).await;
            status.ok()
        }
    }
}

fn fail_connection(inbox: &Inbox, status: Option<ExitStatus>, tail: &StderrTail, advice: Option<String>) {
    let mut reason = describe_end(status, tail);
    if let Some(advice) = advice {
        reason = format!("{reason}. {advice}");
    }
    // Callers are told why the child ended, and its stderr may be about any of them.
    if inbox.users.may_cross_callers() {
        tracing::warn!("{} {reason}", inbox.options);
        let without_stderr = describe_end(status, &StderrTail::default());
        inbox.fail(format!("{without_stderr}; the server's log has the end of its stderr"));
    } else {
        inbox.fail(reason);
    }
}

fn describe_end(status: Option<ExitStatus>, tail: &StderrTail) -> String {
    let Some(status) = status else {
        return tail.append_to("closed its stdout".into());
    };
    let Some(code) = status.code() else {
        return tail.append_to(format!("ended by {status}"));
    };
    // A keeper that cannot start the program writes the reason as its only line.
    if code == i32::from(NOT_STARTED_STATUS)
        && let [reason] = tail.lines().as_slice()
    {
        return format!("cannot be started: {reason}");
    }
    tail.append_to(format!("exited with status {code}"))
}
