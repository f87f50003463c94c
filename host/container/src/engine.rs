//! Reaching the Docker engine, and getting images from it.

use std::collections::HashMap;
use std::time::Duration;

use bollard::errors::Error;
use bollard::query_parameters::{CreateImageOptions, RemoveContainerOptions};
use futures_util::StreamExt;
use tokio::time::timeout;
use toolcrib_core::{CallContext, ErrorCode, Progress, Result, ToolError};

/// How long the engine has to say which version it is.
const GREETING_LIMIT: Duration = Duration::from_secs(10);
/// How long it has to remove a container.
const REMOVAL_LIMIT: Duration = Duration::from_secs(20);
/// The longest that pulling an image takes.
const PULL_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Engine(pub bollard::Docker);

/// What there is to say about a Docker engine that answers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Its version.
    pub version: String,
    /// The images that are configured, and that it would have to pull.
    pub missing_images: Vec<String>,
    /// The limits that it cannot enforce.
    pub unenforced: Vec<&'static str>,
}

impl Engine {
    /// The one that `DOCKER_HOST` names, or else the usual one.
    pub async fn connect() -> Result<Self> {
        // Spoken in the clear, the engine's protocol would give away what TLS was to hide.
        if std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|it| !it.is_empty()) {
            return Err(unavailable(
                "DOCKER_TLS_VERIFY is set, and toolcrib does not speak TLS to Docker",
                "use a socket",
            ));
        }
        let connect = async { bollard::Docker::connect_with_defaults()?.negotiate_version().await };
        let connected = timeout(GREETING_LIMIT, connect).await.unwrap_or(Err(Error::RequestTimeoutError));
        connected.map(Self).map_err(|cause| {
            let advice = "start Docker, or name its socket in DOCKER_HOST";
            unavailable(&format!("no Docker engine answers ({})", reasons(&cause)), advice)
        })
    }

    pub async fn diagnose(&self, images: impl Iterator<Item = &String>) -> Result<Diagnosis> {
        let info = self.0.info().await.map_err(fault)?;
        let mut missing_images = Vec::new();
        for image in images {
            if !missing_images.contains(image) && self.0.inspect_image(image).await.is_err() {
                missing_images.push(image.clone());
            }
        }
        let limits = [("memory", info.memory_limit), ("CPU", info.cpu_cfs_quota), ("processes", info.pids_limit)];
        let unenforced = limits.into_iter().filter(|(_, can)| *can == Some(false)).map(|(name, _)| name).collect();
        Ok(Diagnosis { version: info.server_version.unwrap_or_default(), missing_images, unenforced })
    }

    /// Pulls `image` unless the engine has it.
    pub async fn provide(&self, image: &str, context: &CallContext) -> Result<()> {
        match self.0.inspect_image(image).await {
            Err(cause) if is_status(&cause, 404) => {}
            found => return found.map(drop).map_err(fault),
        }
        tracing::info!("pulling the image {image}");
        let pulled = timeout(PULL_LIMIT, self.pull(image, context)).await.unwrap_or(Err(Error::RequestTimeoutError));
        pulled.map_err(|cause| {
            let advice = "pull it with `docker pull`, or name another under `execution.docker`";
            unavailable(&format!("the image {image} could not be pulled ({})", reasons(&cause)), advice)
        })
    }

    async fn pull(&self, image: &str, context: &CallContext) -> Result<(), Error> {
        // With no tag, the engine would pull every one that there is.
        let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let from_image = Some(if has_tag { image.into() } else { format!("{image}:latest") });
        let mut news = self.0.create_image(Some(CreateImageOptions { from_image, ..Default::default() }), None, None);
        let mut layers = HashMap::new();
        while let Some(item) = news.next().await.transpose()? {
            if let (Some(layer), Some(bytes), Some("Downloading")) =
                (item.id, item.progress_detail, item.status.as_deref())
            {
                layers.insert(layer, [bytes.current, bytes.total].map(|count| count.unwrap_or_default() as f64));
            }
            let [done, total] = [0, 1].map(|part| layers.values().fold(0.0, |sum, layer| sum + layer[part]));
            let message = Some(format!("pulling the image {image}"));
            context.report(Progress::Advanced { done, total: (total > 0.0).then_some(total), message }).await;
        }
        Ok(())
    }

    /// Kills and removes a container, and says whether it is gone.
    pub async fn remove(&self, container: &str) -> bool {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let removed = timeout(REMOVAL_LIMIT, self.0.remove_container(container, Some(options))).await;
        let failure = removed.unwrap_or(Err(Error::RequestTimeoutError)).err().filter(|cause| !is_status(cause, 404));
        failure
            .inspect(|cause| tracing::warn!("the container {container} could not be removed: {}", reasons(cause)))
            .is_none()
    }
}

pub(crate) fn fault(cause: Error) -> ToolError {
    unavailable(&format!("Docker could not run the script ({})", reasons(&cause)), "`toolcrib doctor` checks it")
}

fn unavailable(what: &str, advice: &str) -> ToolError {
    ToolError::new(ErrorCode::NoBackends, format!("{what}; {advice}"))
}

fn is_status(cause: &Error, status: u16) -> bool {
    matches!(cause, Error::DockerResponseServerError { status_code, .. } if *status_code == status)
}

/// The outermost reason says little, such as "error trying to connect".
fn reasons(cause: &Error) -> String {
    let chain = std::iter::successors(Some(cause as &dyn std::error::Error), |cause| cause.source());
    match (cause, chain.skip(1).last()) {
        (Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message }, _) => {
            message.clone()
        }
        (_, Some(root)) => root.to_string(),
        (_, None) => cause.to_string(),
    }
}
