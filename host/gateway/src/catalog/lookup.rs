//! Finding one tool by its ID, and saying something useful when there is none.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use toolcrib_core::text::clip_id;
use toolcrib_core::{BackendKind, CallContext, ErrorCode, Pause, Result, Scope, SourceId, Stage, ToolError};

use super::Catalog;
use super::loading::refresh_tools;
use super::route::Route;
use super::snapshot::Snapshot;
use super::source::AddedSource;
use super::status::{SourceState, SourceStatus, load_failure_message};

/// How long a call waits for an upstream that it would prefer, when another source could serve it now.
pub(crate) const PREFERRED_WAIT: Duration = Duration::from_secs(5);
/// How many near misses an error names.
const SUGGESTIONS: usize = 3;

/// The tool that a call asks for, and where it may come from.
struct Lookup<'a> {
    id: &'a str,
    /// The part of `id` before its colon, if it has one.
    namespace: Option<&'a str>,
    /// The part of `id` after its colon, if it has one.
    name: Option<&'a str>,
    accept_source: &'a (dyn Fn(&SourceId) -> bool + Sync),
    scope: &'a Scope,
}

/// A call's wait for sources to load.
struct LoadWait {
    changes: watch::Receiver<()>,
    since: Instant,
    /// Keeps the call's clock stopped until it is dropped.
    _pause: Option<Pause>,
}

impl Catalog {
    /// The routes of the tool `id` whose sources pass `accept_source`, most preferred first, and at least one.
    ///
    /// The call waits only for sources that could change the answer, and its clock stands still meanwhile.
    pub(crate) async fn resolve(
        &self,
        id: &str,
        accept_source: &(dyn Fn(&SourceId) -> bool + Sync),
        context: &CallContext,
    ) -> Result<Vec<Arc<Route>>> {
        let (namespace, name) = id.split_once(':').unzip();
        let lookup = Lookup { id, namespace, name, accept_source, scope: context.scope() };
        let mut lists_are_fresh = false;
        let mut wait: Option<LoadWait> = None;
        loop {
            let snapshot = self.snapshot();
            let routes = lookup.routes(&snapshot);
            let awaited: Vec<_> =
                snapshot.sources.iter().filter(|source| lookup.should_wait_for(source, &routes)).collect();

            if awaited.is_empty() {
                if !routes.is_empty() {
                    return Ok(routes);
                }
                if lists_are_fresh {
                    return Err(lookup.error(&snapshot));
                }
                // The tool may be newer than its source's list.
                lists_are_fresh = true;
                self.confirm_lists(&lookup, &snapshot, context).await?;
                continue;
            }

            let Some(wait) = &mut wait else {
                // Subscribe, and then take the snapshot again, so that no change falls between the two.
                wait = Some(LoadWait { changes: self.changes(), since: Instant::now(), _pause: context.pause() });
                continue;
            };
            self.start(|source| lookup.should_wait_for(source, &routes));
            let next_change = timeout(time_to_wait(&awaited, &routes, wait.since), wait.changes.changed());
            match context.cancellation().run_until_cancelled(next_change).await {
                None => return Err(ToolError::cancelled()),
                Some(Err(_elapsed)) => return Ok(routes),
                Some(Ok(_)) => {}
            }
            // From a source that has just failed, there is no more to learn.
            if any_has_failed(&awaited, &self.snapshot()) {
                lists_are_fresh = true;
            }
        }
    }

    /// The route to the tool of `route` through the same source, by the list that the source has now.
    pub(crate) async fn renew(&self, route: &Route, context: &CallContext) -> Result<Arc<Route>> {
        refresh_tools(&self.state, &route.source, context.cancellation()).await;
        // The source itself may have been replaced by one that is still loading.
        let resolved = self.resolve(route.id.as_str(), &|id| *id == route.source().id, context).await;
        match resolved {
            Ok(mut routes) => Ok(routes.remove(0)),
            Err(mut error) => {
                error.never_started = true;
                Err(error)
            }
        }
    }

    /// Has each source that could have the tool check that its list is current. The call's clock stands still.
    async fn confirm_lists(&self, lookup: &Lookup<'_>, snapshot: &Snapshot, context: &CallContext) -> Result<()> {
        let _pause = context.pause();
        let mut confirmations = Vec::new();
        for source in &snapshot.added_sources {
            if lookup.could_be_in(source) {
                confirmations.push(self.confirm_list(source, context));
            }
        }
        match context.cancellation().run_until_cancelled(join_all(confirmations)).await {
            Some(_) => Ok(()),
            None => Err(ToolError::cancelled()),
        }
    }

    async fn confirm_list(&self, source: &Arc<AddedSource>, context: &CallContext) {
        if let Some(live_list) = source.backend.live_list() {
            live_list.confirm().await;
            refresh_tools(&self.state, source, context.cancellation()).await;
        }
    }
}

