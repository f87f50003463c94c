//! Ownership of an upstream.

use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::options::ClientOptions;
use super::supervisor::Upstream;

/// Keeps an upstream going. Its connection ends when the last clone of the handle is dropped.
///
/// An `Arc<Upstream>` alone could not do that, because the tasks that watch the connection hold one too.
#[derive(Clone)]
pub(super) struct UpstreamHandle {
    pub upstream: Arc<Upstream>,
    shut_down_on_drop: Arc<DropGuard>,
}

impl UpstreamHandle {
    pub fn new(options: ClientOptions) -> Self {
        let upstream = Arc::new(Upstream::new(options));
        let shut_down_on_drop = Arc::new(upstream.shutdown.clone().drop_guard());
        Self { upstream, shut_down_on_drop }
    }

    /// Whether the upstream has a connection, or another handle that may be about to open one.
    pub fn is_in_use(&self) -> bool {
        self.upstream.current_connection().is_some() || Arc::strong_count(&self.shut_down_on_drop) > 1
    }
}
