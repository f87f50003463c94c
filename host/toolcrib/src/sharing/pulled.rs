//! Components that the config names by `oci://`. Each is pulled once, and kept in the state folder, so
//! that a tag that moves changes nothing.

use std::path::{Path, PathBuf};

use toolcrib_core::{Digest, Result, ToolError};
use toolcrib_registry::{Reference, Web};

pub fn pulled_file(reference: &Reference, state: &Path) -> PathBuf {
    let digest = Digest::of(reference.to_string().as_bytes());
    state.join("components").join(format!("{}-{}.wasm", reference.name(), &digest.hex()[..32]))
}

pub async fn supply(web: Web, reference: Reference, file: PathBuf) -> Result<()> {
    if file.exists() {
        return Ok(());
    }
    tracing::info!(target: "status", "pulling {reference}");
    let artifact = web.pull(&reference, &|_, _| {}).await.map_err(|mut error| {
        error.message = format!("{reference} cannot be pulled: {error}");
        error
    })?;
    let unwritten = |cause| ToolError::failed(format!("{reference} cannot be kept in the state folder: {cause}"));
    let keep = move || {
        // It may be from a private registry, and its folder may be the first in the state folder.
        crate::home::create_private_folder(file.parent().unwrap_or(&file))?;
        super::write_whole(&file, &artifact.component)
    };
    tokio::task::spawn_blocking(keep).await.map_err(ToolError::internal)?.map_err(unwritten)
}
