//! One container for each run.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;
use toolcrib_core::{
    CallContext, CancellationToken, Channel, Executor, FairSemaphore, Language, Result, Script, ToolError, async_trait,
};

use crate::channel::converse;
use crate::engine::{Diagnosis, Engine, fault};
use crate::leftovers::{self, Owner};
use crate::runtime::{Launch, Runtime};

/// `nobody`.
const USER: &str = "65534:65534";
/// The one place that can be written to. It counts as memory too. Some engines give it the image's own mode.
const SCRATCH: (&str, &str) = ("/tmp", "rw,exec,nosuid,nodev,size=64m,mode=1777,uid=65534,gid=65534");

/// What containers may use.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct DockerLimits {
    /// The bytes of memory of each. There is no swap.
    pub memory: usize,
    /// The processors' worth of time of each.
    pub cpus: f64,
    /// The processes and threads of each.
    pub pids: u32,
    /// How many run at once. Other scripts wait, within their time.
    pub concurrency: u16,
}

impl Default for DockerLimits {
    fn default() -> Self {
        Self { memory: 256 << 20, cpus: 1.0, pids: 64, concurrency: 8 }
    }
}

/// Runs each script in a container of its own. The engine is first contacted for the first script.
#[derive(Clone)]
pub struct Docker(Arc<Shared>);

struct Shared {
    runtimes: BTreeMap<Language, Runtime>,
    limits: DockerLimits,
    folder: PathBuf,
    engine: OnceCell<(Engine, Owner)>,
    places: FairSemaphore,
    runs: TaskTracker,
    closing: CancellationToken,
    has_leftovers: AtomicBool,
}

impl Docker {
    /// In `folder`, servers note that they have containers, so that those of one that is killed can be found.
    pub fn new(runtimes: BTreeMap<Language, Runtime>, limits: DockerLimits, folder: PathBuf) -> Self {
        Self(Arc::new(Shared {
            runtimes,
            limits,
            folder,
            engine: OnceCell::new(),
            places: FairSemaphore::new(limits.concurrency.into()),
            runs: TaskTracker::new(),
            closing: CancellationToken::new(),
            has_leftovers: AtomicBool::new(false),
        }))
    }

    /// Starts removing the containers of servers that were killed. Closing waits for that.
    pub fn sweep(&self) {
        let folder = self.0.folder.clone();
        self.0.runs.spawn(async move {
            if let Err(cause) = leftovers::sweep(&folder).await {
                tracing::warn!("a server that was killed may have left containers, which stay for now: {cause}");
            }
        });
    }

    /// Asks the engine how it is.
    pub async fn diagnose(&self) -> Result<Diagnosis> {
        Engine::connect().await?.diagnose(self.0.runtimes.values().map(|runtime| &runtime.image)).await
    }
}

impl Shared {
    /// Whatever `stop` interrupts, a container that was created is removed.
    async fn run(&self, script: &Script, context: &CallContext, stop: &CancellationToken) -> Result<Value> {
        let runtime = self.runtimes.get(&script.language).ok_or_else(|| ToolError::internal("no such runtime"))?;
        let _place = until(stop, context, async { Ok(self.places.take(context.caller()).await) }).await?;
        let pause = context.pause();
        let get_ready = async {
            let connect = async || Ok::<_, ToolError>((Engine::connect().await?, Owner::new(&self.folder)?));
            let ready = self.engine.get_or_try_init(connect).await?;
            ready.0.provide(&runtime.image, context).await.map(|()| ready)
        };
        let (engine, owner) = until(stop, context, get_ready).await?;

        let (name, launch) = (format!("toolcrib-{}", crate::unique()?), runtime.launch(script)?);
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let created = engine.0.create_container(Some(options), self.blueprint(runtime, &launch, owner)).await;
        let inhabit = async {
            created.map_err(fault)?;
            let attached = attach(engine, &name).await.map_err(fault)?;
            drop(pause);
            self.see_through(engine, &name, attached, launch, script, context).await
        };
        let ending = until(stop, context, inhabit).await;
        self.has_leftovers.fetch_or(!engine.remove(&name).await, Ordering::Relaxed);
        ending
    }

