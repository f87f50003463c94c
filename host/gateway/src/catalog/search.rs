//! Keeps an index in step with the catalogue.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use tokio::sync::Mutex;
use toolcrib_core::{CallContext, Index, IndexUpdate, Namespace, Query, Result, ToolId};

use super::snapshot::Shelf;
use super::{Route, Snapshot};

/// Searches snapshots. The index catches up when a search needs it to, so neither starting nor a
/// burst of changes pays for indexing.
pub(crate) struct Searcher {
    index: Arc<dyn Index>,
    /// The newest snapshot that the index has seen.
    version: AtomicU64,
    /// Weak, so that an index that has fallen behind keeps no removed source open.
    indexed: Mutex<HashMap<Namespace, Weak<Shelf>>>,
}

impl Searcher {
    pub fn new(index: Arc<dyn Index>) -> Self {
        Self { index, version: AtomicU64::new(0), indexed: Mutex::default() }
    }

    /// The best `limit` tools for `text`. With no text, the first by ID.
    pub async fn search(
        &self,
        snapshot: &Snapshot,
        text: &str,
        namespace: Option<&str>,
        limit: usize,
        context: &CallContext,
    ) -> Result<Vec<Arc<Route>>> {
        let scope = context.scope();
        let is_wanted = |id: &ToolId| namespace.is_none_or(|namespace| id.namespace() == namespace);
        if text.trim().is_empty() {
            return Ok(snapshot
                .tools(scope, |_| true)
                .filter(|route| is_wanted(&route.id))
                .take(limit)
                .cloned()
                .collect());
        }
        self.prepare(snapshot, text, context).await?;
        let route = |id: &ToolId| snapshot.routes(id.as_str(), scope).next().filter(|_| is_wanted(id)).cloned();
        let accept = |id: &ToolId| route(id).is_some();
        let ids = self.index.search(Query::new(text, limit, &accept), context.cancellation()).await?;
        Ok(ids.iter().filter_map(route).collect())
    }

    /// Gets ready to search for `text`, and gives the index's edition.
    pub async fn prepare(&self, snapshot: &Snapshot, text: &str, context: &CallContext) -> Result<u64> {
        if text.trim().is_empty() {
            return Ok(0);
        }
        if self.version.load(Ordering::Acquire) < snapshot.version {
            self.catch_up(snapshot, context).await?;
        }
        Ok(self.index.edition())
    }

    async fn catch_up(&self, snapshot: &Snapshot, context: &CallContext) -> Result<()> {
        let mut indexed = self.indexed.lock().await;
        if self.version.load(Ordering::Acquire) >= snapshot.version {
            return Ok(());
        }
        let current: HashMap<_, _> = snapshot.shelves().map(|it| (it.namespace.clone(), Arc::downgrade(it))).collect();
        let removed = indexed.keys().filter(|namespace| !current.contains_key(*namespace));
        let mut updates: Vec<_> = removed.map(|namespace| IndexUpdate::new(namespace.clone(), Vec::new())).collect();
        for shelf in snapshot.shelves() {
            if indexed.get(&shelf.namespace).is_none_or(|known| known.as_ptr() != Arc::as_ptr(shelf)) {
                let tools = shelf.tools(|_| true).map(|route| (route.id.clone(), route.tool.clone()));
                updates.push(IndexUpdate::new(shelf.namespace.clone(), tools.collect()));
            }
        }
        self.index.update(updates, context.cancellation()).await?;
        *indexed = current;
        self.version.store(snapshot.version, Ordering::Release);
        Ok(())
    }
}
