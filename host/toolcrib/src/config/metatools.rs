//! Keys that only metatools-mcp has. Each is accepted while it has no effect there either.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::error::ConfigError;
use super::oversight::StateSettings;
use super::search::Bm25;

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

/// The sections of a config that have keys of metatools-mcp's.
pub(super) struct MetatoolsKeys<'a> {
    pub middleware: &'a Middleware,
    pub secrets: &'a Secrets,
    pub local_backend: &'a LocalBackend,
    pub bm25: &'a Bm25,
    pub state: &'a StateSettings,
}

impl MetatoolsKeys<'_> {
    /// Refuses the first key that would have an effect in metatools-mcp, since it has none in toolcrib.
    pub fn check(&self) -> Result<(), ConfigError> {
        self.middleware.check()?;
        for (name, provider) in &self.secrets.providers {
            if provider.enabled {
                let key = format!("secrets.providers.{name}.enabled");
                return Err(unsupported(&key, "`${VAR}` or `${file:PATH}` in a value"));
            }
        }
        if self.local_backend.enabled != Some(false) && !self.local_backend.paths.is_empty() {
            return Err(unsupported("backends.local.paths", "`plugin_dirs`"));
        }
        if self.bm25.max_docs > 0 {
            return Err(unsupported("search.bm25.max_docs", "a source's `include` and `exclude`"));
        }
        if self.bm25.max_doctext_len > 0 {
            return Err(unsupported("search.bm25.max_doctext_len", "a source's `overrides`"));
        }
        if !self.state.runtime_limits_db.is_empty() {
            return Err(unsupported("state.runtime_limits_db", "`execution`"));
        }
        Ok(())
    }
}

impl Middleware {
    fn check(&self) -> Result<(), ConfigError> {
        if let Some(first) = self.chain.first() {
            return Err(unsupported("middleware.chain", replacement_for_middleware(first)));
        }
        if self.observe.enabled {
            return Err(unsupported("middleware.observe.enabled", "`audit`, and the route /metrics"));
        }
        if self.cache.enabled {
            return Err(unsupported("middleware.cache.enabled", "`cache`"));
        }
        if self.resilience.enabled {
            let replacement = "`execution.timeout`, and an upstream's `timeout` and `max_retries`";
            return Err(unsupported("middleware.resilience.enabled", replacement));
        }
        Ok(())
    }
}

/// Returns what toolcrib has in place of the middleware `name`.
fn replacement_for_middleware(name: &str) -> &'static str {
    match name.replace(['_', '-'], "").as_str() {
        "auth" => "`auth`",
        "audit" => "`audit`",
        "logging" => "`audit`, or -v",
        "metrics" => "the route /metrics",
        "ratelimit" => "`rate_limit`",
        "cache" => "`cache`",
        _ => "`auth`, `rate_limit`, `cache` or `audit`",
    }
}

fn unsupported(key: &str, replacement: &str) -> ConfigError {
    ConfigError::new("this is metatools-mcp's, and toolcrib would not do what it says")
        .hint(format!("remove it, and use {replacement}"))
        .at_key(key)
}
