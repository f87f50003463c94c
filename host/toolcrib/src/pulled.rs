//! Components that the config names by `oci://`. Each is pulled once, and kept in the state folder, so
//! that a tag that moves changes nothing.

use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::{Digest, Result, ToolError};
use toolcrib_registry::{Reference, Web};

use crate::atomic_file::write_atomically;
use crate::home::create_private_folder;

/// How many hexadecimal digits of the reference's hash are in the file's name.
const HASH_DIGITS: usize = 32;

/// Where in the `state` folder the component of `reference` is kept.
pub fn pulled_file(reference: &Reference, state: &Path) -> PathBuf {
    let digest = Digest::of(reference.to_string().as_bytes());
    let file_name = format!("{}-{}.wasm", reference.name(), &digest.hex()[..HASH_DIGITS]);
    state.join("components").join(file_name)
}

/// Pulls the component of `reference` into `file`, unless that file exists.
pub async fn pull_if_missing(web: Web, reference: Reference, file: PathBuf) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    tracing::info!(target: "status", "pulling {reference}");
    let artifact = match web.pull(&reference, &|_, _| {}).await {
        Ok(artifact) => artifact,
        Err(mut error) => {
            error.message = format!("{reference} cannot be pulled: {error}");
            return Err(error);
        }
    };
    let saving = tokio::task::spawn_blocking(move || save_privately(&file, &artifact.component));
    let saved = saving.await.map_err(ToolError::internal)?;
    saved.map_err(|cause| ToolError::failed(format!("{reference} cannot be kept in the state folder: {cause}")))
}

fn save_privately(file: &Path, component: &[u8]) -> io::Result<()> {
    // The component may be from a private registry, and this may be what creates the state folder.
    create_private_folder(file.parent().unwrap_or(file))?;
    write_atomically(file, component)
}
