//! Keys that only metatools-mcp has. Each is accepted while it has no effect there either.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Config;
use super::error::ConfigError;

/// What takes the place of each kind of middleware.
const MIDDLEWARE: [(&str, &str); 6] = [
    ("auth", "`auth`"),
    ("audit", "`audit`"),
    ("logging", "`audit`, or -v"),
    ("metrics", "the route /metrics"),
    ("ratelimit", "`rate_limit`"),
    ("cache", "`cache`"),
];

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Middleware {
    chain: Vec<String>,
    configs: Value,
    observe: Switch,
    cache: Switch,
    resilience: Switch,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Secrets {
    strict: bool,
    providers: BTreeMap<String, Switch>,
}

/// A section of which nothing counts unless it is enabled.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Switch {
    enabled: bool,
    config: Value,
    policy: Value,
    retry: Value,
    circuit: Value,
    timeout: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct LocalBackend {
    enabled: Option<bool>,
    paths: Vec<String>,
    watch: bool,
}

impl Config {
    pub(super) fn check_metatools_keys(&self) -> Result<(), ConfigError> {
        let (Middleware { chain, observe, cache, resilience, .. }, bm25) = (&self.middleware, &self.search.bm25);
        let local = &self.backends.local;
        let first = chain.first().map(|name| name.replace(['_', '-'], ""));
        let for_chain = MIDDLEWARE.iter().find(|(name, _)| Some(*name) == first.as_deref());
        let provider = self
            .secrets
            .providers
            .iter()
            .find(|(_, it)| it.enabled)
            .map(|(name, _)| format!("secrets.providers.{name}.enabled"));
        let keys = [
            (
                !chain.is_empty(),
                "middleware.chain",
                for_chain.map_or("`auth`, `rate_limit`, `cache` or `audit`", |it| it.1),
            ),
            (observe.enabled, "middleware.observe.enabled", "`audit`, and the route /metrics"),
            (cache.enabled, "middleware.cache.enabled", "`cache`"),
            (
                resilience.enabled,
                "middleware.resilience.enabled",
                "`execution.timeout`, and an upstream's `timeout` and `max_retries`",
            ),
            (provider.is_some(), provider.as_deref().unwrap_or_default(), "`${VAR}` or `${file:PATH}` in a value"),
            (local.enabled != Some(false) && !local.paths.is_empty(), "backends.local.paths", "`plugin_dirs`"),
            (bm25.max_docs > 0, "search.bm25.max_docs", "a source's `include` and `exclude`"),
            (bm25.max_doctext_len > 0, "search.bm25.max_doctext_len", "a source's `overrides`"),
            (!self.state.runtime_limits_db.is_empty(), "state.runtime_limits_db", "`execution`"),
        ];
        let Some((_, key, ours)) = keys.into_iter().find(|(is_on, ..)| *is_on) else { return Ok(()) };
        let error = ConfigError::new("this is metatools-mcp's, and toolcrib would not do what it says");
        Err(error.hint(format!("remove it, and use {ours}")).under(key.into()))
    }
}
