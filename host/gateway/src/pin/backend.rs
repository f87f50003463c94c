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

/// How often the pins are read while a tool is withheld. Tools are accepted by another process, which tells nobody.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The length at which a warning's list of withheld tools is cut off.
const MAX_SHOWN_NAMES: usize = 1000;

/// Withholds the tools of a [`Backend`] that are new or have changed, until they are [trusted](Pins::trust).
pub struct Pinned {
    inner: Arc<dyn Backend>,
    pins: Pins,
    withheld: Mutex<Vec<Tool>>,
    /// How often withheld tools have been released. Each release makes a new edition of the list.
    releases: AtomicU64,
}

impl Pinned {
    /// `inner`, held to `pins`.
    pub fn new(inner: Arc<dyn Backend>, pins: Pins) -> Self {
        Self { inner, pins, withheld: Mutex::default(), releases: AtomicU64::new(0) }
    }

    /// Stops withholding the tools that have been accepted since they were listed.
    async fn release_accepted_tools(&self) {
        if self.withheld.lock().is_empty() {
            return;
        }
        let Ok(Some(accepted)) = self.pins.read().await else {
            return;
        };
        let mut withheld = self.withheld.lock();
        let count_before = withheld.len();
        withheld.retain(|tool| !accepted.contains(tool));
        if withheld.len() < count_before {
            self.releases.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn warn_of_withheld(&self, withheld: &[Tool]) {
        let source = &self.pins.source;
        let names: Vec<_> = withheld.iter().map(Tool::name).collect();
        let names = names.join("`, `");
        tracing::warn!(
            "upstream `{source}` has new or changed tools, which are withheld: `{}`; to see how and accept them: \
             toolcrib upstream trust {source}",
            clip(&names, MAX_SHOWN_NAMES)
        );
    }
}

#[async_trait]
impl Backend for Pinned {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let tools = self.inner.list_tools(cancel).await?;
        let accepted = self.pins.read_or_accept(&tools).await.map_err(|error| error.before_start())?;
        let (tools, withheld): (Vec<_>, Vec<_>) = tools.into_iter().partition(|tool| accepted.contains(tool));
        if !withheld.is_empty() {
            self.warn_of_withheld(&withheld);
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
            // The inner edition is read first, so that no change falls between the comparison and the wait.
            let inner_list = self.inner.live_list();
            let inner_edition = inner_list.map_or(0, LiveList::edition);
            if self.edition() != known {
                return;
            }
            let inner_change = async {
                match inner_list {
                    Some(list) => list.changed(inner_edition).await,
                    None => std::future::pending().await,
                }
            };
            let time_to_wait = if self.withheld.lock().is_empty() { Duration::MAX } else { POLL_INTERVAL };
            if tokio::time::timeout(time_to_wait, inner_change).await.is_err() {
                self.release_accepted_tools().await;
            }
        }
    }

    fn revalidate(&self) {
        if let Some(list) = self.inner.live_list() {
            list.revalidate();
        }
    }

    async fn confirm(&self) {
        if let Some(list) = self.inner.live_list() {
            list.confirm().await;
        }
        self.release_accepted_tools().await;
    }
}
