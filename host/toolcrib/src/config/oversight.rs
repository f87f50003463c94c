//! `rate_limit`, `cache`, `audit`, `metrics` and `state`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Pattern, Rates, Secret};
use toolcrib_gateway::{Caching, Rate, RateLimit};
use toolcrib_telemetry::AuditTarget;

use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::{DurationOrZero, deserialize_from_str};

const DEFAULT_CACHE_TTL: Duration = Duration::from_mins(5);
/// The calls a second that a limit may allow.
const RATE_RANGE: RangeInclusive<f64> = 1e-6..=1e9;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct RateLimitSettings {
    rate: CallsPerSecond,
    burst: u32,
    pub per_tool: BTreeMap<String, ToolRate>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ToolRate {
    rate: CallsPerSecond,
    burst: u32,
}

/// A rate, where 0 is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct CallsPerSecond(f64);

deserialize_from_str!(CallsPerSecond);

impl FromStr for CallsPerSecond {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse::<f64>() {
            Ok(rate) if rate == 0.0 || RATE_RANGE.contains(&rate) => Ok(Self(rate)),
            _ => Err("expected calls a second, such as `10` or `0.5`, or 0 for no limit"),
        }
    }
}

impl CallsPerSecond {
    fn is_unlimited(self) -> bool {
        let Self(calls) = self;
        calls == 0.0
    }

    /// Returns the limit, if there is one. A `burst` of 0 stands for one second's calls.
    fn with_burst(self, burst: u32) -> Option<Rate> {
        if self.is_unlimited() {
            return None;
        }
        let Self(calls) = self;
        let burst = if burst > 0 { burst } else { calls.ceil() as u32 };
        Some(Rate { interval: Duration::from_secs_f64(1.0 / calls), burst })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CacheSettings {
    ttl: Option<DurationOrZero>,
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

impl RateLimitSettings {
    /// Returns the rate limiter, or `None` if nothing is limited. The limiter keeps its counts in `rates`.
    pub fn limiter(&self, rates: Arc<dyn Rates>) -> Option<RateLimit> {
        let overall = self.rate.with_burst(self.burst);
        let mut per_tool = Vec::new();
        for (pattern, limit) in &self.per_tool {
            if let Some(rate) = limit.rate.with_burst(limit.burst) {
                per_tool.push((Pattern::new(pattern), rate));
            }
        }
        if overall.is_none() && per_tool.is_empty() {
            return None;
        }
        Some(RateLimit { overall, per_tool, rates })
    }

    /// Refuses a limit that would limit nothing, since nobody would notice.
    pub fn check(&self) -> Result<(), ConfigError> {
        for (pattern, limit) in &self.per_tool {
            check_burst(limit.rate, limit.burst, &format!("rate_limit.per_tool.{pattern}"))?;
        }
        check_burst(self.rate, self.burst, "rate_limit")?;
        for pattern in self.per_tool.keys() {
            check_tool_pattern(pattern, &format!("rate_limit.per_tool.{pattern}"))?;
        }
        Ok(())
    }
}

impl CacheSettings {
    pub fn caching(&self) -> Caching {
        let ttl = self.ttl.map_or(DEFAULT_CACHE_TTL, |DurationOrZero(ttl)| ttl);
        Caching { tools: self.tools.clone(), ttl }
    }

    /// Refuses a pattern that could fit no tool, since nobody would notice.
    pub fn check(&self) -> Result<(), ConfigError> {
        for (index, pattern) in self.tools.iter().enumerate() {
            check_tool_pattern(&pattern.to_string(), &format!("cache.tools[{index}]"))?;
        }
        Ok(())
    }
}

impl AuditSettings {
    /// Returns where the audit log goes, if there is one. A relative path starts beside `config_file`.
    pub(super) fn target(&self, config_file: &Path) -> Result<Option<AuditTarget>, ConfigError> {
        match self.path.trim() {
            "" => Ok(None),
            "-" => Ok(Some(AuditTarget::Stderr)),
            path => {
                let folder = config_file.parent().unwrap_or(config_file);
                Ok(Some(AuditTarget::File(resolve_path(path, folder)?)))
            }
        }
    }
}

impl StateSettings {
    /// Returns the URL of the shared store. A blank URL counts as none.
    pub fn url(&self) -> Option<&Secret> {
        self.url.as_ref().filter(|url| !url.expose().trim().is_empty())
    }
}

fn check_burst(rate: CallsPerSecond, burst: u32, key: &str) -> Result<(), ConfigError> {
    if rate.is_unlimited() && burst > 0 {
        return Err(ConfigError::new("a `burst` limits nothing without a `rate`; set both, or neither").at_key(key));
    }
    Ok(())
}

fn check_tool_pattern(pattern: &str, key: &str) -> Result<(), ConfigError> {
    if !pattern.contains([':', '*']) {
        return Err(ConfigError::new("this fits no tool ID; expected `namespace:name` or `namespace:*`").at_key(key));
    }
    Ok(())
}
