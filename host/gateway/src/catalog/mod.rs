//! The sources and their tools.

mod loading;
mod lookup;
mod mentions;
mod notifier;
mod route;
mod search;
mod snapshot;
mod source;
mod source_entry;
mod state;
mod status;
mod typos;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use tokio::sync::watch;
use toolcrib_core::{ListKind, Result, SourceId, async_trait};

pub(crate) use self::lookup::PREFERRED_WAIT;
pub use self::mentions::Mention;
use self::notifier::Notifier;
pub(crate) use self::route::Route;
pub(crate) use self::search::Searcher;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::source::AddedSource;
pub use self::source::{Override, Source, SourceOptions};
use self::source_entry::SourceEntry;
use self::state::CatalogState;
pub use self::status::{SourceState, SourceStatus};

/// The live set of sources and their tools. Clones share it.
///
/// Readers take an immutable snapshot and no lock, so a call finishes on the version of its tool
/// that it began with.
#[derive(Clone, Default)]
pub struct Catalog {
    state: Arc<CatalogState>,
}

/// Brings the catalogue up to date just before someone looks at it.
#[async_trait]
pub trait Refresher: Send + Sync {
    /// Is called before each listing and search, so it should return at once when all is fresh. After
    /// 10 seconds, or a failure, the catalogue is shown as it is.
    async fn refresh(&self, catalog: &Catalog) -> Result<()>;
}

impl Catalog {
    /// Adds sources, each to be loaded when something first needs it.
    ///
    /// A source that replaces one in use starts loading at once. The old one serves until that load has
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
        let mut entries = self.state.entries.lock();

        let mut removed = Vec::new();
        for id in gone {
            if let Some(entry) = entries.remove(id) {
                entry.loading_task.cancel();
                removed.push(entry);
            }
        }

        for source in sources {
            let id = source.id.clone();
            let mut entry = SourceEntry::idle(source);
            entry.is_expected = !self.state.has_started.load(Ordering::Relaxed);
            if let Some(replaced) = entries.remove(&id)
                && replaced.state != SourceState::Idle
            {
                replaced.loading_task.cancel();
                entry.routes = replaced.routes;
                loading::begin(&self.state, &mut entry);
            }
            entries.insert(id, entry);
        }

        let tools_changed = self.state.publish(&entries, removed.iter().filter_map(SourceEntry::served_namespace));
        for entry in &removed {
            if tools_changed {
                self.state.notifier.announce(ListKind::Tools);
            }
            self.state.notifier.announce_resources_and_prompts(&entry.source);
        }
    }

    /// Starts loading the idle sources that pass `wanted`, without waiting for them.
    #[doc(hidden)]
    pub fn start(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        self.state.has_started.store(true, Ordering::Relaxed);
        let should_start = |status: &SourceStatus| status.state == SourceState::Idle && wanted(status);
        // Usually there is nothing to start, which the snapshot shows without the lock.
        if !self.state.snapshot.load().sources.iter().any(should_start) {
            return;
        }
        let mut entries = self.state.entries.lock();
        for entry in entries.values_mut() {
            if should_start(&entry.status()) {
                loading::begin(&self.state, entry);
            }
        }
        self.state.publish(&entries, []);
    }

    /// Loads the sources that pass `wanted`, and waits until each is ready or has failed.
    #[doc(hidden)]
    pub async fn load(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        let mut changes = self.changes();
        while self.state.snapshot.load().sources.iter().any(|status| status.is_pending() && wanted(status)) {
            self.start(&wanted);
            // This cannot fail, since the sender lives as long as `self`.
            let _ = changes.changed().await;
        }
    }

    /// Every source, by kind and name.
    pub fn sources(&self) -> Vec<SourceStatus> {
        self.state.snapshot.load().sources.clone()
    }

    /// Signals each change to a source or its tools.
    #[doc(hidden)]
    pub fn changes(&self) -> watch::Receiver<()> {
        self.state.changed.subscribe()
    }

    /// Removes every source, and waits until all are closed.
    #[doc(hidden)]
    pub async fn close(&self) {
        let sources: Vec<_> = self.state.entries.lock().values().map(|entry| entry.source.clone()).collect();
        for source in &sources {
            self.remove(&source.id);
        }
        join_all(sources.iter().map(|source| source.backend.close())).await;
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.state.snapshot.load_full()
    }

    /// From now on, clients are told even of the first load of a source that passes `wanted`.
    pub(crate) fn stop_expecting(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        let mut entries = self.state.entries.lock();
        for entry in entries.values_mut() {
            if wanted(&entry.status()) {
                entry.is_expected = false;
            }
        }
    }

    /// Whether a source that was there from the start, and whose list is fixed, is still at its first load.
    pub(crate) fn is_starting(&self) -> bool {
        self.state.entries.lock().values().any(|entry| {
            entry.is_expected && entry.state == SourceState::Loading && entry.source.backend.live_list().is_none()
        })
    }

    /// What tells clients of changed lists and of sources' log messages.
    pub(crate) fn notifier(&self) -> &Notifier {
        &self.state.notifier
    }

    /// Replaces the mentions that are checked as sources load.
    pub(crate) fn set_mentions(&self, mentions: Vec<Mention>) {
        self.state.mentions.lock().replace(mentions);
        // Until something has loaded, the sources are still being added.
        if self.snapshot().sources.iter().any(SourceStatus::is_ready) {
            self.state.check_mentions();
        }
    }
}
