//! The sources and their tools.

mod loading;
mod lookup;
mod mentions;
mod news;
mod search;
mod snapshot;
mod source;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use toolcrib_core::{CancellationToken, Namespace, Result, SourceId, async_trait};

pub(crate) use self::lookup::PREFERRED_WAIT;
pub use self::mentions::Mention;
use self::mentions::Mentions;
use self::news::News;
pub(crate) use self::search::Searcher;
use self::snapshot::Shelf;
pub(crate) use self::snapshot::{Route, Snapshot};
pub use self::snapshot::{SourceState, SourceStatus};
pub(crate) use self::source::OpenSource;
pub use self::source::{Override, Source, SourceOptions};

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
    mentions: Mutex<Mentions>,
    news: News,
    has_started: AtomicBool,
}

/// Brings the catalogue up to date just before someone looks at it.
#[async_trait]
pub trait Refresher: Send + Sync {
    /// It is called before each listing and search, so it should return at once when all is fresh. After
    /// 10 seconds, or a failure, the catalogue is shown as it is.
    async fn refresh(&self, catalog: &Catalog) -> Result<()>;
}

type Slots = BTreeMap<SourceId, Slot>;

struct Slot {
    source: Arc<OpenSource>,
    state: SourceState,
    /// The routes in force. While `source` loads, they are still those of the one that it replaces.
    routes: Vec<Arc<Route>>,
    /// Stops the task that loads it and then follows it.
    loading: CancellationToken,
    /// Whether its tools will be no news: it was there from the start, and no listing has gone out without it.
    is_expected: bool,
    has_failed: bool,
}

impl Slot {
    fn served_namespace(&self) -> Option<&Namespace> {
        self.routes.first().map(|route| &route.source().options.namespace)
    }

    /// Its source, and the one that still serves while that loads.
    fn versions(&self) -> impl Iterator<Item = &Arc<OpenSource>> {
        let serving = self.routes.first().map(|route| &route.source).filter(|it| !Arc::ptr_eq(it, &self.source));
        [&self.source].into_iter().chain(serving)
    }

    fn status(&self) -> SourceStatus {
        let Source { id, options, .. } = &self.source.source;
        let namespace = options.namespace.clone();
        SourceStatus {
            id: id.clone(),
            namespace,
            state: self.state.clone(),
            tools: self.routes.len(),
            prefix: options.prefix,
            has_failed: self.has_failed,
        }
    }
}

impl Catalog {
    /// Adds sources, each to be loaded when something first needs it.
    ///
    /// One that replaces a source in use starts loading at once. The old one serves until that has
    /// ended, well or badly.
    pub fn insert(&self, sources: impl IntoIterator<Item = Source>) {
        self.exchange(&[], sources);
    }

    /// Takes a source and its tools away. Calls under way finish.
    pub fn remove(&self, id: &SourceId) {
        self.exchange(std::slice::from_ref(id), []);
    }

    /// Removes and then inserts in one step, so that a call to a source which is in both waits for the new one.
    pub fn exchange(&self, gone: &[SourceId], sources: impl IntoIterator<Item = Source>) {
        let mut slots = self.0.slots.lock();
        let gone: Vec<_> =
            gone.iter().filter_map(|id| slots.remove(id)).inspect(|slot| slot.loading.cancel()).collect();
        for source in sources {
            let id = source.id.clone();
            let source = Arc::new(OpenSource::new(source));
            let (loading, is_expected) = (CancellationToken::new(), !self.0.has_started.load(Ordering::Relaxed));
            let mut slot =
                Slot { source, state: SourceState::Idle, routes: Vec::new(), loading, is_expected, has_failed: false };
            if let Some(old) = slots.remove(&id).filter(|old| old.state != SourceState::Idle) {
                old.loading.cancel();
                slot.routes = old.routes;
                self.begin_loading(&mut slot);
            }
            slots.insert(id, slot);
        }
        let has_changed = self.publish(&slots, gone.iter().filter_map(Slot::served_namespace));
        gone.iter().for_each(|slot| self.0.news.announce_source(&slot.source, has_changed, true));
    }

    /// Starts loading the idle sources that pass `wanted`, without waiting for them.
    #[doc(hidden)]
    pub fn start(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        self.0.has_started.store(true, Ordering::Relaxed);
        let is_due = |status: &SourceStatus| status.state == SourceState::Idle && wanted(status);
        if self.0.snapshot.load().sources.iter().any(is_due) {
            let mut slots = self.0.slots.lock();
            slots.values_mut().filter(|slot| is_due(&slot.status())).for_each(|slot| self.begin_loading(slot));
            self.publish(&slots, []);
        }
    }

    /// Loads the sources that pass `wanted`, and waits until each is ready or has failed.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changed.subscribe()
    }

    /// Removes every source, and waits until all are closed.
    #[doc(hidden)]
    pub async fn close(&self) {
        let sources: Vec<_> = self.0.slots.lock().values().map(|slot| slot.source.clone()).collect();
        sources.iter().for_each(|source| self.remove(&source.id));
        join_all(sources.iter().map(|source| source.backend.close())).await;
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.0.snapshot.load_full()
    }

    /// From now on, the first load of a source that passes `wanted` is announced too.
    pub(crate) fn stop_expecting(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        self.0
            .slots
            .lock()
            .values_mut()
            .filter(|slot| wanted(&slot.status()))
            .for_each(|slot| slot.is_expected = false);
    }

    /// Whether a source that was there from the start is still at its first load.
    pub(crate) fn is_starting(&self) -> bool {
        self.0.slots.lock().values().any(|slot| {
            slot.is_expected && slot.state == SourceState::Loading && slot.source.backend.live_list().is_none()
        })
    }

    pub(crate) fn news(&self) -> &News {
        &self.0.news
    }

    /// Swaps in a new snapshot. Only the shelves of `changed` are built again. Says whether any tool differs.
    fn publish<'a>(&self, slots: &Slots, changed: impl IntoIterator<Item = &'a Namespace>) -> bool {
        let last = self.0.snapshot.load();
        let sources = slots.values().map(Slot::status).collect();
        let open = slots.values().map(|slot| slot.source.clone()).collect();
        let guarded = slots.values().flat_map(Slot::versions).filter(|it| it.options.has_rule()).cloned().collect();
        let mut next = Snapshot { shelves: last.shelves.clone(), sources, open, guarded, version: last.version };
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
        let differs = next.version != last.version && next.fingerprint() != last.fingerprint();
        self.0.snapshot.store(Arc::new(next));
        self.0.changed.send_replace(());
        differs
    }
}
