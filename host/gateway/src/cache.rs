//! Results that are given again, to the same caller for the same arguments.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use serde_json::json;
use toolcrib_core::{CallContext, JsonObject, Output, Pattern};

use crate::catalog::Route;
use crate::confirm::digest;

/// The most memory that all results take together. Those least used make room.
const MAX_BYTES: u64 = 64 << 20;
/// What an entry takes beside its result.
const OVERHEAD: u64 = 512;

/// Which results are kept, and for how long. Failures never are.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Caching {
    /// The IDs of the tools.
    pub tools: Vec<Pattern>,
    /// How long a result is good.
    pub ttl: Duration,
}

pub(crate) struct Cache {
    settings: Caching,
    entries: quick_cache::sync::Cache<String, Arc<Entry>, BySize>,
}

struct Entry {
    output: Output,
    /// A tool that has been reloaded since has another.
    route: Weak<Route>,
    made: Instant,
}

#[derive(Clone)]
struct BySize;

impl Weighter<String, Arc<Entry>> for BySize {
    fn weight(&self, _: &String, entry: &Arc<Entry>) -> u64 {
        OVERHEAD + entry.output.footprint() as u64
    }
}

impl Cache {
    /// There is none if it would never hold anything.
    pub fn new(settings: Caching) -> Option<Self> {
        let is_used = !settings.tools.is_empty() && !settings.ttl.is_zero();
        is_used.then(|| Self { settings, entries: quick_cache::sync::Cache::with_weighter(1024, MAX_BYTES, BySize) })
    }

    /// What the call's result is kept under, if it is kept.
    pub fn key(&self, route: &Route, args: &JsonObject, context: &CallContext) -> Option<String> {
        // The same caller may have had more rights last time, and the result may show what they reached.
        let depends_on_scope = route.source().backend.calls_tools() && !context.scope().is_everything();
        let is_named = self.settings.tools.iter().any(|pattern| pattern.allows(route.id.as_str()));
        (is_named && !depends_on_scope).then(|| digest(json!([context.caller().to_string(), route.id, args])))
    }

    pub fn get(&self, key: &str, route: &Arc<Route>) -> Option<Output> {
        let entry = self.entries.get(key)?;
        let is_good = entry.made.elapsed() < self.settings.ttl && entry.route.as_ptr() == Arc::as_ptr(route);
        is_good.then(|| entry.output.clone())
    }

    pub fn insert(&self, key: String, route: &Arc<Route>, output: Output) {
        self.entries.insert(key, Arc::new(Entry { output, route: Arc::downgrade(route), made: Instant::now() }));
    }
}
