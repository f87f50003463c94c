//! What the clones of a catalogue and its loading tasks share, and how a change to it reaches readers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;
use toolcrib_core::{Namespace, SourceId};

use super::mentions::Mentions;
use super::notifier::Notifier;
use super::snapshot::Snapshot;
use super::source_entry::SourceEntry;

pub(super) type SourceEntries = BTreeMap<SourceId, SourceEntry>;

#[derive(Default)]
pub(super) struct CatalogState {
    /// What readers see. It is replaced only while `entries` is locked.
    pub snapshot: ArcSwap<Snapshot>,
    /// What writers change, and make the next snapshot from.
    pub entries: Mutex<SourceEntries>,
    /// Signals each new snapshot.
    pub changed: watch::Sender<()>,
    pub mentions: Mutex<Mentions>,
    pub notifier: Notifier,
    /// Whether anything has asked for sources to be loaded yet.
    pub has_started: AtomicBool,
}

impl CatalogState {
    /// Swaps in a new snapshot of `entries`, and returns whether any tool differs from the last snapshot's.
    ///
    /// Only the tools of `changed_namespaces` are gathered again. The others are shared with the last snapshot.
    pub fn publish<'a>(
        &self,
        entries: &SourceEntries,
        changed_namespaces: impl IntoIterator<Item = &'a Namespace>,
    ) -> bool {
        let last = self.snapshot.load();
        let callable_versions = entries.values().flat_map(SourceEntry::callable_versions);
        let mut next = Snapshot {
            by_namespace: last.by_namespace.clone(),
            sources: entries.values().map(SourceEntry::status).collect(),
            added_sources: entries.values().map(|entry| entry.source.clone()).collect(),
            sources_with_rules: callable_versions.filter(|source| source.options.has_rule()).cloned().collect(),
            version: last.version,
        };
        for namespace in changed_namespaces {
            let serving = entries.values().filter(|entry| entry.served_namespace() == Some(namespace));
            let routes = serving.flat_map(|entry| entry.routes.iter().cloned()).collect();
            next.replace_routes(namespace, routes);
        }
        let tools_changed = next.version != last.version && next.fingerprint() != last.fingerprint();
        self.snapshot.store(Arc::new(next));
        self.changed.send_replace(());
        tools_changed
    }

    /// Warns of the settings that name a tool which the catalogue does not have.
    pub fn check_mentions(&self) {
        let snapshot = self.snapshot.load_full();
        self.mentions.lock().warn_of_missing_tools(&snapshot);
    }
}