/// How long to wait for the `awaited` sources before making do with `routes`.
fn time_to_wait(awaited: &[&SourceStatus], routes: &[Arc<Route>], waiting_since: Instant) -> Duration {
    let only_upstreams_are_awaited = awaited.iter().all(|source| source.id.kind == BackendKind::Mcp);
    if routes.is_empty() || !only_upstreams_are_awaited {
        return Duration::MAX;
    }
    if awaited.iter().all(|source| source.has_failed) {
        return Duration::ZERO;
    }
    PREFERRED_WAIT.saturating_sub(waiting_since.elapsed())
}

/// Whether `snapshot` shows one of the `awaited` sources as failed.
fn any_has_failed(awaited: &[&SourceStatus], snapshot: &Snapshot) -> bool {
    let mut failed = snapshot.sources.iter().filter(|source| matches!(source.state, SourceState::Failed(_)));
    failed.any(|failed| awaited.iter().any(|source| source.id == failed.id))
}

impl Lookup<'_> {
    fn routes(&self, snapshot: &Snapshot) -> Vec<Arc<Route>> {
        let routes = snapshot.routes(self.id, self.scope);
        routes.filter(|route| (self.accept_source)(&route.source().id)).cloned().collect()
    }

    /// Whether `source` has yet to load, and could then give a better route than those in `routes`.
    fn should_wait_for(&self, source: &SourceStatus, routes: &[Arc<Route>]) -> bool {
        let could_have_the_tool = source.is_pending()
            && self.namespace == Some(source.namespace.as_str())
            && (self.accept_source)(&source.id);
        if !could_have_the_tool {
            return false;
        }
        let Some(best) = routes.first() else {
            return true;
        };
        // A source that is reloading still serves its last version's tools, so those are in `routes` already.
        let is_preferred = source.id < best.source().id;
        source.tools == 0 && is_preferred
    }

    /// Whether the call could use the tool if `source` turned out to have it.
    fn could_be_in(&self, source: &AddedSource) -> bool {
        self.namespace == Some(source.options.namespace.as_str())
            && self.scope.reaches(&source.options.namespace)
            && (self.accept_source)(&source.id)
            && self.name.is_some_and(|name| source.options.admits(name))
    }

    /// Says why the tool has no route. Nothing outside the scope is mentioned.
    fn error(&self, snapshot: &Snapshot) -> ToolError {
        let error = if let Some(error) = self.backend_override_error(snapshot) {
            error
        } else if let Some(error) = self.failed_source_error(snapshot) {
            error
        } else {
            self.not_found_error(snapshot)
        };
        let mut error = error.at_stage(Stage::Resolve);
        error.tool_id = clip_id(self.id).parse().ok();
        error
    }

    /// The error for a tool that exists, but only in sources that the call does not accept.
    fn backend_override_error(&self, snapshot: &Snapshot) -> Option<ToolError> {
        let sources: Vec<_> = snapshot.routes(self.id, self.scope).map(|route| route.source().id.to_string()).collect();
        if sources.is_empty() {
            return None;
        }
        let id = clip_id(self.id);
        let message = format!("no backend of `{id}` fits backend_override; it comes from {}", sources.join(" and "));
        Some(ToolError::new(ErrorCode::BackendOverrideNoMatch, message))
    }

    /// The error for a tool whose namespace has a source that did not load.
    fn failed_source_error(&self, snapshot: &Snapshot) -> Option<ToolError> {
        for source in &snapshot.sources {
            if self.namespace == Some(source.namespace.as_str())
                && self.scope.reaches(&source.namespace)
                && let SourceState::Failed(reason) = &source.state
            {
                let mut error = ToolError::new(ErrorCode::NoBackends, load_failure_message(&source.id, reason));
                error.backend_kind = Some(source.id.kind);
                error.retryable = source.id.kind == BackendKind::Mcp;
                return Some(error);
            }
        }
        None
    }

    fn not_found_error(&self, snapshot: &Snapshot) -> ToolError {
        let nearest = snapshot.nearest(self.id, self.scope, SUGGESTIONS);
        let nearest: Vec<_> = nearest.iter().map(|id| id.as_str()).collect();
        let hint = if !nearest.is_empty() {
            format!("Did you mean `{}`?", nearest.join("`, `"))
        } else if self.namespace.is_some() {
            "Find the right ID with search_tools.".into()
        } else {
            "A tool ID has the form `namespace:name`; find one with search_tools.".into()
        };
        let message = format!("there is no tool `{}`. {hint}", clip_id(self.id));
        ToolError::new(ErrorCode::ToolNotFound, message).with_detail("nearest", nearest)
    }
}
