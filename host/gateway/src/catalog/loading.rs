//! Reading a source's tools into the catalogue, at first and whenever they change.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use toolcrib_core::{CancellationToken, Result, SourceId, Tool, ToolError};

use super::{Catalog, OpenSource, Route, Slot, SourceState};

/// The longest that a source may take to load. A 100 MB component compiles within it on two cores.
const LOAD_LIMIT: Duration = Duration::from_secs(300);
/// How long a source that could not be reached is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(5);

impl Catalog {
    pub(super) fn begin_loading(&self, slot: &mut Slot) {
        slot.state = SourceState::Loading;
        std::mem::take(&mut slot.loading).cancel();
        let (catalog, source, cancel) = (self.clone(), slot.source.clone(), slot.loading.clone());
        tokio::spawn(cancel.clone().run_until_cancelled_owned(async move {
            let follow_tools = async {
                *source.listed.lock().await = None;
                loop {
                    let edition = catalog.catch_up(&source, &cancel).await;
                    let Some(live) = source.backend.live_list() else { return };
                    live.changed(edition).await;
                }
            };
            tokio::join!(follow_tools, catalog.0.news.relay(&source));
        }));
    }

    /// Reads the tools of `source` unless the catalogue has their current edition, and gives that.
    pub(super) async fn catch_up(&self, source: &Arc<OpenSource>, cancel: &CancellationToken) -> u64 {
        let (mut listed, mut edition) = (source.listed.lock().await, source.edition());
        if *listed != Some(edition) {
            let mut tools = read(source, cancel).await;
            // A source's first listing makes an edition of its own.
            if source.edition() != edition {
                edition = source.edition();
                tools = read(source, cancel).await;
            }
            if let Ok(tools) = &tools {
                source.warn_of_typos(tools).await;
            }
            *listed = Some(edition);
            let route = |tool| Arc::new(Route::new(source.clone(), tool, edition));
            self.end_loading(source, tools.map(|tools| source.curate(tools).into_iter().map(route).collect()));
            self.check_mentions();
        }
        edition
    }

    fn end_loading(&self, source: &Arc<OpenSource>, routes: Result<Vec<Arc<Route>>>) {
        let (id, namespace) = (&source.id, &source.options.namespace);
        let mut slots = self.0.slots.lock();
        let Some(slot) = slots.get_mut(id).filter(|slot| Arc::ptr_eq(&slot.source, source)) else { return };
        let before = slot.served_namespace().filter(|&it| it != namespace).cloned();
        let (is_new, had_failed) = (
            routes.is_ok() && slot.state != SourceState::Ready,
            std::mem::replace(&mut slot.has_failed, routes.is_err()),
        );
        (slot.state, slot.routes) = match routes {
            Ok(routes) => {
                tracing::info!("{id} is ready, with {} tools", routes.len());
                (SourceState::Ready, routes)
            }
            Err(error) => {
                if !had_failed {
                    tracing::warn!("{}", failure(id, &error.message));
                }
                if error.retryable {
                    tokio::spawn(self.clone().allow_retry(Arc::downgrade(source)));
                }
                (SourceState::Failed(error.message.into()), Vec::new())
            }
        };
        let was_expected = std::mem::take(&mut slot.is_expected);
        let has_changed = self.publish(&slots, before.iter().chain([namespace]));
        if !was_expected {
            self.0.news.announce_source(source, has_changed, is_new);
        }
    }

    /// After a while, lets the next thing that needs a source whose fault may pass load it again.
    async fn allow_retry(self, source: Weak<OpenSource>) {
        tokio::time::sleep(RETRY_AFTER).await;
        let mut slots = self.0.slots.lock();
        if let Some(slot) =
            slots.values_mut().find(|slot| Arc::as_ptr(&slot.source) == source.as_ptr() && slot.has_failed)
        {
            slot.state = SourceState::Idle;
            self.publish(&slots, []);
        }
    }
}

async fn read(source: &OpenSource, cancel: &CancellationToken) -> Result<Vec<Tool>> {
    match tokio::time::timeout(LOAD_LIMIT, AssertUnwindSafe(source.backend.list_tools(cancel)).catch_unwind()).await {
        Err(_) => Err(ToolError::failed(format!("it was still loading after {LOAD_LIMIT:?}"))),
        Ok(Err(_)) => Err(ToolError::internal("a panic while loading")),
        Ok(Ok(listed)) => listed,
    }
}

/// Names the source, unless its own words do.
pub(super) fn failure(id: &SourceId, reason: &str) -> String {
    if reason.starts_with(&id.to_string()) { reason.into() } else { format!("{id} did not load: {reason}") }
}
