//! The `dev` profile: a plain process, with all the rights of this one.

use std::collections::BTreeMap;
use std::process::Stdio;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio::process::Command;
use tokio_util::io::ReaderStream;
use toolcrib_core::{CallContext, Channel, ErrorCode, Executor, Language, Result, Script, ToolError, async_trait};

use crate::channel::converse;
use crate::runtime::Runtime;

/// The only variables that a script inherits. That keeps secrets from being printed by accident, and no more.
const INHERITED: [&str; 6] = ["PATH", "HOME", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"];

/// Runs scripts with **no sandbox**: each can do whatever this process's user can. Images are not looked at.
pub struct Subprocess(BTreeMap<Language, Runtime>);

impl Subprocess {
    /// Runs each language with its command.
    pub fn new(runtimes: BTreeMap<Language, Runtime>) -> Self {
        Self(runtimes)
    }
}

#[async_trait]
impl Executor for Subprocess {
    fn languages(&self) -> Vec<Language> {
        self.0.keys().cloned().collect()
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let runtime = self.0.get(&script.language).ok_or_else(|| ToolError::internal("no such runtime"))?;
        let launch = runtime.launch(script)?;
        let unfit =
            |cause| ToolError::new(ErrorCode::NoBackends, format!("`{}` cannot be started: {cause}", launch.argv[0]));
        let mut private = tempfile::Builder::new();
        #[cfg(unix)]
        private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = private.tempdir().map_err(unfit)?;

        let mut command = Command::new(&launch.argv[0]);
        command.args(&launch.argv[1..]).current_dir(&folder).kill_on_drop(true).env_clear();
        command.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        #[cfg(unix)]
        command.process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unfit)?;
        let group = Group(child.id());
        let input = child.stdin.take().ok_or_else(|| ToolError::internal("a child with no stdin"))?;
        let output =
            stream::select(read(child.stdout.take(), Channel::Stdout), read(child.stderr.take(), Channel::Stderr));

        let exit = async move {
            let status = child.wait().await.map_err(ToolError::internal)?;
            // What it has left running would keep its output open.
            drop(group);
            Ok(status.code().unwrap_or(-1))
        };
        let both = async { tokio::try_join!(converse(launch, input, output, &script.transcript, context), exit) };
        let (report, status) = context.bound(both).await?;
        report.conclude(status.into(), &script.transcript)
    }
}

fn read(pipe: Option<impl AsyncRead>, channel: Channel) -> impl futures_util::Stream<Item = (Channel, bytes::Bytes)> {
    stream::iter(pipe)
        .flat_map(ReaderStream::new)
        .filter_map(move |bytes| std::future::ready(bytes.ok().map(|it| (channel, it))))
}

/// Kills a process's group when it is dropped.
struct Group(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}