    async fn see_through(
        &self,
        engine: &Engine,
        name: &str,
        AttachContainerResults { input, output }: AttachContainerResults,
        launch: Launch,
        Script { transcript, .. }: &Script,
        context: &CallContext,
    ) -> Result<Value> {
        let has_broken_off = AtomicBool::new(false);
        let output = output.take_while(|item| {
            has_broken_off.fetch_or(item.is_err(), Ordering::Relaxed);
            std::future::ready(item.is_ok())
        });
        let output = output.filter_map(async |item| match item {
            Ok(LogOutput::StdOut { message }) => Some((Channel::Stdout, message)),
            Ok(LogOutput::StdErr { message }) => Some((Channel::Stderr, message)),
            _ => None,
        });
        let report = converse(launch, input, output, transcript, context).await?;
        let status = match engine.0.wait_container(name, None).next().await.transpose() {
            Ok(_) if has_broken_off.load(Ordering::Relaxed) && !report.is_complete() => {
                return Err(ToolError::failed("the code ran, but the engine broke off its output, so some is missing"));
            }
            Ok(_) => return report.conclude(0, transcript),
            Err(Error::DockerContainerWaitError { code, .. }) => code,
            Err(cause) => return Err(ToolError::failed(fault(cause).message)),
        };
        let state = engine.0.inspect_container(name, None).await.ok().and_then(|container| container.state);
        if state.is_some_and(|state| state.oom_killed == Some(true)) {
            let message = format!("the code went past its memory limit of {} MiB; keep less", self.limits.memory >> 20);
            return Err(ToolError::limit("memory", message).with_detail("bytes", self.limits.memory));
        }
        report.conclude(status, transcript)
    }

    fn blueprint(&self, runtime: &Runtime, launch: &Launch, owner: &Owner) -> ContainerCreateBody {
        let memory = i64::try_from(self.limits.memory).ok();
        let confinement = HostConfig {
            network_mode: Some("none".into()),
            ipc_mode: Some("none".into()),
            readonly_rootfs: Some(true),
            tmpfs: Some(HashMap::from([(SCRATCH.0.into(), SCRATCH.1.into())])),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory,
            memory_swap: memory,
            nano_cpus: Some((self.limits.cpus * 1e9) as i64),
            pids_limit: Some(self.limits.pids.into()),
            // The engine would keep all that passes, tools' results too, on its disk.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        };
        ContainerCreateBody {
            image: Some(runtime.image.clone()),
            entrypoint: Some(launch.argv.clone()),
            user: Some(USER.into()),
            working_dir: Some(SCRATCH.0.into()),
            env: Some(vec![format!("HOME={}", SCRATCH.0)]),
            labels: Some(HashMap::from([(leftovers::LABEL.into(), owner.name.clone())])),
            open_stdin: Some(true),
            stdin_once: Some(true),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            host_config: Some(confinement),
            ..Default::default()
        }
    }
}

/// Attaches first and starts then, so that no output is missed.
async fn attach(engine: &Engine, name: &str) -> Result<AttachContainerResults, Error> {
    let options =
        AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
    let attached = engine.0.attach_container(name, Some(options)).await?;
    engine.0.start_container(name, None).await.map(|()| attached)
}

async fn until<T>(stop: &CancellationToken, context: &CallContext, work: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(context.bound(work)).await.ok_or_else(ToolError::cancelled)?
}

#[async_trait]
impl Executor for Docker {
    fn languages(&self) -> Vec<Language> {
        self.0.runtimes.keys().cloned().collect()
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let (shared, script, context, stop) =
            (self.0.clone(), script.clone(), context.clone(), self.0.closing.child_token());
        let _stop_when_dropped = stop.clone().drop_guard();
        // A task of its own, which goes on to remove the container when this future is dropped.
        let run = self.0.runs.spawn(async move { shared.run(&script, &context, &stop).await });
        run.await.map_err(ToolError::internal)?
    }

    async fn close(&self) {
        self.0.closing.cancel();
        self.0.runs.close();
        self.0.runs.wait().await;
        if let Some((_, owner)) = self.0.engine.get().filter(|_| !self.0.has_leftovers.load(Ordering::Relaxed)) {
            owner.resign();
        }
    }
}
