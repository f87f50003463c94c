//! What a script's container may use and do.

use std::collections::HashMap;

use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};

use crate::limits::DockerLimits;
use crate::orphans::OWNER_LABEL;

/// The user and the group `nobody`.
const USER: &str = "65534:65534";
/// The one folder that can be written to. What it holds counts as memory too.
const SCRATCH_FOLDER: &str = "/tmp";
/// The mode and the owner are spelt out, since some engines give the folder the mode that it has in the image.
const SCRATCH_MOUNT_OPTIONS: &str = "rw,exec,nosuid,nodev,size=64m,mode=1777,uid=65534,gid=65534";

const NANO_CPUS_PER_CPU: f64 = 1e9;

/// The settings of a container that runs `argv` in `image`, and is labelled with the name of its `owner`.
pub(crate) fn container_config(
    image: &str,
    argv: &[String],
    owner: &str,
    limits: &DockerLimits,
) -> ContainerCreateBody {
    ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(argv.to_vec()),
        user: Some(USER.into()),
        working_dir: Some(SCRATCH_FOLDER.into()),
        env: Some(vec![format!("HOME={SCRATCH_FOLDER}")]),
        labels: Some(HashMap::from([(OWNER_LABEL.into(), owner.into())])),
        open_stdin: Some(true),
        stdin_once: Some(true),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        host_config: Some(host_config(limits)),
        ..Default::default()
    }
}

fn host_config(limits: &DockerLimits) -> HostConfig {
    let memory = i64::try_from(limits.memory).ok();
    HostConfig {
        network_mode: Some("none".into()),
        ipc_mode: Some("none".into()),
        readonly_rootfs: Some(true),
        tmpfs: Some(HashMap::from([(SCRATCH_FOLDER.into(), SCRATCH_MOUNT_OPTIONS.into())])),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        memory,
        // This limit is on memory and swap together, so it leaves no swap.
        memory_swap: memory,
        nano_cpus: Some((limits.cpus * NANO_CPUS_PER_CPU) as i64),
        pids_limit: Some(limits.pids.into()),
        // With a log, the engine would keep all that passes, tools' results too, on its disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..Default::default()
    }
}
