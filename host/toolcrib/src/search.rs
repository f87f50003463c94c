//! The index that a config asks for, and the model that it may need.

use std::future;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolId, async_trait};
use toolcrib_index::{Bm25, Hybrid, Meaning};
use toolcrib_sandbox::Thrift;

use crate::config::{Config, Model};
use crate::facilities::Facilities;
use crate::model_hub::{StartProgress, download_model};
use crate::run_mode::RunMode;
use crate::setup::Setup;

/// Memory is given back only after an update of more tools than this. Giving back takes time for all the memory
/// that there is, which a small change is not worth.
const MAX_TOOLS_WITHOUT_TRIM: usize = 1000;

/// Gives the folder that has the model's files, once they are there.
type LocateModel = Arc<dyn Fn() -> BoxFuture<'static, Result<PathBuf>> + Send + Sync>;

/// Builds an index of keywords, which also ranks by embeddings if the config asks for semantic search.
pub fn build_index(
    config: &Config,
    setup: &Setup,
    facilities: &Facilities,
    mode: RunMode,
    download_progress: Option<StartProgress>,
) -> Arc<dyn Index> {
    let keywords = Bm25::new(config.search.boosts());
    let Some(weight) = config.search.semantic_weight() else {
        return Arc::new(TrimAfterUpdate { index: keywords });
    };
    let model: LocateModel = match config.search.model(setup.config_file()) {
        Model::Folder(folder) => Arc::new(move || future::ready(Ok(folder.clone())).boxed()),
        Model::Hub(name) => {
            let web = facilities.web();
            let folder = setup.home.cache.join("models").join(&name);
            Arc::new(move || download_model(web.clone(), name.clone(), folder.clone(), download_progress).boxed())
        }
    };
    // A command ends at once, so unless it waits for the vectors it never uses them.
    let waits = mode == RunMode::Command;
    let semantic = Meaning { model, vectors: setup.home.cache.clone(), weight, waits };
    Arc::new(TrimAfterUpdate { index: Hybrid::new(keywords, semantic) })
}

/// An index that gives the system back the memory that a large update took.
struct TrimAfterUpdate<I> {
    index: I,
}

#[async_trait]
impl<I: Index> Index for TrimAfterUpdate<I> {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        let tool_count: usize = updates.iter().map(|update| update.tools.len()).sum();
        let _trim_on_drop = if tool_count > MAX_TOOLS_WITHOUT_TRIM { Some(Thrift::begin()) } else { None };
        self.index.update(updates, cancel).await
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        self.index.search(query, cancel).await
    }

    fn edition(&self) -> u64 {
        self.index.edition()
    }
}
