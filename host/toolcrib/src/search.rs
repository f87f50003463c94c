//! The index that a config asks for, and the model that it may need.

use std::sync::Arc;

use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolId, async_trait};
use toolcrib_index::Bm25;
use toolcrib_sandbox::TrimOnDrop;

use crate::config::{Config, ConfigError};
use crate::model_hub::StartProgress;
use crate::run_mode::RunMode;
use crate::services::SharedServices;
use crate::setup::Setup;

/// Makes the keyword index, which also ranks by embeddings if the config asks for semantic search.
#[cfg_attr(not(feature = "semantic-search"), expect(unused_variables, reason = "only the model needs them"))]
pub fn build_index(
    config: &Config,
    setup: &Setup,
    services: &SharedServices,
    mode: RunMode,
    download_progress: Option<StartProgress>,
) -> Result<Arc<dyn Index>, ConfigError> {
    let keywords = Bm25::new(config.search.boosts());
    match config.search.semantic_weight() {
        None => Ok(Arc::new(TrimAfterUpdate { index: keywords })),
        #[cfg(feature = "semantic-search")]
        Some(weight) => {
            let model = locate_model(config, setup, services, download_progress);
            // A command ends at once, so unless it waits for the vectors it never uses them.
            let waits = mode == RunMode::Command;
            let meaning = toolcrib_index::Meaning { model, vectors: setup.home.cache.clone(), weight, waits };
            Ok(Arc::new(TrimAfterUpdate { index: toolcrib_index::Hybrid::new(keywords, meaning) }))
        }
        #[cfg(not(feature = "semantic-search"))]
        Some(_) => {
            let reason = "this program was built without toolcrib's feature `semantic-search`; use `bm25`";
            Err(ConfigError::new(reason).about("`search.strategy`"))
        }
    }
}

/// Makes the function that gives the folder of the model's files, and first downloads them if need be.
#[cfg(feature = "semantic-search")]
fn locate_model(
    config: &Config,
    setup: &Setup,
    services: &SharedServices,
    download_progress: Option<StartProgress>,
) -> toolcrib_index::LocateModel {
    use futures_util::FutureExt;

    use crate::config::Model;
    use crate::model_hub::download_model;

    match config.search.model(setup.config_file()) {
        Model::Folder(folder) => Arc::new(move || std::future::ready(Ok(folder.clone())).boxed()),
        Model::Hub(name) => {
            let web = services.web();
            let folder = setup.home.cache.join("models").join(&name);
            Arc::new(move || download_model(web.clone(), name.clone(), folder.clone(), download_progress).boxed())
        }
    }
}

/// An index that gives the system back the memory that an update took. Even a small one takes megabytes, on new threads.
struct TrimAfterUpdate<I> {
    index: I,
}

#[async_trait]
impl<I: Index> Index for TrimAfterUpdate<I> {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        let _trim_on_drop = TrimOnDrop::begin();
        self.index.update(updates, cancel).await
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        self.index.search(query, cancel).await
    }

    fn edition(&self) -> u64 {
        self.index.edition()
    }
}
