//! The catalogue at one moment. A snapshot that readers have never changes; a change makes a new one.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use toolcrib_core::text::{MIN_SIMILARITY, similarity};
use toolcrib_core::{Namespace, Scope, SourceId, ToolId};

use super::route::Route;
use super::source::AddedSource;
use super::status::SourceStatus;

/// The most tools that one search for near misses compares.
const MAX_COMPARED: usize = 20_000;
/// How many times as much a tool's name counts as its namespace in a near miss.
const NAME_WEIGHT: f64 = 3.0;

/// The tools of one namespace. Snapshots share it until one of those tools changes.
pub(super) struct NamespaceTools {
    pub namespace: Namespace,
    /// Sorted by ID, and within an ID by preference.
    routes: Vec<Arc<Route>>,
    fingerprint: u64,
}

impl NamespaceTools {
    fn new(namespace: Namespace, mut routes: Vec<Arc<Route>>) -> Self {
        // Sources' IDs sort in the order of preference.
        routes.sort_by(|a, b| (&a.id, &a.source().id).cmp(&(&b.id, &b.source().id)));
        let mut hasher = DefaultHasher::new();
        for route in &routes {
            route.id.hash(&mut hasher);
            route.source().id.hash(&mut hasher);
            route.tool.definition_text().hash(&mut hasher);
            route.tool.tags().hash(&mut hasher);
        }
        Self { namespace, routes, fingerprint: hasher.finish() }
    }

    /// For each ID, the most preferred route that passes `accept`.
    pub fn preferred_routes(&self, accept: impl Fn(&Route) -> bool) -> impl Iterator<Item = &Arc<Route>> {
        let routes_by_id = self.routes.chunk_by(|a, b| a.id == b.id);
        routes_by_id.filter_map(move |routes| routes.iter().find(|route| accept(route)))
    }
}

/// The sources and their tools at one moment.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Keyed by `namespace:`, colon included, so that namespaces sort as the IDs in them do.
    pub(super) by_namespace: BTreeMap<Arc<str>, Arc<NamespaceTools>>,
    /// The status of every source, by kind and name.
    pub sources: Vec<SourceStatus>,
    /// The sources themselves, in the order of `sources`.
    pub added_sources: Vec<Arc<AddedSource>>,
    /// The sources that have a confirmation rule, in any version that can still be called.
    pub sources_with_rules: Vec<Arc<AddedSource>>,
    /// Rises whenever the routes of a namespace are replaced.
    pub version: u64,
}

/// Something that resembles a wrong ID, and how closely.
struct Scored<T> {
    item: T,
    score: f64,
}

impl Snapshot {
    /// Makes `routes` all that `namespace` has.
    pub(super) fn replace_routes(&mut self, namespace: &Namespace, routes: Vec<Arc<Route>>) {
        let key: Arc<str> = format!("{namespace}:").into();
        if routes.is_empty() {
            self.by_namespace.remove(&key);
        } else {
            self.by_namespace.insert(key, Arc::new(NamespaceTools::new(namespace.clone(), routes)));
        }
        self.version += 1;
    }

    /// A hash that is equal for catalogues with the same tools, in any process.
    pub fn fingerprint(&self) -> u64 {
        self.by_namespace.values().map(|tools| tools.fingerprint).fold(0, u64::wrapping_add)
    }

    /// The ways to run the tool `id`, most preferred first.
    pub fn routes<'a>(&'a self, id: &'a str, scope: &'a Scope) -> impl Iterator<Item = &'a Arc<Route>> {
        let routes = self.routes_in_namespace_of(id);
        let first = routes.partition_point(|route| route.id.as_str() < id);
        routes[first..].iter().take_while(move |route| route.id.as_str() == id).filter(|route| route.is_in(scope))
    }

    fn routes_in_namespace_of(&self, id: &str) -> &[Arc<Route>] {
        let Some(colon) = id.find(':') else {
            return &[];
        };
        match self.by_namespace.get(&id[..=colon]) {
            Some(tools) => &tools.routes,
            None => &[],
        }
    }

    /// The tools in `scope` that some source passing `accept_source` offers, by ID.
    pub fn tools<'a>(
        &'a self,
        scope: &'a Scope,
        accept_source: impl Fn(&SourceId) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = &'a Arc<Route>> {
        self.by_namespace.values().flat_map(move |tools| {
            tools.preferred_routes(move |route| accept_source(&route.source().id) && route.is_in(scope))
        })
    }

    /// The namespaces that have a tool in `scope`, sorted.
    pub fn namespaces(&self, scope: &Scope) -> Vec<&Namespace> {
        let mut namespaces = Vec::new();
        for tools in self.by_namespace.values() {
            if tools.routes.iter().any(|route| route.is_in(scope)) {
                namespaces.push(&tools.namespace);
            }
        }
        namespaces.sort();
        namespaces
    }

    /// Up to `count` IDs in `scope` that `wrong_id` most likely stands for, best first.
    pub fn nearest<'a>(&'a self, wrong_id: &str, scope: &'a Scope, count: usize) -> Vec<&'a ToolId> {
        // A direct tool's name has `__` where its ID has the colon.
        let parts = wrong_id.split_once(':').or_else(|| wrong_id.split_once("__"));
        let (wrong_namespace, wrong_name) = parts.unwrap_or(("", wrong_id));

        let mut near_misses = Vec::new();
        let mut compared = 0;
        // The likeliest namespaces come first, since not every tool may get compared.
        for namespace in self.namespaces_by_similarity(wrong_namespace) {
            for route in namespace.item.preferred_routes(|route| route.is_in(scope)).take(MAX_COMPARED - compared) {
                compared += 1;
                let name_score = similarity(wrong_name, route.id.name());
                let mut score = (NAME_WEIGHT * name_score + namespace.score) / (NAME_WEIGHT + 1.0);
                if wrong_namespace.is_empty() {
                    // `text.count` and `text/count` have no parts to compare, so they are compared whole.
                    score = score.max(similarity(wrong_id, route.id.as_str()));
                }
                if score >= MIN_SIMILARITY {
                    near_misses.push(Scored { item: &route.id, score });
                }
            }
        }
        sort_best_first(&mut near_misses);
        near_misses.into_iter().take(count).map(|near_miss| near_miss.item).collect()
    }

    fn namespaces_by_similarity(&self, wrong_namespace: &str) -> Vec<Scored<&NamespaceTools>> {
        let mut namespaces = Vec::with_capacity(self.by_namespace.len());
        for tools in self.by_namespace.values() {
            let score = similarity(wrong_namespace, tools.namespace.as_str());
            namespaces.push(Scored { item: Arc::as_ref(tools), score });
        }
        sort_best_first(&mut namespaces);
        namespaces
    }
}

fn sort_best_first<T>(items: &mut [Scored<T>]) {
    items.sort_by(|a, b| b.score.total_cmp(&a.score));
}
