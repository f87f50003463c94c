//! `backends`: upstreams as metatools-mcp lists them, and how often upstreams' tool lists are refreshed.

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_mcp::Refresh;

use super::metatools::LocalBackend;
use super::upstream::UpstreamSettings;
use super::values::DurationOrZero;

/// The default jitter is at most the interval divided by this, since it would swamp a short interval.
const INTERVAL_TO_JITTER_RATIO: u32 = 10;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backends {
    pub mcp: Vec<UpstreamSettings>,
    mcp_refresh: RefreshSettings,
    pub(super) local: LocalBackend,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct RefreshSettings {
    interval: Option<DurationOrZero>,
    jitter: Option<DurationOrZero>,
    stale_after: Option<DurationOrZero>,
    on_demand: Option<bool>,
}

impl Backends {
    pub fn refresh(&self) -> Refresh {
        let settings = &self.mcp_refresh;
        let mut refresh = Refresh::default();
        if let Some(interval) = settings.interval {
            refresh.interval = interval.unless_zero();
        }
        refresh.jitter = match settings.jitter {
            Some(DurationOrZero(jitter)) => jitter,
            None => refresh.jitter.min(refresh.interval.unwrap_or_default() / INTERVAL_TO_JITTER_RATIO),
        };
        if settings.on_demand == Some(false) {
            refresh.stale_after = None;
        } else if let Some(stale_after) = settings.stale_after {
            refresh.stale_after = stale_after.unless_zero();
        }
        refresh
    }
}
