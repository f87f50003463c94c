//! What the catalogue keeps about one source.

use std::sync::Arc;

use toolcrib_core::{CancellationToken, Namespace};

use super::route::Route;
use super::source::{AddedSource, Source};
use super::status::{SourceState, SourceStatus};

/// A source, how far it has loaded, and the tools that are served under its ID.
pub(super) struct SourceEntry {
    pub source: Arc<AddedSource>,
    pub state: SourceState,
    /// The routes in force. While `source` loads, they are still those of the source that it replaces.
    pub routes: Vec<Arc<Route>>,
    /// Stops the task that loads the source and then follows its changes.
    pub loading_task: CancellationToken,
    /// Whether clients need not be told when its tools arrive: the source was there from the start, and no listing
    /// has gone out without it.
    pub is_expected: bool,
    /// Whether the source's last load failed.
    pub has_failed: bool,
}

impl SourceEntry {
    /// The entry of a source that has not begun to load.
    pub fn idle(source: Source) -> Self {
        Self {
            source: Arc::new(AddedSource::new(source)),
            state: SourceState::Idle,
            routes: Vec::new(),
            loading_task: CancellationToken::new(),
            is_expected: false,
            has_failed: false,
        }
    }

    /// The namespace of the routes in force. While a replacement loads, it may differ from the replacement's.
    pub fn served_namespace(&self) -> Option<&Namespace> {
        self.routes.first().map(|route| &route.source().options.namespace)
    }

    /// The source, and the older version of it that still serves while it loads, if there is one.
    pub fn callable_versions(&self) -> impl Iterator<Item = &Arc<AddedSource>> {
        let older_version = match self.routes.first() {
            Some(route) if !Arc::ptr_eq(&route.source, &self.source) => Some(&route.source),
            _ => None,
        };
        std::iter::once(&self.source).chain(older_version)
    }

    pub fn status(&self) -> SourceStatus {
        SourceStatus {
            id: self.source.id.clone(),
            namespace: self.source.options.namespace.clone(),
            state: self.state.clone(),
            tools: self.routes.len(),
            prefix: self.source.options.prefix,
            has_failed: self.has_failed,
        }
    }
}
