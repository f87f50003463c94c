//! The `dev` profile: runs each script in a plain process, with all the rights of this one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Stdio;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncRead;
use tokio::process::{Child, Command};
use tokio_util::io::ReaderStream;
use toolcrib_core::{CallContext, Channel, ErrorCode, Executor, Language, Result, Script, ToolError, async_trait};

use crate::runner::serve_runner;
use crate::runtime::{Launch, Runtime};

/// The only variables that a script inherits. That keeps secrets from being printed by accident, and no more.
const INHERITED_VARIABLES: [&str; 6] = ["PATH", "HOME", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"];
/// The status that is reported for a process that a signal has ended, and that so has none.
const STATUS_AFTER_SIGNAL: i32 = -1;

/// Runs scripts with **no sandbox**: each can do whatever this process's user can. Runtimes' images are ignored.
pub struct Subprocess {
    runtimes: BTreeMap<Language, Runtime>,
}

impl Subprocess {
    /// Makes an executor that runs each language with its runtime's command.
    pub fn new(runtimes: BTreeMap<Language, Runtime>) -> Self {
        Self { runtimes }
    }
}

#[async_trait]
impl Executor for Subprocess {
    fn languages(&self) -> Vec<Language> {
        self.runtimes.keys().cloned().collect()
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let runtime = self.runtimes.get(&script.language).ok_or_else(|| ToolError::internal("no such runtime"))?;
        let launch = runtime.prepare_launch(script)?;
        let working_folder = create_private_folder().map_err(|cause| start_error(&launch, &cause))?;
        let mut child = spawn_runner(&launch, working_folder.path()).map_err(|cause| start_error(&launch, &cause))?;
        let group = KillGroupOnDrop { leader_id: child.id() };

        let input = child.stdin.take().ok_or_else(|| ToolError::internal("a child with no stdin"))?;
        let stdout = child.stdout.take().ok_or_else(|| ToolError::internal("a child with no stdout"))?;
        let stderr = child.stderr.take().ok_or_else(|| ToolError::internal("a child with no stderr"))?;
        let output = stream::select(read_chunks(stdout, Channel::Stdout), read_chunks(stderr, Channel::Stderr));

        let serve = serve_runner(launch, input, output, &script.transcript, context);
        let exit = wait_for_exit(child, group);
        let (report, status) = context.bound(async { tokio::try_join!(serve, exit) }).await?;
        report.into_result(status.into(), &script.transcript)
    }
}

fn create_private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}

/// Starts the runner, on Unix as the leader of a new process group.
fn spawn_runner(launch: &Launch, working_folder: &Path) -> io::Result<Child> {
    let mut command = Command::new(&launch.argv[0]);
    command.args(&launch.argv[1..]).current_dir(working_folder).kill_on_drop(true).env_clear();
    for name in INHERITED_VARIABLES {
        if let Some(value) = std::env::var_os(name) {
            command.env(name, value);
        }
    }
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn start_error(launch: &Launch, cause: &io::Error) -> ToolError {
    ToolError::new(ErrorCode::NoBackends, format!("`{}` cannot be started: {cause}", launch.argv[0]))
}

/// The chunks that come from `pipe`, each with its `channel`. An error in reading ends the stream.
fn read_chunks(pipe: impl AsyncRead, channel: Channel) -> impl Stream<Item = (Channel, Bytes)> {
    ReaderStream::new(pipe).filter_map(move |chunk| std::future::ready(chunk.ok().map(|bytes| (channel, bytes))))
}

async fn wait_for_exit(mut child: Child, group: KillGroupOnDrop) -> Result<i32> {
    let status = child.wait().await.map_err(ToolError::internal)?;
    // Processes that the script has left running would keep its output open, so they are killed now.
    drop(group);
    Ok(status.code().unwrap_or(STATUS_AFTER_SIGNAL))
}

/// Kills a process's whole group when it is dropped, on Unix.
struct KillGroupOnDrop {
    #[cfg_attr(not(unix), expect(dead_code))]
    leader_id: Option<u32>,
}

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(id) = self.leader_id
            && let Ok(id) = i32::try_from(id)
            && let Some(leader) = rustix::process::Pid::from_raw(id)
        {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}
