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

/// The upper bounds of the duration histogram's buckets, in seconds.
const DURATION_BUCKETS: [f64; 12] = [0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 120.0];

const CALLS_COUNTER: &str = "toolcrib_calls";
const CACHE_HITS_COUNTER: &str = "toolcrib_cache_hits";

const OPENMETRICS_MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PROMETHEUS_TEXT_MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Counts calls, and serves the counts over HTTP.
///
/// The labels hold only names that the operator has chosen and toolcrib's own outcomes, so no caller can make the
/// metrics grow.
pub struct Metrics {
    registry: Registry,
    calls: Family<Labels, Counter>,
    cache_hits: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    source: SourceLabel,
    outcome: String,
}

/// A source's name, made safe as it is encoded. `prometheus_client` writes a value as it is, and a plugin's name can
/// hold anything.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct SourceLabel {
    name: Arc<str>,
}

impl EncodeLabelValue for SourceLabel {
    fn encode(&self, output: &mut LabelValueEncoder<'_>) -> fmt::Result {
        output.write_str(&self.name.replace(is_unsafe_in_label, "-"))
    }
}

fn is_unsafe_in_label(character: char) -> bool {
    is_terminal_control(character) || matches!(character, '"' | '\\')
}

fn new_duration_histogram() -> Histogram {
    Histogram::new(DURATION_BUCKETS)
}

impl Default for Metrics {
    fn default() -> Self {
        let calls = Family::default();
        let cache_hits = Family::default();
        let durations = Family::new_with_constructor(new_duration_histogram as fn() -> Histogram);

        let mut registry = Registry::default();
        registry.register(CALLS_COUNTER, "Calls that have ended or were refused", calls.clone());
        registry.register(CACHE_HITS_COUNTER, "Calls that the cache has answered", cache_hits.clone());
        registry.register("toolcrib_call_duration_seconds", "How long calls took", durations.clone());
        Self { registry, calls, cache_hits, durations }
    }
}

impl Observer for Metrics {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        let name = match &call.source {
            Some(source) => source.name.clone(),
            None => Arc::default(),
        };
        let labels = Labels { source: SourceLabel { name }, outcome: call.outcome() };
        self.calls.get_or_create(&labels).inc();
        self.durations.get_or_create(&labels).observe(call.duration.as_secs_f64());
        if call.is_cached {
            self.cache_hits.get_or_create(&labels).inc();
        }
        Ok(())
    }
}

#[async_trait]
impl HttpRoutes for Metrics {
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes> {
        let mut body = String::new();
        text::encode(&mut body, &self.registry).expect("text can be written to memory");
        if accepts_openmetrics(&request) {
            build_response(OPENMETRICS_MEDIA_TYPE, body)
        } else {
            build_response(PROMETHEUS_TEXT_MEDIA_TYPE, to_prometheus_text(body))
        }
    }
}

fn accepts_openmetrics(request: &Request<Bytes>) -> bool {
    let Some(accept) = request.headers().get(ACCEPT) else {
        return false;
    };
    accept.to_str().is_ok_and(|media_types| media_types.contains("application/openmetrics-text"))
}

/// Converts OpenMetrics to Prometheus's older format, in which a counter's help and type go by its whole name.
fn to_prometheus_text(mut body: String) -> String {
    for name in [CALLS_COUNTER, CACHE_HITS_COUNTER] {
        body = body.replace(&format!(" {name} "), &format!(" {name}_total "));
    }
    body
}

fn build_response(media_type: &'static str, body: String) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
