//! A source with only those of its tools that are as they were accepted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_core::text::clip;
use toolcrib_core::{
    Backend, CallContext, CancellationToken, JsonObject, LiveList, Output, ResourcesAndPrompts, Result, Tool,
    async_trait,
};

use super::Pins;

/// How often it looks whether a withheld tool has been accepted, which another process does.
const POLL: Duration = Duration::from_secs(2);

/// Withholds the tools of a [`Backend`] that are new or have changed, until they are [trusted](Pins::trust).
pub struct Pinned {
    inner: Arc<dyn Backend>,
    pins: Pins,
    withheld: Mutex<Vec<Tool>>,
    /// How often withheld tools have been released.
    releases: AtomicU64,
}

impl Pinned {
    /// `inner`, held to `pins`.
    pub fn new(inner: Arc<dyn Backend>, pins: Pins) -> Self {
        Self { inner, pins, withheld: Mutex::default(), releases: AtomicU64::new(0) }
    }

    async fn look_for_trust(&self) {
        if !self.withheld.lock().is_empty()
            && let Ok(Some(accepted)) = self.pins.read().await
            && self.withheld.lock().extract_if(.., |tool| accepted.holds(tool)).count() > 0
        {
            self.releases.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[async_trait]
impl Backend for Pinned {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let tools = self.inner.list_tools(cancel).await?;
        let accepted = self.pins.read_or_accept(&tools).await.map_err(|error| error.before_start())?;
        let (tools, withheld): (_, Vec<_>) = tools.into_iter().partition(|tool| accepted.holds(tool));
        if !withheld.is_empty() {
            let (source, names) = (&self.pins.source, withheld.iter().map(Tool::name).collect::<Vec<_>>().join("`, `"));
            tracing::warn!(
                "upstream `{source}` has new or changed tools, which are withheld: `{}`; to see how and accept them: \
                 toolcrib upstream trust {source}",
                clip(&names, 1000)
            );
        }
        *self.withheld.lock() = withheld;
        Ok(tools)
    }

    async fn prepare(&self, cancel: &CancellationToken) -> Result<()> {
        self.inner.prepare(cancel).await
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        self.inner.call(name, args, context).await
    }

    async fn health(&self, cancel: &CancellationToken) -> Result<()> {
        self.inner.health(cancel).await
    }

    async fn close(&self) {
        self.inner.close().await;
    }

    fn live_list(&self) -> Option<&dyn LiveList> {
        Some(self)
    }

    fn resources_and_prompts(&self) -> Option<&dyn ResourcesAndPrompts> {
        self.inner.resources_and_prompts()
    }
}

#[async_trait]
impl LiveList for Pinned {
    fn edition(&self) -> u64 {
        self.inner.live_list().map_or(0, LiveList::edition) + self.releases.load(Ordering::Relaxed)
    }

    async fn changed(&self, known: u64) {
        loop {
            // Read first, so that no change falls between the comparison and the wait.
            let inner = self.inner.live_list().map(|list| (list, list.edition()));
            if self.edition() != known {
                return;
            }
            let inner_changes = async {
                match inner {
                    Some((list, edition)) => list.changed(edition).await,
                    None => std::future::pending().await,
                }
            };
            let patience = if self.withheld.lock().is_empty() { Duration::MAX } else { POLL };
            if tokio::time::timeout(patience, inner_changes).await.is_err() {
                self.look_for_trust().await;
            }
        }
    }

    fn revalidate(&self) {
        self.inner.live_list().inspect(|list| list.revalidate());
    }

    async fn confirm(&self) {
        if let Some(list) = self.inner.live_list() {
            list.confirm().await;
        }
        self.look_for_trust().await;
    }
}
