//! Counts and durations of calls, for Prometheus.

use std::fmt::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Request, Response};
use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use toolcrib_core::text::is_terminal_control;
use toolcrib_core::{CallRecord, HttpRoutes, Observer, Result, async_trait};

/// In seconds.
const BUCKETS: [f64; 12] = [0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 120.0];
const COUNTERS: [&str; 2] = ["toolcrib_calls", "toolcrib_cache_hits"];

/// Its labels are only what the operator has named and what we have, so no caller can make it grow.
pub struct Metrics {
    registry: Registry,
    calls: Family<Labels, Counter>,
    cache_hits: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    source: Name,
    outcome: String,
}

/// The library writes a value as it is, and a plugin's name can hold anything.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Name(Arc<str>);

impl EncodeLabelValue for Name {
    fn encode(&self, output: &mut LabelValueEncoder<'_>) -> fmt::Result {
        output.write_str(&self.0.replace(|c| is_terminal_control(c) || matches!(c, '"' | '\\'), "-"))
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let (mut registry, calls, cache_hits) = (Registry::default(), Family::default(), Family::default());
        let durations = Family::new_with_constructor((|| Histogram::new(BUCKETS)) as fn() -> _);
        registry.register(COUNTERS[0], "Calls that have ended or were refused", calls.clone());
        registry.register(COUNTERS[1], "Calls that the cache has answered", cache_hits.clone());
        registry.register("toolcrib_call_duration_seconds", "How long calls took", durations.clone());
        Self { registry, calls, cache_hits, durations }
    }
}

impl Observer for Metrics {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        let source = Name(call.source.as_ref().map_or_else(Arc::default, |source| source.name.clone()));
        let labels = Labels { source, outcome: call.outcome() };
        self.calls.get_or_create(&labels).inc();
        self.durations.get_or_create(&labels).observe(call.duration.as_secs_f64());
        call.is_cached.then(|| self.cache_hits.get_or_create(&labels).inc());
        Ok(())
    }
}

#[async_trait]
impl HttpRoutes for Metrics {
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes> {
        let mut body = String::new();
        text::encode(&mut body, &self.registry).expect("text can be written to memory");
        let accepted = request.headers().get(ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let media_type = if accepted.contains("application/openmetrics-text") {
            "application/openmetrics-text; version=1.0.0; charset=utf-8"
        } else {
            // In the older format, a counter's help and type go by its whole name.
            body =
                COUNTERS.iter().fold(body, |body, name| body.replace(&format!(" {name} "), &format!(" {name}_total ")));
            "text/plain; version=0.0.4; charset=utf-8"
        };
        let mut response = Response::new(body.into());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        response
    }
}
