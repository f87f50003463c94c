//! Downloads the embedding model for semantic search.

use std::fs;
use std::path::{Path, PathBuf};

use toolcrib_core::{Digest, Result, ToolError};
use toolcrib_index::MODEL_FILES;
use toolcrib_registry::Web;

use crate::cli::Transfer;
use crate::config::variable;

/// One commit of a model, with the SHA-256 of each of its files.
struct Pin {
    model: &'static str,
    commit: &'static str,
    digests: [(&'static str, &'static str); 3],
}

const DEFAULT_MODEL: Pin = Pin {
    model: "sentence-transformers/all-MiniLM-L6-v2",
    commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    digests: [
        ("config.json", "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        ("tokenizer.json", "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        ("model.safetensors", "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

/// Downloads the files of `model` that `folder` lacks, or has damaged. Each appears whole or not at all.
pub async fn fetch(web: Web, model: String, folder: PathBuf) -> Result<PathBuf> {
    let hub = variable("HF_ENDPOINT").filter(|it| !it.is_empty()).unwrap_or("https://huggingface.co".into());
    let pin = Some(&DEFAULT_MODEL).filter(|pin| pin.model == model);
    let revision = pin.map_or("main", |pin| pin.commit);
    for file in MODEL_FILES {
        let expected = pin.and_then(|pin| pin.digests.iter().find(|(name, _)| *name == file)).map(|(_, hex)| *hex);
        let path = folder.join(file);
        let kept = path.clone();
        if off_the_runtime(move || Ok(is_intact(&kept, expected))).await? {
            continue;
        }
        if variable("HF_HUB_OFFLINE").is_some_and(|it| matches!(&*it.to_lowercase(), "1" | "true" | "yes" | "on")) {
            return Err(ToolError::failed(format!("{model} has not been downloaded, and HF_HUB_OFFLINE is set")));
        }
        tracing::info!(target: "status", "downloading {file} of {model}");
        let url = format!("{}/{model}/resolve/{revision}/{file}", hub.trim_end_matches('/'));
        let bar = Transfer::new();
        let bytes = web.download(&url, &|done, total| bar.show(done, total)).await?;
        off_the_runtime(move || keep(&path, &bytes, expected)).await?;
    }
    Ok(folder)
}

fn is_intact(path: &Path, expected: Option<&str>) -> bool {
    match expected {
        Some(hex) => fs::read(path).is_ok_and(|bytes| Digest::of(&bytes).hex() == hex),
        None => path.is_file(),
    }
}

fn keep(path: &Path, bytes: &[u8], expected: Option<&str>) -> Result<()> {
    let digest = Digest::of(bytes);
    if let Some(hex) = expected.filter(|hex| *hex != digest.hex()) {
        let file = path.file_name().unwrap_or_default().display();
        return Err(ToolError::failed(format!(
            "the model's {file} is not used, since its digest is {digest} and not sha256:{hex}; check HF_ENDPOINT and any proxy"
        )));
    }
    crate::sharing::write_whole(path, bytes)
        .map_err(|cause| ToolError::failed(format!("{} cannot be written: {cause}", path.display())))
}

async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::internal)?
}
