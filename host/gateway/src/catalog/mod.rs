//! The sources and their tools.

mod lookup;
mod search;
mod snapshot;
mod source;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use toolcrib_core::{CancellationToken, Namespace, SourceId, ToolError};

pub(crate) use self::search::Searcher;
use self::snapshot::Shelf;
pub(crate) use self::snapshot::{Route, Snapshot};
pub use self::snapshot::{SourceState, SourceStatus};
use self::source::OpenSource;
pub use self::source::{Override, Source, SourceOptions};

/// The longest that a source may take to load. A 100 MB component compiles within it on two cores.
const LOAD_LIMIT: Duration = Duration::from_secs(300);
/// How long a source that could not be reached is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// The live set of sources and their tools. Clones share it.
///
/// Readers take an immutable snapshot and no lock, so a call finishes on the version of its tool
/// that it began with.
#[derive(Clone, Default)]
pub struct Catalog(Arc<Shared>);

#[derive(Default)]
struct Shared {
    snapshot: ArcSwap<Snapshot>,
    slots: Mutex<Slots>,
    changed: watch::Sender<()>,
}

type Slots = BTreeMap<SourceId, Slot>;

struct Slot {
    source: Arc<OpenSource>,
    state: SourceState,
    /// The routes in force. While `source` loads, they are still those of the one that it replaces.
    routes: Vec<Arc<Route>>,
    loading: CancellationToken,
}

impl Slot {
    fn served_namespace(&self) -> Option<&Namespace> {
        self.routes.first().map(|route| &route.source().options.namespace)
    }

    fn status(&self) -> SourceStatus {
        let Source { id, options, .. } = &self.source.0;
        let namespace = options.namespace.clone();
        SourceStatus { id: id.clone(), namespace, state: self.state.clone(), tools: self.routes.len() }
    }
}

impl Catalog {
    /// Adds sources, each to be loaded when something first needs it.
    ///
    /// One that replaces a source in use starts loading at once. The old one serves until that has
    /// ended, well or badly.
    pub fn insert(&self, sources: impl IntoIterator<Item = Source>) {
        let mut slots = self.0.slots.lock();
        for source in sources {
            let id = source.id.clone();
            let source = Arc::new(OpenSource(source));
            let mut slot =
                Slot { source, state: SourceState::Idle, routes: Vec::new(), loading: CancellationToken::new() };
            if let Some(old) = slots.remove(&id).filter(|old| old.state != SourceState::Idle) {
                old.loading.cancel();
                slot.routes = old.routes;
                self.begin_loading(&mut slot);
            }
            slots.insert(id, slot);
        }
        self.publish(&slots, []);
    }

    /// Takes a source and its tools away. Calls under way finish.
    pub fn remove(&self, id: &SourceId) {
        let mut slots = self.0.slots.lock();
        if let Some(slot) = slots.remove(id) {
            slot.loading.cancel();
            self.publish(&slots, slot.served_namespace());
        }
    }

    /// Starts loading the idle sources that pass `wanted`, without waiting for them.
    pub fn start(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        let is_due = |status: &SourceStatus| status.state == SourceState::Idle && wanted(status);
        if self.0.snapshot.load().sources.iter().any(is_due) {
            let mut slots = self.0.slots.lock();
            slots.values_mut().filter(|slot| is_due(&slot.status())).for_each(|slot| self.begin_loading(slot));
            self.publish(&slots, []);
        }
    }

    /// Loads the sources that pass `wanted`, and waits until each is ready or has failed.
    pub async fn load(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        let mut changed = self.changes();
        while self.0.snapshot.load().sources.iter().any(|status| status.is_pending() && wanted(status)) {
            self.start(&wanted);
            // The sender lives as long as `self`.
            let _ = changed.changed().await;
        }
    }

    /// Every source, by kind and name.
    pub fn sources(&self) -> Vec<SourceStatus> {
        self.0.snapshot.load().sources.clone()
    }

