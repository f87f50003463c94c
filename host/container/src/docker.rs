//! Runs each script in a Docker container of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bollard::container::{AttachContainerResults, LogOutput};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;
use toolcrib_core::{
    CallContext, CancellationToken, Channel, Executor, FairSemaphore, Language, Result, Script, ToolError, async_trait,
};

use crate::confinement::container_config;
use crate::engine::{Diagnosis, Engine};
use crate::limits::DockerLimits;
use crate::orphans::{OwnerLock, remove_orphans};
use crate::random::random_name;
use crate::runner::serve_runner;
use crate::runtime::{Launch, Runtime};

const BYTES_PER_MIB: usize = 1 << 20;

/// Runs each script in a container of its own. The engine is first contacted for the first script.
#[derive(Clone)]
pub struct Docker {
    shared: Arc<Shared>,
}

/// The state that the executor shares with the task of each run.
struct Shared {
    runtimes: BTreeMap<Language, Runtime>,
    limits: DockerLimits,
    /// The folder of the files by which servers note that they have containers.
    lock_folder: PathBuf,
    connection: OnceCell<Connection>,
    /// Has a permit for each container that may run at once.
    permits: FairSemaphore,
    /// The tasks that closing waits for.
    tasks: TaskTracker,
    closing: CancellationToken,
    /// Whether a container could not be removed, and is left for a later server to remove.
    has_failed_removal: AtomicBool,
}

/// What is set up for the first script.
struct Connection {
    engine: Engine,
    owner: OwnerLock,
}

impl Docker {
    /// In `folder`, servers note that they have containers, so that the containers of a killed server can be found.
    pub fn new(runtimes: BTreeMap<Language, Runtime>, limits: DockerLimits, folder: PathBuf) -> Self {
        let shared = Shared {
            runtimes,
            limits,
            lock_folder: folder,
            connection: OnceCell::new(),
            permits: FairSemaphore::new(limits.concurrency.into()),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            has_failed_removal: AtomicBool::new(false),
        };
        Self { shared: Arc::new(shared) }
    }

    /// Starts removing the containers of servers that were killed. Closing waits for that.
    pub fn remove_orphans(&self) {
        let lock_folder = self.shared.lock_folder.clone();
        self.shared.tasks.spawn(async move {
            if let Err(cause) = remove_orphans(&lock_folder).await {
                tracing::warn!("a server that was killed may have left containers, which stay for now: {cause}");
            }
        });
    }

    /// Asks the engine for its version, and for the images and limits that it lacks.
    pub async fn diagnose(&self) -> Result<Diagnosis> {
        let engine = Engine::connect().await?;
        engine.diagnose(self.shared.runtimes.values().map(|runtime| &runtime.image)).await
    }
}

#[async_trait]
impl Executor for Docker {
    fn languages(&self) -> Vec<Language> {
        self.shared.runtimes.keys().cloned().collect()
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let shared = self.shared.clone();
        let script = script.clone();
        let context = context.clone();
        let stop = self.shared.closing.child_token();
        let _stop_when_dropped = stop.clone().drop_guard();
        // The run has a task of its own, which goes on to remove the container when this future is dropped.
        let task = self.shared.tasks.spawn(async move { shared.run(&script, &context, &stop).await });
        task.await.map_err(ToolError::internal)?
    }

    async fn close(&self) {
        self.shared.closing.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        let are_all_containers_gone = !self.shared.has_failed_removal.load(Ordering::Relaxed);
        if are_all_containers_gone && let Some(connection) = self.shared.connection.get() {
            connection.owner.remove_file();
        }
    }
}

impl Shared {
    /// Runs one script. Whatever `stop` interrupts, a container that was created is removed.
    async fn run(&self, script: &Script, context: &CallContext, stop: &CancellationToken) -> Result<Value> {
        let runtime = self.runtimes.get(&script.language).ok_or_else(|| ToolError::internal("no such runtime"))?;
        let _permit = until_stopped(stop, context, async { Ok(self.permits.take(context.caller()).await) }).await?;

        // The script's clock stands still until its container has started.
        let pause = context.pause();
        let Connection { engine, owner } = until_stopped(stop, context, self.prepare(&runtime.image, context)).await?;

        let name = format!("toolcrib-{}", random_name()?);
        let launch = runtime.prepare_launch(script)?;
        let config = container_config(&runtime.image, &launch.argv, &owner.name, &self.limits);
        // Creating is not interrupted, or the container could come into being after its removal. A failure is reported
        // only after the removal below, since the container may exist all the same.
        let created = engine.create_container(&name, config).await;
        let start_and_serve = async {
            created?;
            let streams = engine.attach_and_start(&name).await?;
            drop(pause);
            self.serve_until_exit(engine, &name, streams, launch, script, context).await
        };
        let outcome = until_stopped(stop, context, start_and_serve).await;

        let is_gone = engine.remove_container(&name).await;
        if !is_gone {
            self.has_failed_removal.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// Connects to the engine if no script has yet, and has the engine pull `image` if it lacks it.
    async fn prepare(&self, image: &str, context: &CallContext) -> Result<&Connection> {
        let connection = self.connection.get_or_try_init(|| self.connect()).await?;
        connection.engine.pull_if_missing(image, context).await?;
        Ok(connection)
    }

    async fn connect(&self) -> Result<Connection> {
        let engine = Engine::connect().await?;
        let owner = OwnerLock::acquire(&self.lock_folder)?;
        Ok(Connection { engine, owner })
    }

    /// Serves the runner in the container `name`, waits for the container to exit, and gives the script's result.
    async fn serve_until_exit(
        &self,
        engine: &Engine,
        name: &str,
        streams: AttachContainerResults,
        launch: Launch,
        script: &Script,
        context: &CallContext,
    ) -> Result<Value> {
        let AttachContainerResults { input, output } = streams;
        let has_broken_off = AtomicBool::new(false);
        let output = output.take_while(|item| {
            if item.is_err() {
                has_broken_off.store(true, Ordering::Relaxed);
            }
            std::future::ready(item.is_ok())
        });
        let output = output.filter_map(async |item| match item {
            Ok(LogOutput::StdOut { message }) => Some((Channel::Stdout, message)),
            Ok(LogOutput::StdErr { message }) => Some((Channel::Stderr, message)),
            _ => None,
        });
        let report = serve_runner(launch, input, output, &script.transcript, context).await?;

        let status = engine.wait_for_exit(name).await?;
        if status == 0 && has_broken_off.load(Ordering::Relaxed) && !report.is_complete() {
            return Err(ToolError::failed("the code ran, but the engine broke off its output, so some is missing"));
        }
        if status != 0 && engine.has_run_out_of_memory(name).await {
            let mebibytes = self.limits.memory / BYTES_PER_MIB;
            let message = format!("the code went past its memory limit of {mebibytes} MiB; keep less");
            return Err(ToolError::limit("memory", message).with_detail("bytes", self.limits.memory));
        }
        report.into_result(status, &script.transcript)
    }
}

/// Runs `work` until it ends, `stop` is cancelled, or the call is cancelled or out of time.
async fn until_stopped<T>(
    stop: &CancellationToken,
    context: &CallContext,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    match stop.run_until_cancelled(context.bound(work)).await {
        Some(outcome) => outcome,
        None => Err(ToolError::cancelled()),
    }
}
