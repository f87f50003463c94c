//! Spans for an OpenTelemetry collector, sent over OTLP in batches.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceFlags};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use tokio::runtime::Handle;
use toolcrib_core::{CallRecord, Egress, Observer, Result, async_trait};

/// How long sending one batch may take.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the last batch may hold up the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The span ID by which OpenTelemetry says that a span has no parent.
const NO_PARENT: u64 = 0;

/// Sends a span for each call. A collector that is slow or down costs spans, and never holds a call up.
#[derive(Debug)]
pub struct Traces {
    processor: BatchSpanProcessor,
    scope: InstrumentationScope,
}

impl Traces {
    /// Posts spans to `url` through `egress`, under the name `service`, as JSON or else as Protobuf. This has to be
    /// called within a Tokio runtime.
    pub fn new(url: &str, is_json: bool, service: &str, egress: Arc<dyn Egress>) -> Result<Self, String> {
        let client = CollectorClient { egress, runtime: Handle::current(), is_failing: AtomicBool::new(false) };
        let protocol = if is_json { Protocol::HttpJson } else { Protocol::HttpBinary };
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(client)
            .with_protocol(protocol)
            .with_endpoint(url)
            .build()
            .map_err(|_| "its URL or an OTEL_EXPORTER_… variable is not valid")?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        processor.set_resource(&Resource::builder().with_service_name(service.to_owned()).build());
        let scope = InstrumentationScope::builder("toolcrib").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self { processor, scope })
    }

    /// Sends the spans that still wait.
    pub async fn close(self: Arc<Self>) {
        let _ = tokio::task::spawn_blocking(move || self.processor.shutdown_with_timeout(FLUSH_TIMEOUT)).await;
    }

    fn build_span(&self, call: &CallRecord<'_>) -> SpanData {
        // An ID that led to no source could be any text at all.
        let tool = if call.source.is_some() { call.tool } else { "unknown" };
        let is_remote = false;
        let span_context = SpanContext::new(
            call.span.trace.into(),
            call.span.id.into(),
            TraceFlags::SAMPLED,
            is_remote,
            Default::default(),
        );
        let status = match call.error {
            Some(code) => Status::error(code.to_string()),
            None => Status::Unset,
        };
        SpanData {
            span_context,
            parent_span_id: call.parent.or(call.remote_parent).unwrap_or(NO_PARENT).into(),
            parent_span_is_remote: call.remote_parent.is_some(),
            span_kind: if call.parent.is_some() { SpanKind::Internal } else { SpanKind::Server },
            name: format!("execute_tool {tool}").into(),
            start_time: call.started,
            end_time: call.started + call.duration,
            attributes: span_attributes(call, tool),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status,
            instrumentation_scope: self.scope.clone(),
        }
    }
}

fn span_attributes(call: &CallRecord<'_>, tool: &str) -> Vec<KeyValue> {
    const MAX_ATTRIBUTES: usize = 5;

    let mut attributes = Vec::with_capacity(MAX_ATTRIBUTES);
    attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
    attributes.push(KeyValue::new("gen_ai.tool.name", tool.to_owned()));
    attributes.push(KeyValue::new("enduser.id", call.caller.to_string()));
    if let Some(code) = call.error {
        attributes.push(KeyValue::new("error.type", code.to_string()));
    }
    if let Some(source) = &call.source {
        attributes.push(KeyValue::new("toolcrib.source", source.name.to_string()));
    }
    attributes
}

impl Observer for Traces {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        if call.span.is_sampled {
            self.processor.on_end(self.build_span(call));
        }
        Ok(())
    }

    fn exports_spans(&self) -> bool {
        true
    }
}

/// The exporter's HTTP client. The exporter's own thread has no runtime, so each request is spawned on the server's.
struct CollectorClient {
    egress: Arc<dyn Egress>,
    runtime: Handle,
    /// Whether the last batch failed, so that a run of failures is logged once.
    is_failing: AtomicBool,
}

impl CollectorClient {
    fn warn_at_first_failure(&self, outcome: &Result<Response<Bytes>, HttpError>) {
        let failure = match outcome {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered {}", response.status())),
            Err(cause) => Some(cause.to_string()),
        };
        let was_failing = self.is_failing.swap(failure.is_some(), Ordering::Relaxed);
        if !was_failing && let Some(failure) = failure {
            tracing::warn!("spans cannot be sent to the collector: {failure}");
        }
    }
}

#[async_trait]
impl HttpClient for CollectorClient {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let outcome = self.runtime.spawn(send_batch(self.egress.clone(), request)).await?;
        self.warn_at_first_failure(&outcome);
        outcome
    }
}

/// Sends one batch, and gives the response without its body.
async fn send_batch(egress: Arc<dyn Egress>, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
    let request = request.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync());
    let response = tokio::time::timeout(SEND_TIMEOUT, egress.send(request)).await??;
    Ok(response.map(|_body| Bytes::new()))
}

impl fmt::Debug for CollectorClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CollectorClient").finish_non_exhaustive()
    }
}