    /// Signals each change to a source or its tools.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changed.subscribe()
    }

    /// Removes every source, and waits until all are closed.
    pub async fn close(&self) {
        let sources: Vec<_> = self.0.slots.lock().values().map(|slot| slot.source.clone()).collect();
        sources.iter().for_each(|source| self.remove(&source.0.id));
        join_all(sources.iter().map(|source| source.0.backend.close())).await;
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.0.snapshot.load_full()
    }

    fn begin_loading(&self, slot: &mut Slot) {
        slot.state = SourceState::Loading;
        let (catalog, source, cancel) = (self.clone(), slot.source.clone(), slot.loading.clone());
        tokio::spawn(async move {
            let listing = AssertUnwindSafe(source.0.backend.list_tools(&cancel)).catch_unwind();
            let tools = match cancel.run_until_cancelled(tokio::time::timeout(LOAD_LIMIT, listing)).await {
                None => return,
                Some(Err(_)) => Err(ToolError::failed(format!("it was still loading after {LOAD_LIMIT:?}"))),
                Some(Ok(Err(_))) => Err(ToolError::internal("a panic while loading")),
                Some(Ok(Ok(listed))) => listed.map(|tools| source.0.curate(tools)),
            };
            let route = |tool| Arc::new(Route::new(source.clone(), tool));
            catalog.end_loading(&source, tools.map(|tools| tools.into_iter().map(route).collect()));
        });
    }

    fn end_loading(&self, source: &Arc<OpenSource>, routes: Result<Vec<Arc<Route>>, ToolError>) {
        let Source { id, options, .. } = &source.0;
        let mut slots = self.0.slots.lock();
        let Some(slot) = slots.get_mut(id).filter(|slot| Arc::ptr_eq(&slot.source, source)) else { return };
        let before = slot.served_namespace().filter(|&it| *it != options.namespace).cloned();
        (slot.state, slot.routes) = match routes {
            Ok(routes) => {
                tracing::info!("{id} is ready, with {} tools", routes.len());
                (SourceState::Ready, routes)
            }
            Err(error) => {
                tracing::warn!("{id} did not load: {error}");
                if error.retryable {
                    tokio::spawn(self.clone().allow_retry(Arc::downgrade(source)));
                }
                (SourceState::Failed(error.message.into()), Vec::new())
            }
        };
        self.publish(&slots, before.iter().chain([&options.namespace]));
    }

    /// After a while, lets the next thing that needs a source whose fault may pass load it again.
    async fn allow_retry(self, source: Weak<OpenSource>) {
        tokio::time::sleep(RETRY_AFTER).await;
        let mut slots = self.0.slots.lock();
        if let Some(slot) = slots.values_mut().find(|slot| Arc::as_ptr(&slot.source) == source.as_ptr()) {
            slot.state = SourceState::Idle;
            self.publish(&slots, []);
        }
    }

    /// Swaps in a new snapshot. Only the shelves of `changed` are built again.
    fn publish<'a>(&self, slots: &Slots, changed: impl IntoIterator<Item = &'a Namespace>) {
        let last = self.0.snapshot.load();
        let sources = slots.values().map(Slot::status).collect();
        let mut next = Snapshot { shelves: last.shelves.clone(), sources, version: last.version };
        for namespace in changed {
            let serving = slots.values().filter(|slot| slot.served_namespace() == Some(namespace));
            let routes: Vec<_> = serving.flat_map(|slot| slot.routes.iter().cloned()).collect();
            if routes.is_empty() {
                next.shelves.remove(&Snapshot::key(namespace));
            } else {
                next.shelves.insert(Snapshot::key(namespace), Arc::new(Shelf::new(namespace.clone(), routes)));
            }
            next.version += 1;
        }
        self.0.snapshot.store(Arc::new(next));
        self.0.changed.send_replace(());
    }
}
