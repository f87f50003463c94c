//! Finding one tool by its ID, and saying something useful when there is none.

use std::sync::Arc;

use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, ErrorCode, Result, Scope, SourceFilter, ToolError};

use super::{Catalog, Route, Snapshot, SourceState, SourceStatus};

/// How many near misses an error names.
const SUGGESTIONS: usize = 3;
/// How much of a wrong ID an error repeats. Every real ID is shorter.
const MAX_SHOWN: usize = 400;

impl Catalog {
    /// The routes of the tool `id` that pass `filter`, most preferred first, and at least one.
    ///
    /// It waits, off the call's clock, only for sources that could change the answer.
    pub(crate) async fn resolve(
        &self,
        id: &str,
        filter: &SourceFilter,
        context: &CallContext,
    ) -> Result<Vec<Arc<Route>>> {
        let namespace = id.split_once(':').map(|(namespace, _)| namespace);
        loop {
            let snapshot = self.snapshot();
            let routes = snapshot.routes(id, context.scope());
            let routes: Vec<_> = routes.filter(|route| filter.matches(&route.source().id)).cloned().collect();
            let could_matter = |source: &SourceStatus| {
                let outranks = |best: &Arc<Route>| source.tools == 0 && source.id < best.source().id;
                source.is_pending()
                    && Some(source.namespace.as_str()) == namespace
                    && filter.matches(&source.id)
                    && routes.first().is_none_or(outranks)
            };
            if let Some(awaited) = snapshot.sources.iter().find(|source| could_matter(source)) {
                self.start(could_matter);
                let _pause = context.pause();
                let loaded = self.load(|source| source.id == awaited.id);
                context.cancellation().run_until_cancelled(loaded).await.ok_or_else(ToolError::cancelled)?;
            } else if routes.is_empty() {
                let mut error = explain(&snapshot, id, namespace, context.scope()).during("resolve");
                error.tool_id = clip(id, MAX_SHOWN).parse().ok();
                return Err(error);
            } else {
                return Ok(routes);
            }
        }
    }
}

/// Why `id` has no route. Nothing outside `scope` is mentioned.
fn explain(snapshot: &Snapshot, id: &str, namespace: Option<&str>, scope: &Scope) -> ToolError {
    let shown = clip(id, MAX_SHOWN);
    let sources: Vec<_> = snapshot.routes(id, scope).map(|route| route.source().id.to_string()).collect();
    if !sources.is_empty() {
        let message = format!("no backend of `{shown}` fits backend_override; it comes from {}", sources.join(" and "));
        return ToolError::new(ErrorCode::BackendOverrideNoMatch, message);
    }

    // A source that is down has no tools, so a narrowed scope cannot tell whether it covers them.
    let own = |source: &&SourceStatus| Some(source.namespace.as_str()) == namespace && scope.is_everything();
    for source in snapshot.sources.iter().filter(own) {
        if let SourceState::Failed(reason) = &source.state {
            let mut error = ToolError::new(ErrorCode::NoBackends, format!("{} did not load: {reason}", source.id));
            error.backend_kind = Some(source.id.kind);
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
