//! The index that a config asks for, and the model that it may need.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};
use toolcrib_index::{Bm25, Hybrid, MODEL_FILES, Meaning};
use toolcrib_registry::Web;
use toolcrib_sandbox::Thrift;

use crate::cli::Transfer;
use crate::config::{Config, Model, variable};
use crate::facilities::Facilities;
use crate::setup::Setup;

/// A command that ends at once `waits` for the vectors, which would otherwise never be used.
pub fn index(config: &Config, setup: &Setup, facilities: &Facilities, waits: bool) -> Arc<dyn Index> {
    let words = Bm25::new(config.search.boosts());
    let Some(weight) = config.search.semantic_weight() else { return Arc::new(Thrifty(words)) };
    let (web, models) = (facilities.web(), setup.home.cache.join("models"));
    let model = match config.search.model(setup.config_file()) {
        Model::Folder(folder) => Arc::new(move || std::future::ready(Ok(folder.clone())).boxed()) as _,
        Model::Hub(name) => Arc::new(move || fetch(web.clone(), name.clone(), models.join(&name)).boxed()) as _,
    };
    Arc::new(Thrifty(Hybrid::new(words, Meaning { model, vectors: setup.home.cache.clone(), weight, waits })))
}

/// Downloads the files that `folder` lacks. Each appears whole or not at all.
async fn fetch(web: Web, name: String, folder: PathBuf) -> Result<PathBuf> {
    let hub = variable("HF_ENDPOINT").filter(|it| !it.is_empty()).unwrap_or("https://huggingface.co".into());
    for file in MODEL_FILES.into_iter().filter(|file| !folder.join(file).is_file()) {
        if variable("HF_HUB_OFFLINE").is_some_and(|it| matches!(&*it.to_lowercase(), "1" | "true" | "yes" | "on")) {
            return Err(ToolError::failed(format!("{name} has not been downloaded, and HF_HUB_OFFLINE is set")));
        }
        tracing::info!(target: "status", "downloading {file} of {name}");
        let (url, bar) = (format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/')), Transfer::new());
        let bytes = web.download(&url, &|done, total| bar.show(done, total)).await?;
        let path = folder.join(file);
        tokio::task::spawn_blocking(move || keep(&path, &bytes)).await.map_err(ToolError::internal)??;
    }
    Ok(folder)
}

fn keep(path: &Path, bytes: &[u8]) -> Result<()> {
    crate::sharing::write_whole(path, bytes)
        .map_err(|cause| ToolError::failed(format!("{} cannot be written: {cause}", path.display())))
}

/// An index that gives back the memory that building it took.
struct Thrifty<I>(I);

#[async_trait]
impl<I: Index> Index for Thrifty<I> {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        // Giving back takes time for all the memory that there is, which a small change is not worth.
        let _thrift = (updates.iter().map(|it| it.tools.len()).sum::<usize>() > 1000).then(Thrift::begin);
        self.0.update(updates, cancel).await
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        self.0.search(query, cancel).await
    }

    fn edition(&self) -> u64 {
        self.0.edition()
    }
}
