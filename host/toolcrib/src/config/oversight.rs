//! `rate_limit`, `cache`, `audit`, `metrics` and `state`.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Pattern, Rates, Secret};
use toolcrib_gateway::{Caching, Rate, RateLimit};
use toolcrib_telemetry::AuditTarget;

use super::values::{Span, spelled_as_text};
use super::{Config, ConfigError, resolve_path};

const USUAL_TTL: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct RateLimitSettings {
    rate: PerSecond,
    burst: u32,
    pub per_tool: BTreeMap<String, ToolRate>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ToolRate {
    rate: PerSecond,
    burst: u32,
}

/// 0 is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct PerSecond(f64);

spelled_as_text!(PerSecond);

impl FromStr for PerSecond {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = text.trim().parse().ok().filter(|&rate| rate == 0.0 || (1e-6..=1e9).contains(&rate));
        rate.map(Self).ok_or("expected calls a second, such as `10` or `0.5`, or 0 for no limit")
    }
}

impl PerSecond {
    /// Without a burst, it is one second's calls.
    fn with_burst(self, burst: u32) -> Option<Rate> {
        let burst = if burst > 0 { burst } else { self.0.ceil() as u32 };
        (self.0 > 0.0).then(|| Rate { interval: Duration::from_secs_f64(1.0 / self.0), burst })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CacheSettings {
    ttl: Option<Span>,
    pub tools: Vec<Pattern>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditSettings {
    path: String,
    pub include_args: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MetricsSettings {
    pub enabled: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct StateSettings {
    url: Option<Secret>,
    /// metatools-mcp's.
    pub runtime_limits_db: String,
}

impl Config {
    pub fn rate_limit(&self, rates: Arc<dyn Rates>) -> Option<RateLimit> {
        let RateLimitSettings { rate, burst, per_tool } = &self.rate_limit;
        let own = |(pattern, it): (&String, &ToolRate)| Some((Pattern::new(pattern), it.rate.with_burst(it.burst)?));
        let (overall, per_tool) = (rate.with_burst(*burst), per_tool.iter().filter_map(own).collect::<Vec<_>>());
        (overall.is_some() || !per_tool.is_empty()).then_some(RateLimit { overall, per_tool, rates })
    }

    pub(super) fn caching(&self) -> Caching {
        Caching { tools: self.cache.tools.clone(), ttl: self.cache.ttl.map_or(USUAL_TTL, |Span(ttl)| ttl) }
    }

    /// `file` is where this config is from.
    pub fn audit_target(&self, file: &Path) -> Result<Option<AuditTarget>, ConfigError> {
        Ok(match self.audit.path.trim() {
            "" => None,
            "-" => Some(AuditTarget::Stderr),
            path => Some(AuditTarget::File(resolve_path(path, file.parent().unwrap_or(file))?)),
        })
    }

    pub fn state_url(&self) -> Option<&Secret> {
        self.state.url.as_ref().filter(|url| !url.expose().trim().is_empty())
    }

    /// A limit that fits nothing would go unnoticed.
    pub(super) fn check_oversight(&self) -> Result<(), ConfigError> {
        let RateLimitSettings { rate, burst, per_tool } = &self.rate_limit;
        let own = per_tool.iter().map(|(pattern, it)| (format!("rate_limit.per_tool.{pattern}"), it.rate, it.burst));
        if let Some((key, ..)) =
            own.chain([("rate_limit".into(), *rate, *burst)]).find(|(_, rate, burst)| rate.0 == 0.0 && *burst > 0)
        {
            return Err(ConfigError::new("a `burst` limits nothing without a `rate`; set both, or neither").under(key));
        }
        let limited = self.rate_limit.per_tool.keys().map(|it| (format!("rate_limit.per_tool.{it}"), it.clone()));
        let cached = self.cache.tools.iter().enumerate().map(|(at, it)| (format!("cache.tools[{at}]"), it.to_string()));
        match limited.chain(cached).find(|(_, pattern)| !pattern.contains([':', '*'])) {
            Some((key, _)) => {
                Err(ConfigError::new("this fits no tool ID; expected `namespace:name` or `namespace:*`").under(key))
            }
            None => Ok(()),
        }
    }
}
