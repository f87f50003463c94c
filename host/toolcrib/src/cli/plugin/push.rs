//! `plugin push`. A component that would not load, or could not be added, is not published.

use std::path::{self, Path};
use std::time::SystemTime;

use toolcrib_registry::{Artifact, Reference};
use toolcrib_sandbox::Binary;

use super::component::read_policy;
use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::cli::progress::{TransferBar, while_compiling};
use crate::services::SharedServices;
use crate::setup::Setup;
use crate::sharing::requests;
use crate::subprocess;

pub async fn run(setup: &Setup, file: &Path, reference: &Reference, policy_file: Option<&Path>) -> Result {
    let binary = Binary::File(path::absolute(file)?);
    let component = binary.bytes().map_err(Failure::without_code)?;
    let policy = read_policy(policy_file)?;
    let sandbox = subprocess::sandbox(&setup.home, None)?;
    let outline =
        while_compiling(&binary.to_string(), sandbox.inspect(&binary)).await.map_err(Failure::without_code)?;
    drop(sandbox);
    let manifest = outline.manifest.clone().unwrap_or_default();
    // The requests are read only to see that `plugin add` would accept them.
    requests::read(&manifest.requests, policy.as_deref(), &std::env::current_dir()?)?;

    let created = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let annotations = [("created", created), ("version", manifest.version), ("description", manifest.description)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (format!("org.opencontainers.image.{key}"), value))
        .collect();
    let artifact = Artifact { component, policy: policy.map(String::into_bytes) };

    let web = SharedServices::new(&setup.read_config()?, &setup.home)?.web();
    let bar = TransferBar::new();
    let outcome = web.push(reference, artifact, annotations, &|done, total| bar.show(done, total)).await;
    drop(bar);
    let pushed = outcome.map_err(|error| Failure::Failed(format!("{reference} was not pushed: {error}")))?;
    print::line(&pushed.to_string())
}
