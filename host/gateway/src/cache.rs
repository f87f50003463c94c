//! Results that are given again, to the same caller for the same arguments.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use serde_json::json;
use toolcrib_core::{CallContext, JsonObject, Output, Pattern};

use crate::catalog::Route;
use crate::digest::digest;

/// The most memory that all results take together. The least used results make room for new ones.
const MAX_BYTES: u64 = 64 << 20;
/// The memory that an entry takes beside its result.
const ENTRY_OVERHEAD_BYTES: u64 = 512;
/// Roughly how many entries the cache is laid out for. It can hold more.
const ESTIMATED_ENTRIES: usize = 1024;

/// Which results are kept, and for how long. Failures never are.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Caching {
    /// The IDs of the tools.
    pub tools: Vec<Pattern>,
    /// How long a result is good.
    pub ttl: Duration,
}

/// The results that are kept.
pub(crate) struct Cache {
    settings: Caching,
    entries: quick_cache::sync::Cache<String, Arc<Entry>, MemoryWeighter>,
}

struct Entry {
    output: Output,
    /// The route that gave the result. A tool that has been reloaded since has another route.
    route: Weak<Route>,
    stored_at: Instant,
}

#[derive(Clone)]
struct MemoryWeighter;

impl Weighter<String, Arc<Entry>> for MemoryWeighter {
    fn weight(&self, _: &String, entry: &Arc<Entry>) -> u64 {
        ENTRY_OVERHEAD_BYTES + entry.output.footprint() as u64
    }
}

impl Cache {
    /// Returns `None` if the cache would never hold anything.
    pub fn new(settings: Caching) -> Option<Self> {
        if settings.tools.is_empty() || settings.ttl.is_zero() {
            return None;
        }
        let entries = quick_cache::sync::Cache::with_weighter(ESTIMATED_ENTRIES, MAX_BYTES, MemoryWeighter);
        Some(Self { settings, entries })
    }

    /// The key of the call's result, or `None` if that result is not to be kept.
    pub fn key(&self, route: &Route, args: &JsonObject, context: &CallContext) -> Option<String> {
        // The same caller may have had more rights last time, and the result may show what they reached.
        let depends_on_scope = route.source().backend.calls_tools() && !context.scope().is_everything();
        let is_cached_tool = self.settings.tools.iter().any(|pattern| pattern.allows(route.id.as_str()));
        if depends_on_scope || !is_cached_tool {
            return None;
        }
        Some(digest(json!([context.caller().to_string(), route.id, args])))
    }

    /// The result under `key`, if it has not expired and came from this very `route`.
    pub fn get(&self, key: &str, route: &Arc<Route>) -> Option<Output> {
        let entry = self.entries.get(key)?;
        let has_expired = entry.stored_at.elapsed() >= self.settings.ttl;
        let is_from_other_route = entry.route.as_ptr() != Arc::as_ptr(route);
        if has_expired || is_from_other_route {
            return None;
        }
        Some(entry.output.clone())
    }

    pub fn insert(&self, key: String, route: &Arc<Route>, output: Output) {
        let entry = Entry { output, route: Arc::downgrade(route), stored_at: Instant::now() };
        self.entries.insert(key, Arc::new(entry));
    }
}
