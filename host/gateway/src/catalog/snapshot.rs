//! The catalogue at one moment. Nothing in it changes; a change makes a new one.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolcrib_core::json::fields;
use toolcrib_core::text::{CLOSE, similarity};
use toolcrib_core::{Namespace, Scope, SourceId, Summary, Tool, ToolId};

use super::source::{OpenSource, Source};
use crate::schema::Schemas;

/// The most tools that one search for near misses compares.
const MAX_COMPARED: usize = 20_000;

/// One source's version of one tool.
pub(crate) struct Route {
    pub id: ToolId,
    pub tool: Tool,
    pub(super) source: Arc<OpenSource>,
    /// Of the list that it is from.
    edition: u64,
    schemas: OnceLock<Box<Schemas>>,
    annotations: OnceLock<Box<Value>>,
}

impl Route {
    pub(super) fn new(source: Arc<OpenSource>, tool: Tool, edition: u64) -> Self {
        Self {
            id: ToolId::new(&source.options.namespace, tool.name()),
            tool,
            source,
            edition,
            schemas: OnceLock::new(),
            annotations: OnceLock::new(),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Whether its source has listed other tools since.
    pub fn is_outdated(&self) -> bool {
        self.source.edition() != self.edition
    }

    /// Compiled on first use, since most tools in a large catalogue are never called.
    pub fn schemas(&self) -> &Schemas {
        self.schemas.get_or_init(|| Box::new(Schemas::compile(&self.id, &self.tool)))
    }

    /// An object.
    pub fn annotations(&self) -> &Value {
        let read = || fields(self.tool.definition().swap_remove("annotations").unwrap_or_default());
        self.annotations.get_or_init(|| Box::new(read().into()))
    }

    pub fn summary(&self) -> Summary {
        self.tool.summary(&self.id)
    }

    fn is_in(&self, scope: &Scope) -> bool {
        scope.allows(&self.id, &self.tool)
    }
}

/// The tools of one namespace.
pub(crate) struct Shelf {
    pub namespace: Namespace,
    /// Sorted by ID, and within an ID by preference.
    routes: Vec<Arc<Route>>,
    fingerprint: u64,
}

impl Shelf {
    pub(super) fn new(namespace: Namespace, mut routes: Vec<Arc<Route>>) -> Self {
        routes.sort_by(|a, b| (&a.id, &a.source().id).cmp(&(&b.id, &b.source().id)));
        let mut hasher = DefaultHasher::new();
        for route in &routes {
            (&route.id, &route.source().id, route.tool.definition_text(), route.tool.tags()).hash(&mut hasher);
        }
        Self { namespace, routes, fingerprint: hasher.finish() }
    }

    /// For each ID, the most preferred route that passes `accept`.
    pub fn tools(&self, accept: impl Fn(&Route) -> bool) -> impl Iterator<Item = &Arc<Route>> {
        self.routes.chunk_by(|a, b| a.id == b.id).filter_map(move |same| same.iter().find(|route| accept(route)))
    }
}

/// How far a source has come.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceState {
    /// It will be loaded when something needs it.
    Idle,
    /// It is being loaded.
    Loading,
    /// Its tools are in the catalogue.
    Ready,
    /// It did not load, for this reason.
    Failed(Arc<str>),
}

/// What there is to say about a source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Which source.
    pub id: SourceId,
    /// Where its tools stand.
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
    /// Whether its tools are still to come.
    pub fn is_pending(&self) -> bool {
        matches!(self.state, SourceState::Idle | SourceState::Loading)
    }
}

#[derive(Default)]
pub(crate) struct Snapshot {
    /// Keyed by `namespace:`, colon included, so that shelves sort as the IDs on them do.
    pub(super) shelves: BTreeMap<Arc<str>, Arc<Shelf>>,
    pub sources: Vec<SourceStatus>,
    /// The same sources, in the same order.
    pub open: Vec<Arc<OpenSource>>,
    /// Those that have a confirmation rule, in any version that can still be called.
    pub guarded: Vec<Arc<OpenSource>>,
    /// Counts changes to the shelves.
    pub version: u64,
}

impl Snapshot {
    pub(super) fn key(namespace: &Namespace) -> Arc<str> {
        format!("{namespace}:").into()
    }

    pub fn shelves(&self) -> impl Iterator<Item = &Arc<Shelf>> {
        self.shelves.values()
    }

    /// Equal for catalogues with the same tools, in any process.
    pub fn fingerprint(&self) -> u64 {
        self.shelves().fold(0, |sum, shelf| sum.wrapping_add(shelf.fingerprint))
    }

    /// The ways to run the tool `id`, most preferred first.
    pub fn routes<'a>(&'a self, id: &'a str, scope: &'a Scope) -> impl Iterator<Item = &'a Arc<Route>> {
        let shelf = id.find(':').and_then(|colon| self.shelves.get(&id[..=colon]));
        let routes = shelf.map_or(&[][..], |shelf| &shelf.routes);
        let from_first = &routes[routes.partition_point(|route| route.id.as_str() < id)..];
        from_first.iter().take_while(move |route| route.id.as_str() == id).filter(|route| route.is_in(scope))
    }

    /// The tools in `scope` that some source passing `from` offers, by ID.
    pub fn tools<'a>(
        &'a self,
        scope: &'a Scope,
        from: impl Fn(&SourceId) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = &'a Arc<Route>> {
        self.shelves().flat_map(move |shelf| shelf.tools(move |route| from(&route.source().id) && route.is_in(scope)))
    }

    /// The namespaces that have a tool in `scope`, sorted.
    pub fn namespaces(&self, scope: &Scope) -> Vec<&Namespace> {
        let visible = self.shelves().filter(|shelf| shelf.routes.iter().any(|route| route.is_in(scope)));
        let mut namespaces: Vec<_> = visible.map(|shelf| &shelf.namespace).collect();
        namespaces.sort();
        namespaces
    }

    /// The IDs in `scope` that `wrong` most likely stands for, best first.
    pub fn nearest<'a>(&'a self, wrong: &str, scope: &'a Scope, count: usize) -> Vec<&'a ToolId> {
        let (namespace, name) = wrong.split_once(':').or_else(|| wrong.split_once("__")).unwrap_or(("", wrong));
        let mut shelves: Vec<_> = self.shelves().map(|it| (similarity(namespace, it.namespace.as_str()), it)).collect();
        shelves.sort_by(|a, b| b.0.total_cmp(&a.0));

        let candidates = shelves.into_iter().flat_map(|(namespace_score, shelf)| {
            shelf.tools(|route| route.is_in(scope)).map(move |route| (namespace_score, &route.id))
        });
        let score = |(namespace_score, id): (f64, &'a ToolId)| {
            let by_parts = (3.0 * similarity(name, id.name()) + namespace_score) / 4.0;
            // `text.count` and `text/count` have no parts to compare.
            (if namespace.is_empty() { by_parts.max(similarity(wrong, id.as_str())) } else { by_parts }, id)
        };
        let mut close: Vec<_> = candidates.take(MAX_COMPARED).map(score).filter(|it| it.0 >= CLOSE).collect();
        close.sort_by(|a, b| b.0.total_cmp(&a.0));
        close.into_iter().take(count).map(|(_, id)| id).collect()
    }
}
