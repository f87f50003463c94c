//! The requests that toolcrib makes of a Docker engine, with errors that say what to do.

use std::collections::HashMap;
use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions,
};
use futures_util::StreamExt;
use tokio::time::timeout;
use toolcrib_core::{CallContext, ErrorCode, Progress, Result, ToolError};

/// How long the engine has to say which version it is.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the engine has to remove a container.
const REMOVE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the engine has to pull an image.
const PULL_TIMEOUT: Duration = Duration::from_secs(600);

const HTTP_NOT_FOUND: u16 = 404;

pub(crate) struct Engine {
    client: bollard::Docker,
}

/// What there is to say about a Docker engine that answers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The engine's version.
    pub version: String,
    /// The images that are configured, and that the engine would have to pull.
    pub missing_images: Vec<String>,
    /// The limits that the engine cannot enforce.
    pub unenforced: Vec<&'static str>,
}

/// How far the download of one layer of an image has come.
struct LayerProgress {
    done_bytes: f64,
    total_bytes: f64,
}

impl Engine {
    /// Connects to the engine that `DOCKER_HOST` names, or else to the usual one.
    pub async fn connect() -> Result<Self> {
        // Spoken in the clear, the engine's protocol would give away what TLS was to hide.
        let wants_tls = std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|value| !value.is_empty());
        if wants_tls {
            let problem = "DOCKER_TLS_VERIFY is set, and toolcrib does not speak TLS to Docker";
            return Err(unavailable_error(problem, "use a socket"));
        }
        let connect = async { bollard::Docker::connect_with_defaults()?.negotiate_version().await };
        match with_timeout(CONNECT_TIMEOUT, connect).await {
            Ok(client) => Ok(Self { client }),
            Err(cause) => {
                let problem = format!("no Docker engine answers ({})", root_cause(&cause));
                Err(unavailable_error(&problem, "start Docker, or name its socket in DOCKER_HOST"))
            }
        }
    }

    pub async fn diagnose(&self, images: impl Iterator<Item = &String>) -> Result<Diagnosis> {
        let info = self.client.info().await.map_err(engine_error)?;
        let mut missing_images = Vec::new();
        for image in images {
            if !missing_images.contains(image) && self.client.inspect_image(image).await.is_err() {
                missing_images.push(image.clone());
            }
        }
        let limits = [("memory", info.memory_limit), ("CPU", info.cpu_cfs_quota), ("processes", info.pids_limit)];
        let mut unenforced = Vec::new();
        for (name, is_supported) in limits {
            if is_supported == Some(false) {
                unenforced.push(name);
            }
        }
        Ok(Diagnosis { version: info.server_version.unwrap_or_default(), missing_images, unenforced })
    }

    pub async fn pull_if_missing(&self, image: &str, context: &CallContext) -> Result<()> {
        match self.client.inspect_image(image).await {
            Ok(_) => return Ok(()),
            Err(cause) if is_not_found(&cause) => {}
            Err(cause) => return Err(engine_error(cause)),
        }
        tracing::info!("pulling the image {image}");
        with_timeout(PULL_TIMEOUT, self.pull(image, context)).await.map_err(|cause| {
            let problem = format!("the image {image} could not be pulled ({})", root_cause(&cause));
            unavailable_error(&problem, "pull it with `docker pull`, or name another under `execution.docker`")
        })
    }

    /// Pulls `image`, and reports the bytes that have come as the call's progress.
    async fn pull(&self, image: &str, context: &CallContext) -> Result<(), Error> {
        let options = CreateImageOptions { from_image: Some(with_default_tag(image)), ..Default::default() };
        let mut events = self.client.create_image(Some(options), None, None);
        let mut layers = HashMap::new();
        while let Some(event) = events.next().await {
            let event = event?;
            if event.status.as_deref() == Some("Downloading")
                && let Some(layer_id) = event.id
                && let Some(detail) = event.progress_detail
            {
                let done_bytes = detail.current.unwrap_or_default() as f64;
                let total_bytes = detail.total.unwrap_or_default() as f64;
                layers.insert(layer_id, LayerProgress { done_bytes, total_bytes });
            }
            context.report(pull_progress(image, &layers)).await;
        }
        Ok(())
    }

    pub async fn create_container(&self, name: &str, config: ContainerCreateBody) -> Result<()> {
        let options = CreateContainerOptions { name: Some(name.into()), ..Default::default() };
        self.client.create_container(Some(options), config).await.map_err(engine_error)?;
        Ok(())
    }

    /// Attaches to a container first and starts it then, so that no output is missed.
    pub async fn attach_and_start(&self, container: &str) -> Result<AttachContainerResults> {
        let options =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let streams = self.client.attach_container(container, Some(options)).await.map_err(engine_error)?;
        self.client.start_container(container, None).await.map_err(engine_error)?;
        Ok(streams)
    }

    /// Waits for a container to exit, and gives its exit status.
    pub async fn wait_for_exit(&self, container: &str) -> Result<i64> {
        match self.client.wait_container(container, None).next().await {
            None => Ok(0),
            Some(Ok(exit)) => Ok(exit.status_code),
            // bollard reports most statuses above 0 as errors.
            Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code),
            // The script has run by now, so the error must not say that there was no backend to run it.
            Some(Err(cause)) => Err(ToolError::failed(engine_error(cause).message)),
        }
    }

    /// Whether a container is known to have been killed for going past its memory limit.
    pub async fn has_run_out_of_memory(&self, container: &str) -> bool {
        let Ok(details) = self.client.inspect_container(container, None).await else {
            return false;
        };
        details.state.is_some_and(|state| state.oom_killed == Some(true))
    }

    /// The IDs of the containers, running or not, whose `label` has `value`.
    pub async fn list_labelled_containers(&self, label: &str, value: &str) -> Result<Vec<String>> {
        let filters = Some(HashMap::from([("label".into(), vec![format!("{label}={value}")])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let containers = self.client.list_containers(Some(options)).await.map_err(engine_error)?;
        Ok(containers.into_iter().filter_map(|container| container.id).collect())
    }

    /// Kills and removes a container with its volumes, and says whether it is gone.
    pub async fn remove_container(&self, container: &str) -> bool {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        match with_timeout(REMOVE_TIMEOUT, self.client.remove_container(container, Some(options))).await {
            Ok(()) => true,
            Err(cause) if is_not_found(&cause) => true,
            Err(cause) => {
                tracing::warn!("the container {container} could not be removed: {}", root_cause(&cause));
                false
            }
        }
    }
}

/// Adds `latest` to an image's name that has no tag or digest. With none, the engine would pull every tag.
fn with_default_tag(image: &str) -> String {
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
    if has_tag { image.into() } else { format!("{image}:latest") }
}

fn pull_progress(image: &str, layers: &HashMap<String, LayerProgress>) -> Progress {
    let mut done = 0.0;
    let mut total = 0.0;
    for layer in layers.values() {
        done += layer.done_bytes;
        total += layer.total_bytes;
    }
    let total = if total > 0.0 { Some(total) } else { None };
    Progress::Advanced { done, total, message: Some(format!("pulling the image {image}")) }
}

async fn with_timeout<T>(limit: Duration, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(limit, request).await.unwrap_or(Err(Error::RequestTimeoutError))
}

fn engine_error(cause: Error) -> ToolError {
    let problem = format!("Docker could not run the script ({})", root_cause(&cause));
    unavailable_error(&problem, "`toolcrib doctor` checks it")
}

fn unavailable_error(problem: &str, advice: &str) -> ToolError {
    ToolError::new(ErrorCode::NoBackends, format!("{problem}; {advice}"))
}

fn is_not_found(cause: &Error) -> bool {
    matches!(cause, Error::DockerResponseServerError { status_code: HTTP_NOT_FOUND, .. })
}

/// The engine's own message, or else the innermost cause. The outermost says little, such as "error trying to connect".
fn root_cause(error: &Error) -> String {
    if let Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } = error {
        return message.clone();
    }
    let mut innermost: &dyn std::error::Error = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost.to_string()
}
