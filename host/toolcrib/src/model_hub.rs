//! Downloads the embedding model for semantic search.

use std::fs;
use std::path::{Path, PathBuf};

use toolcrib_core::{Digest, Result, ToolError};

use toolcrib_registry::Web;

use crate::atomic_file::write_atomically;
use crate::config::variable;

/// Is told how many bytes of a file have come, and how many there are if that is known.
pub type ShowProgress = Box<dyn Fn(u64, Option<u64>) + Send + Sync>;
/// Is called as the download of a file begins. What it returns is dropped when the file is done.
pub type StartProgress = fn() -> ShowProgress;

const DEFAULT_HUB: &str = "https://huggingface.co";

/// The default model is pinned to one commit, and to the SHA-256 of each of its files.
const PINNED_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const PINNED_COMMIT: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";

/// The SHA-256 that `file` of `model` has to have, in hexadecimal, if the model is pinned.
fn pinned_digest(model: &str, file: &str) -> Option<&'static str> {
    if model != PINNED_MODEL {
        return None;
    }
    match file {
        "config.json" => Some("953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        "tokenizer.json" => Some("be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        "model.safetensors" => Some("53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        _ => None,
    }
}

/// Downloads the files of `model` that `folder` lacks, or has damaged. Each appears whole or not at all.
#[cfg(feature = "semantic-search")]
pub async fn download_model(
    web: Web,
    model: String,
    folder: PathBuf,
    start_progress: Option<StartProgress>,
) -> Result<PathBuf> {
    let hub = variable("HF_ENDPOINT").filter(|url| !url.is_empty()).unwrap_or(DEFAULT_HUB.into());
    let revision = if model == PINNED_MODEL { PINNED_COMMIT } else { "main" };
    for file in toolcrib_index::MODEL_FILES {
        let expected_digest = pinned_digest(&model, file);
        let path = folder.join(file);
        let path_to_check = path.clone();
        if run_blocking(move || Ok(is_intact(&path_to_check, expected_digest))).await? {
            continue;
        }
        if is_offline() {
            return Err(ToolError::failed(format!("{model} has not been downloaded, and HF_HUB_OFFLINE is set")));
        }

        tracing::info!(target: "status", "downloading {file} of {model}");
        let url = format!("{}/{model}/resolve/{revision}/{file}", hub.trim_end_matches('/'));
        let show_progress: ShowProgress = match start_progress {
            Some(start) => start(),
            None => Box::new(|_, _| {}),
        };
        let bytes = web.download(&url, &show_progress).await?;
        run_blocking(move || verify_and_save(&path, &bytes, expected_digest)).await?;
    }
    Ok(folder)
}

fn is_offline() -> bool {
    let value = variable("HF_HUB_OFFLINE").unwrap_or_default();
    matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on")
}

fn is_intact(path: &Path, expected_digest: Option<&str>) -> bool {
    match expected_digest {
        Some(expected) => fs::read(path).is_ok_and(|bytes| Digest::of(&bytes).hex() == expected),
        None => path.is_file(),
    }
}

fn verify_and_save(path: &Path, bytes: &[u8], expected_digest: Option<&str>) -> Result<()> {
    let digest = Digest::of(bytes);
    if let Some(expected) = expected_digest
        && expected != digest.hex()
    {
        let file = path.file_name().unwrap_or_default().display();
        return Err(ToolError::failed(format!(
            "the model's {file} is not used, since its digest is {digest} and not sha256:{expected}; \
             check HF_ENDPOINT and any proxy"
        )));
    }
    write_atomically(path, bytes)
        .map_err(|cause| ToolError::failed(format!("{} cannot be written: {cause}", path.display())))
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::internal)?
}
