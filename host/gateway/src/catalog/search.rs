//! Searches the catalogue, and keeps an index in step with it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use tokio::sync::Mutex;
use toolcrib_core::{CallContext, Index, IndexUpdate, Namespace, Query, Result, Scope, ToolId};

use super::route::Route;
use super::snapshot::{NamespaceTools, Snapshot};

/// The references are weak, so that an index that has fallen behind keeps no removed source open.
type IndexedNamespaces = HashMap<Namespace, Weak<NamespaceTools>>;

/// Searches snapshots. The index catches up when a search needs it to, so neither starting nor a
/// burst of changes pays for indexing.
pub(crate) struct Searcher {
    index: Arc<dyn Index>,
    /// The version of the newest snapshot that the index has seen.
    indexed_version: AtomicU64,
    /// The tools that the index has. The lock is held while the index is updated.
    indexed: Mutex<IndexedNamespaces>,
}

impl Searcher {
    pub fn new(index: Arc<dyn Index>) -> Self {
        Self { index, indexed_version: AtomicU64::new(0), indexed: Mutex::default() }
    }

    /// The best `limit` tools for `text`, or with no text the first by ID.
    pub async fn search(
        &self,
        snapshot: &Snapshot,
        text: &str,
        namespace: Option<&str>,
        limit: usize,
        context: &CallContext,
    ) -> Result<Vec<Arc<Route>>> {
        let scope = context.scope();
        if text.trim().is_empty() {
            let tools = snapshot.tools(scope, |_| true).filter(|route| is_in_namespace(&route.id, namespace));
            return Ok(tools.take(limit).cloned().collect());
        }
        self.prepare(snapshot, text, context).await?;
        let accept = |id: &ToolId| find_route(snapshot, id, namespace, scope).is_some();
        let ids = self.index.search(Query::new(text, limit, &accept), context.cancellation()).await?;
        Ok(ids.iter().filter_map(|id| find_route(snapshot, id, namespace, scope)).collect())
    }

    /// Gets ready to search for `text`, and returns the index's edition.
    pub async fn prepare(&self, snapshot: &Snapshot, text: &str, context: &CallContext) -> Result<u64> {
        if text.trim().is_empty() {
            return Ok(0);
        }
        if self.is_behind(snapshot) {
            self.update_index(snapshot, context).await?;
        }
        Ok(self.index.edition())
    }

    fn is_behind(&self, snapshot: &Snapshot) -> bool {
        self.indexed_version.load(Ordering::Acquire) < snapshot.version
    }

    async fn update_index(&self, snapshot: &Snapshot, context: &CallContext) -> Result<()> {
        let mut indexed = self.indexed.lock().await;
        // Another search may have updated the index while this one waited for the lock.
        if !self.is_behind(snapshot) {
            return Ok(());
        }
        let mut current = IndexedNamespaces::new();
        for tools in snapshot.by_namespace.values() {
            current.insert(tools.namespace.clone(), Arc::downgrade(tools));
        }

        let mut updates = Vec::new();
        for namespace in indexed.keys() {
            if !current.contains_key(namespace) {
                updates.push(IndexUpdate::new(namespace.clone(), Vec::new()));
            }
        }
        for tools in snapshot.by_namespace.values() {
            let is_up_to_date = indexed.get(&tools.namespace).is_some_and(|known| known.as_ptr() == Arc::as_ptr(tools));
            if !is_up_to_date {
                let entries = tools.preferred_routes(|_| true).map(|route| (route.id.clone(), route.tool.clone()));
                updates.push(IndexUpdate::new(tools.namespace.clone(), entries.collect()));
            }
        }

        self.index.update(updates, context.cancellation()).await?;
        *indexed = current;
        self.indexed_version.store(snapshot.version, Ordering::Release);
        Ok(())
    }
}

/// The preferred route of the tool `id`, if that tool is in `scope` and in the namespace that is searched.
fn find_route(snapshot: &Snapshot, id: &ToolId, namespace: Option<&str>, scope: &Scope) -> Option<Arc<Route>> {
    let route = snapshot.routes(id.as_str(), scope).next()?;
    if !is_in_namespace(id, namespace) {
        return None;
    }
    Some(route.clone())
}

/// A `namespace` of `None` stands for all of them.
fn is_in_namespace(id: &ToolId, namespace: Option<&str>) -> bool {
    namespace.is_none_or(|namespace| id.namespace() == namespace)
}
