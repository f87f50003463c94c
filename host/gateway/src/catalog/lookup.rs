//! Finding one tool by its ID, and saying something useful when there is none.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use toolcrib_core::text::clip_id;
use toolcrib_core::{BackendKind, CallContext, ErrorCode, Result, Scope, SourceId, ToolError};

use super::loading::failure;
use super::{Catalog, OpenSource, Route, Snapshot, SourceState, SourceStatus};

/// How long a call waits for an upstream that it would prefer, when another source could serve it now.
pub(crate) const PREFERRED_WAIT: Duration = Duration::from_secs(5);
/// How many near misses an error names.
const SUGGESTIONS: usize = 3;

impl Catalog {
    /// The routes of the tool `id` that pass `filter`, most preferred first, and at least one.
    ///
    /// It waits, off the call's clock, only for sources that could change the answer.
    pub(crate) async fn resolve(
        &self,
        id: &str,
        filter: &(dyn Fn(&SourceId) -> bool + Sync),
        context: &CallContext,
    ) -> Result<Vec<Arc<Route>>> {
        let (namespace, name) = id.split_once(':').unzip();
        let (mut has_asked, mut waiting) = (false, None);
        loop {
            let snapshot = self.snapshot();
            let routes = snapshot.routes(id, context.scope());
            let routes: Vec<_> = routes.filter(|route| filter(&route.source().id)).cloned().collect();
            let could_matter = |source: &SourceStatus| {
                let outranks = |best: &Arc<Route>| source.tools == 0 && source.id < best.source().id;
                source.is_pending()
                    && Some(source.namespace.as_str()) == namespace
                    && filter(&source.id)
                    && routes.first().is_none_or(outranks)
            };
            let awaited: Vec<_> = snapshot.sources.iter().filter(|source| could_matter(source)).collect();
            if !awaited.is_empty() {
                // Subscribed before the next snapshot is taken, so that no change falls between the two.
                let Some((changes, since, _pause)) = &mut waiting else {
                    waiting = Some((self.changes(), Instant::now(), context.pause()));
                    continue;
                };
                self.start(could_matter);
                let can_do_without =
                    !routes.is_empty() && awaited.iter().all(|source| source.id.kind == BackendKind::Mcp);
                let patience = match awaited.iter().all(|source| source.has_failed) {
                    _ if !can_do_without => Duration::MAX,
                    true => Duration::ZERO,
                    false => PREFERRED_WAIT.saturating_sub(since.elapsed()),
                };
                let changed = context.cancellation().run_until_cancelled(timeout(patience, changes.changed())).await;
                if changed.ok_or_else(ToolError::cancelled)?.is_err() {
                    return Ok(routes);
                }
                // From one that has just failed, there is no more to learn.
                let has_failed = |it: &SourceStatus| {
                    matches!(it.state, SourceState::Failed(_)) && awaited.iter().any(|own| own.id == it.id)
                };
                has_asked |= self.snapshot().sources.iter().any(has_failed);
            } else if routes.is_empty() && !std::mem::replace(&mut has_asked, true) {
                // The tool may be newer than the list.
                let could_have_it = |it: &&Arc<OpenSource>| {
                    Some(it.options.namespace.as_str()) == namespace
                        && context.scope().reaches(&it.options.namespace)
                        && filter(&it.id)
                        && name.is_some_and(|name| it.options.admits(name))
                };
                let _pause = context.pause();
                let confirmed =
                    join_all(snapshot.open.iter().filter(could_have_it).map(|source| self.confirm(source, context)));
                context.cancellation().run_until_cancelled(confirmed).await.ok_or_else(ToolError::cancelled)?;
            } else if routes.is_empty() {
                let mut error = explain(&snapshot, id, namespace, context.scope()).during("resolve");
                error.tool_id = clip_id(id).parse().ok();
                return Err(error);
            } else {
                return Ok(routes);
            }
        }
    }

    /// The same tool of the same source, by the list that the source has now.
    pub(crate) async fn renew(&self, route: &Route, context: &CallContext) -> Result<Arc<Route>> {
        self.catch_up(&route.source, context.cancellation()).await;
        // The source itself may have been replaced by one that is still loading.
        let routes = self.resolve(route.id.as_str(), &|id| *id == route.source().id, context).await;
        routes.map(|mut routes| routes.remove(0)).map_err(|mut error| {
            error.never_started = true;
            error
        })
    }

    async fn confirm(&self, source: &Arc<OpenSource>, context: &CallContext) {
        if let Some(live) = source.backend.live_list() {
            live.confirm().await;
            self.catch_up(source, context.cancellation()).await;
        }
    }
}

/// Why `id` has no route. Nothing outside `scope` is mentioned.
fn explain(snapshot: &Snapshot, id: &str, namespace: Option<&str>, scope: &Scope) -> ToolError {
    let shown = clip_id(id);
    let sources: Vec<_> = snapshot.routes(id, scope).map(|route| route.source().id.to_string()).collect();
    if !sources.is_empty() {
        let message = format!("no backend of `{shown}` fits backend_override; it comes from {}", sources.join(" and "));
        return ToolError::new(ErrorCode::BackendOverrideNoMatch, message);
    }

    let own = |source: &&SourceStatus| Some(source.namespace.as_str()) == namespace && scope.reaches(&source.namespace);
    for source in snapshot.sources.iter().filter(own) {
        if let SourceState::Failed(reason) = &source.state {
            let mut error = ToolError::new(ErrorCode::NoBackends, failure(&source.id, reason));
            (error.backend_kind, error.retryable) = (Some(source.id.kind), source.id.kind == BackendKind::Mcp);
            return error;
        }
    }

    let nearest: Vec<_> = snapshot.nearest(id, scope, SUGGESTIONS).iter().map(|id| id.as_str()).collect();
    let hint = match (nearest.as_slice(), namespace) {
        ([], None) => "A tool ID has the form `namespace:name`; find one with search_tools.".into(),
        ([], Some(_)) => "Find the right ID with search_tools.".into(),
        (ids, _) => format!("Did you mean `{}`?", ids.join("`, `")),
    };
    ToolError::new(ErrorCode::ToolNotFound, format!("there is no tool `{shown}`. {hint}"))
        .with_detail("nearest", nearest)
}
