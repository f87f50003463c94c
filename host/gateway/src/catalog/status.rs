//! How far a source has loaded.

use std::sync::Arc;

use toolcrib_core::{Namespace, SourceId};

/// How far a source has come.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceState {
    /// The source will be loaded when something needs it.
    Idle,
    /// The source is being loaded.
    Loading,
    /// The source's tools are in the catalogue.
    Ready,
    /// The source did not load, for this reason.
    Failed(Arc<str>),
}

/// What there is to say about a source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Which source.
    pub id: SourceId,
    /// The namespace of its tools.
    pub namespace: Namespace,
    /// How far it has come.
    pub state: SourceState,
    /// How many tools it serves. While it reloads, these are its last version's.
    pub tools: usize,
    /// Whether the names of its direct tools and prompts start with the namespace.
    pub(crate) prefix: bool,
    /// Whether its last load failed, though it may be trying again.
    pub(crate) has_failed: bool,
}

impl SourceStatus {
    /// Whether the source's tools are still to come.
    pub fn is_pending(&self) -> bool {
        matches!(self.state, SourceState::Idle | SourceState::Loading)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.state == SourceState::Ready
    }
}

/// Says that the source `id` did not load. A `reason` that already starts by naming the source is used as it is.
pub(super) fn load_failure_message(id: &SourceId, reason: &str) -> String {
    if reason.starts_with(&id.to_string()) {
        return reason.into();
    }
    format!("{id} did not load: {reason}")
}
