//! The catalogue as listings and searches see it. Unlike a call, which waits for the source of its one tool, these wait a
//! limited time for all sources, and only the first time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::timeout;
use toolcrib_core::{BackendKind, CallContext, Index, ToolError};

use crate::catalog::{Catalog, Refresher, Searcher, Snapshot, SourceStatus};

/// How long the first listing or search waits for sources that are still loading.
pub(crate) const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
/// How many namespaces a model is told about by name.
const NAMED_NAMESPACES: usize = 40;

pub(crate) struct CatalogReader {
    pub catalog: Catalog,
    pub searcher: Searcher,
    refresher: Option<Arc<dyn Refresher>>,
    /// Set once the first listing of all tools has waited.
    first_listing: OnceCell<()>,
    /// Set once the first listing of the direct tools has waited.
    first_direct_listing: OnceCell<()>,
}

impl CatalogReader {
    pub fn new(catalog: Catalog, index: Arc<dyn Index>, refresher: Option<Arc<dyn Refresher>>) -> Self {
        Self {
            catalog,
            searcher: Searcher::new(index),
            refresher,
            first_listing: OnceCell::new(),
            first_direct_listing: OnceCell::new(),
        }
    }

    /// The snapshot to list or search. Any wait for it does not count against the caller's time limit.
    pub async fn listing(&self, context: &CallContext) -> Arc<Snapshot> {
        let _paused = context.pause();
        self.load_for_listing(&self.first_listing, |_| true).await
    }

    /// The snapshot to list the direct tools from. Only the sources that pass `has_direct_tools` are loaded for it.
    pub async fn direct_listing(&self, has_direct_tools: impl Fn(&SourceStatus) -> bool) -> Arc<Snapshot> {
        self.load_for_listing(&self.first_direct_listing, has_direct_tools).await
    }

    async fn load_for_listing(&self, first: &OnceCell<()>, is_wanted: impl Fn(&SourceStatus) -> bool) -> Arc<Snapshot> {
        self.run_refresher().await;
        self.catalog.start(&is_wanted);
        let wait_for_sources = || async {
            // A source that takes longer is left out of this listing, and announced when it has loaded.
            let _ = timeout(FIRST_LISTING_WAIT, self.catalog.load(&is_wanted)).await;
            self.catalog.stop_expecting(&is_wanted);
        };
        first.get_or_init(wait_for_sources).await;

        let snapshot = self.catalog.snapshot();
        for (source, status) in snapshot.added_sources.iter().zip(&snapshot.sources) {
            if is_wanted(status)
                && let Some(list) = source.backend.live_list()
            {
                list.revalidate();
            }
        }
        snapshot
    }

    /// Lets an embedder's refresher change the catalogue, and loads the sources that it has added.
    async fn run_refresher(&self) {
        let Some(refresher) = &self.refresher else {
            return;
        };
        let refreshed = match timeout(FIRST_LISTING_WAIT, refresher.refresh(&self.catalog)).await {
            Ok(result) => result,
            Err(_) => Err(ToolError::timeout(FIRST_LISTING_WAIT)),
        };
        if let Err(error) = refreshed {
            tracing::warn!("the catalogue was not refreshed: {error}");
            return;
        }
        let _ = timeout(FIRST_LISTING_WAIT, self.catalog.load(|source| source.id.kind == BackendKind::Local)).await;
    }

    /// A sentence that tells a model what there is to search for. It waits for nothing.
    pub fn describe_namespaces(&self, context: &CallContext) -> String {
        let snapshot = self.catalog.snapshot();
        let mut namespaces = BTreeSet::from_iter(snapshot.namespaces(context.scope()));
        for source in &snapshot.sources {
            if source.is_pending() && context.scope().reaches(&source.namespace) {
                namespaces.insert(&source.namespace);
            }
        }
        let named: Vec<_> = namespaces.iter().take(NAMED_NAMESPACES).map(|namespace| namespace.as_str()).collect();
        match namespaces.len() - named.len() {
            0 => format!("Namespaces: {}.", named.join(", ")),
            more => format!("Namespaces: {}, and {more} more.", named.join(", ")),
        }
    }
}
