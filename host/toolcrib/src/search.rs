//! The index that a config asks for, and the model that it may need.

use std::sync::Arc;

use futures_util::FutureExt;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolId, async_trait};
use toolcrib_index::{Bm25, Hybrid, Meaning};
use toolcrib_sandbox::Thrift;

use crate::config::{Config, Model};
use crate::facilities::Facilities;
use crate::model_hub::fetch;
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
