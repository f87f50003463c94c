//! Reading a source's tools into the catalogue, at first and whenever they change.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use toolcrib_core::{CancellationToken, ListKind, Result, Tool, ToolError};

use super::route::Route;
use super::source::AddedSource;
use super::source_entry::SourceEntry;
use super::state::CatalogState;
use super::status::{SourceState, load_failure_message};
use super::typos::warn_of_typos;

/// The longest that a source may take to load. A 100 MB component compiles within it on two cores.
const LOAD_LIMIT: Duration = Duration::from_secs(300);
/// How long a source that could not be reached is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Starts the task that loads the source of `entry` and then follows its changes, in place of any earlier task.
pub(super) fn begin(catalog: &Arc<CatalogState>, entry: &mut SourceEntry) {
    entry.state = SourceState::Loading;
    entry.loading_task.cancel();
    entry.loading_task = CancellationToken::new();

    let catalog = catalog.clone();
    let source = entry.source.clone();
    let cancel = entry.loading_task.clone();
    let task = async move {
        tokio::join!(follow_tools(&catalog, &source, &cancel), catalog.notifier.relay(&source));
    };
    tokio::spawn(entry.loading_task.clone().run_until_cancelled_owned(task));
}

/// Reads the tools of `source`, and reads them again whenever its list changes.
async fn follow_tools(catalog: &Arc<CatalogState>, source: &Arc<AddedSource>, cancel: &CancellationToken) {
    // A retry has to read the list even though its edition is that of the load which failed.
    *source.loaded_edition.lock().await = None;
    loop {
        let edition = refresh_tools(catalog, source, cancel).await;
        let Some(live_list) = source.backend.live_list() else {
            return;
        };
        live_list.changed(edition).await;
    }
}

/// Reads the tools of `source` unless the catalogue has their current edition, and returns that edition.
pub(super) async fn refresh_tools(
    catalog: &Arc<CatalogState>,
    source: &Arc<AddedSource>,
    cancel: &CancellationToken,
) -> u64 {
    let mut loaded_edition = source.loaded_edition.lock().await;
    let mut edition = source.edition();
    if *loaded_edition == Some(edition) {
        return edition;
    }

    let mut listed = list_tools(source, cancel).await;
    // A source's first listing makes an edition of its own.
    if source.edition() != edition {
        edition = source.edition();
        listed = list_tools(source, cancel).await;
    }
    if let Ok(tools) = &listed {
        warn_of_typos(source, tools).await;
    }
    *loaded_edition = Some(edition);
    finish(catalog, source, listed.map(|tools| make_routes(source, tools, edition)));
    catalog.check_mentions();
    edition
}

async fn list_tools(source: &AddedSource, cancel: &CancellationToken) -> Result<Vec<Tool>> {
    // Where a panic unwinds, it would end the loading task and leave the source loading for ever.
    let listing = AssertUnwindSafe(source.backend.list_tools(cancel)).catch_unwind();
    match tokio::time::timeout(LOAD_LIMIT, listing).await {
        Err(_elapsed) => Err(ToolError::failed(format!("it was still loading after {LOAD_LIMIT:?}"))),
        Ok(Err(_panic)) => Err(ToolError::internal("a panic while loading")),
        Ok(Ok(listed)) => listed,
    }
}

fn make_routes(source: &Arc<AddedSource>, listed: Vec<Tool>, edition: u64) -> Vec<Arc<Route>> {
    let tools = source.apply_options(listed);
    tools.into_iter().map(|tool| Arc::new(Route::new(source.clone(), tool, edition))).collect()
}

/// Puts the outcome of a load into the catalogue, and tells clients what has changed.
fn finish(catalog: &Arc<CatalogState>, source: &Arc<AddedSource>, outcome: Result<Vec<Arc<Route>>>) {
    let mut entries = catalog.entries.lock();
    let Some(entry) = entries.get_mut(&source.id) else {
        return;
    };
    let was_replaced = !Arc::ptr_eq(&entry.source, source);
    if was_replaced {
        return;
    }

    let namespace = &source.options.namespace;
    let former_namespace = match entry.served_namespace() {
        Some(served) if served != namespace => Some(served.clone()),
        _ => None,
    };
    let became_ready = outcome.is_ok() && entry.state != SourceState::Ready;
    match outcome {
        Ok(routes) => mark_ready(entry, routes),
        Err(error) => mark_failed(catalog, entry, error),
    }
    let was_expected = entry.is_expected;
    entry.is_expected = false;

    let tools_changed = catalog.publish(&entries, former_namespace.iter().chain([namespace]));
    if was_expected {
        return;
    }
    if tools_changed {
        catalog.notifier.announce(ListKind::Tools);
    }
    if became_ready {
        catalog.notifier.announce_resources_and_prompts(source);
    }
}

fn mark_ready(entry: &mut SourceEntry, routes: Vec<Arc<Route>>) {
    tracing::info!("{} is ready, with {} tools", entry.source.id, routes.len());
    entry.has_failed = false;
    entry.state = SourceState::Ready;
    entry.routes = routes;
}

fn mark_failed(catalog: &Arc<CatalogState>, entry: &mut SourceEntry, error: ToolError) {
    // A source that keeps failing is warned of only once.
    if !entry.has_failed {
        tracing::warn!("{}", load_failure_message(&entry.source.id, &error.message));
    }
    if error.retryable {
        tokio::spawn(allow_retry_later(catalog.clone(), Arc::downgrade(&entry.source)));
    }
    entry.has_failed = true;
    entry.state = SourceState::Failed(error.message.into());
    entry.routes = Vec::new();
}

/// After a while, makes a failed source idle again, so that the next thing that needs it loads it.
async fn allow_retry_later(catalog: Arc<CatalogState>, source: Weak<AddedSource>) {
    tokio::time::sleep(RETRY_AFTER).await;
    let mut entries = catalog.entries.lock();
    let Some(entry) = entries.values_mut().find(|entry| Arc::as_ptr(&entry.source) == source.as_ptr()) else {
        return;
    };
    if entry.has_failed {
        entry.state = SourceState::Idle;
        catalog.publish(&entries, []);
    }
}
